//! Tells which merged pull request proposed what a job is about to deploy.

use super::change::{Phase, Proposed};
use super::review::Sighting;
use crate::ids::Time;
use crate::job::Order;
use crate::settings::ApprovalMode;

/// A host may move the branch a moment before it marks the pull request as merged.
const MERGE_LAG_SECONDS: u64 = 20;
/// After this, a plan that waits for approval is better than none.
const HOST_PATIENCE_SECONDS: u64 = 5 * 60;

/// One try at starting a job, which goes through the sightings of its target and fingerprint in order.
pub struct ReviewSearch {
    /// Whether the job's start waits if the store or the host cannot be read.
    pub needs_answer: bool,
    /// With no match, the job's start waits for this open pull request, which may just have merged.
    pub awaited: Option<u64>,
    may_lag: bool,
}

impl ReviewSearch {
    /// `None` for a job that no pull request can have proposed.
    pub fn new(order: &Order, now: Time) -> Option<Self> {
        let age = now.saturating_sub(order.created);
        let needs_it = order.grant.approval != ApprovalMode::Auto
            && order.approval.is_none()
            && order.asked_by.is_none();
        (order.change.is_none() && !order.is_apart_from_tip()).then_some(Self {
            needs_answer: needs_it && age < HOST_PATIENCE_SECONDS,
            awaited: None,
            may_lag: needs_it && age < MERGE_LAG_SECONDS,
        })
    }

    /// `proposed` is the sighting's pull request, as its host has it now.
    pub fn is_match(&mut self, sighting: &Sighting, proposed: &Proposed) -> bool {
        let phase = (proposed.head == sighting.head).then_some(proposed.phase);
        if self.may_lag && phase == Some(Phase::Open) {
            self.awaited.get_or_insert(sighting.pull);
        }
        phase == Some(Phase::Merged)
    }
}
