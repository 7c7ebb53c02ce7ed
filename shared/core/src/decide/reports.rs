//! Says once that something needs a person.

use std::collections::BTreeSet;

use super::Pass;
use crate::event::{JobFacts, Problem, What};
use crate::failure::shorten;
use crate::grant::Grants;
use crate::hash::Hash;
use crate::ids::Time;
use crate::index::{Index, Severity};
use crate::ledger::{Attempt, AttemptResult, Trouble};
use crate::standing::{Position, Standing};

/// With these, an event stays far below the limits of EventBridge and SNS.
const MAX_PROBLEMS: usize = 20;
const MAX_MESSAGE_BYTES: usize = 2000;

impl Pass<'_> {
    pub(super) fn announce(&mut self, index: &Index, grants: &Grants, positions: &[Position]) {
        let mut errors = BTreeSet::new();
        for diagnostic in index.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error)
        {
            // Without its line, an error is not new just because it moved.
            let identity = Hash::of(&(&diagnostic.file, &diagnostic.message));
            if !self.ledger.head.reported.contains(&identity) {
                self.problems.push(Problem::Configuration { diagnostic: diagnostic.clone() });
            }
            errors.insert(identity);
        }
        self.ledger.head.reported = errors;

        for (place, (target, position)) in index.targets.iter().zip(positions).enumerate() {
            if let Standing::Refused(refusal) = &position.standing {
                let entry = self.ledger.entries.entry(target.id.clone()).or_default();
                if entry.reported.replace(Hash::of(refusal)) != entry.reported {
                    self.problems
                        .push(Problem::Refused { target: target.id.clone(), refusal: refusal.clone() });
                }
                continue;
            }
            let Some(entry) = self.ledger.entries.get_mut(&target.id) else { continue };
            if position.inputs.is_some() {
                entry.reported = None;
            }
            if let Some(Attempt { job, commit, result, review, .. }) = &mut entry.attempt
                && let AttemptResult::Waiting { plan, reason, announced: announced @ false } = result
                && let (Standing::Waiting, Some(binding)) = (&position.standing, grants.binding(place))
            {
                *announced = true;
                let job = JobFacts { review: review.clone(), ..JobFacts::new(job, target, binding, commit) };
                let (digest, summary, reason) = (plan.digest.clone(), plan.summary, reason.clone());
                self.emit(What::ApprovalNeeded { job, digest, summary, reason });
            }
        }
    }

    pub(super) fn report_problems(&mut self) {
        let mut problems = std::mem::take(&mut self.problems);
        if problems.is_empty() {
            return;
        }
        let omitted = problems.len().saturating_sub(MAX_PROBLEMS);
        problems.truncate(MAX_PROBLEMS);
        let mut about_commit = false;
        for problem in &mut problems {
            match problem {
                Problem::Configuration { diagnostic } => {
                    about_commit = true;
                    let texts = diagnostic.hint.iter_mut().chain([&mut diagnostic.message]);
                    texts.for_each(|text| shorten(text, MAX_MESSAGE_BYTES));
                }
                Problem::Refused { .. } => about_commit = true,
                Problem::HostUnreadable { message }
                | Problem::IndexFailed { message }
                | Problem::NoCapacity { message } => {
                    shorten(message, MAX_MESSAGE_BYTES);
                }
            }
        }
        let commit = self.seen.index.filter(|_| about_commit).map(|(_, index)| index.commit.clone());
        self.emit(What::DeployBlocked { commit, problems, omitted });
    }
}

impl Trouble {
    /// True once, when it has lasted this long.
    pub(super) fn has_lasted(&mut self, seconds: u64, now: Time) -> bool {
        let due = !self.reported && now >= self.since + seconds;
        self.reported |= due;
        due
    }
}
