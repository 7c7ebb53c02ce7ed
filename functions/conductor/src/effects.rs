//! Carries out actions. One that fails gives no receipt, and so stays due.

use futures::{StreamExt, stream};
use weir_aws::Error;
use weir_aws::builds::Builds;
use weir_core::admission::{Admission, Demand};
use weir_core::build::Launch;
use weir_core::decide::{Action, Receipt, Started};
use weir_core::event::Event;
use weir_core::exchange::{Directory, Interests};
use weir_core::ids::BuildId;
use weir_core::job::{Closure, Job, JobRef, Order, Progress, function_build};
use weir_core::keys::{self, Artifact};
use weir_core::ledger::Recalled;
use weir_core::preview::review::Review;
use weir_core::protocol::{Group, IndexRequest, ReportRequest};

use crate::reconcile::{Reconciler, Source};

/// Keeps a wide deploy from being throttled by CodeBuild.
const PARALLEL_ACTIONS: usize = 10;

impl Reconciler<'_> {
    pub async fn perform(&self, actions: &[Action], source: &Source<'_>) -> Vec<Receipt> {
        let results: Vec<_> = stream::iter(actions)
            .map(|action| Box::pin(self.act(action, source)))
            .buffered(PARALLEL_ACTIONS)
            .collect()
            .await;
        let log = |error: &Error| tracing::error!(%error, "an action stays due");
        results.into_iter().filter_map(|result| result.inspect_err(log).ok()?).collect()
    }

    async fn act(&self, action: &Action, source: &Source<'_>) -> Result<Option<Receipt>, Error> {
        let (conductor, settings) = (self.conductor, self.settings);
        Ok(Some(match action {
            Action::RequestIndex(serial) => {
                let preview = self.group.change.clone().zip(source.merge.clone());
                // While the host is unreadable, there is no merge to ask for.
                if preview.is_none() && self.group.change.is_some() {
                    return Ok(None);
                }
                let request = IndexRequest { repository: self.id().clone(), serial: *serial, preview };
                conductor.functions.start(&settings.indexer_function, &request).await?;
                Receipt::IndexRequested(*serial)
            }
            Action::Report(run) => {
                let request = ReportRequest { repository: self.id().clone(), run: run.clone() };
                conductor.functions.start(&settings.reporter_function, &request).await?;
                Receipt::Reported(run.clone())
            }
            Action::Host(action) => Receipt::Host(self.tell_host(action).await?),
            Action::Close(order, closure) => {
                Receipt::Job(order.job.id.clone(), Box::new(self.close(order, closure.clone()).await?))
            }
            Action::StopBuild(build) => return conductor.builds.stop(build).await.map(|()| None),
            Action::Admit(demand) => self.admit(demand).await?,
            Action::StandBy(job, launch) => {
                Receipt::StandingBy(job.id.clone(), self.launch(job, launch).await?)
            }
            Action::Start(order) => {
                let started = self.start(order).await.unwrap_or_else(|error| {
                    if Builds::is_over_quota(&error) {
                        Started::OverQuota(error.to_string())
                    } else if error.transient {
                        Started::Deferred(error.to_string())
                    } else {
                        Started::Rejected(error.to_string())
                    }
                });
                tracing::info!(run = %order.run(), job = %order.job.id, target = %order.target.id, ?started, "starting");
                Receipt::Start(order.job.id.clone(), started)
            }
            Action::Recall(target, job) => {
                let found = conductor.store.read::<Job>(&keys::job(self.id(), job)).await?;
                let recalled = found.map(|Job { order, .. }| {
                    Box::new(Recalled { target: order.target, commit: order.commit })
                });
                Receipt::Recalled(target.clone(), job.clone(), recalled)
            }
            Action::Share(interests) => return self.share(interests).await.map(|()| None),
            Action::Emit(events) => Receipt::Emitted(self.emit(events).await),
        }))
    }

    /// Returns the ids of those that are both in the history and on the bus.
    async fn emit(&self, events: &[Event]) -> Vec<String> {
        let keep = async |event: &Event| {
            let result = self.conductor.store.write(&keys::past_event(event), event).await;
            result
                .inspect_err(|error| tracing::error!(%error, "an event stays in the outbox"))
                .ok()
                .map(|()| event.clone())
        };
        let kept: Vec<_> = stream::iter(events).map(keep).buffered(PARALLEL_ACTIONS).collect().await;
        self.conductor
            .events
            .put(&self.settings.event_bus, &kept.into_iter().flatten().collect::<Vec<_>>())
            .await
    }

    /// A repository that has found a new neighbour, and each new reader, must look again.
    async fn share(&self, interests: &Interests) -> Result<(), Error> {
        let edit = |stored: &mut Option<Directory>| {
            let directory = stored.get_or_insert_default();
            directory.repositories.retain(|id, _| self.settings.repositories.contains_key(id));
            directory.repositories.insert(self.id().clone(), interests.clone());
            let own = directory.neighbours(self.id()).next().map(|_| self.id());
            directory.readers(self.id()).chain(own).map(Group::deploys).collect::<Vec<_>>()
        };
        self.conductor.wake(self.settings, self.conductor.store.update(keys::EXCHANGE, edit).await?).await;
        Ok(())
    }

    async fn close(&self, order: &Order, mut closure: Closure) -> Result<Progress, Error> {
        if let Closure::BuildEnded { kept_state, .. } = &mut closure {
            // Listed, because looking at the object takes the right to read it.
            let key = Artifact::ErroredState.key(self.id(), &order.job.id);
            *kept_state = !self.conductor.store.list(&key, None, 1).await?.is_empty();
        }
        self.store_job(order, None, Some(&closure)).await
    }

    /// Makes the job's document if it has none, and applies the closure to it.
    async fn store_job(
        &self,
        order: &Order,
        review: Option<Review>,
        closure: Option<&Closure>,
    ) -> Result<Progress, Error> {
        let new = Job { order: order.clone(), progress: Progress { review, ..Progress::default() } };
        let edit = |document: &mut Option<Job>| {
            let job = document.get_or_insert_with(|| new.clone());
            closure.inspect(|closure| job.close(closure));
            job.progress.stamp(weir_aws::now());
            job.progress.clone()
        };
        let store = &self.conductor.store;
        let progress = store.update(&keys::job(self.id(), &order.job.id), edit).await?;
        // Checks and repairs are no part of the commit's run.
        if !order.task.is_errand() {
            store
                .put(&format!("{}{}", keys::run_jobs(self.id(), &order.run()), order.job.id), Vec::new())
                .await?;
        }
        Ok(progress)
    }

    async fn admit(&self, demand: &Demand) -> Result<Receipt, Error> {
        let edit = |document: &mut Option<Admission>| {
            let admission = document.get_or_insert_default();
            admission.groups.retain(|share| self.settings.repositories.contains_key(&share.group.repository));
            admission.ask(self.group, demand, self.settings.max_builds, weir_aws::now())
        };
        let admitted = self.conductor.store.update(keys::ADMISSION, edit).await?;
        self.conductor.wake(self.settings, admitted.wake).await;
        Ok(Receipt::Admitted { asked: demand.clone(), granted: admitted.jobs })
    }

    async fn start(&self, order: &Order) -> Result<Started, Error> {
        if order.target.promotion.is_some() {
            self.store_job(order, self.review(order).await?, None).await?;
            self.conductor.functions.start(&self.settings.parameters_function, &order.job).await?;
            return Ok(Started::Build(function_build(&order.job.id)));
        }
        if let Some(owner) = self.claim_state(order).await? {
            return Ok(Started::StateOwned(owner));
        }
        self.store_job(order, self.review(order).await?, None).await?;
        self.launch(&order.job, &order.launch()).await.map(Started::Build)
    }

    async fn launch(&self, job: &JobRef, launch: &Launch) -> Result<BuildId, Error> {
        let Launch { pool: name, tool, tool_version, .. } = launch;
        let pool = self.settings.pool(name.as_deref()).unwrap_or_default();
        let image = pool.images.get(tool).and_then(|images| images.get(tool_version)).ok_or_else(|| {
            let owner = name
                .as_ref()
                .map_or_else(|| "`images`".to_owned(), |name| format!("the runner pool `{name}`"));
            Error::new("start a build", format!("{owner} offers no {tool} {tool_version}"))
        })?;
        self.conductor.builds.start(&pool, image, job, launch).await
    }
}
