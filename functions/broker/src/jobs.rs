//! Takes a build through its job. A plan's own code can make any of these calls, so the broker
//! believes only CodeBuild, the job's document and what is in the store.

use weir_core::build::Build;
use weir_core::changeset::Changeset;
use weir_core::ids::BuildId;
use weir_core::job::{
    Access, Closure, Denial, Evidence, Job, JobRef, Notes, Published, SavedPlan, Verdict, function_build,
};
use weir_core::keys::{self, Artifact};
use weir_core::preview::excerpt::Excerpt;
use weir_core::preview::review::{Difference, Preview};
use weir_core::protocol::{Response, Step};
use weir_core::settings::{Bindings, Settings};

use crate::{Broker, Stop};

/// Published values and notes are kept in the ledger.
const MAX_PUBLISHED_BYTES: usize = 2 << 20;

impl From<Denial> for Stop {
    fn from(denial: Denial) -> Self {
        Self::refused(denial)
    }
}

impl Broker {
    /// The caller is the build with this UUID, or with `None`, the parameters function.
    pub async fn serve_job(
        &self,
        settings: &Settings,
        uuid: Option<&str>,
        named: &JobRef,
        step: Step,
    ) -> Result<Response, Stop> {
        let job = self.store.read::<Job>(&keys::job(&named.repository, &named.id)).await?;
        if job.is_none() && uuid.is_some() && step == Step::Claim {
            return Ok(Response::NotYet);
        }
        let job = job.filter(|job| job.order.target.promotion.is_some() == uuid.is_none());
        let job =
            job.ok_or_else(|| Stop::Refused(format!("the caller was not started for the job {named}")))?;
        let (id, build) = match uuid {
            Some(uuid) => {
                self.running_build(settings, uuid, &job).await.map(|(id, build)| (id, Some(build)))?
            }
            None => (function_build(&named.id), None),
        };
        let id = &id;
        if job.progress.applying.is_none()
            && job.progress.outcome.is_none()
            && !is_still_bound(&job, settings)
        {
            let cancel = |job: &mut Job| {
                job.close(&Closure::Superseded);
                Ok(())
            };
            self.change(named, cancel).await?;
            self.queue.nudge(settings, &job.order.group()).await;
            return Err(Stop::refused("the target's binding has changed since this job was made"));
        }

        let response = match step {
            Step::Claim => return self.claim(settings, id, build.as_ref(), &job).await,
            Step::Lease { .. } if build.is_some() => return Err(Denial::WrongPurpose.into()),
            Step::Lease { holder, keep } => {
                self.change(named, |job| job.lease(&holder, keep, weir_aws::now())).await?;
                if keep {
                    return Ok(Response::Recorded);
                }
                Response::Recorded
            }
            Step::Pulse => {
                job.allow(id, Access::Plan)?;
                return Ok(job.progress.interrupt.map_or(Response::Recorded, |_| Response::Interrupt));
            }
            Step::Note(notes) => return self.note(id, named, &notes).await.map(|()| Response::Recorded),
            Step::Credentials(access) => {
                job.allow(id, access)?;
                return Ok(match build {
                    Some(_) => Response::Sessions(Box::new(self.sessions(settings, &job, access).await?)),
                    None => Response::Session(self.promotion_session(settings, &job, access).await?),
                });
            }
            Step::Gate { reused } => Response::Verdict(self.gate(settings, id, &job, reused).await?),
            Step::Preview => self.end_preview(id, &job).await.map(|()| Response::Recorded)?,
            Step::Succeed(published) => {
                self.succeed(id, &job, published).await.map(|()| Response::Recorded)?
            }
            Step::Fail(failure) => {
                self.change(named, |job| job.fail(id, failure.clone())).await.map(|()| Response::Recorded)?
            }
        };
        tracing::info!(run = %job.order.run(), job = %named.id, build = %id, "reported");
        self.queue.nudge(settings, &job.order.group()).await;
        Ok(response)
    }

    async fn running_build(
        &self,
        settings: &Settings,
        uuid: &str,
        job: &Job,
    ) -> Result<(BuildId, Build), Stop> {
        let (order, claimed) = (&job.order, job.progress.claim.as_ref().map(|claim| &claim.build));
        // An apply must be able to report even if the operator has taken its pool away.
        let id =
            claimed.filter(|id| id.as_str().rsplit(':').next() == Some(uuid)).cloned().unwrap_or_else(|| {
                format!("{}:{uuid}", settings.pool(order.pool()).unwrap_or_default().project).into()
            });
        let build = self.builds.read(std::slice::from_ref(&id)).await?.remove(&id).flatten();
        match build.filter(|build| build.end.is_none()) {
            None => Err(Stop::Refused(format!("{id} is not running"))),
            Some(build) if build.job.as_ref() == Some(&order.job) => Ok((id, build)),
            Some(_) => Err(Stop::Refused(format!("{id} was not started for the job {}", order.job))),
        }
    }

    async fn note(&self, id: &BuildId, job: &JobRef, notes: &Notes) -> Result<(), Stop> {
        if serde_json::json!(notes).to_string().len() > MAX_PUBLISHED_BYTES {
            return Err(Stop::refused("the names of the values that the plan reads take more than 2 MiB"));
        }
        self.change(job, |job| job.note(id, notes.clone())).await
    }

    pub(crate) async fn change<T>(
        &self,
        job: &JobRef,
        edit: impl Fn(&mut Job) -> Result<T, Denial>,
    ) -> Result<T, Stop> {
        let edit = |document: &mut Option<Job>| {
            let job = document.as_mut().ok_or(Denial::Ended)?;
            edit(job).inspect(|_| job.progress.stamp(weir_aws::now()))
        };
        Ok(self.store.update(&keys::job(&job.repository, &job.id), edit).await??)
    }

    async fn gate(
        &self,
        settings: &Settings,
        id: &BuildId,
        job: &Job,
        reused: bool,
    ) -> Result<Verdict, Stop> {
        let claim = job.claimed_by(id)?;
        let name = &job.order.job;
        let changeset = self.changeset(name).await?;
        let digest = changeset.digest();
        let plan = if reused {
            let approved =
                job.reusable_plan(settings.max_plan_age_seconds).filter(|plan| plan.digest == digest);
            approved
                .cloned()
                .ok_or_else(|| Stop::refused("the saved plan does not hold the changes that were approved"))?
        } else {
            let version =
                self.plan_version(name).await?.ok_or_else(|| Stop::refused("the job has stored no plan"))?;
            let (summary, state_tag) = (changeset.summary(), claim.state_tag.clone());
            SavedPlan { job: name.id.clone(), version, digest, summary, made: claim.at, state_tag }
        };
        let mut evidence = Evidence::of(&changeset, &job.order.grant.binding);
        if let Some(preview) = job.preview().filter(|preview| preview.digest != plan.digest) {
            // It may have expired; the plan waits either way.
            let previewed = self
                .store
                .read::<Changeset>(&Artifact::Changeset.key(&name.repository, &preview.job))
                .await?;
            let previewed = previewed.filter(|previewed| previewed.digest() == preview.digest);
            evidence.difference =
                previewed.map(|previewed| Difference::between(&previewed, &changeset)).unwrap_or_default();
        }
        self.change(name, |job| job.gate(id, plan.clone(), &evidence)).await
    }

    /// The digest and what the comment shows come from one reading of the changeset.
    async fn end_preview(&self, id: &BuildId, job: &Job) -> Result<(), Stop> {
        let changeset = self.changeset(&job.order.job).await?;
        let key = self.hash_key().await?.derive(&job.order.job.repository);
        let (preview, excerpt) = (Preview::of(&changeset, &job.order.target, &key), Excerpt::of(&changeset));
        self.change(&job.order.job, |job| job.end_preview(id, preview.clone(), excerpt.clone())).await
    }

    async fn succeed(&self, id: &BuildId, job: &Job, published: Published) -> Result<(), Stop> {
        if published.iter().map(|(name, hash)| name.len() + hash.as_str().len()).sum::<usize>()
            > MAX_PUBLISHED_BYTES
        {
            return Err(Stop::refused(
                "the names of the state's outputs and parameters take more than 2 MiB",
            ));
        }
        let name = &job.order.job;
        let plan_is_empty = job.progress.applying.is_none()
            && !job.order.task.is_repair()
            && self.changeset(name).await?.is_empty();
        self.change(name, |job| job.succeed(id, published.clone(), plan_is_empty)).await
    }

    async fn changeset(&self, job: &JobRef) -> Result<Changeset, Stop> {
        Ok(self.store.require(&Artifact::Changeset.key(&job.repository, &job.id)).await?)
    }

    pub(crate) async fn plan_version(&self, job: &JobRef) -> Result<Option<String>, Stop> {
        Ok(self
            .store
            .stamp(&Artifact::Plan.key(&job.repository, &job.id))
            .await?
            .and_then(|stamp| stamp.version))
    }
}

fn is_still_bound(job: &Job, settings: &Settings) -> bool {
    let target = &job.order.target;
    settings.repositories.get(&job.order.job.repository).is_some_and(|repository| {
        let binding = Bindings::new(&repository.bindings).find(target);
        binding.is_some_and(|binding| binding.in_account(target.account.as_ref()) == job.order.grant.binding)
    })
}
