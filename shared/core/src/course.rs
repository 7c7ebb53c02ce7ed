//! What the deploys follow: the tip's targets, changed by what people have asked and plans have shown.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::exchange;
use crate::grant::{Grant, Grants, Refusal};
use crate::ids::TargetId;
use crate::index::{Index, Target, Upstream};
use crate::ledger::{Entries, Entry, Ledger};
use crate::removal::absent;
use crate::settings::{Binding, Settings};
use crate::standing::{Position, positions};

pub struct Course<'a> {
    /// It holds rolled-back targets as they were, and removed ones that are being destroyed.
    pub index: Cow<'a, Index>,
    pub grants: Grants<'a>,
    /// One for each of the index's targets.
    pub positions: Vec<Position>,
}

impl<'a> Course<'a> {
    pub fn new(settings: &'a Settings, bindings: &'a [Binding], tip: &'a Index, ledger: &Ledger) -> Self {
        let mut index = Cow::Borrowed(tip);
        roll_back(&mut index, &ledger.entries);
        reverse_for_destroys(&mut index, &ledger.entries);
        exchange::link(&mut index, &ledger.entries);
        let grants = Grants::new(&index, bindings, &settings.state_bucket);
        let positions = positions(&index, ledger, &grants);
        Self { index, grants, positions }
    }

    /// Each with its place.
    pub fn targets(&self) -> impl Iterator<Item = (usize, &Target, &Position)> {
        self.index
            .targets
            .iter()
            .zip(&self.positions)
            .enumerate()
            .map(|(place, (target, position))| (place, target, position))
    }

    pub(crate) fn grant(&self, place: usize, entries: &Entries) -> Result<Grant, Refusal> {
        let target = &self.index.targets[place];
        self.grants.grant(place, target, entries.get(&target.id).and_then(|entry| entry.asked))
    }
}

fn recalled(entry: &Entry) -> Option<Target> {
    Some(entry.on_its_state(entry.pin.as_ref()?.recalled.as_ref()?))
}

fn roll_back(index: &mut Cow<Index>, entries: &Entries) {
    if entries.values().all(|entry| entry.pin.is_none()) {
        return;
    }
    for target in &mut index.to_mut().targets {
        if let Some(Target { fingerprint, bundle, execution, .. }) =
            entries.get(&target.id).and_then(recalled)
        {
            (target.fingerprint, target.bundle, target.execution, target.stopped) =
                (fingerprint, bundle, execution, false);
        }
    }
}

/// A target is destroyed after its dependents have been, or have applied without it.
fn reverse_for_destroys(index: &mut Cow<Index>, entries: &Entries) {
    let destroying = entries.destroying();
    if destroying.is_empty() {
        return;
    }
    let is_destroying = |id: &TargetId| destroying.contains(id);
    let in_use: LazyCell<HashSet<_>, _> =
        LazyCell::new(|| index.targets.iter().map(|target| target.execution.backend.location()).collect());
    let removed = absent(index, entries)
        .into_iter()
        .filter(|(id, _, footprint)| is_destroying(id) && !in_use.contains(&footprint.backend.location()));
    let removed: Vec<_> = removed.filter_map(|(_, entry, _)| recalled(entry)).collect();
    drop(in_use);
    let mut dependents = dependents(&index.targets, entries, is_destroying);
    let targets = &mut index.to_mut().targets;
    targets.extend(removed);
    for target in targets.iter_mut().filter(|target| is_destroying(&target.id)) {
        let first = dependents.remove(&target.id).unwrap_or_default();
        target.upstreams =
            first.into_iter().map(|target| Upstream { target, ..Upstream::default() }).collect();
        target.rollout = None;
    }
    exchange::sort(targets);
}

/// The targets that have resources, by each wanted target of another component that those were applied after.
pub(crate) fn dependents(
    targets: &[Target],
    entries: &Entries,
    is_wanted: impl Fn(&TargetId) -> bool,
) -> HashMap<TargetId, BTreeSet<TargetId>> {
    let present: HashMap<_, _> = targets.iter().map(|target| (&target.id, target)).collect();
    let mut dependents: HashMap<_, BTreeSet<_>> = HashMap::new();
    for (id, footprint) in entries.iter().filter_map(|(id, entry)| Some((id, entry.footprint.as_ref()?))) {
        let own = present.get(id);
        let now = own.into_iter().flat_map(|target| &target.upstreams).map(|upstream| &upstream.target);
        // Between two targets that are both in the repository, only today's edges count.
        let before = footprint.upstreams.iter().filter(|upstream| is_wanted(upstream));
        let before = before.filter(|upstream| own.is_none() || !present.contains_key(upstream));
        for upstream in now.filter(|upstream| is_wanted(upstream)).chain(before) {
            let other = entries.get(upstream).and_then(|entry| entry.footprint.as_ref());
            if other.is_some_and(|other| other.component != footprint.component) {
                dependents.entry(upstream.clone()).or_default().insert(id.clone());
            }
        }
    }
    dependents
}
