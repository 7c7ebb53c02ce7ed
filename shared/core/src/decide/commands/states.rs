//! Destroys, moves and forgets, and mends states and their locks.

use std::collections::{HashMap, HashSet};

use super::{Done, Named, Need};
use crate::command::{CommandRefusal, Letter};
use crate::course::{Course, dependents};
use crate::decide::Pass;
use crate::index::Index;
use crate::ledger::{Entry, Errand};
use crate::removal::renamed;
use crate::task::Task;

impl Pass<'_> {
    pub(super) fn destroy<'a>(&mut self, letter: &Letter, named: Vec<Named<'a>>, tip: &Index) -> Done<'a> {
        let named = self.eligible(named, |_, entry| entry.footprint.is_some(), CommandRefusal::NoState)?;
        self.permit(&named, letter, Need::Approver)?;
        let owners: HashMap<_, _> =
            tip.targets.iter().map(|target| (target.execution.backend.location(), &target.id)).collect();
        let all: HashSet<_> = named.iter().map(|named| &named.id).collect();
        let dependents = dependents(&tip.targets, &self.ledger.entries, |id| all.contains(id));
        for one in &named {
            let (target, entry) = (one.id.clone(), self.entry_of(one));
            // A removed target's dependents are only waited for: the tip has already let go of it.
            let stays = |id: &&_| {
                entry.removal.is_none() && !all.contains(*id) && !self.ledger.entries[*id].is_destroying()
            };
            if let Some(dependent) = dependents.get(&target).into_iter().flatten().find(stays).cloned() {
                return Err(CommandRefusal::HasDependent { target, dependent });
            } else if let Some(owner) =
                entry.state().and_then(|state| owners.get(&state)).filter(|owner| ***owner != target)
            {
                return Err(CommandRefusal::StateInUse { owner: (*owner).clone() });
            } else if one.binding.is_some_and(|binding| binding.observe) {
                return Err(CommandRefusal::Observed { target });
            } else if entry.rollback().is_some() {
                // Were the destroy then rejected, the version that was taken back would go out again.
                return Err(CommandRefusal::Held { target });
            } else if entry.errand.is_some() {
                return Err(CommandRefusal::Busy { target });
            }
        }
        for named in &named {
            self.request_destroy(&named.id, Some(letter.sender()));
        }
        self.ledger.head.causes.clear();
        Ok(named)
    }

    pub(super) fn forget<'a>(&mut self, letter: &Letter, named: Vec<Named<'a>>) -> Done<'a> {
        let named = self.eligible(named, has_left_its_state, CommandRefusal::NotRemoved)?;
        self.permit(&named, letter, Need::Approver)?;
        self.are_idle(&named)?;
        for named in &named {
            self.forget_state(&named.id);
        }
        Ok(named)
    }

    pub(super) fn move_states<'a>(
        &mut self,
        letter: &Letter,
        named: Vec<Named<'a>>,
        course: &'a Course,
        from: &str,
        to: &str,
    ) -> Done<'a> {
        let named = self.eligible(named, has_left_its_state, CommandRefusal::NotRemoved)?;
        self.permit(&named, letter, Need::Approver)?;
        self.are_idle(&named)?;
        let present: HashMap<_, _> = course
            .targets()
            .map(|(place, target, position)| (&target.id, (place, target, &position.standing)))
            .collect();
        let (mut destinations, mut tasks, mut taken) = (Vec::new(), Vec::new(), HashSet::new());
        for old in &named {
            let component =
                self.entry_of(old).footprint.as_ref().map_or("", |footprint| &footprint.component);
            let id = renamed(&old.id, component, from, to).unwrap_or_else(|| to.into());
            let found = present.get(&id).copied().filter(|(_, target, _)| target.promotion.is_none());
            let (place, ..) = found.ok_or_else(|| CommandRefusal::NoDestination { target: id.clone() })?;
            if !taken.insert(place) {
                return Err(CommandRefusal::DestinationTaken { target: id });
            }
            tasks.push(self.move_task(&old.id, old.binding, &id)?);
            destinations.push(Named { id, binding: course.grants.binding(place), present: found });
        }
        self.permit(&destinations, letter, Need::Approver)?;
        self.can_run(&destinations, course, &Task::Deploy)?;
        for (new, task) in destinations.iter().zip(tasks) {
            self.entry(&new.id).errand = Some(Errand::new(task, Some(letter.sender())));
        }
        Ok(destinations)
    }

    pub(super) fn repair<'a>(
        &mut self,
        letter: &Letter,
        named: Vec<Named<'a>>,
        course: &Course,
        task: impl Fn(&Entry) -> Result<Task, CommandRefusal>,
    ) -> Done<'a> {
        let named = self.eligible(named, |named, _| !named.is_promotion(), CommandRefusal::Parameters)?;
        self.permit(&named, letter, Need::Approver)?;
        for one in &named {
            let task = task(self.entry_of(one))?;
            self.are_idle(std::slice::from_ref(one))?;
            // A repair runs on the source of the last apply, so the tip need not have the target, or be sound.
            if self.entry_of(one).footprint.is_none() {
                self.can_run(std::slice::from_ref(one), course, &task)?;
            } else if self.entry_of(one).errand.is_some() {
                return Err(CommandRefusal::Busy { target: one.id.clone() });
            } else if one.binding.is_some_and(|binding| binding.observe) {
                return Err(CommandRefusal::Observed { target: one.id.clone() });
            }
            self.entry(&one.id).errand = Some(Errand::new(task, Some(letter.sender())));
        }
        Ok(named)
    }

    pub(super) fn discard_state<'a>(&mut self, letter: &Letter, named: Vec<Named<'a>>) -> Done<'a> {
        let named =
            self.eligible(named, |_, entry| entry.errored_state().is_some(), CommandRefusal::NoErroredState)?;
        self.permit(&named, letter, Need::Approver)?;
        self.are_idle(&named)?;
        self.entry(&named[0].id).try_again();
        Ok(named)
    }

    /// Refuses while a build that could write one of their states lives, even if its job has ended.
    fn are_idle(&self, named: &[Named]) -> Result<(), CommandRefusal> {
        let states: HashSet<_> = named.iter().filter_map(|named| self.entry_of(named).state()).collect();
        let may_write = self.ledger.head.open.iter().filter(|open| {
            let has_reported = open.settled && open.progress.applying.is_none();
            open.order.task != Task::Check && !has_reported
        });
        let mut alive = may_write.filter(|open| {
            let target = &open.order.target;
            states.contains(&target.execution.backend.location())
                || named.iter().any(|named| named.id == target.id)
        });
        alive.next().map_or(Ok(()), |open| Err(CommandRefusal::BuildAlive { job: open.id().clone() }))
    }
}

/// It is removed, or has been given another key.
fn has_left_its_state(named: &Named, entry: &Entry) -> bool {
    let location = named.present.map(|(_, target, _)| target.execution.backend.location());
    entry.footprint.is_some() && (entry.removal.is_some() || entry.state() != location)
}
