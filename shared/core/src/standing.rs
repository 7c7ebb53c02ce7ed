//! Where each target stands. The conductor acts on this, and `weir status` shows it.

use std::collections::{BTreeMap, HashMap};

use crate::grant::{Grant, Grants, Refusal, matches};
use crate::hash::Hash;
use crate::ids::{JobId, TargetId};
use crate::index::{Index, Target};
use crate::job::Inputs;
use crate::ledger::{AttemptResult, Entries, Entry, Ledger};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Applied with these inputs, and so are all its upstreams.
    Clean,
    Running(JobId),
    /// Its next job can be opened.
    Ready(Box<Grant>),
    /// An upstream is not clean yet, and is on its way.
    Behind(TargetId),
    /// This target, somewhere upstream, needs a person or a commit.
    Blocked(TargetId),
    Waiting,
    Rejected,
    Failed,
    /// An apply left no result or no saved state; only `weir retry` goes on.
    Interrupted,
    Refused(Refusal),
    /// An error among the index's diagnostics names it.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub standing: Standing,
    /// Known only once every upstream is clean.
    pub inputs: Option<Inputs>,
}

/// One position for each of the index's targets, in its order.
pub fn positions(index: &Index, ledger: &Ledger, grants: &Grants) -> Vec<Position> {
    let unsettled = ledger.head.open.iter().filter(|open| !open.settled);
    let running: HashMap<_, _> = unsettled.map(|open| (&open.order.target.id, open.id())).collect();
    let mut seen: HashMap<&TargetId, usize> = HashMap::with_capacity(index.targets.len());
    let mut positions: Vec<Position> = Vec::with_capacity(index.targets.len());
    let untouched = Entry::default();

    for (place, target) in index.targets.iter().enumerate() {
        let entry = ledger.entries.get(&target.id).unwrap_or(&untouched);
        let held_by = held_by(target, |id| seen.get(id).map(|place| &positions[*place].standing));
        let inputs = held_by.is_none().then(|| inputs(target, &ledger.entries));
        let standing = if let Some(job) = running.get(&target.id) {
            Standing::Running((*job).clone())
        } else if entry.is_interrupted() {
            Standing::Interrupted
        } else if target.stopped {
            Standing::Stopped
        } else if let Some(standing) = held_by {
            standing
        } else if entry.dirty.is_none()
            && entry.applied.as_ref().map(|applied| &applied.inputs) == inputs.as_ref()
        {
            Standing::Clean
        } else {
            grants
                .grant(place, target, entry.asked)
                .map_or_else(Standing::Refused, |grant| due(entry, inputs.as_ref(), grant))
        };
        seen.insert(&target.id, place);
        positions.push(Position { standing, inputs });
    }
    positions
}

/// The standing that a target takes from its upstreams, unless all are clean.
fn held_by<'a>(target: &Target, standing: impl Fn(&TargetId) -> Option<&'a Standing>) -> Option<Standing> {
    let mut behind = None;
    for upstream in &target.upstreams {
        match standing(&upstream.target) {
            Some(Standing::Clean) => {}
            Some(Standing::Running(_) | Standing::Ready(_) | Standing::Behind(_)) => {
                behind.get_or_insert_with(|| Standing::Behind(upstream.target.clone()));
            }
            Some(Standing::Blocked(cause)) => return Some(Standing::Blocked(cause.clone())),
            _ => return Some(Standing::Blocked(upstream.target.clone())),
        }
    }
    behind
}

pub(crate) fn inputs(target: &Target, entries: &Entries) -> Inputs {
    let mut consumed = BTreeMap::new();
    for upstream in &target.upstreams {
        let published = entries.get(&upstream.target).into_iter().flat_map(|entry| &entry.published);
        let read = published.filter(|(name, _)| upstream.reads.iter().any(|pattern| matches(pattern, name)));
        consumed.extend(read.map(|(name, value)| ((&upstream.target, name), value)));
    }
    Inputs { fingerprint: target.fingerprint.clone(), consumed: Hash::of(&Vec::from_iter(consumed)) }
}

/// The standing of a granted target whose inputs have not been applied.
fn due(entry: &Entry, inputs: Option<&Inputs>, grant: Grant) -> Standing {
    let attempt = entry.attempt.as_ref().filter(|attempt| Some(&attempt.inputs) == inputs);
    match attempt.map(|attempt| (&attempt.result, attempt.terms == grant.terms())) {
        Some((AttemptResult::Failed(_), _)) => Standing::Failed,
        Some((AttemptResult::Rejected { .. }, _)) => Standing::Rejected,
        Some((AttemptResult::Waiting { .. }, true)) => Standing::Waiting,
        _ => Standing::Ready(Box::new(grant)),
    }
}

impl Entry {
    pub fn is_interrupted(&self) -> bool {
        let result = self.attempt.as_ref().map(|attempt| &attempt.result);
        matches!(result, Some(AttemptResult::Failed(failure)) if failure.needs_person())
    }
}
