//! Reads the truth about one group, and follows the decisions that it leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use weir_aws::Error;
use weir_core::build::Build;
use weir_core::command::{Inbox, Letter};
use weir_core::decide::{Action, Observations, PreviewObservations, Receipt, Tip, decide};
use weir_core::exchange::Directory;
use weir_core::ids::{BuildId, RepositoryId};
use weir_core::index::{Index, IndexOptions};
use weir_core::job::Job;
use weir_core::keys;
use weir_core::ledger::{Head, Ledger, OpenJob, Standby};
use weir_core::preview::proposal::Merge;
use weir_core::preview::registry::{Deploys, Registry};
use weir_core::protocol::{Group, IndexFailure};
use weir_core::settings::{Repository, Settings};
use weir_forge::{Hosted, NO_APP};

use crate::memory::Memory;
use crate::surroundings::Surroundings;
use crate::{Conductor, metrics};

/// Bounds one hint's work, as `until` does.
const ROUNDS: usize = 25;

pub struct Reconciler<'a> {
    pub conductor: &'a Conductor,
    pub settings: &'a Settings,
    pub group: &'a Group,
    pub repository: &'a Repository,
    /// What is still due then gets a hint of its own.
    pub until: Instant,
}

/// What a group is following.
pub struct Source<'a> {
    pub tip: Tip,
    /// What to ask the indexer for, if not the deploy branch.
    pub merge: Option<Merge>,
    pub letters: Vec<Letter>,
    pub surroundings: &'a Surroundings,
    pub preview: Option<PreviewObservations<'a>>,
}

/// The tip, when asking the git host has failed.
pub fn unreadable(error: &Error) -> Tip {
    if error.code.as_deref() == Some(NO_APP) { Tip::NoApp } else { Tip::Unreadable(error.to_string()) }
}

impl Reconciler<'_> {
    pub fn id(&self) -> &RepositoryId {
        &self.group.repository
    }

    pub fn hosted(&self) -> Hosted<'_> {
        self.conductor.forge.hosted(self.settings, self.repository)
    }

    pub async fn deploy(&self, memory: &mut Memory) -> Result<(), Error> {
        // The tip is read after the commands, so that an approval is followed by a look at the tip.
        let source = async { Ok((self.read_letters().await?, self.read_tip().await)) };
        let ((), (letters, tip), surroundings) = tokio::try_join!(
            memory.ledger.refresh(&self.conductor.store, self.group),
            source,
            self.read_surroundings(&mut memory.neighbours),
        )?;
        let publications = memory.ledger.head().publications;
        let ledger = self
            .follow(memory, &Source { tip, merge: None, letters, surroundings: &surroundings, preview: None })
            .await?;
        if surroundings.directory.is_some() && ledger.head.publications != publications {
            // Read again, since a reader that has joined meanwhile may have seen the old values.
            let directory: Directory = self.conductor.store.read(keys::EXCHANGE).await?.unwrap_or_default();
            self.conductor.wake(self.settings, directory.readers(self.id()).map(Group::deploys)).await;
        }

        let index = memory.index.as_ref().map(|(_, index)| &**index);
        let deploys = Deploys { ledger: &ledger, index, id: self.id(), neighbours: &surroundings.neighbours };
        let outdated = self
            .read_registry()
            .await?
            .outdated(deploys, weir_aws::now())
            .into_iter()
            .map(|change| Group::previews(self.id(), change));
        self.conductor.wake(self.settings, outdated).await;
        Ok(())
    }

    /// Decides and acts until nothing new is due. `memory.ledger` must be fresh.
    pub async fn follow(&self, memory: &mut Memory, source: &Source<'_>) -> Result<Ledger, Error> {
        let mut ledger = memory.ledger.ledger();
        let of_tip = if let Tip::Index(key) = &source.tip { Some(key) } else { None };
        let ((), index_failure, (mut receipts, builds)) = tokio::try_join!(
            self.load_index(&mut memory.index, [of_tip, ledger.head.index.as_ref()]),
            self.read_index_failure(&ledger.head),
            async { Ok(self.read_jobs_and_builds(&ledger.head).await) },
        )?;

        let mut tried: Vec<Action> = Vec::new();
        for _ in 0..ROUNDS {
            let seen = Observations {
                settings: self.settings,
                id: self.id(),
                repository: self.repository,
                tip: &source.tip,
                index: memory.index.as_ref().map(|(key, index)| (key.as_str(), &**index)),
                index_failure: index_failure.as_ref(),
                letters: &source.letters,
                builds: &builds,
                receipts: &receipts,
                directory: source.surroundings.directory.as_ref(),
                neighbours: &source.surroundings.neighbours,
                edits: source.surroundings.edits.as_ref(),
                preview: source.preview.as_ref(),
            };
            let mut actions;
            let before = ledger.head.clone();
            (ledger, actions) = decide(ledger, &seen, weir_aws::now());
            if !memory.ledger.save(&self.conductor.store, self.group, &ledger).await? {
                tracing::warn!("the ledger changed while deciding");
                break;
            }
            metrics::ended_jobs(self.settings, &before, &receipts);
            actions.retain(|action| !tried.contains(action));
            // Whether Weir has a comment was read before this hint made one, so a second needs a new look.
            if actions.iter().any(Action::makes_comment) && tried.iter().any(Action::makes_comment) {
                break;
            }
            let is_read = self.group.change.is_some()
                || source.letters.iter().all(|letter| letter.number <= ledger.head.answered);
            if actions.is_empty() && is_read {
                return Ok(ledger);
            }
            if !tried.is_empty() && Instant::now() >= self.until {
                break;
            }
            receipts = self.perform(&actions, source).await;
            tried.extend(actions);
        }
        self.conductor.queue.hint(self.settings, self.group).await?;
        Ok(ledger)
    }

    pub async fn read_letters(&self) -> Result<Vec<Letter>, Error> {
        Ok(self.conductor.store.read::<Inbox>(&keys::inbox(self.group)).await?.unwrap_or_default().letters)
    }

    pub async fn read_registry(&self) -> Result<Registry, Error> {
        self.conductor.registries.read(&self.conductor.store, self.id()).await
    }

    pub async fn read_tip(&self) -> Tip {
        let sets = self.repository.bindings.iter().flat_map(|binding| &binding.account_sets);
        if let Some(set) = self.settings.unanswered(sets) {
            return Tip::Unreadable(format!(
                "the organization has not listed the account set `{set}`; the conductor's log says why"
            ));
        }
        match self.hosted().tip(&self.repository.branch).await {
            Ok(Some(commit)) => {
                Tip::Index(keys::index(&IndexOptions::new(self.settings, self.id()), &commit))
            }
            Ok(None) => Tip::NoBranch,
            Err(error) => {
                tracing::warn!(%error, "going on from the last known commit");
                unreadable(&error)
            }
        }
    }

    /// Leaves the first of these indexes that exists in `slot`.
    pub async fn load_index(
        &self,
        slot: &mut Option<(String, Arc<Index>)>,
        keys: [Option<&String>; 2],
    ) -> Result<(), Error> {
        for key in keys.into_iter().flatten() {
            if slot.as_ref().is_some_and(|(held, _)| held == key) {
                return Ok(());
            }
            if let Some(index) = self.conductor.store.read(key).await? {
                *slot = Some((key.clone(), Arc::new(index)));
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
        self.conductor.store.read(&keys::index_failure(self.group)).await
    }

    /// What cannot be read is left as it was, and holds up nothing else.
    async fn read_jobs_and_builds(&self, head: &Head) -> (Vec<Receipt>, BTreeMap<BuildId, Option<Build>>) {
        let read = async |open: &OpenJob| {
            let result = self.conductor.store.read::<Job>(&keys::job(self.id(), open.id())).await;
            result.inspect_err(|error| tracing::error!(%error, job = %open.id())).ok()?
        };
        let begun = head.open.iter().filter(|open| open.admitted && !open.settled);
        let jobs: Vec<_> = join_all(begun.map(read)).await.into_iter().flatten().collect();

        let known =
            head.open.iter().filter(|open| !open.is_promotion()).filter_map(|open| Some(open.build()?.0));
        let claimed = jobs
            .iter()
            .filter(|job| job.order.target.promotion.is_none())
            .filter_map(|job| Some(&job.progress.claim.as_ref()?.build));
        let standbys = head.standbys.iter().filter_map(Standby::build);
        let ids = Vec::from_iter(known.chain(claimed).chain(standbys).cloned().collect::<BTreeSet<_>>());
        let builds = self.conductor.builds.read(&ids).await.inspect_err(|error| tracing::error!(%error));
        let receipts = jobs.into_iter().map(|job| Receipt::Job(job.order.job.id, Box::new(job.progress)));
        (receipts.collect(), builds.unwrap_or_default())
    }
}
