//! Takes a build through its job. A plan's own code can make any of these calls, so the broker
//! believes only CodeBuild, the job's document and what is in the store.

use weir_core::build::Build;
use weir_core::changeset::Changeset;
use weir_core::hash::HashKey;
use weir_core::ids::BuildId;
use weir_core::job::{Claim, Closure, Denial, Evidence, Job, JobRef, Published, SavedPlan, Verdict};
use weir_core::keys::{self, Artifact};
use weir_core::preview::excerpt::Excerpt;
use weir_core::preview::review::{Difference, Preview};
use weir_core::protocol::{Assignment, Response, Step};
use weir_core::settings::{Bindings, Settings};

use crate::{Broker, Stop};

/// Published values are kept in the ledger.
const MAX_PUBLISHED_BYTES: usize = 2 << 20;

impl From<Denial> for Stop {
    fn from(denial: Denial) -> Self {
        Self::refused(denial)
    }
}

impl Broker {
    pub async fn serve_build(
        &self,
        settings: &Settings,
        id: &BuildId,
        named: &JobRef,
        step: Step,
    ) -> Result<Response, Stop> {
        let build = self.builds.read(std::slice::from_ref(id)).await?.remove(id).flatten();
        let build = build
            .filter(|build| build.end.is_none())
            .ok_or_else(|| Stop::Refused(format!("{id} is not running")))?;
        if build.job.as_ref() != Some(named) {
            return Err(Stop::Refused(format!("{id} was not started for the job {named}")));
        }
        let job: Job = self.store.require(&keys::job(&named.repository, &named.id)).await?;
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
            Step::Claim => return self.claim(settings, id, &build, &job).await,
            Step::Credentials(access) => {
                job.allow(id, access)?;
                return Ok(Response::Sessions(Box::new(self.sessions(settings, &job.order, access).await?)));
            }
            Step::Gate { reused } => match self.gate(settings, id, &job, reused).await? {
                Verdict::Apply => return Ok(Response::Verdict(Verdict::Apply)),
                wait @ Verdict::Wait(_) => Response::Verdict(wait),
            },
            Step::Preview => self.end_preview(id, &job).await.map(|()| Response::Recorded)?,
            Step::Succeed(published) => {
                self.succeed(id, &job, published).await.map(|()| Response::Recorded)?
            }
            Step::Fail(failure) => {
                self.change(named, |job| job.fail(id, failure.clone())).await.map(|()| Response::Recorded)?
            }
        };
        tracing::info!(job = %named, build = %id, "ended");
        self.queue.nudge(settings, &job.order.group()).await;
        Ok(response)
    }

    async fn change<T>(&self, job: &JobRef, edit: impl Fn(&mut Job) -> Result<T, Denial>) -> Result<T, Stop> {
        let edit = |document: &mut Option<Job>| {
            let job = document.as_mut().ok_or(Denial::Ended)?;
            edit(job).inspect(|_| job.progress.stamp(weir_aws::now()))
        };
        Ok(self.store.update(&keys::job(&job.repository, &job.id), edit).await??)
    }

    async fn claim(
        &self,
        settings: &Settings,
        id: &BuildId,
        build: &Build,
        job: &Job,
    ) -> Result<Response, Stop> {
        let order = &job.order;
        let mut claim = Claim { build: id.clone(), at: weir_aws::now(), state_tag: None };
        // Only the build that is about to win may cause anything to be written.
        job.clone().claim(claim.clone())?;
        let state = self.prepare_state(settings, order).await;
        claim.state_tag = state.as_ref().ok().cloned().flatten();
        if let Err(Stop::Fault(error)) = state {
            return Err(Stop::Fault(error));
        }
        let job = self.change(&order.job, |job| job.claim(claim.clone()).map(|()| job.clone())).await?;
        // Claimed even so, which lets the build report the refusal as its result.
        state?;

        let mut reuse = job.reusable_plan(settings.max_plan_age_seconds).cloned();
        if let Some(plan) = &reuse
            && self.plan_version(&JobRef { id: plan.job.clone(), ..order.job.clone() }).await?.as_ref()
                != Some(&plan.version)
        {
            reuse = None;
        }
        let (interrupt_after, kill_after) = build.time_left(order.target.timeout_seconds, weir_aws::now());
        tracing::info!(job = %order.job, build = %id, target = %order.target.id, "claimed");
        Ok(Response::Assignment(Box::new(Assignment {
            hash_key: self.hash_key().await?.derive(&(&order.job.repository, &order.target.id)),
            state_key: (order.target.execution.backend.bucket == settings.state_bucket)
                .then(|| settings.kms_key_arn.clone()),
            stateless: order.change.is_some()
                && order.target.execution.backend.is_in_workspace()
                && claim.state_tag.is_none(),
            order: job.order,
            store: self.store.bucket().to_owned(),
            reuse,
            interrupt_after,
            kill_after,
        })))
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
        let mut evidence = Evidence { excerpt: Excerpt::of(&changeset), ..Evidence::default() };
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
        let (preview, excerpt) = (Preview::of(&changeset), Excerpt::of(&changeset));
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
        let plan_is_empty = job.progress.applying.is_none() && self.changeset(name).await?.is_empty();
        self.change(name, |job| job.succeed(id, published.clone(), plan_is_empty)).await
    }

    async fn changeset(&self, job: &JobRef) -> Result<Changeset, Stop> {
        Ok(self.store.require(&Artifact::Changeset.key(&job.repository, &job.id)).await?)
    }

    async fn plan_version(&self, job: &JobRef) -> Result<Option<String>, Stop> {
        Ok(self
            .store
            .stamp(&Artifact::Plan.key(&job.repository, &job.id))
            .await?
            .and_then(|stamp| stamp.version))
    }

    /// Made on first use, so that it is in no Terraform state.
    async fn hash_key(&self) -> Result<&HashKey, weir_aws::Error> {
        #[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        struct Stored {
            key: String,
        }
        let make = || Stored { key: weir_aws::unique_id() + &weir_aws::unique_id() };
        let read_or_make =
            |stored: &mut Option<Stored>| HashKey::new(stored.get_or_insert_with(make).key.clone());
        self.hash_key.get_or_try_init(|| self.store.update(keys::HASH_KEY, read_or_make)).await
    }
}

fn is_still_bound(job: &Job, settings: &Settings) -> bool {
    let target = &job.order.target;
    settings.repositories.get(&job.order.job.repository).is_some_and(|repository| {
        let binding =
            Bindings::new(&repository.bindings).find(&target.component, target.environment.as_deref());
        binding == Some(&job.order.grant.binding)
    })
}
