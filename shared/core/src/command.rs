//! What people ask of the conductor.

use serde::{Deserialize, Serialize};

use crate::ids::{JobId, Principal, TargetId, Time};

/// The most commands that may wait for the conductor.
const INBOX_LIMIT: usize = 200;
/// A proof of identity is good for 15 minutes; a nonce is remembered for longer.
const NONCE_SECONDS: u64 = 30 * 60;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "verb", rename_all = "snake_case")]
pub enum Command {
    /// For a branch's group: preview its tip.
    Plan {
        /// Releases the new code in this commit.
        commit: Option<String>,
    },
    /// Names its plan, so that it cannot land on a later one.
    Approve {
        target: TargetId,
        plan: JobId,
    },
    Reject {
        target: TargetId,
        plan: JobId,
    },
    Retry {
        target: TargetId,
    },
}

impl Command {
    pub fn target(&self) -> Option<&TargetId> {
        match self {
            Self::Plan { .. } => None,
            Self::Approve { target, .. } | Self::Reject { target, .. } | Self::Retry { target } => {
                Some(target)
            }
        }
    }
}

/// Commands with their proven senders. They are stored, because a hint may be lost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inbox {
    pub last: u64,
    pub letters: Vec<Letter>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Letter {
    pub number: u64,
    pub nonce: String,
    pub by: Principal,
    pub at: Time,
    /// The author of the pull request that it was written on.
    pub author: Option<Principal>,
    pub command: Command,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{INBOX_LIMIT} commands are already waiting for the conductor; check its logs")]
pub struct InboxFull;

impl Inbox {
    /// Numbers and adds a letter. `answered` is the last number that the ledger has dealt with.
    pub fn post(&mut self, mut letter: Letter, answered: u64) -> Result<u64, InboxFull> {
        if let Some(known) =
            self.letters.iter().find(|known| known.nonce == letter.nonce && known.by == letter.by)
        {
            return Ok(known.number);
        }
        self.letters.retain(|old| old.number > answered || old.at + NONCE_SECONDS > letter.at);
        if self.letters.iter().filter(|old| old.number > answered).count() >= INBOX_LIMIT {
            return Err(InboxFull);
        }
        self.last = self.last.max(answered) + 1;
        letter.number = self.last;
        self.letters.push(letter);
        Ok(self.last)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CommandRefusal {
    #[error("the deploy branch has no such target; `weir status` lists them")]
    UnknownTarget,
    #[error("{by} is not among the approvers of this target's binding")]
    NotApprover { by: Principal },
    #[error("this target's binding does not let authors approve their own changes")]
    SelfApproval,
    #[error("no plan of this target is waiting; `weir status` shows where it stands")]
    NotWaiting,
    #[error("that plan has been replaced by {current}; look at it with `weir show` first")]
    OtherPlan { current: JobId },
    #[error("this target has no failed, rejected or waiting plan; `weir status` shows where it stands")]
    NothingToRetry,
}
