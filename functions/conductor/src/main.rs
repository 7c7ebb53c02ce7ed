//! The ledger's only writer: observes, decides, saves, then acts.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod effects;
mod reconcile;
mod route;

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use aws_lambda_events::sqs::SqsEvent;
use futures::future::join_all;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use tracing::Instrument;
use weir_aws::builds::Builds;
use weir_aws::events::Events;
use weir_aws::functions::Functions;
use weir_aws::queue::Queue;
use weir_aws::store::Store;
use weir_core::ids::RepositoryId;
use weir_forge::Forge;

use crate::reconcile::{Memory, Reconciler};
use crate::route::Route;

/// Kept free before Lambda's deadline, so that a slow hint is dropped and not delivered again.
const DEADLINE_MARGIN: Duration = Duration::from_secs(3);

struct Conductor {
    store: Store,
    forge: Forge,
    builds: Builds,
    events: Events,
    functions: Functions,
    queue: Queue,
    memories: Mutex<HashMap<RepositoryId, Memory>>,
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
        memories: Mutex::default(),
    };
    lambda_runtime::run(service_fn(|event| conductor.handle(event))).await
}

impl Conductor {
    /// Never fails: SQS would hold up the whole group to deliver a failed hint again, and the
    /// sweep repeats every hint within a minute.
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
        let settings = &self.store.settings().await?;
        let (mut own, mut forwarded) = (BTreeSet::new(), BTreeSet::new());
        for message in &batch.records {
            match route::route(message, settings) {
                Route::Reconcile(repository) => drop(own.insert(repository)),
                Route::Forward(repositories) => forwarded.extend(repositories),
                Route::Ignore(reason) => tracing::info!("ignored {reason}"),
            }
        }
        let forwards = forwarded.iter().map(|repository| self.queue.nudge(settings, repository));
        let reconciles = own.iter().map(|id| {
            let work = async move {
                // Taken out, so that a run which is cut short leaves nothing half-updated behind.
                let mut memory =
                    self.memories.lock().expect("no holder panics").remove(id).unwrap_or_default();
                let reconciler =
                    Reconciler { conductor: self, settings, id, repository: &settings.repositories[id] };
                match reconciler.run(&mut memory).await {
                    Ok(()) => {
                        self.memories.lock().expect("no holder panics").insert(id.clone(), memory);
                    }
                    Err(error) => tracing::error!(%error, "dropped a hint"),
                }
            };
            work.instrument(tracing::info_span!("reconcile", repository = %id))
        });
        tokio::join!(join_all(forwards), join_all(reconciles));
        Ok(())
    }
}
