//! The ledger's only writer: observes, decides, saves, then acts.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod claims;
mod effects;
mod memory;
mod metrics;
mod previews;
mod reconcile;
mod reviews;
mod route;
mod surroundings;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use aws_lambda_events::sqs::SqsEvent;
use futures::future::join_all;
use futures::{StreamExt, stream};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use tracing::Instrument;
use weir_aws::builds::Builds;
use weir_aws::events::Events;
use weir_aws::functions::Functions;
use weir_aws::organizations::Organization;
use weir_aws::queue::Queue;
use weir_aws::store::Store;
use weir_core::admission::Admission;
use weir_core::ids::RepositoryId;
use weir_core::job::Job;
use weir_core::keys;
use weir_core::protocol::Group;
use weir_core::settings::Settings;
use weir_forge::Forge;

use crate::memory::{Memories, Registries};
use crate::reconcile::Reconciler;
use crate::route::Route;

/// Kept free before Lambda's deadline, so that a slow hint is dropped and not delivered again.
const DEADLINE_MARGIN: Duration = Duration::from_secs(3);
/// After this, a batch begins nothing more, and what is left gets hints of its own.
const WORKING_TIME: Duration = Duration::from_secs(20);
/// Each holds an index of the whole repository, and a copy of its ledger.
const PARALLEL_PREVIEWS: usize = 2;
/// Leaves the rest of the function's minute for the hints themselves.
const ORGANIZATION_PATIENCE: Duration = Duration::from_secs(40);
const PARALLEL_HINTS: usize = 16;

/// A decision makes small allocations for every target, which the C library's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Conductor {
    store: Store,
    forge: Forge,
    builds: Builds,
    events: Events,
    functions: Functions,
    queue: Queue,
    organization: Organization,
    has_asked_organization: AtomicBool,
    memories: Memories,
    registries: Registries,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda_runtime::tracing::init_default_subscriber();
    let config = weir_aws::config(Duration::from_secs(6)).await;
    let conductor = Conductor {
        store: Store::of_function(&config)?,
        forge: Forge::new(&config)?,
        builds: Builds::new(&config),
        events: Events::new(&config),
        functions: Functions::new(&config),
        queue: Queue::new(&config),
        organization: Organization::new(&config),
        has_asked_organization: AtomicBool::new(false),
        memories: Memories::default(),
        registries: Registries::default(),
    };
    lambda_runtime::run(service_fn(|event| Box::pin(conductor.handle(event)))).await
}

impl Conductor {
    /// Never fails: SQS would hold up the whole group to deliver a failed hint again, and the
    /// sweep repeats every hint.
    async fn handle(&self, event: LambdaEvent<SqsEvent>) -> Result<(), Error> {
        let left = event.context.deadline().duration_since(SystemTime::now()).unwrap_or_default();
        match tokio::time::timeout(left.saturating_sub(DEADLINE_MARGIN), self.take_hints(event.payload)).await
        {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::error!(%error, "dropped a batch of hints"),
            Err(_) => tracing::error!("ran out of time, and dropped a batch of hints"),
        }
        Ok(())
    }

    async fn take_hints(&self, batch: SqsEvent) -> Result<(), weir_aws::Error> {
        let until = Instant::now() + WORKING_TIME;
        let mut settings = self.store.settings_with_accounts().await?;
        let mut edits: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let (mut own, mut forwarded, mut sweep) = (BTreeSet::new(), BTreeSet::new(), None);
        for message in &batch.records {
            match route::route(message, &settings) {
                Route::Reconcile(group) => drop(own.insert(group)),
                Route::Forward(group) => drop(forwarded.insert(group)),
                Route::Job(job) => {
                    match self.store.read::<Job>(&keys::job(&job.repository, &job.id)).await {
                        Ok(Some(job)) => drop(forwarded.insert(job.order.group())),
                        // It only stood by.
                        Ok(None) => drop(forwarded.insert(Group::deploys(&job.repository))),
                        Err(error) => tracing::warn!(%error, "left a build's end to the sweep"),
                    }
                }
                Route::Edit(ids, name, at) => {
                    for id in ids {
                        edits.entry(id).or_default().push((name.clone(), at));
                    }
                }
                Route::Sweep { ask_host } => sweep = sweep.max(Some(ask_host)),
                Route::Ignore(reason) => tracing::info!("ignored {reason}"),
            }
        }
        let is_unanswered = settings.unanswered(settings.account_sets.keys()).is_some();
        // Outside the sweep it is tried once, so that an organization that cannot be listed slows nothing down.
        let is_urgent =
            is_unanswered && (sweep.is_some() || !self.has_asked_organization.swap(true, Ordering::Relaxed));
        if is_urgent || (settings.asks_organization() && sweep == Some(true)) {
            match tokio::time::timeout(ORGANIZATION_PATIENCE, self.refresh_accounts(&mut settings)).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::error!(%error, "the account sets stay as they were"),
                Err(_) => tracing::error!(
                    "the organization was too slow to list; the account sets stay as they were"
                ),
            }
        }
        let settings = &settings;
        let notes = edits.iter().map(|(id, edited)| self.note_edits(id, edited));
        let holders = &if sweep.is_some() { self.slot_holders().await } else { Vec::new() };
        let sweeps = sweep.iter().flat_map(|ask_host| {
            settings.repositories.keys().map(|id| self.sweep(settings, id, holders, *ask_host))
        });
        let reconcile = |group| {
            Box::pin(self.reconcile(settings, group, until))
                .instrument(tracing::info_span!("reconcile", %group))
        };
        let (deploys, previews): (Vec<_>, Vec<_>) = own.iter().partition(|group| group.change.is_none());
        tokio::join!(
            self.wake(settings, forwarded),
            join_all(notes),
            join_all(sweeps),
            join_all(deploys.into_iter().map(reconcile)),
            stream::iter(previews).for_each_concurrent(PARALLEL_PREVIEWS, reconcile),
        );
        sweep.inspect(|_| metrics::sweep(settings));
        Ok(())
    }

    async fn reconcile(&self, settings: &Settings, group: &Group, until: Instant) {
        if Instant::now() >= until {
            return self.queue.nudge(settings, group).await;
        }
        let repository = &settings.repositories[&group.repository];
        let reconciler = Reconciler { conductor: self, settings, group, repository, until };
        let deploys = self.memories.of(&Group::deploys(&group.repository));
        let result = match &group.change {
            None => reconciler.deploy(&mut *deploys.lock().await).await,
            Some(change) => {
                let own = self.memories.of(group);
                reconciler.preview(change, &mut *own.lock().await, &deploys).await
            }
        };
        if let Err(error) = result {
            tracing::error!(%error, "dropped a hint");
        }
    }

    async fn slot_holders(&self) -> Vec<Group> {
        let admission = self.store.read::<Admission>(keys::ADMISSION).await;
        let admission =
            admission.inspect_err(|error| tracing::warn!(%error, "the sweep left build slots out"));
        let shares = admission.ok().flatten().unwrap_or_default().groups.into_iter();
        shares.filter(|share| !share.held.is_empty()).map(|share| share.group).collect()
    }

    /// Wakes a repository's deploys, and those of its changes that may have missed something.
    async fn sweep(&self, settings: &Settings, id: &RepositoryId, holders: &[Group], ask_host: bool) {
        self.queue.nudge(settings, &Group::deploys(id)).await;
        let log = |error: &weir_aws::Error| tracing::warn!(%error, repository = %id, "the sweep left pull requests out");
        let Ok(registry) = self.registries.read(&self.store, id).await.inspect_err(log) else {
            return;
        };
        let hosted = self.forge.hosted(settings, &settings.repositories[id]);
        let open = if ask_host { hosted.open_pulls().await.inspect_err(log).ok() } else { None };
        let holding =
            holders.iter().filter(|group| group.repository == *id).filter_map(|it| it.change.clone());
        let due = registry.due(holding.collect(), open.as_deref(), weir_aws::now());
        self.wake(settings, due.into_iter().map(|change| Group::previews(id, change))).await;
    }

    async fn wake(&self, settings: &Settings, groups: impl IntoIterator<Item = Group>) {
        let nudge = |group| async move { self.queue.nudge(settings, &group).await };
        stream::iter(groups).for_each_concurrent(PARALLEL_HINTS, nudge).await;
    }
}
