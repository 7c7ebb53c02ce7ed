//! Cancels the jobs that the tip has outdated, and opens those that it calls for.

use std::collections::{HashMap, HashSet};

use super::{Pass, Tip};
use crate::course::Course;
use crate::grant::Grant;
use crate::ids::TargetId;
use crate::index::{Index, Target, Upstream};
use crate::job::{Closure, Inputs, Order, WaitReason};
use crate::ledger::{AttemptResult, Entry, OpenJob, Sender};
use crate::readings::inputs;
use crate::standing::{Position, Standing};
use crate::task::Task;

impl<'a> Pass<'a> {
    pub(super) fn schedule(&mut self, tip: &'a Index) {
        let mut course = self.course(tip);
        // What a rollout's outdated failures held back is free at once.
        if self.drop_outdated_attempts(&course) {
            course = self.course(tip);
        }
        self.supersede_jobs(&course);
        for (_, target, position) in course.targets() {
            match position.standing {
                Standing::Clean if self.ledger.entries[&target.id].asked != target.approval => {
                    self.entry(&target.id).asked = target.approval;
                }
                Standing::Observed => {
                    let entry = self.entry(&target.id);
                    (entry.unadopted, entry.request, entry.pin) = (true, None, None);
                }
                _ => {}
            }
        }
        self.announce(&course);
        self.open_errands(&course);
        self.open_jobs(&course, |_| true);
        self.open_checks(&course);
        self.open_standbys(&course);
    }

    /// While the tip has no index, only what people ask for apart from it goes on.
    pub(super) fn schedule_recovery(&mut self, last_known: &'a Index) {
        let course = self.course(last_known);
        let paused: Vec<_> = self
            .ledger
            .head
            .open
            .iter()
            .map(|open| self.ledger.pause_of(&open.order.target.id).is_some())
            .collect();
        for (open, is_paused) in self.ledger.head.open.iter_mut().zip(paused) {
            if open.is_deploying() && open.progress.applying.is_none() && is_paused {
                open.closing.get_or_insert(Closure::Superseded);
            }
        }
        self.announce_waiting(&course);
        self.open_errands(&course);
        self.open_jobs(&course, |entry| entry.pin.is_some());
    }

    fn supersede_jobs(&mut self, course: &Course) {
        let cancellable = |open: &OpenJob| {
            !open.settled
                && open.closing.is_none()
                && open.progress.applying.is_none()
                && !open.order.task.is_repair()
        };
        let wanted: HashSet<_> = self
            .ledger
            .head
            .open
            .iter()
            .filter(|open| cancellable(open))
            .map(|open| &open.order.target.id)
            .collect();
        let places: HashMap<_, _> = course
            .targets()
            .filter(|(_, target, _)| wanted.contains(&target.id))
            .map(|(place, target, _)| (&target.id, place))
            .collect();
        let unhindered = self.behind_parameters_only(course);
        let is_outdated = |open: &OpenJob| {
            cancellable(open)
                && !places
                    .get(&open.order.target.id)
                    .is_some_and(|place| self.is_current(&open.order, *place, course, &unhindered))
        };
        let outdated: Vec<_> = self.ledger.head.open.iter().map(is_outdated).collect();
        for (open, _) in self.ledger.head.open.iter_mut().zip(outdated).filter(|(_, outdated)| *outdated) {
            open.closing = Some(Closure::Superseded);
        }
    }

    /// The targets that wait only for a promotion of which they read nothing. Parameters are promoted
    /// at every commit, and that must not cancel their plans.
    fn behind_parameters_only<'c>(&self, course: &'c Course) -> HashSet<&'c TargetId> {
        let entries = &self.ledger.entries;
        let promoting = course
            .targets()
            .filter(|(_, target, position)| target.promotion.is_some() && position.standing.is_on_its_way());
        let promoting: HashSet<_> = promoting.map(|(_, target, _)| &target.id).collect();
        let (mut unhindered, mut as_good_as_clean) = (HashSet::new(), HashSet::new());
        for (_, target, position) in course.targets().filter(|_| !promoting.is_empty()) {
            let is_passable = |upstream: &Upstream| {
                as_good_as_clean.contains(&upstream.target)
                    || (promoting.contains(&upstream.target) && upstream.reads.is_empty())
            };
            if position.standing == Standing::Clean {
                as_good_as_clean.insert(&target.id);
            } else if position.inputs.is_none() && target.upstreams.iter().all(is_passable) {
                unhindered.insert(&target.id);
                let entry = &entries[&target.id];
                if matches!(position.standing, Standing::Behind(_))
                    && entry.is_proven()
                    && entry.is_applied(&inputs(target, entries))
                {
                    as_good_as_clean.insert(&target.id);
                }
            }
        }
        unhindered
    }

    fn is_current(
        &self,
        order: &Order,
        place: usize,
        course: &Course,
        unhindered: &HashSet<&TargetId>,
    ) -> bool {
        let (target, position, entries) =
            (&course.index.targets[place], &course.positions[place], &self.ledger.entries);
        let entry = &entries[&target.id];
        let is_wanted = if order.task == Task::Check {
            (entry.errand.is_some() || matches!(position.standing, Standing::Clean | Standing::Observed))
                && order.inputs == Inputs { request: None, ..inputs(target, entries) }
        } else {
            (position.inputs.is_some() || unhindered.contains(&target.id))
                && order.inputs == inputs(target, entries)
                && self.ledger.pause_of(&target.id).is_none()
                && entry.set_aside(target, entries).is_none()
        };
        is_wanted && !target.stopped && course.grant(place, entries).as_ref() == Ok(&order.grant)
    }

    /// An attempt ends with its inputs, so that an old approval cannot come back with a revert.
    fn drop_outdated_attempts(&mut self, course: &Course) -> bool {
        let current: HashMap<_, _> =
            course.targets().map(|(_, target, position)| (&target.id, (target, position))).collect();
        let mut any = false;
        for (id, entry) in
            self.ledger.entries.edit_where(|entry| entry.attempt.is_some() && !entry.is_interrupted())
        {
            let dropped = entry.attempt.take_if(|attempt| match current.get(id) {
                Some((_, Position { inputs: Some(inputs), .. })) => *inputs != attempt.inputs,
                Some((target, _)) => target.fingerprint != attempt.inputs.fingerprint,
                // While a weir.toml is broken, an absent target may be back unchanged.
                None => course.index.unknown.is_empty(),
            });
            any |= dropped.is_some();
        }
        any
    }

    pub(super) fn has_room(&self, target: &Target) -> bool {
        let builds = self.ledger.head.open.iter().filter(|open| !open.is_promotion());
        target.promotion.is_some() || builds.count() < self.seen.settings.max_builds
    }

    fn open_jobs(&mut self, course: &Course, admits: fn(&Entry) -> bool) {
        // A job must not have its upstreams, or its state, change under it.
        let open = &self.ledger.head.open;
        let promotions: HashSet<_> = course
            .index
            .targets
            .iter()
            .filter(|target| target.promotion.is_some())
            .map(|target| &target.id)
            .collect();
        let mut being_read = HashSet::new();
        for job in open.iter().filter(|open| open.is_deploying()) {
            // Parameters hold up a whole environment, so they wait only for a plan that is reading them.
            let holds = |upstream: &&Upstream| {
                !promotions.contains(&upstream.target)
                    || (!upstream.reads.is_empty() && job.progress.applying.is_none())
            };
            being_read.extend(
                job.order.target.upstreams.iter().filter(holds).map(|upstream| upstream.target.clone()),
            );
        }
        let in_use: HashSet<_> = open
            .iter()
            .filter(|open| !open.settled)
            .map(|open| open.order.target.execution.backend.location())
            .collect();

        for (_, target, position) in course.targets() {
            let Position { standing: Standing::Ready(grant), inputs: Some(inputs), not_before } = position
            else {
                continue;
            };
            if self.now >= *not_before
                && self.has_room(target)
                && self
                    .ledger
                    .entries
                    .get(&target.id)
                    .is_some_and(|entry| entry.errand.is_none() && admits(entry))
                && !being_read.contains(&target.id)
                && !in_use.contains(&target.execution.backend.location())
            {
                self.open_job(&course.index, target, inputs, grant);
            }
        }
    }

    fn open_job(&mut self, index: &Index, target: &Target, inputs: &Inputs, grant: &Grant) {
        let entry = &self.ledger.entries[&target.id];
        let pinned =
            entry.pin.as_ref().and_then(|pin| pin.recalled.as_ref()).map(|recalled| &recalled.commit);
        let attempt = entry
            .attempt
            .as_ref()
            .filter(|attempt| attempt.inputs == *inputs && attempt.terms == grant.terms());
        let (approval, commit) = match attempt.map(|attempt| (&attempt.result, &attempt.commit)) {
            Some((AttemptResult::Continue { approval: Some(approval), .. }, commit)) => {
                (Some(approval.clone()), commit)
            }
            _ => (None, pinned.unwrap_or(&index.commit)),
        };
        let task = entry.request.as_ref().map(|request| request.task.clone()).unwrap_or_default();
        let caution = match (&task, entry.state()) {
            (Task::Destroy, _) => Some(WaitReason::Destroy),
            // A plan against an empty state would make everything a second time.
            (_, Some(from)) if from != target.execution.backend.location() => {
                Some(WaitReason::StateMoved { from })
            }
            _ if entry.unadopted => Some(WaitReason::NotAdopted),
            (Task::Replace { .. }, _) => Some(WaitReason::Replace),
            _ => None,
        };
        let applied = entry.applied.as_ref();
        let order = Order {
            task,
            commit: commit.clone(),
            target: target.clone(),
            inputs: inputs.clone(),
            grant: grant.clone(),
            caution,
            approval,
            is_pinned: pinned.is_some(),
            goes_ahead: pinned.is_some() || entry.skips_upstreams(),
            asked_by: entry.pin.as_ref().and_then(|pin| pin.by.clone()),
            base_bundle: applied.map(|applied| applied.bundle.clone()),
            last_deploy: applied.map_or(0, |applied| applied.opened),
            ..Order::default()
        };
        if !order.needs_tip() || matches!(self.seen.tip, Tip::Index(_)) {
            self.open_for(entry.request.as_ref().and_then(|request| request.sender.clone()), order);
        }
    }

    /// Adds what the target's entry knows, and opens the job.
    pub(super) fn open_for(&mut self, sender: Option<Sender>, mut order: Order) {
        let id = order.target.id.clone();
        let entry = self.entry(&id);
        (order.previous_job, order.lost_apply) = (entry.last_job.clone(), entry.lost_apply.clone());
        order.asked_by = sender.as_ref().map(|sender| sender.by.clone()).or(order.asked_by);
        let job = self.open(order);
        if let Some(sender) = sender {
            self.entry(&id).ordered = Some((sender.letter, job));
        }
    }
}
