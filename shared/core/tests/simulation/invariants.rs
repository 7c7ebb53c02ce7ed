//! The invariants of `docs/architecture.md`, judged by what really happened and not by the ledger's word.

use std::collections::BTreeSet;

use weir_core::command::Command;
use weir_core::course::Course;
use weir_core::event::What;
use weir_core::failure::Cause;
use weir_core::hash::Hash;
use weir_core::job::{Inputs, Order, Outcome};
use weir_core::ledger::Ledger;
use weir_core::settings::ApprovalMode;
use weir_core::standing::Standing;
use weir_core::task::Task;

use crate::builds::Phase;
use crate::cases::Case;
use crate::cloud::{Cloud, Resources};

/// A rollback that was asked for while a job ran is a first attempt, even if that job fails with the same inputs.
fn attempt(order: &Order) -> (Inputs, bool) {
    (order.inputs.clone(), order.is_pinned)
}

impl Cloud {
    /// After each step of a build. Nothing else can start a write, or put a build to work.
    pub fn check_step(&mut self) {
        let mut writers = BTreeSet::new();
        for build in self.builds.iter().filter(|build| build.is_writing()) {
            let target = &self.jobs[&build.job.id].order.target.id;
            assert!(writers.insert(target), "invariant 3: two builds are writing the state of {target}");
        }
        // A doubled build is turned away at its first call, and so does no work.
        let working = self.builds.iter().filter(|build| {
            let Some(progress) = self.jobs.get(&build.job.id).map(|job| &job.progress) else {
                let mut standbys = self.repos.iter().flat_map(|repo| &repo.ledger.head.standbys);
                return build.is_alive() && standbys.any(|standby| standby.build() == Some(&build.id));
            };
            build.is_alive()
                && progress.claim.as_ref().is_some_and(|claim| claim.build == build.id)
                && progress.outcome.is_none()
        });
        let (all, previews, standbys) = working.fold((0, 0, 0), |(all, previews, standbys), build| {
            let is_standby = !self.jobs.contains_key(&build.job.id);
            let is_preview = self.previews.contains(&build.job.id);
            (all + 1, previews + usize::from(is_preview), standbys + usize::from(is_standby))
        });
        assert!(
            all <= self.settings.max_builds,
            "invariant 6: more builds are working than the limit allows"
        );
        self.check_previews_share(previews, standbys);
    }

    pub fn check_begin_apply(&mut self, order: &Order, digest: &Hash, after: Option<&Resources>) {
        let target = &order.target;
        let is_approved =
            self.approved.contains(&(target.id.clone(), target.fingerprint.clone(), digest.clone()));
        let mode = order.grant.binding.approval;
        let may_go_unasked = order.task != Task::Destroy
            && (mode == ApprovalMode::Auto
                || mode == ApprovalMode::Reviewed && self.was_reviewed(target, digest));
        self.reach(Case::AppliedAsReviewed, mode == ApprovalMode::Reviewed && order.approval.is_none());
        assert!(
            is_approved || may_go_unasked,
            "invariant 10: {} applies what nobody approved or reviewed",
            target.id
        );
        assert!(
            after.is_some() || self.condemned.contains(&target.id),
            "invariant 12: {} is destroyed unasked",
            target.id
        );
        assert!(
            !self.lost.contains_key(&target.id),
            "invariant 5: {} applies again before a person has looked",
            target.id
        );
        // A person may tell a job to go ahead of its upstreams.
        if order.asked_by.is_none() {
            let is_whole = |id| self.resources.get(id).is_some_and(|made| !made.is_half_made);
            let in_order = target.upstreams.iter().all(|upstream| is_whole(&upstream.target));
            assert!(
                in_order && after == Some(&self.desired(target)),
                "invariant 4: {} applies before its upstreams have",
                target.id
            );
        }
    }

    /// After each write of a ledger.
    pub fn check_save(&mut self, place: usize, before: &Ledger) {
        let repo = &self.repos[place];
        let head = &repo.ledger.head;
        let letters = repo.inbox.letters.iter().filter(|letter| letter.number > before.head.answered);
        let done: Vec<_> = letters.filter(|letter| head.answers.get(&letter.number) == Some(&None)).collect();
        for letter in &done {
            if let Command::Retry { target } | Command::Forget { target } = &letter.command {
                self.lost.retain(|id, job| {
                    id != target
                        || before.entries.get(id).is_none_or(|entry| entry.last_job.as_ref() != Some(job))
                            && head.open.iter().any(|open| open.id() == job && !open.settled)
                });
            }
        }
        for open in before.head.open.iter().filter(|open| {
            open.is_deploying() && head.running(&open.order.target.id).is_none_or(|now| now.id() != open.id())
        }) {
            if let Some(Outcome::Failed(failure)) =
                self.jobs.get(open.id()).and_then(|job| job.progress.outcome.as_ref())
                && failure.cause == Cause::Tool
            {
                self.failed.insert(open.order.target.id.clone(), attempt(&open.order));
            }
        }
        if !done.is_empty() || head.index != before.head.index {
            self.failed.retain(|id, _| !id.as_str().starts_with(repo.id.as_str()));
        }
        for open in head
            .open
            .iter()
            .filter(|open| open.is_deploying() && before.head.open.iter().all(|old| old.id() != open.id()))
        {
            let id = &open.order.target.id;
            self.log(format_args!("open {} of {id}: {:?}", open.id(), open.order.task));
            assert!(
                self.failed.remove(id) != Some(attempt(&open.order)),
                "invariant 4: {id} is tried again with nothing changed"
            );
        }

        let course = self.course(place);
        for (_, target, _) in course
            .iter()
            .flat_map(Course::targets)
            .filter(|(.., position)| position.standing == Standing::Clean)
        {
            let (real, desired) = (self.resources.get(&target.id), self.desired(target));
            assert_eq!(real, Some(&desired), "invariant 2: the ledger calls {} clean", target.id);
        }
    }

    pub fn has_converged(&self) -> bool {
        let is_done = |repo: &crate::cloud::Repo| {
            let head = &repo.ledger.head;
            head.index == Some((repo.commits.len() - 1).to_string())
                && head.open.is_empty()
                && head.standbys.is_empty()
                && head.outbox.is_empty()
        };
        self.repos.iter().all(is_done)
            && self.unsettled_pulls().next().is_none()
            && self.admission.groups.iter().all(|share| share.group.change.is_none() || share.held.is_empty())
            && self.builds.iter().all(|build| matches!(build.phase, Phase::Ended { .. }))
            && self.standings().iter().all(|(.., standing)| *standing == Standing::Clean)
    }

    pub fn check_end(&self) {
        for target in self.repos.iter().flat_map(|repo| &repo.tip().targets) {
            assert_eq!(
                self.resources.get(&target.id),
                Some(&self.desired(target)),
                "invariant 2: {} is not as the tip says",
                target.id
            );
        }
        for job in &self.applied {
            let events = self.bus.iter().filter(
                |event| matches!(&event.what, What::TargetApplied { job: facts, .. } if facts.id == *job),
            );
            let ids: BTreeSet<_> = events.map(|event| &event.id).collect();
            assert_eq!(ids.len(), 1, "invariant 1: the apply of {job} must have one event");
        }
        // A pull request that ended before it was listed may still queue, until it is offered a slot.
        assert!(
            self.admission.groups.iter().all(|share| share.group.change.is_some()),
            "invariant 6: a slot is held for nothing: {:?}",
            self.admission
        );
    }
}
