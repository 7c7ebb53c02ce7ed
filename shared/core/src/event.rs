//! The events that Weir puts on its bus. Users' rules depend on these shapes.

use serde::{Deserialize, Serialize};

use crate::changeset::Summary;
use crate::failure::Failure;
use crate::grant::{Refusal, account_of};
use crate::hash::Hash;
use crate::ids::{JobId, Principal, RepositoryId, TargetId};
use crate::index::{Commit, Diagnostic, Target, Tool};
use crate::job::{Order, Progress, WaitReason};
use crate::preview::review::Review;
use crate::settings::Binding;
use crate::state::StateLocation;

pub const SOURCE: &str = "weir";
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub version: u32,
    /// The same in every delivery of this event.
    pub id: String,
    pub installation: String,
    pub repository: RepositoryId,
    #[serde(flatten)]
    pub what: What,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum What {
    TargetApplied {
        job: JobFacts,
        digest: Hash,
        summary: Summary,
    },
    TargetFailed {
        job: JobFacts,
        failure: Failure,
        attempts: u32,
    },
    ApprovalNeeded {
        job: JobFacts,
        digest: Hash,
        summary: Summary,
        reason: WaitReason,
    },
    PlanApproved {
        job: JobFacts,
        digest: Hash,
        by: Principal,
    },
    PlanRejected {
        job: JobFacts,
        digest: Hash,
        by: Principal,
    },
    /// `omitted` counts the problems that did not fit.
    DeployBlocked {
        commit: Option<Commit>,
        problems: Vec<Problem>,
        omitted: usize,
    },
}

impl What {
    pub fn detail_type(&self) -> &'static str {
        match self {
            Self::TargetApplied { .. } => "Target Applied",
            Self::TargetFailed { .. } => "Target Failed",
            Self::ApprovalNeeded { .. } => "Approval Needed",
            Self::PlanApproved { .. } => "Plan Approved",
            Self::PlanRejected { .. } => "Plan Rejected",
            Self::DeployBlocked { .. } => "Deploy Blocked",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobFacts {
    pub id: JobId,
    pub target: TargetId,
    pub component: String,
    pub environment: Option<String>,
    pub account: String,
    pub region: String,
    pub tool: Tool,
    pub state: StateLocation,
    pub lock_table: Option<String>,
    pub commit: Commit,
    pub approver: Option<Principal>,
    /// The merged pull request that proposed it.
    pub review: Option<Review>,
}

impl JobFacts {
    pub fn new(id: &JobId, target: &Target, binding: &Binding, commit: &Commit) -> Self {
        let execution = &target.execution;
        Self {
            id: id.clone(),
            target: target.id.clone(),
            component: target.component.clone(),
            environment: target.environment.clone(),
            account: account_of(&binding.apply_role_arn).to_owned(),
            region: execution.region.clone(),
            tool: execution.tool,
            state: execution.backend.location(),
            lock_table: execution.backend.lock_table.clone(),
            commit: commit.clone(),
            approver: None,
            review: None,
        }
    }

    pub fn of(order: &Order, progress: &Progress) -> Self {
        Self {
            review: progress.review.clone(),
            approver: order.approval.as_ref().map(|approval| approval.by.clone()),
            ..Self::new(&order.job.id, &order.target, &order.grant.binding, &order.commit)
        }
    }
}

/// Something that keeps jobs from running at all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Problem {
    Configuration {
        diagnostic: Diagnostic,
    },
    Refused {
        target: TargetId,
        refusal: Refusal,
    },
    HostUnreadable {
        message: String,
    },
    IndexFailed {
        message: String,
    },
    /// CodeBuild keeps refusing to start builds.
    NoCapacity {
        message: String,
    },
}
