//! What can be previewed, and what the git host says about it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::hash::Hash;
use crate::ids::{CommitId, Principal, Time};

/// GitHub's merge queue tests each group on a branch below this.
const QUEUE_PREFIX: &str = "gh-readonly-queue/";

/// Work that is proposed for the deploy branch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Pull(u64),
    Branch(String),
}

impl Change {
    /// A name that is safe in keys and queue groups.
    pub fn slug(&self) -> String {
        match self {
            Self::Pull(number) => format!("pull-{number}"),
            Self::Branch(name) => format!("branch-{}", Hash::of(name).short()),
        }
    }

    pub fn is_queued_for(&self, deploy_branch: &str) -> bool {
        let Self::Branch(name) = self else { return false };
        let rest = name.strip_prefix(QUEUE_PREFIX).and_then(|rest| rest.strip_prefix(deploy_branch));
        rest.is_some_and(|rest| rest.starts_with("/pr-"))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pull(number) => write!(formatter, "pull request {number}"),
            Self::Branch(name) => write!(formatter, "branch {name}"),
        }
    }
}

/// A pull request or a branch, as its host has it now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposed {
    pub phase: Phase,
    pub head: CommitId,
    /// The ref that `head` can be fetched from.
    pub head_ref: String,
    /// `github:LOGIN`, or an ARN on CodeCommit. A branch has none.
    pub author: Option<Principal>,
    pub from_fork: bool,
    /// Changes whenever the pull request does.
    pub updated: Time,
    /// CodeCommit's name for this head, which its approvals refer to.
    pub revision: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Open,
    Merged,
    /// Closed unmerged, deleted, or aimed at another branch than the deploy branch.
    Closed,
}
