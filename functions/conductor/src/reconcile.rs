//! Reads the truth about one repository, and follows the decisions that it leads to.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use weir_aws::Error;
use weir_aws::ledgers::StoredLedger;
use weir_core::build::Build;
use weir_core::command::Inbox;
use weir_core::decide::{Action, Observations, Receipt, Tip, decide};
use weir_core::ids::{BuildId, RepositoryId};
use weir_core::index::{Index, IndexOptions};
use weir_core::job::Job;
use weir_core::keys;
use weir_core::ledger::{Head, OpenJob};
use weir_core::protocol::IndexFailure;
use weir_core::settings::{Repository, Settings};

use crate::Conductor;

/// Bounds one hint's work. What is still due then gets a hint of its own.
const ROUNDS: usize = 25;

/// What a warm function need not download again.
#[derive(Default)]
pub struct Memory {
    ledger: StoredLedger,
    index: Option<(String, Index)>,
}

pub struct Reconciler<'a> {
    pub conductor: &'a Conductor,
    pub settings: &'a Settings,
    pub id: &'a RepositoryId,
    pub repository: &'a Repository,
}

impl Reconciler<'_> {
    pub async fn run(&self, memory: &mut Memory) -> Result<(), Error> {
        let store = &self.conductor.store;
        // The tip is read after the commands, so that an approval is followed by a look at the tip.
        let inbox_then_tip = async {
            let inbox = store.read::<Inbox>(&keys::inbox(self.id)).await?.unwrap_or_default();
            Ok((inbox, self.read_tip().await))
        };
        let ((), (inbox, tip)) = tokio::try_join!(memory.ledger.refresh(store, self.id), inbox_then_tip)?;
        let mut ledger = memory.ledger.ledger();
        let ((), index_failure, (mut receipts, builds)) = tokio::try_join!(
            self.load_index(&mut memory.index, &tip, &ledger.head),
            self.read_index_failure(&ledger.head),
            async { Ok(self.read_jobs_and_builds(&ledger.head).await) },
        )?;

        let mut tried: Vec<Action> = Vec::new();
        for _ in 0..ROUNDS {
            let seen = Observations {
                settings: self.settings,
                id: self.id,
                repository: self.repository,
                tip: &tip,
                index: memory.index.as_ref().map(|(key, index)| (key.as_str(), index)),
                index_failure: index_failure.as_ref(),
                letters: &inbox.letters,
                builds: &builds,
                receipts: &receipts,
            };
            let (next, mut actions) = decide(ledger, &seen, weir_aws::now());
            if !memory.ledger.save(store, self.id, next.clone()).await? {
                tracing::warn!("the ledger changed while deciding");
                break;
            }
            ledger = next;
            actions.retain(|action| !tried.contains(action));
            if actions.is_empty() {
                return Ok(());
            }
            receipts = self.perform(&actions).await;
            tried.extend(actions);
        }
        self.conductor.queue.hint(self.settings, self.id).await
    }

    async fn read_tip(&self) -> Tip {
        match self.conductor.forge.tip(self.settings, self.repository).await {
            Ok(Some(commit)) => Tip::Index(keys::index(&IndexOptions::new(self.settings, self.id), &commit)),
            Ok(None) => Tip::NoBranch,
            Err(error) => {
                tracing::warn!(%error, "going on from the last known commit");
                Tip::Unreadable(error.to_string())
            }
        }
    }

    /// Leaves the tip's index in `slot`, or else the one that the ledger names.
    async fn load_index(
        &self,
        slot: &mut Option<(String, Index)>,
        tip: &Tip,
        head: &Head,
    ) -> Result<(), Error> {
        let of_tip = if let Tip::Index(key) = tip { Some(key) } else { None };
        for key in of_tip.into_iter().chain(&head.index) {
            if slot.as_ref().is_some_and(|(held, _)| held == key) {
                return Ok(());
            }
            if let Some(index) = self.conductor.store.read(key).await? {
                *slot = Some((key.clone(), index));
                return Ok(());
            }
        }
        *slot = None;
        Ok(())
    }

    async fn read_index_failure(&self, head: &Head) -> Result<Option<IndexFailure>, Error> {
        if head.indexing.is_none() {
            return Ok(None);
        }
        self.conductor.store.read(&keys::index_failure(self.id)).await
    }

    /// What cannot be read is left as it was, and holds up nothing else.
    async fn read_jobs_and_builds(&self, head: &Head) -> (Vec<Receipt>, BTreeMap<BuildId, Option<Build>>) {
        let read = async |open: &OpenJob| {
            let result = self.conductor.store.read::<Job>(&keys::job(self.id, open.id())).await;
            result.inspect_err(|error| tracing::error!(%error, job = %open.id())).ok()?
        };
        let begun = head.open.iter().filter(|open| open.admitted && !open.settled);
        let jobs: Vec<_> = join_all(begun.map(read)).await.into_iter().flatten().collect();

        let known = head.open.iter().filter_map(|open| Some(open.build()?.0));
        let claimed = jobs.iter().filter_map(|job| Some(&job.progress.claim.as_ref()?.build));
        let ids = Vec::from_iter(known.chain(claimed).cloned().collect::<BTreeSet<_>>());
        let builds = self.conductor.builds.read(&ids).await.inspect_err(|error| tracing::error!(%error));
        let receipts = jobs.into_iter().map(|job| Receipt::Job(job.order.job.id, Box::new(job.progress)));
        (receipts.collect(), builds.unwrap_or_default())
    }
}
