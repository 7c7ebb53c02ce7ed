//! Follows targets that leave the repository. Nothing is destroyed, orphaned or made again unasked.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::Pass;
use crate::command::CommandRefusal;
use crate::course::dependents;
use crate::event::Problem;
use crate::grant::{Grants, Refusal, allow_writes};
use crate::hash::Hash;
use crate::ids::TargetId;
use crate::index::{Index, Target};
use crate::ledger::{Entry, Errand, Footprint, Pin, Removal, Sender};
use crate::removal::{Fate, absent, fate};
use crate::settings::Binding;
use crate::task::{Former, Task};

impl Pass<'_> {
    pub(super) fn follow_removals(&mut self, tip: &Index, change: u64) {
        self.drop_empty_entries(tip);
        let gone = absent(tip, &self.ledger.entries).into_iter();
        let mut gone: Vec<_> = gone.map(|(id, _, footprint)| (id.clone(), footprint.clone())).collect();
        if gone.is_empty() && tip.choices.is_empty() {
            return;
        }
        let seen = self.seen;
        let grants =
            LazyCell::new(|| Grants::new(tip, &seen.repository.bindings, &seen.settings.state_bucket));
        let owners: HashMap<_, _> = tip
            .targets
            .iter()
            .enumerate()
            .map(|(place, target)| (target.execution.backend.location(), place))
            .collect();
        gone.retain(|(id, footprint)| {
            let owner = owners.get(&footprint.backend.location()).map(|place| (*place, &tip.targets[*place]));
            let heir = owner.filter(|(place, target)| grants.grant(*place, target, None).is_ok());
            heir.is_none_or(|(_, heir)| !self.hand_over(id, heir))
        });
        for (id, _) in &gone {
            let entry = self.entry(id);
            if entry.removal.is_none() {
                (entry.removal, entry.pin, entry.request) =
                    (Some(Removal { change, announced: false }), None, None);
                entry.errand.take_if(|errand| errand.task == Task::Check);
                self.ledger.head.serial = self.ledger.head.serial.max(change);
            }
        }
        if tip.choices.is_empty() {
            return;
        }

        let rekeyed = tip.targets.iter().filter_map(|target| {
            let footprint = self.ledger.entries[&target.id].footprint.as_ref()?;
            let fate = fate(&tip.choices, &target.id, &target.component);
            (fate == Some(Fate::Move(target.id.clone()))
                && footprint.backend.location() != target.execution.backend.location())
            .then(|| (target.id.clone(), footprint.clone()))
        });
        let places: HashMap<_, _> =
            tip.targets.iter().enumerate().map(|(place, target)| (&target.id, place)).collect();
        for (id, footprint) in rekeyed.collect::<Vec<_>>().iter().chain(&gone) {
            let Some(fate) = fate(&tip.choices, id, &footprint.component) else { continue };
            let choice = Some(Hash::of(&(&fate, &footprint.job)));
            let is_idle = self.ledger.head.open.iter().all(|open| open.order.target.id != *id);
            // A destination that cannot run has an alert of its own, and the move waits for its mending.
            let destination = if let Fate::Move(to) = &fate { places.get(to).copied() } else { None };
            let is_possible = destination.is_none_or(|place| {
                !tip.targets[place].stopped && grants.grant(place, &tip.targets[place], None).is_ok()
            });
            if is_idle && is_possible && self.entry(id).chosen != choice {
                self.entry(id).chosen = choice;
                let binding_of = |id: &TargetId| places.get(id).map(|place| grants.binding(*place));
                if let Err(refusal) = self.follow_choice(id, &fate, grants.find(footprint), binding_of) {
                    self.problems.push(Problem::ChoiceRefused { target: id.clone(), refusal });
                }
            }
        }
    }

    fn drop_empty_entries(&mut self, tip: &Index) {
        // While a weir.toml is broken, an absent target may be back unchanged.
        if tip.unknown.is_empty() && self.ledger.entries.len() > tip.targets.len() {
            let open = self.ledger.head.open.iter().map(|open| &open.order.target.id);
            let kept: HashSet<_> = tip.targets.iter().map(|target| &target.id).chain(open).collect();
            self.ledger.entries.retain(|id, entry| entry.footprint.is_some() || kept.contains(id));
        }
    }

    /// A new name on the same state carries on where the old one was, even at an interruption.
    /// Returns false if the heir has resources somewhere else.
    fn hand_over(&mut self, id: &TargetId, heir: &Target) -> bool {
        let state = heir.execution.backend.location();
        if self.entry(&heir.id).state().is_some_and(|own| own != state) {
            return false;
        }
        if self.ledger.head.open.iter().all(|open| open.settled || open.order.target.id != *id) {
            self.inherit(id, heir);
        }
        true
    }

    pub(super) fn inherit(&mut self, id: &TargetId, heir: &Target) {
        let own = self.entry(&heir.id).clone();
        let old = self.ledger.entries.remove(id).unwrap_or_default();
        let footprint = old.footprint.as_ref().and_then(|old| {
            Some(Footprint { upstreams: old.upstreams.clone(), ..Footprint::of(heir, &old.job)? })
        });
        let attempt = old.attempt.clone().filter(|_| old.is_interrupted());
        let Entry { version, arrived, ordered, hold, .. } = own;
        let past = Entry {
            request: None,
            errand: None,
            pin: None,
            removal: None,
            chosen: None,
            origin: None,
            ..old
        };
        let hold = hold.or(past.hold.clone());
        *self.entry(&heir.id) = Entry { footprint, attempt, version, arrived, ordered, hold, ..past };
    }

    fn follow_choice<'a>(
        &mut self,
        id: &TargetId,
        fate: &Fate,
        binding: Option<&Binding>,
        binding_of: impl Fn(&TargetId) -> Option<Option<&'a Binding>>,
    ) -> Result<(), CommandRefusal> {
        match fate {
            Fate::Forget => self.forget_state(id),
            Fate::Destroy => self.request_destroy(id, None),
            Fate::Move(to) => {
                let task = self.move_task(id, binding, to);
                let new =
                    binding_of(to).ok_or_else(|| CommandRefusal::NoDestination { target: to.clone() })?;
                if !binding.zip(new).is_some_and(|(old, new)| old.shares_states_with(new)) {
                    return Err(CommandRefusal::OtherBinding { target: to.clone() });
                }
                self.entry(to).errand = Some(Errand::new(task?, None));
            }
        }
        Ok(())
    }

    pub(super) fn move_task(
        &self,
        from: &TargetId,
        binding: Option<&Binding>,
        to: &TargetId,
    ) -> Result<Task, CommandRefusal> {
        let (old, target) = (&self.ledger.entries[from], from.clone());
        let footprint = old.footprint.as_ref().ok_or(CommandRefusal::NoState)?;
        match binding {
            None => Err(CommandRefusal::Refused { target, refusal: Refusal::NoBinding }),
            // A move writes the old state too.
            Some(binding) if binding.observe => Err(CommandRefusal::Observed { target }),
            Some(_) if old.is_interrupted() => Err(CommandRefusal::Interrupted { target }),
            Some(_) if old.is_destroying() => Err(CommandRefusal::Busy { target }),
            Some(_)
                if from != to && self.ledger.entries.get(to).is_some_and(|new| new.footprint.is_some()) =>
            {
                Err(CommandRefusal::DestinationTaken { target: to.clone() })
            }
            Some(binding) => {
                let (backend, binding) =
                    (footprint.backend.clone(), binding.in_account(footprint.account.as_ref()));
                if let Err(refusal) = allow_writes(&binding, &backend) {
                    return Err(CommandRefusal::Refused { target, refusal });
                }
                Ok(Task::Move { from: Box::new(Former { target, backend, binding }) })
            }
        }
    }

    pub(super) fn request_destroy(&mut self, id: &TargetId, sender: Option<Sender>) {
        let (at, entry) = (self.now, self.entry(id));
        let job = entry.footprint.as_ref().map(|footprint| footprint.job.clone());
        let against =
            entry.version.clone().filter(|_| entry.removal.is_none()).map(|(fingerprint, _)| fingerprint);
        entry.pin = Some(Pin {
            job,
            recalled: None,
            against,
            by: sender.as_ref().map(|sender| sender.by.clone()),
            at,
        });
        self.request(id, Task::Destroy, sender, false);
    }

    /// A target that stays in the repository cannot go while a dependent stays too, as after a rejection.
    pub(super) fn drop_needed_destroys(&mut self, tip: &Index) {
        let mut destroying = self.ledger.entries.destroying();
        destroying.retain(|id| self.ledger.entries[*id].removal.is_none());
        if destroying.is_empty() {
            return;
        }
        let dependents = dependents(&tip.targets, &self.ledger.entries, |id| destroying.contains(id));
        for target in tip.targets.iter().rev() {
            let stays = |id: &TargetId| {
                self.ledger.entries[id].removal.is_none() && !self.ledger.entries[id].is_destroying()
            };
            if dependents.get(&target.id).into_iter().flatten().any(stays) {
                let entry = self.entry(&target.id);
                (entry.request, entry.pin) = (None, None);
            }
        }
    }

    /// The state itself stays where it is.
    pub(super) fn forget_state(&mut self, id: &TargetId) {
        let entry = self.entry(id);
        *entry = Entry {
            version: entry.version.take(),
            hold: entry.hold.take(),
            asked: entry.asked,
            ..Entry::default()
        };
    }
}
