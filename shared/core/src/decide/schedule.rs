//! Cancels the jobs that the tip has outdated, and opens those that it calls for.

use std::collections::{HashMap, HashSet};

use super::{Pass, Tip};
use crate::grant::{Grant, Grants};
use crate::index::{Index, Target};
use crate::job::{Closure, Inputs, Order};
use crate::ledger::{AttemptResult, Entry, OpenJob};
use crate::standing::{Position, Standing, positions};

impl Pass<'_> {
    pub(super) fn schedule(&mut self, index: &Index, grants: &Grants) {
        let positions = positions(index, self.ledger, grants);
        self.supersede_jobs(index, grants, &positions);
        self.drop_outdated_attempts(index, &positions);
        for (target, _) in
            index.targets.iter().zip(&positions).filter(|(_, position)| position.standing == Standing::Clean)
        {
            self.ledger.entries.entry(target.id.clone()).and_modify(|entry| entry.asked = target.approval);
        }
        self.announce(index, grants, &positions);
        self.open_jobs(index, positions);
        self.ledger.entries.retain(|_, entry| *entry != Entry::default());
    }

    fn supersede_jobs(&mut self, index: &Index, grants: &Grants, positions: &[Position]) {
        let running = positions.iter().enumerate().filter_map(|(place, position)| match &position.standing {
            Standing::Running(job) => Some((job, place)),
            _ => None,
        });
        let places: HashMap<_, _> = running.collect();
        let cancellable =
            |open: &&mut OpenJob| !open.settled && open.closing.is_none() && open.progress.applying.is_none();
        for open in self.ledger.head.open.iter_mut().filter(cancellable) {
            let current = places.get(open.id()).is_some_and(|&place| {
                let target = &index.targets[place];
                !target.stopped
                    && positions[place].inputs.as_ref() == Some(&open.order.inputs)
                    && grants
                        .grant(
                            place,
                            target,
                            self.ledger.entries.get(&target.id).and_then(|entry| entry.asked),
                        )
                        .as_ref()
                        == Ok(&open.order.grant)
            });
            if !current {
                open.closing = Some(Closure::Superseded);
            }
        }
    }

    /// An attempt ends with its inputs, so that an old approval cannot come back with a revert.
    fn drop_outdated_attempts(&mut self, index: &Index, positions: &[Position]) {
        let current: HashMap<_, _> =
            index.targets.iter().zip(positions).map(|pair| (&pair.0.id, pair)).collect();
        for (id, entry) in self.ledger.entries.iter_mut().filter(|(_, entry)| !entry.is_interrupted()) {
            entry.attempt.take_if(|attempt| match current.get(id) {
                Some((_, Position { inputs: Some(inputs), .. })) => *inputs != attempt.inputs,
                Some((target, _)) => target.fingerprint != attempt.inputs.fingerprint,
                // While a weir.toml is broken, an absent target may be back unchanged.
                None => index.unknown.is_empty(),
            });
        }
    }

    fn open_jobs(&mut self, index: &Index, positions: Vec<Position>) {
        // A job must not have its upstreams, or its state, change under it.
        let unsettled =
            || self.ledger.head.open.iter().filter(|open| !open.settled).map(|open| &open.order.target);
        let being_read: HashSet<_> =
            unsettled().flat_map(|target| &target.upstreams).map(|up| up.target.clone()).collect();
        let being_written: HashSet<_> =
            unsettled().map(|target| target.execution.backend.location()).collect();
        // A renamed target must not slip past the interruption of its state's last apply.
        let interrupted = self.ledger.entries.iter().filter(|(_, entry)| entry.is_interrupted());
        let in_doubt: HashMap<_, _> =
            interrupted.filter_map(|(id, entry)| Some((entry.dirty.clone()?, id.clone()))).collect();

        for (target, position) in index.targets.iter().zip(positions) {
            let Position { standing: Standing::Ready(grant), inputs: Some(inputs) } = position else {
                continue;
            };
            let state = target.execution.backend.location();
            if let Some(entry) = in_doubt.get(&state).and_then(|former| self.ledger.entries.remove(former)) {
                self.ledger.entries.insert(target.id.clone(), entry);
            } else if self.ledger.head.open.len() < self.seen.settings.max_builds
                && !being_read.contains(&target.id)
                && !being_written.contains(&state)
            {
                self.open_job(index, target, inputs, *grant);
            }
        }
    }

    fn open_job(&mut self, index: &Index, target: &Target, inputs: Inputs, grant: Grant) {
        let entry = self.ledger.entries.get(&target.id);
        let attempt =
            entry.and_then(|entry| entry.attempt.as_ref()).filter(|attempt| attempt.terms == grant.terms());
        let (approval, commit) = match attempt.map(|attempt| (&attempt.result, &attempt.commit)) {
            Some((AttemptResult::Continue { approval: Some(approval), .. }, commit)) => {
                (Some(approval.clone()), commit)
            }
            _ => (None, &index.commit),
        };
        // An approved plan applies only once the tip has been read again.
        if approval.is_some() && !matches!(self.seen.tip, Tip::Index(_)) {
            return;
        }
        let commit = commit.clone();
        let state = target.execution.backend.location();
        let previous_state = entry.and_then(Entry::state).filter(|previous| **previous != state).cloned();
        let applied = entry.and_then(|entry| entry.applied.as_ref());
        let (base_bundle, last_deploy) =
            (applied.map(|applied| applied.bundle.clone()), applied.map_or(0, |applied| applied.opened));
        let target = target.clone();
        self.open(Order {
            commit,
            target,
            inputs,
            grant,
            previous_state,
            approval,
            base_bundle,
            last_deploy,
            ..Order::default()
        });
    }
}
