//! Follows open jobs to their end.

use super::{Action, Pass, Started};
use crate::build::{Build, BuildEnd};
use crate::event::Problem;
use crate::failure::{Cause, Failure, Stage};
use crate::ids::JobId;
use crate::job::{Closure, Outcome};
use crate::ledger::{Head, Obstacle, OpenJob, Trouble};

/// How long an invocation of the parameters function gets to show itself.
const INVOCATION_SECONDS: u64 = 60;
/// How many of them in a row may vanish before a promotion counts as failed.
const INVOCATIONS: u32 = 5;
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
            Started::Rejected(message) | Started::Deferred(message) | Started::OverQuota(message) => {
                message.clone()
            }
            Started::Build(build) => {
                open.started = Some((build.clone(), self.now));
                format!("the build {build} has not left CodeBuild's queue")
            }
        };
        let obstacle = matches!(started, Started::OverQuota(_)).then_some(Obstacle::BuildQuota);
        let reported = open.deferred.as_ref().is_some_and(|deferred| deferred.reported);
        open.deferred = Some(Trouble { since, message, obstacle, reported });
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
            let end = if open.is_promotion() { self.promotion_end(&mut open) } else { self.build_end(&open) };
            if open.progress.applying.is_some() && !open.settled {
                self.note_footprint(&open.order);
            }
            if let (Some(outcome), false) = (&open.progress.outcome, open.settled) {
                self.settle(&open, outcome);
                open.settled = true;
            }
            if open.settled && (end.is_some() || open.build().is_none()) {
                self.ledger.head.admission_due |= !open.is_promotion();
                continue;
            }
            // A closure that lost its race is dropped.
            open.closing = open.closing.filter(|closure| open.progress.is_open_to(closure));
            if let (Some(BuildEnd { stopped, description }), Some((build, _))) = (end, open.build()) {
                open.closing = Some(Closure::BuildEnded {
                    build: build.clone(),
                    stopped,
                    description,
                    kept_state: false,
                });
            }
            if open.settled || open.progress.claim.is_some() {
                open.deferred = None;
            }
            // It cannot start while the tip is unknown, and must not keep a slot from other repositories.
            if (tip_is_stuck || (host_is_down && open.order.needs_tip()))
                && !open.order.is_apart_from_tip()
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

    /// Has the function invoked again when it has handed the job back, or has vanished.
    fn promotion_end(&self, open: &mut OpenJob) -> Option<BuildEnd> {
        let ended = |description: String| Some(BuildEnd { stopped: false, description });
        if open.progress.outcome.is_some() {
            return ended(String::new());
        }
        let (_, since) = open.started.as_ref()?;
        let lease = open.progress.lease.as_ref().filter(|lease| open.invoked.0.as_ref() != Some(*lease));
        let lost = match lease.map(|lease| lease.until) {
            Some(None) => 0,
            Some(Some(until)) if self.now > until => open.invoked.1 + 1,
            None if self.now >= since + INVOCATION_SECONDS => open.invoked.1 + 1,
            _ => return None,
        };
        if lost >= INVOCATIONS {
            return ended(format!(
                "The parameters function ended with no result {lost} times; see its log in CloudWatch"
            ));
        }
        (open.started, open.invoked) = (None, (open.progress.lease.clone(), lost));
        None
    }
}

pub(super) fn due_action(open: &OpenJob, head: &Head) -> Option<Action> {
    let order = &open.order;
    let may_start = order.is_apart_from_tip()
        || open.progress.applying.is_some()
        || (head.indexing.is_none() && (!order.needs_tip() || head.outage.is_none()));
    let is_due = if open.is_promotion() { open.started.is_none() } else { open.build().is_none() };
    match (&open.progress.outcome, &open.closing, open.build()) {
        // A build is stopped only after cancel has won.
        (Some(Outcome::Cancelled), _, Some((build, _))) => Some(Action::StopBuild(build.clone())),
        (None, Some(closure), _) => Some(Action::Close(Box::new(order.clone()), closure.clone())),
        (None, None, _) if open.admitted && is_due && may_start => {
            Some(Action::Start(Box::new(order.clone())))
        }
        _ => None,
    }
}
