//! What a repository's deploys have done, and what the conductor has yet to do about it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::command::CommandRefusal;
use crate::event::Event;
use crate::failure::Failure;
use crate::hash::Hash;
use crate::ids::{BuildId, CommitId, JobId, Principal, RunId, TargetId, Time};
use crate::index::Commit;
use crate::job::{Approval, Closure, Inputs, Order, Progress, Published, SavedPlan, WaitReason};
use crate::preview::excerpt::Excerpt;
use crate::preview::review::{Preview, Review};
use crate::preview::thread::Thread;
use crate::settings::ApprovalMode;
use crate::state::StateLocation;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub head: Head,
    pub entries: Entries,
}

pub type Entries = BTreeMap<TargetId, Entry>;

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
    /// Set until the admission document lists exactly the open jobs.
    pub admission_due: bool,
    /// Events that the bus has not accepted yet.
    pub outbox: Vec<Event>,
    /// The number of the last command that has been answered.
    pub answered: u64,
    /// The latest answers: `None` for a command that was carried out.
    pub answers: BTreeMap<u64, Option<CommandRefusal>>,
    /// Configuration errors that have had their alert.
    pub reported: BTreeSet<Hash>,
    /// Counts the names that have been given to jobs, events and index requests.
    pub serial: u64,
    /// Runs whose report is out of date; true where someone is about to follow its link.
    pub reports_due: BTreeMap<RunId, bool>,
    /// Set in the ledger of a pull request or a branch.
    pub thread: Option<Thread>,
}

/// Failures to index that are retried at once. Then comes an alert, and a try now and then.
pub const INDEX_ATTEMPTS: u32 = 3;

impl Head {
    /// The target's job that has not ended yet.
    pub fn running(&self, target: &TargetId) -> Option<&OpenJob> {
        self.open.iter().find(|open| !open.settled && open.order.target.id == *target)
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
    pub reported: bool,
}

/// A job that needs or holds a build slot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenJob {
    pub order: Order,
    pub admitted: bool,
    pub started: Option<(BuildId, Time)>,
    /// Set from the first try at starting it until a build has claimed it.
    pub deferred: Option<Trouble>,
    /// The job's document as last read.
    pub progress: Progress,
    pub closing: Option<Closure>,
    /// The outcome is in the target's entry; the job stays only until its build has ended.
    pub settled: bool,
}

impl OpenJob {
    pub fn id(&self) -> &JobId {
        &self.order.job.id
    }

    /// The build whose status counts, and since when: the one that claimed, else the one started.
    pub fn build(&self) -> Option<(&BuildId, Time)> {
        let claimed = self.progress.claim.as_ref().map(|claim| (&claim.build, claim.at));
        claimed.or(self.started.as_ref().map(|(build, at)| (build, *at)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub applied: Option<Applied>,
    pub published: Published,
    /// An apply began here and has not succeeded, so `applied` no longer describes what exists.
    pub dirty: Option<StateLocation>,
    /// The last job that ended, cancelled ones aside.
    pub last_job: Option<JobId>,
    pub attempt: Option<Attempt>,
    /// The refusal that has had its alert, or for a pull request, the sighting that is recorded.
    pub reported: Option<Hash>,
    /// The approval mode that `weir.toml` asked for when the target was last clean.
    pub asked: Option<ApprovalMode>,
}

impl Entry {
    /// Where this target's resources are recorded, if it may have any.
    pub fn state(&self) -> Option<&StateLocation> {
        self.dirty.as_ref().or(self.applied.as_ref().map(|applied| &applied.state))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applied {
    pub inputs: Inputs,
    pub commit: CommitId,
    pub state: StateLocation,
    pub job: JobId,
    pub at: Time,
    pub approver: Option<Principal>,
    /// When its job was opened.
    pub opened: Time,
    pub bundle: Hash,
}

/// An unfinished try at deploying some inputs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub inputs: Inputs,
    /// The grant's terms when it was made.
    pub terms: Hash,
    pub commit: Commit,
    pub job: JobId,
    pub at: Time,
    pub review: Option<Review>,
    pub excerpt: Option<Excerpt>,
    pub result: AttemptResult,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptResult {
    /// Goes on with another job: after a fault, or to apply an approved plan.
    Continue {
        faults: u32,
        approval: Option<Approval>,
    },
    Waiting {
        plan: SavedPlan,
        reason: WaitReason,
        announced: bool,
    },
    Rejected {
        by: Principal,
    },
    /// `shown` once the comment has had it. `opened` is when its job was.
    Previewed {
        preview: Preview,
        shown: bool,
        opened: Time,
    },
    Failed(Failure),
}
