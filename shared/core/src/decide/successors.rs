//! Pairs new targets with the removed ones that they may be, and says what waits for a choice.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Pass;
use super::reports::cut;
use crate::event::{Removed, What};
use crate::exchange::readers;
use crate::ids::TargetId;
use crate::index::{Index, Target};
use crate::ledger::Entry;
use crate::removal::{Fate, absent, fate, likeness};
use crate::settings::{Bindings, Subject};

impl Pass<'_> {
    /// A new target is held for as long as any removed one that it may be is undecided. `change` is
    /// the number that this pass gives to what comes or goes.
    pub(super) fn match_successors(&mut self, tip: &Index, change: u64) {
        let entries = &self.ledger.entries;
        if entries.values().all(|entry| entry.removal.is_none() && entry.origin.is_none()) {
            return;
        }
        let mut gone = absent(tip, entries);
        gone.retain(|(_, entry, _)| entry.is_undecided());
        let (mut chosen, mut open) = (HashMap::new(), Vec::new());
        for (id, entry, footprint) in gone {
            match fate(&tip.choices, id, &footprint.component) {
                Some(Fate::Move(to)) => drop(chosen.insert(to, id)),
                Some(Fate::Destroy | Fate::Forget) => {}
                None => open.push((id, entry.removal.as_ref().map(|removal| removal.change), footprint)),
            }
        }
        let any_left = open.iter().any(|(_, left, _)| *left == Some(change));
        let origin = |target: &Target, entry: &Entry| {
            let known = entry.origin.as_ref().filter(|id| entries.get(*id).is_some_and(Entry::is_undecided));
            let is_due = any_left || entry.arrived == change || entry.origin.is_some();
            let candidates = open.iter().filter(|_| is_due).filter_map(|(id, left, footprint)| {
                Some((likeness(footprint, target, *left == Some(entry.arrived))?, *id))
            });
            chosen.get(&target.id).copied().or(known).or_else(|| Some(candidates.max()?.1)).cloned()
        };
        let new = tip
            .targets
            .iter()
            .map(|target| (target, &entries[&target.id]))
            .filter(|(_, entry)| entry.footprint.is_none());
        let changed: Vec<_> = new.map(|(target, entry)| (target, entry, origin(target, entry))).collect();
        let changed = changed
            .into_iter()
            .filter(|(_, entry, origin)| entry.origin != *origin)
            .map(|(target, _, origin)| (target, origin));

        let mut held = Vec::new();
        for (target, origin) in changed.collect::<Vec<_>>() {
            // Its team may never have heard of an old removal.
            held.extend(
                origin
                    .clone()
                    .filter(|_| self.entry(&target.id).origin.is_none())
                    .map(|origin| (origin, target)),
            );
            self.entry(&target.id).origin = origin;
        }
        self.announce_removals(tip, &held);
    }

    fn announce_removals(&mut self, tip: &Index, held: &[(TargetId, &Target)]) {
        let is_unheard = |entry: &Entry| entry.removal.as_ref().is_some_and(|removal| !removal.announced);
        let unheard: Vec<_> = self
            .ledger
            .entries
            .iter()
            .filter(|(_, entry)| is_unheard(entry))
            .map(|(id, _)| id.clone())
            .collect();
        if unheard.is_empty() && held.is_empty() {
            return;
        }
        let (bindings, entries) = (Bindings::new(&self.seen.repository.bindings), &self.ledger.entries);
        let own = unheard.iter().filter_map(|id| Some((id, Subject::from(entries[id].footprint.as_ref()?))));
        let mut teams: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (id, subject) in own.chain(held.iter().map(|(id, target)| (id, Subject::from(*target)))) {
            if entries[id]
                .footprint
                .as_ref()
                .is_some_and(|footprint| fate(&tip.choices, id, &footprint.component).is_none())
            {
                teams
                    .entry(bindings.find(subject).and_then(|binding| binding.team.clone()))
                    .or_default()
                    .insert(id);
            }
        }
        let successors: HashMap<_, _> =
            entries.iter().filter_map(|(id, entry)| Some((entry.origin.as_ref()?, id))).collect();
        let describe = |id: &TargetId| {
            let mut readers = Vec::from_iter(readers(&entries[id], None, self.ledgers()));
            cut(&mut readers);
            Some(Removed {
                target: id.clone(),
                state: entries[id].state()?,
                successor: successors.get(id).copied().cloned(),
                readers,
            })
        };
        let events: Vec<_> = (teams.into_iter())
            .map(|(team, ids)| {
                let mut ids = Vec::from_iter(ids);
                let (omitted, commit) = (cut(&mut ids), tip.commit.clone());
                (
                    team,
                    What::TargetsRemoved {
                        commit,
                        targets: ids.into_iter().filter_map(describe).collect(),
                        omitted,
                    },
                )
            })
            .collect();
        for (team, what) in events {
            self.emit(team, what);
        }
        for id in &unheard {
            self.entry(id).removal.iter_mut().for_each(|removal| removal.announced = true);
        }
    }
}
