//! Carries out approvals, rejections and retries.

use super::Pass;
use crate::command::{Command, CommandRefusal, Letter};
use crate::event::{JobFacts, What};
use crate::grant::Grants;
use crate::index::Index;
use crate::job::Approval;
use crate::ledger::AttemptResult;
use crate::standing::{Standing, positions};

/// Enough for every caller who may still be waiting for an answer.
const KEPT_ANSWERS: usize = 200;

impl Pass<'_> {
    pub(super) fn answer_commands(&mut self, view: Option<&(&Index, Grants)>) {
        for letter in self.seen.letters {
            if letter.number <= self.ledger.head.answered {
                continue;
            }
            let answer = match view {
                Some((index, grants)) => self.carry_out(letter, index, grants),
                None => Err(CommandRefusal::UnknownTarget),
            };
            let head = &mut self.ledger.head;
            head.answered = letter.number;
            head.answers.insert(letter.number, answer.err());
            if head.answers.len() > KEPT_ANSWERS {
                head.answers.pop_first();
            }
        }
    }

    fn carry_out(&mut self, letter: &Letter, index: &Index, grants: &Grants) -> Result<(), CommandRefusal> {
        let id = letter.command.target().ok_or(CommandRefusal::UnknownTarget)?;
        let place =
            index.targets.iter().position(|target| target.id == *id).ok_or(CommandRefusal::UnknownTarget)?;
        let standing = positions(index, self.ledger, grants).swap_remove(place).standing;
        let by = letter.by.clone();
        let approver_of = grants.binding(place).filter(|binding| binding.is_approver(&by));
        let attempt = self.ledger.entries.get_mut(id).map(|entry| &mut entry.attempt);

        let (Command::Approve { plan: named, .. } | Command::Reject { plan: named, .. }) = &letter.command
        else {
            return match (standing, attempt) {
                // Otherwise anyone could undo an approver's decision.
                (Standing::Rejected, _) if approver_of.is_none() => Err(CommandRefusal::NotApprover { by }),
                (
                    Standing::Failed | Standing::Interrupted | Standing::Rejected | Standing::Waiting,
                    Some(attempt),
                ) => {
                    *attempt = None;
                    Ok(())
                }
                _ => Err(CommandRefusal::NothingToRetry),
            };
        };

        let binding = approver_of.ok_or_else(|| CommandRefusal::NotApprover { by: by.clone() })?;
        let attempt = attempt.and_then(Option::as_mut).filter(|_| standing == Standing::Waiting);
        let attempt = attempt.ok_or(CommandRefusal::NotWaiting)?;
        let AttemptResult::Waiting { plan, .. } = attempt.result.clone() else {
            return Err(CommandRefusal::NotWaiting);
        };
        if attempt.job != *named {
            return Err(CommandRefusal::OtherPlan { current: attempt.job.clone() });
        }
        let job = JobFacts {
            review: attempt.review.clone(),
            ..JobFacts::new(&attempt.job, &index.targets[place], binding, &attempt.commit)
        };
        let digest = plan.digest.clone();
        let what = if matches!(letter.command, Command::Approve { .. }) {
            let authors =
                [letter.author.as_ref(), attempt.review.as_ref().and_then(|review| review.author.as_ref())];
            if !binding.self_approval && authors.contains(&Some(&by)) {
                return Err(CommandRefusal::SelfApproval);
            }
            let approval = Some(Approval { by: by.clone(), at: letter.at, plan });
            attempt.result = AttemptResult::Continue { faults: 0, approval };
            What::PlanApproved { job, digest, by }
        } else {
            attempt.result = AttemptResult::Rejected { by: by.clone() };
            What::PlanRejected { job, digest, by }
        };
        self.emit(what);
        Ok(())
    }
}
