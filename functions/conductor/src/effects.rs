//! Carries out actions. One that fails gives no receipt, and so stays due.

use futures::{StreamExt, stream};
use weir_aws::Error;
use weir_core::admission::{Admission, Group};
use weir_core::claim::StateClaim;
use weir_core::decide::{Action, Receipt, Started};
use weir_core::ids::JobId;
use weir_core::job::{Closure, Job, Order, Progress};
use weir_core::keys;

use crate::reconcile::Reconciler;

/// Keeps a wide deploy from being throttled by CodeBuild.
const PARALLEL_ACTIONS: usize = 10;

impl Reconciler<'_> {
    pub async fn perform(&self, actions: &[Action]) -> Vec<Receipt> {
        let results: Vec<_> =
            stream::iter(actions).map(|action| self.act(action)).buffered(PARALLEL_ACTIONS).collect().await;
        let log = |error: &Error| tracing::error!(%error, "an action stays due");
        results.into_iter().filter_map(|result| result.inspect_err(log).ok()?).collect()
    }

    async fn act(&self, action: &Action) -> Result<Option<Receipt>, Error> {
        let (conductor, settings) = (self.conductor, self.settings);
        Ok(Some(match action {
            Action::RequestIndex(request) => {
                conductor.functions.start(&settings.indexer_function, request).await?;
                Receipt::IndexRequested(request.serial)
            }
            Action::Close(order, closure) => {
                Receipt::Job(order.job.id.clone(), Box::new(self.store_job(order, Some(closure)).await?))
            }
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
    async fn store_job(&self, order: &Order, closure: Option<&Closure>) -> Result<Progress, Error> {
        let edit = |document: &mut Option<Job>| {
            let job = document.get_or_insert_with(|| Job::new(order.clone()));
            closure.inspect(|closure| job.close(closure));
            job.progress.clone()
        };
        self.conductor.store.update(&keys::job(self.id, &order.job.id), edit).await
    }

    async fn admit(&self, jobs: &[JobId]) -> Result<Receipt, Error> {
        let group = Group { repository: self.id.clone(), side_work: None };
        let edit = |document: &mut Option<Admission>| {
            let admission = document.get_or_insert_default();
            admission.groups.retain(|share| self.settings.repositories.contains_key(&share.group.repository));
            admission.ask(&group, jobs, self.settings.max_builds, weir_aws::now())
        };
        let admitted = self.conductor.store.update(keys::ADMISSION, edit).await?;
        for other in &admitted.wake {
            self.conductor.queue.nudge(self.settings, &other.repository).await;
        }
        Ok(Receipt::Admitted { asked: jobs.to_vec(), granted: admitted.jobs })
    }

    async fn start(&self, order: &Order) -> Result<Started, Error> {
        let execution = &order.target.execution;
        let claim = StateClaim {
            state: execution.backend.location(),
            repository: self.id.clone(),
            target: order.target.id.clone(),
        };
        let edit = |document: &mut Option<StateClaim>| {
            let rival = document.clone().filter(|owner| !owner.yields_to(&claim, self.settings));
            *document = rival.clone().or_else(|| Some(claim.clone()));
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
        self.store_job(order, None).await?;
        self.conductor.builds.start(&self.settings.build_project, image, order).await.map(Started::Build)
    }
}
