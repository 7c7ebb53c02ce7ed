//! Follows open jobs to their end, and records what each really did.

use super::{Action, Pass, Started};
use crate::build::{Build, BuildEnd};
use crate::event::{JobFacts, Problem, What};
use crate::failure::{Cause, Failure, Stage};
use crate::ids::JobId;
use crate::job::{Closure, Outcome};
use crate::ledger::{Applied, Attempt, AttemptResult, Head, OpenJob, Trouble};

/// How many builds may be lost to faults before the target counts as failed.
const ATTEMPTS: u32 = 3;
/// CodeBuild may not list a build straight after starting it.
const UNLISTED_SECONDS: u64 = 5 * 60;
/// A new IAM grant takes a while to hold everywhere.
const REJECTED_SECONDS: u64 = 2 * 60;
const DEFERRED_ALERT_SECONDS: u64 = 30 * 60;

impl Pass<'_> {
    pub(super) fn note_start(&mut self, id: &JobId, started: &Started) {
        let Some(open) = self.ledger.head.open.iter_mut().find(|open| open.id() == id) else { return };
        let since = open.deferred.as_ref().map_or(self.now, |deferred| deferred.since);
        let refused =
            |message: &str| Some(Closure::CannotStart(Failure::new(Stage::Start, Cause::Refused, message)));
        let message = match started {
            Started::StateOwned(owner) => return open.closing = refused(&owner.refusal()),
            Started::Rejected(message) if self.now >= since + REJECTED_SECONDS => {
                return open.closing = refused(message);
            }
            Started::Rejected(message) | Started::Deferred(message) => message.clone(),
            Started::Build(build) => {
                open.started = Some((build.clone(), self.now));
                format!("the build {build} has not left CodeBuild's queue")
            }
        };
        open.deferred.get_or_insert(Trouble { since, message: String::new(), reported: false }).message =
            message;
    }

    /// Jobs that wait for CodeBuild have one cause, and so one alert.
    fn report_deferrals(&mut self) {
        let open = &mut self.ledger.head.open;
        let mut deferrals: Vec<_> = open.iter_mut().filter_map(|open| open.deferred.as_mut()).collect();
        let lasted =
            deferrals.iter_mut().position(|deferred| deferred.has_lasted(DEFERRED_ALERT_SECONDS, self.now));
        if let Some(message) = lasted.map(|place| deferrals[place].message.clone()) {
            self.problems.push(Problem::NoCapacity { message });
            for deferred in deferrals {
                deferred.reported = true;
            }
        }
    }

    pub(super) fn follow_jobs(&mut self) {
        let head = &self.ledger.head;
        let host_is_down = head.outage.is_some();
        let tip_is_stuck =
            head.indexing.as_ref().is_some_and(|indexing| indexing.failures > 0 || host_is_down);
        for mut open in std::mem::take(&mut self.ledger.head.open) {
            let end = self.build_end(&open);
            if let (Some(outcome), false) = (&open.progress.outcome, open.settled) {
                self.settle(&open, outcome);
                open.settled = true;
            }
            if open.settled && (end.is_some() || open.build().is_none()) {
                self.ledger.head.admission_due = true;
                continue;
            }
            // A closure that lost its race is dropped.
            open.closing = open.closing.filter(|closure| open.progress.closed_by(closure).is_some());
            if let (Some(BuildEnd { stopped, description }), Some((build, _))) = (end, open.build()) {
                open.closing = Some(Closure::BuildEnded { build: build.clone(), stopped, description });
            }
            if open.settled || open.progress.claim.is_some() {
                open.deferred = None;
            }
            // It cannot start while the tip is unknown, and must not keep a slot from other repositories.
            if (tip_is_stuck || (host_is_down && open.order.approval.is_some()))
                && !open.settled
                && open.build().is_none()
            {
                open.closing.get_or_insert(Closure::Superseded);
            }
            self.ledger.head.open.push(open);
        }
        self.report_deferrals();
    }

    fn build_end(&self, open: &OpenJob) -> Option<BuildEnd> {
        let (build, since) = open.build()?;
        match self.seen.builds.get(build)? {
            Some(Build { end, .. }) => end.clone(),
            None => (self.now >= since + UNLISTED_SECONDS).then(|| BuildEnd {
                stopped: false,
                description: format!("CodeBuild has no record of {build}"),
            }),
        }
    }

    fn settle(&mut self, open: &OpenJob, outcome: &Outcome) {
        let order = &open.order;
        let entry = self.ledger.entries.entry(order.target.id.clone()).or_default();
        let state = order.target.execution.backend.location();
        let job = JobFacts::of(order, &open.progress);
        let mut event = None;
        let result = match outcome {
            Outcome::Cancelled => return,
            Outcome::Succeeded(published) => {
                entry.applied = Some(Applied {
                    inputs: order.inputs.clone(),
                    commit: order.commit.id.clone(),
                    state,
                    job: job.id.clone(),
                    at: self.now,
                    approver: job.approver.clone(),
                    opened: order.created,
                    bundle: order.target.bundle.clone(),
                });
                (entry.published, entry.dirty) = (published.clone(), None);
                let applied = open.progress.applying.as_ref();
                event = applied.map(|plan| What::TargetApplied {
                    job,
                    digest: plan.digest.clone(),
                    summary: plan.summary,
                });
                None
            }
            Outcome::Waiting(plan, reason) => {
                Some(AttemptResult::Waiting { plan: plan.clone(), reason: reason.clone(), announced: false })
            }
            Outcome::Previewed(preview) => Some(AttemptResult::Previewed {
                preview: (**preview).clone(),
                shown: false,
                opened: order.created,
            }),
            Outcome::Failed(failure) => {
                if open.progress.applying.is_some() {
                    entry.dirty = Some(state);
                }
                let earlier = entry.attempt.as_ref().filter(|attempt| attempt.inputs == order.inputs);
                let attempts = 1 + match earlier.map(|attempt| &attempt.result) {
                    Some(AttemptResult::Continue { faults, .. }) => *faults,
                    _ => 0,
                };
                if failure.is_retryable() && attempts < ATTEMPTS {
                    Some(AttemptResult::Continue { faults: attempts, approval: order.approval.clone() })
                } else {
                    event = Some(What::TargetFailed { job, failure: failure.clone(), attempts });
                    Some(AttemptResult::Failed(failure.clone()))
                }
            }
        };
        let needs_person = matches!(result, Some(AttemptResult::Waiting { .. } | AttemptResult::Failed(_)));
        *self.ledger.head.reports_due.entry(order.run()).or_default() |= needs_person;
        entry.last_job = Some(open.id().clone());
        entry.attempt = result.map(|result| Attempt {
            inputs: order.inputs.clone(),
            terms: order.grant.terms(),
            commit: order.commit.clone(),
            job: open.id().clone(),
            at: self.now,
            review: open.progress.review.clone(),
            excerpt: open.progress.excerpt.clone(),
            result,
        });
        if let Some(what) = event {
            self.emit(what);
        }
    }
}

pub(super) fn due_action(open: &OpenJob, head: &Head) -> Option<Action> {
    // An approved plan applies only once the tip has been read again.
    let may_start = head.indexing.is_none() && (open.order.approval.is_none() || head.outage.is_none());
    let order = || Box::new(open.order.clone());
    match (&open.progress.outcome, &open.closing, open.build()) {
        // A build is stopped only after cancel has won.
        (Some(Outcome::Cancelled), _, Some((build, _))) => Some(Action::StopBuild(build.clone())),
        (None, Some(closure), _) => Some(Action::Close(order(), closure.clone())),
        (None, None, None) if open.admitted && may_start => Some(Action::Start(order())),
        _ => None,
    }
}
