//! What the conductor asks of a job.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::WaitReason;
use crate::build::Launch;
use crate::changeset::Summary;
use crate::grant::Grant;
use crate::hash::Hash;
use crate::ids::{JobId, Principal, RepositoryId, RunId, Time};
use crate::index::{Commit, Target};
use crate::preview::change::Change;
use crate::protocol::Group;
use crate::settings::ApprovalMode;
use crate::task::{LostApply, Task};

/// The build variable that names a build's job.
pub const JOB_VARIABLE: &str = "WEIR_JOB";

/// A job's name across repositories, written `repository/job`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobRef {
    pub repository: RepositoryId,
    pub id: JobId,
}

impl fmt::Display for JobRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.repository, self.id)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` does not name a job as repository/job")]
pub struct NotAJob(String);

impl FromStr for JobRef {
    type Err = NotAJob;

    fn from_str(text: &str) -> Result<Self, NotAJob> {
        let (repository, id) = text.split_once('/').ok_or_else(|| NotAJob(text.to_owned()))?;
        Ok(Self { repository: repository.into(), id: id.into() })
    }
}

/// It never changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub job: JobRef,
    pub task: Task,
    /// Set for a preview, which can never apply.
    pub change: Option<Change>,
    pub created: Time,
    pub commit: Commit,
    pub target: Target,
    pub inputs: Inputs,
    pub grant: Grant,
    /// Why a plan with changes waits, whatever the approval mode.
    pub caution: Option<WaitReason>,
    pub approval: Option<Approval>,
    /// Its source is an earlier job's, for a rollback or a destroy.
    pub is_pinned: bool,
    /// A person has told it not to wait for its upstreams, as a rollback does not.
    pub goes_ahead: bool,
    /// Whose command it carries out.
    pub asked_by: Option<Principal>,
    /// The source that this changes, which old values may be quoted from.
    pub base_bundle: Option<Hash>,
    /// When the job that last deployed this target was opened.
    pub last_deploy: Time,
    /// The target's last job before this one, cancelled ones and checks aside.
    pub previous_job: Option<JobId>,
    pub lost_apply: Option<LostApply>,
}

/// All that decides whether a target must be planned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    pub fingerprint: Hash,
    /// A hash of the upstream values that the target reads.
    pub consumed: Hash,
    /// The number of a request for a deploy that the other two do not call for.
    pub request: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub by: Principal,
    pub at: Time,
    pub plan: SavedPlan,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedPlan {
    /// The job whose artifacts hold it.
    pub job: JobId,
    /// The S3 version of the plan, which a later upload cannot replace.
    pub version: String,
    pub digest: Hash,
    pub summary: Summary,
    pub made: Time,
    /// The state's ETag before planning; `None` if there was no state.
    pub state_tag: Option<String>,
}

impl Order {
    /// It stores no plan file, and can never pass a gate.
    pub fn only_plans(&self) -> bool {
        self.change.is_some() || self.task == Task::Check
    }

    /// Nothing at the tip decides what it does, so it runs while the git host is down.
    pub fn is_apart_from_tip(&self) -> bool {
        self.is_pinned || self.task.is_errand()
    }

    /// An approved plan applies only once the tip has been read again.
    pub fn needs_tip(&self) -> bool {
        self.approval.is_some() && !self.is_apart_from_tip()
    }

    pub fn can_wait(&self) -> bool {
        let binding = &self.grant.binding;
        self.grant.approval != ApprovalMode::Auto
            || self.caution.is_some()
            || binding.max_deletes.is_some()
            || !binding.protected_types.is_empty()
    }

    /// `None` for the installation's own.
    pub fn pool(&self) -> Option<&str> {
        let binding = &self.grant.binding;
        binding.preview_pool.as_deref().filter(|_| self.change.is_some()).or(binding.runner_pool.as_deref())
    }

    pub fn launch(&self) -> Launch {
        Launch::new(&self.target, self.pool())
    }

    pub fn run(&self) -> RunId {
        RunId::new(self.change.as_ref(), &self.commit.id)
    }

    pub fn group(&self) -> Group {
        Group { repository: self.job.repository.clone(), change: self.change.clone() }
    }
}
