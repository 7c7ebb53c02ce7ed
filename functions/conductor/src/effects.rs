//! Carries out actions. One that fails gives no receipt, and so stays due.

use futures::{StreamExt, stream};
use weir_aws::Error;
use weir_core::admission::Admission;
use weir_core::claim::StateClaim;
use weir_core::decide::{Action, Receipt, Started};
use weir_core::ids::JobId;
use weir_core::job::{Closure, Job, Order, Progress};
use weir_core::keys;

use weir_core::preview::review::Review;
use weir_core::protocol::{IndexRequest, ReportRequest};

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
            Action::Close(order, closure) => Receipt::Job(
                order.job.id.clone(),
                Box::new(self.store_job(order, None, Some(closure)).await?),
            ),
            Action::StopBuild(build) => return conductor.builds.stop(build).await.map(|()| None),
            Action::Admit(jobs) => self.admit(jobs).await?,
            Action::Start(order) => {
                let started = self.start(order).await.unwrap_or_else(|error| {
                    if error.transient {
                        Started::Deferred(error.to_string())
                    } else {
                        Started::Rejected(error.to_string())
                    }
                });
                tracing::info!(job = %order.job.id, target = %order.target.id, ?started, "starting");
                Receipt::Start(order.job.id.clone(), started)
            }
            Action::Emit(events) => Receipt::Emitted(conductor.events.put(&settings.event_bus, events).await),
        }))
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
        store
            .put(&format!("{}{}", keys::run_jobs(self.id(), &order.run()), order.job.id), Vec::new())
            .await?;
        Ok(progress)
    }

    async fn admit(&self, jobs: &[JobId]) -> Result<Receipt, Error> {
        let edit = |document: &mut Option<Admission>| {
            let admission = document.get_or_insert_default();
            admission.groups.retain(|share| self.settings.repositories.contains_key(&share.group.repository));
            admission.ask(self.group, jobs, self.settings.max_builds, weir_aws::now())
        };
        let admitted = self.conductor.store.update(keys::ADMISSION, edit).await?;
        self.conductor.wake(self.settings, admitted.wake).await;
        Ok(Receipt::Admitted { asked: jobs.to_vec(), granted: admitted.jobs })
    }

    async fn start(&self, order: &Order) -> Result<Started, Error> {
        let execution = &order.target.execution;
        let claim = StateClaim {
            state: execution.backend.location(),
            repository: self.id().clone(),
            target: order.target.id.clone(),
        };
        let edit = |document: &mut Option<StateClaim>| {
            let rival = document.clone().filter(|owner| !owner.yields_to(&claim, self.settings));
            // A preview respects a claim, and makes none.
            if rival.is_none() && order.change.is_none() {
                *document = Some(claim.clone());
            }
            rival
        };
        if let Some(owner) = self.conductor.store.update(&keys::claim(&claim.state), edit).await? {
            return Ok(Started::StateOwned(owner));
        }
        let images = self.settings.images.get(&execution.tool);
        let Some(image) = images.and_then(|images| images.get(&execution.tool_version)) else {
            return Ok(Started::Rejected(format!(
                "`images` offers no {} {}",
                execution.tool, execution.tool_version
            )));
        };
        self.store_job(order, self.review(order).await?, None).await?;
        self.conductor.builds.start(&self.settings.build_project, image, order).await.map(Started::Build)
    }
}
