//! What a repository's deploys have done, and what the conductor has yet to do about it.

mod entries;
mod entry;
mod standby;
mod wishes;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::entries::Entries;
pub use self::entry::{Applied, Attempt, AttemptResult, Check, CheckResult, Entry, Footprint, Removal};
pub use self::standby::{Standby, StandbyStage};
pub use self::wishes::{Errand, Hold, Pause, Pin, Recalled, Request, Sender};
use crate::admission::Demand;
use crate::command::CommandRefusal;
use crate::event::Event;
use crate::hash::Hash;
use crate::ids::{BuildId, JobId, Principal, RunId, TargetId, Time};
use crate::job::{Closure, Lease, Order, Progress};
use crate::preview::thread::Thread;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub head: Head,
    pub entries: Entries,
}

/// The part that changes often. Its size follows the build limit, not the number of targets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// The store key of the newest index that has been read.
    pub index: Option<String>,
    /// Set while the branch's tip has no index yet.
    pub indexing: Option<Indexing>,
    /// Set while the branch's tip cannot be read.
    pub outage: Option<Trouble>,
    pub open: Vec<OpenJob>,
    pub standbys: Vec<Standby>,
    /// Set until the admission document lists exactly those two, and every job has its slot.
    pub admission_due: bool,
    /// Events that the bus has not accepted yet.
    pub outbox: Vec<Event>,
    /// The number of the last command that has been answered.
    pub answered: u64,
    /// The latest answers: `None` for a command that was carried out.
    pub answers: BTreeMap<u64, Option<CommandRefusal>>,
    /// Configuration errors that have had their alert.
    pub reported: BTreeSet<Hash>,
    /// The failures at this index that have had an alert: its id and time, by their cause.
    pub causes: BTreeMap<Hash, (String, Time)>,
    pub paused: Option<Pause>,
    /// Counts the jobs that have changed a published value.
    pub publications: u64,
    /// Counts the names that have been given to jobs, events and index requests.
    pub serial: u64,
    /// Runs whose report is out of date; true where someone is about to follow its link.
    pub reports_due: BTreeMap<RunId, bool>,
    /// How many have been asked for since no job was open, and when the last was.
    pub reports_sent: (u32, Time),
    /// Set in the ledger of a pull request or a branch.
    pub thread: Option<Thread>,
}

/// Failures to index that are retried at once. Then comes an alert, and a try now and then.
pub const INDEX_ATTEMPTS: u32 = 3;

impl Head {
    /// The target's deploy or preview that has not ended yet.
    pub fn running(&self, target: &TargetId) -> Option<&OpenJob> {
        self.open.iter().find(|open| open.is_deploying() && open.order.target.id == *target)
    }

    /// What needs or holds a build slot.
    pub fn demand(&self) -> Demand {
        let jobs = self.open.iter().filter(|open| !open.is_promotion()).map(OpenJob::id);
        let standbys = self.standbys.iter().filter(|standby| standby.stage != StandbyStage::Spent);
        Demand { jobs: jobs.cloned().collect(), standbys: standbys.map(|it| it.job.id.clone()).collect() }
    }

    pub fn index_has_failed(&self) -> bool {
        self.indexing.as_ref().is_some_and(|indexing| indexing.failures >= INDEX_ATTEMPTS)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Indexing {
    pub key: String,
    pub serial: u64,
    /// `None` while the request has yet to be sent.
    pub sent: Option<Time>,
    pub failures: u32,
    pub last_failure: Option<String>,
}

/// A condition that is worth an alert only once it has lasted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble {
    pub since: Time,
    pub message: String,
    pub obstacle: Option<Obstacle>,
    pub reported: bool,
}

/// The causes of trouble that are told from the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    NoApp,
    BuildQuota,
}

/// A job that has not ended, or whose build has not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenJob {
    pub order: Order,
    pub admitted: bool,
    pub started: Option<(BuildId, Time)>,
    /// Set from the first try at starting it until a build has claimed it.
    pub deferred: Option<Trouble>,
    /// The job's document as last read.
    pub progress: Progress,
    pub closing: Option<Closure>,
    pub cancelled_by: Option<Principal>,
    /// For a promotion: the lease as it was at the last invocation, and how many in a row have left
    /// no orderly end.
    pub invoked: (Option<Lease>, u32),
    /// The outcome is in the target's entry; the job stays only until its build has ended.
    pub settled: bool,
}

impl OpenJob {
    pub fn id(&self) -> &JobId {
        &self.order.job.id
    }

    pub fn is_deploying(&self) -> bool {
        !self.settled && !self.order.task.is_errand()
    }

    /// A promotion runs in a function, and takes no build slot.
    pub fn is_promotion(&self) -> bool {
        self.order.target.promotion.is_some()
    }

    /// The build whose status counts, and since when: the one that claimed, else the one started.
    pub fn build(&self) -> Option<(&BuildId, Time)> {
        let claimed = self.progress.claim.as_ref().map(|claim| (&claim.build, claim.at));
        claimed.or(self.started.as_ref().map(|(build, at)| (build, *at)))
    }
}
