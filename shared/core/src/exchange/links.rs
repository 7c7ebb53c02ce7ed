//! Adds the edges that plans have shown, and that the index could not see.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Catalogue, OUTPUT, Read};
use crate::ids::{RepositoryId, TargetId};
use crate::index::{Index, Target, Upstream};
use crate::ledger::Entries;
use crate::sequence::Sequence;
use crate::text::matches;

/// Leaves every target after its upstreams. A learned edge that would close a cycle is dropped.
pub fn link(index: &mut Cow<Index>, entries: &Entries) {
    let learned = learned(&index.targets, entries);
    if learned.is_empty() {
        return;
    }
    let targets = &mut index.to_mut().targets;
    for ((place, target), reads) in learned {
        targets[place].upstreams.push(Upstream { target, reads, learned: true });
    }
    sort(targets);
}

/// By the reader's place and the producer.
fn learned(targets: &[Target], entries: &Entries) -> BTreeMap<(usize, TargetId), BTreeSet<String>> {
    let mut edges: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    if entries.values().all(|entry| entry.reads.is_empty()) {
        return edges;
    }
    let own = RepositoryId::default();
    let mut catalogue = Catalogue::new([(&own, entries)]);
    let is_destroying =
        |id: &TargetId| entries.get(id).is_some_and(|entry| entry.is_destroying() || entry.is_destroyed());
    // Most reads are known to the index, and never get as far as this.
    let present: LazyCell<HashSet<_>, _> =
        LazyCell::new(|| targets.iter().map(|target| &target.id).filter(|id| !is_destroying(id)).collect());
    for (place, target) in targets.iter().enumerate() {
        for read in entries.get(&target.id).into_iter().flat_map(|entry| &entry.reads) {
            let is_new = |_: &_, producer: &TargetId| {
                target.misses(producer, read) && present.contains(&target.id) && present.contains(producer)
            };
            for source in catalogue.producers(read, is_new) {
                edges.entry((place, source.target.clone())).or_default().insert(read.pattern());
            }
        }
    }
    edges
}

impl Target {
    /// Whether the index neither knows of this read from another target, nor was told to ignore it.
    pub(crate) fn misses(&self, producer: &TargetId, read: &Read) -> bool {
        // A plan does not show which outputs are used, and the index does.
        let covers = |pattern: &String| {
            (matches!(read, Read::Output { .. }) && pattern.starts_with(OUTPUT))
                || matches(pattern, &read.pattern())
        };
        let known =
            self.upstreams.iter().filter(|upstream| !upstream.learned && upstream.target == *producer);
        !known.flat_map(|upstream| &upstream.reads).any(covers)
            && *producer != self.id
            && !self.ignored.contains(producer)
    }
}

/// A stable topological sort. In a cycle, the first target goes first, and loses the learned edges in its way.
pub(crate) fn sort(targets: &mut Vec<Target>) {
    let places: HashMap<_, _> =
        targets.iter().enumerate().map(|(place, target)| (&target.id, place)).collect();
    let edges = targets.iter().enumerate().flat_map(|(place, target)| {
        let upstreams = target.upstreams.iter().filter_map(|upstream| places.get(&upstream.target));
        upstreams.map(move |upstream| (*upstream, place))
    });
    let mut sequence = Sequence::new(targets.len(), edges, |_| ());
    let mut left: BTreeMap<_, _> = targets.iter().enumerate().collect();
    let mut order = Vec::with_capacity(targets.len());
    while let Some(place) = sequence.pop().or_else(|| in_cycle(&left, &places)) {
        let Some(target) = left.remove(&place) else { continue };
        let in_its_way =
            |upstream: &&Upstream| upstream.learned && left.contains_key(&places[&upstream.target]);
        order.push((place, target.upstreams.iter().filter(in_its_way).cloned().collect::<Vec<_>>()));
        sequence.finish(place);
    }
    let sorted = order.into_iter().map(|(place, lost)| {
        let mut target = std::mem::take(&mut targets[place]);
        target.upstreams.retain(|upstream| !lost.contains(upstream));
        target
    });
    *targets = sorted.collect();
}

/// Where all that are left wait for each other: a member of a cycle that only learned edges hold back.
fn in_cycle(left: &BTreeMap<usize, &Target>, places: &HashMap<&TargetId, usize>) -> Option<usize> {
    let next = |place: usize| {
        let upstreams = left[&place]
            .upstreams
            .iter()
            .filter_map(|upstream| Some((upstream.learned, *places.get(&upstream.target)?)));
        upstreams.filter(|(_, upstream)| left.contains_key(upstream)).min().map(|(_, upstream)| upstream)
    };
    let (mut place, mut seen) = (*left.keys().next()?, BTreeSet::new());
    while seen.insert(place) {
        place = next(place)?;
    }
    // The index's own edges all point to earlier places, and are followed first.
    let rest =
        std::iter::successors(next(place), |member| next(*member)).take_while(|member| *member != place);
    rest.chain([place]).min()
}
