//! A job and its transitions. Each is saved by a conditional write, so the first to land wins.
//!
//! Every transition may be repeated, because its caller may not have heard the first answer.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::changeset::Summary;
use crate::failure::{Cause, Failure, Stage};
use crate::grant::Grant;
use crate::hash::Hash;
use crate::ids::{BuildId, JobId, Principal, RepositoryId, RunId, Time};
use crate::index::{Commit, Target};
use crate::preview::change::Change;
use crate::preview::excerpt::Excerpt;
use crate::preview::review::{Difference, Preview, Publication, Review};
use crate::protocol::Group;
use crate::settings::ApprovalMode;
use crate::state::StateLocation;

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub order: Order,
    pub progress: Progress,
}

/// What the conductor asked for. It never changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub job: JobRef,
    /// Set for a preview, which can never apply.
    pub change: Option<Change>,
    pub created: Time,
    pub commit: Commit,
    pub target: Target,
    pub inputs: Inputs,
    pub grant: Grant,
    /// Where the target's state was when it last applied, if that is somewhere else.
    pub previous_state: Option<StateLocation>,
    pub approval: Option<Approval>,
    /// The source that this changes, which old values may be quoted from.
    pub base_bundle: Option<Hash>,
    /// When the job that last deployed this target was opened.
    pub last_deploy: Time,
}

/// All that decides whether a target must be planned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    pub fingerprint: Hash,
    /// A hash of the upstream values that the target reads.
    pub consumed: Hash,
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub claim: Option<Claim>,
    /// Set when begin-apply wins.
    pub applying: Option<SavedPlan>,
    pub outcome: Option<Outcome>,
    pub applying_at: Option<Time>,
    pub ended_at: Option<Time>,
    /// Looked up by the conductor when it stores the job.
    pub review: Option<Review>,
    /// For a preview, or a plan that waits.
    pub excerpt: Option<Excerpt>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub build: BuildId,
    pub at: Time,
    pub state_tag: Option<String>,
}

/// Keyed hashes of a state's values, by `output:NAME` and `parameter:NAME`.
pub type Published = BTreeMap<String, Hash>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Applied, or planned with no changes.
    Succeeded(Published),
    Waiting(SavedPlan, WaitReason),
    Previewed(Box<Preview>),
    Failed(Failure),
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum WaitReason {
    Manual,
    NoPreview,
    Differs {
        pull: u64,
        difference: Difference,
    },
    TooFewReviews {
        pull: u64,
        found: usize,
        required: usize,
    },
    /// The approved plan had to be made again, and its changes are different now.
    PlanChanged,
    StateMoved {
        from: StateLocation,
    },
}

/// What a person needs to judge a plan, should it have to wait.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub excerpt: Excerpt,
    pub difference: Difference,
}

/// Why the conductor ends a job that has not ended by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closure {
    Superseded,
    CannotStart(Failure),
    BuildEnded { build: BuildId, stopped: bool, description: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Apply,
    Wait(WaitReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Plan,
    Apply,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("another build has claimed this job")]
    Taken,
    #[error("this build has not claimed this job")]
    NotClaimed,
    #[error("this job has ended")]
    Ended,
    #[error("the apply role is released only after the job's plan has passed its gate")]
    BeforeGate,
    #[error("this job's plan has changes that were not applied")]
    Unapplied,
    #[error("this job is already applying another plan")]
    OtherPlan,
    #[error("a preview cannot apply, and a deploy cannot pass for a preview")]
    WrongPurpose,
}

impl Job {
    pub fn new(order: Order) -> Self {
        Self { order, progress: Progress::default() }
    }

    pub fn claim(&mut self, claim: Claim) -> Result<(), Denial> {
        if self.progress.outcome.is_some() {
            return Err(Denial::Ended);
        }
        let build = claim.build.clone();
        if self.progress.claim.get_or_insert(claim).build == build { Ok(()) } else { Err(Denial::Taken) }
    }

    pub fn claimed_by(&self, build: &BuildId) -> Result<&Claim, Denial> {
        self.progress.claim.as_ref().filter(|claim| claim.build == *build).ok_or(Denial::NotClaimed)
    }

    pub fn allow(&self, build: &BuildId, access: Access) -> Result<(), Denial> {
        self.claimed_by(build)?;
        match (&self.progress.outcome, access, &self.progress.applying) {
            (Some(_), ..) => Err(Denial::Ended),
            (None, Access::Apply, None) => Err(Denial::BeforeGate),
            _ => Ok(()),
        }
    }

    /// The approved plan, if it is still fit to apply as it is.
    pub fn reusable_plan(&self, max_age_seconds: u64) -> Option<&SavedPlan> {
        let (plan, claim) = (&self.order.approval.as_ref()?.plan, self.progress.claim.as_ref()?);
        (plan.state_tag == claim.state_tag && claim.at.saturating_sub(plan.made) <= max_age_seconds)
            .then_some(plan)
    }

    /// The preview that lets this job's plan apply, if the two are the same.
    pub fn preview(&self) -> Option<&Publication> {
        let is_relevant =
            self.order.grant.approval == ApprovalMode::Reviewed && self.order.approval.is_none();
        self.progress.review.as_ref().filter(|_| is_relevant)?.preview_since(self.order.last_deploy)
    }

    /// Begins the apply of a plan that has changes, or ends the job to wait for a person.
    pub fn gate(&mut self, build: &BuildId, plan: SavedPlan, evidence: &Evidence) -> Result<Verdict, Denial> {
        self.claimed_by(build)?;
        if self.order.change.is_some() {
            return Err(Denial::WrongPurpose);
        }
        match (&self.progress.outcome, &self.progress.applying) {
            (Some(Outcome::Waiting(_, reason)), _) => return Ok(Verdict::Wait(reason.clone())),
            (Some(_), _) => return Err(Denial::Ended),
            (None, Some(begun)) if begun.digest == plan.digest => return Ok(Verdict::Apply),
            (None, Some(_)) => return Err(Denial::OtherPlan),
            (None, None) => {}
        }
        let Some(reason) = self.reason_to_wait(&plan.digest, &evidence.difference) else {
            self.progress.applying = Some(plan);
            return Ok(Verdict::Apply);
        };
        self.progress.outcome = Some(Outcome::Waiting(plan, reason.clone()));
        self.progress.excerpt = Some(evidence.excerpt.clone());
        Ok(Verdict::Wait(reason))
    }

    fn reason_to_wait(&self, digest: &Hash, difference: &Difference) -> Option<WaitReason> {
        let order = &self.order;
        if let Some(approval) = &order.approval {
            return (approval.plan.digest != *digest).then_some(WaitReason::PlanChanged);
        }
        // A plan against an empty state would make everything a second time.
        if let Some(from) = &order.previous_state {
            return Some(WaitReason::StateMoved { from: from.clone() });
        }
        match (order.grant.approval, self.progress.review.as_ref().zip(self.preview())) {
            (ApprovalMode::Auto, _) => None,
            (ApprovalMode::Manual, _) => Some(WaitReason::Manual),
            (ApprovalMode::Reviewed, None) => Some(WaitReason::NoPreview),
            (ApprovalMode::Reviewed, Some((review, preview))) if preview.digest == *digest => {
                review.too_few(&order.grant.binding)
            }
            (ApprovalMode::Reviewed, Some((review, _))) => {
                Some(WaitReason::Differs { pull: review.pull, difference: difference.clone() })
            }
        }
    }

    pub fn end_preview(&mut self, build: &BuildId, preview: Preview, excerpt: Excerpt) -> Result<(), Denial> {
        if self.order.change.is_none() {
            return Err(Denial::WrongPurpose);
        }
        self.end(build, Outcome::Previewed(Box::new(preview)))?;
        self.progress.excerpt = Some(excerpt);
        Ok(())
    }

    /// `plan_is_empty` comes from the stored changeset, not from the build's word.
    pub fn succeed(
        &mut self,
        build: &BuildId,
        published: Published,
        plan_is_empty: bool,
    ) -> Result<(), Denial> {
        if self.order.change.is_some() {
            return Err(Denial::WrongPurpose);
        }
        if self.progress.applying.is_none() && !plan_is_empty {
            return Err(Denial::Unapplied);
        }
        self.end(build, Outcome::Succeeded(published))
    }

    pub fn fail(&mut self, build: &BuildId, mut failure: Failure) -> Result<(), Denial> {
        // Only the job knows whether begin-apply won.
        failure.stage = match (&self.progress.applying, failure.stage) {
            (Some(_), _) => Stage::Apply,
            (None, Stage::Apply) => Stage::Plan,
            (None, stage) => stage,
        };
        self.end(build, Outcome::Failed(failure.bounded()))
    }

    fn end(&mut self, build: &BuildId, outcome: Outcome) -> Result<(), Denial> {
        self.claimed_by(build)?;
        if self.progress.outcome.as_ref().is_some_and(|earlier| *earlier != outcome) {
            return Err(Denial::Ended);
        }
        self.progress.outcome = Some(outcome);
        Ok(())
    }

    /// Ends the job unless the closure has been overtaken.
    pub fn close(&mut self, closure: &Closure) {
        if self.progress.outcome.is_none() {
            self.progress.outcome = self.progress.closed_by(closure);
        }
    }
}

impl Progress {
    /// Dates whatever has just happened.
    pub fn stamp(&mut self, now: Time) {
        self.applying_at = self.applying_at.or(self.applying.as_ref().map(|_| now));
        self.ended_at = self.ended_at.or(self.outcome.as_ref().map(|_| now));
    }

    /// How a closure ends a job that has got this far; `None` if it does not.
    pub fn closed_by(&self, closure: &Closure) -> Option<Outcome> {
        let failure = match (closure, &self.claim) {
            (Closure::Superseded, _) => return self.applying.is_none().then_some(Outcome::Cancelled),
            (Closure::CannotStart(failure), None) => failure.clone(),
            (Closure::BuildEnded { stopped, description, .. }, None) => Failure::new(
                Stage::Start,
                if *stopped { Cause::Stopped } else { Cause::NeverStarted },
                description,
            ),
            (Closure::BuildEnded { build, stopped, description }, Some(claim)) if claim.build == *build => {
                let stage = if self.applying.is_some() { Stage::Apply } else { Stage::Plan };
                Failure::new(stage, if *stopped { Cause::Stopped } else { Cause::Died }, description)
            }
            // Only the claiming build's fate counts.
            (Closure::CannotStart(_) | Closure::BuildEnded { .. }, Some(_)) => return None,
        };
        Some(Outcome::Failed(failure.bounded()))
    }
}

impl Order {
    pub fn can_wait(&self) -> bool {
        self.grant.approval != ApprovalMode::Auto || self.previous_state.is_some()
    }

    pub fn run(&self) -> RunId {
        RunId::new(self.change.as_ref(), &self.commit.id)
    }

    pub fn group(&self) -> Group {
        Group { repository: self.job.repository.clone(), change: self.change.clone() }
    }
}
