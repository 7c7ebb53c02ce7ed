//! Finds who publishes what a target reads, and who reads what a target publishes.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{OUTPUT, PARAMETER, Read};
use crate::ids::{RepositoryId, TargetId, Time};
use crate::ledger::{Entries, Entry};
use crate::state::StateLocation;
use crate::text::matches;

/// A target of any repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Party {
    pub repository: RepositoryId,
    pub target: TargetId,
}

impl fmt::Display for Party {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} in {}", self.target, self.repository)
    }
}

/// A value that a target publishes, or lately did.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub repository: &'a RepositoryId,
    pub target: &'a TargetId,
    pub entry: &'a Entry,
    /// `output:NAME` or `parameter:NAME`.
    pub value: &'a str,
}

/// A target that publishes some of what a read takes.
#[derive(Clone, Copy)]
pub struct Producer<'a> {
    pub repository: &'a RepositoryId,
    pub target: &'a TargetId,
    /// When any of that last changed.
    pub changed: Time,
}

type Holder<'a> = (&'a RepositoryId, &'a TargetId, &'a Entry);

/// Each table is made when a read first needs it.
#[derive(Default)]
pub struct Catalogue<'a> {
    holders: Vec<Holder<'a>>,
    parameters: OnceCell<Vec<Source<'a>>>,
    states: OnceCell<HashMap<StateLocation, Holder<'a>>>,
    /// Many targets can read one path of thousands of parameters.
    of_parameters: BTreeMap<&'a Read, Vec<Producer<'a>>>,
}

impl<'a> Catalogue<'a> {
    pub fn new(ledgers: impl IntoIterator<Item = (&'a RepositoryId, &'a Entries)>) -> Self {
        let holders = ledgers.into_iter().flat_map(|(repository, entries)| {
            entries.iter().map(move |(target, entry)| (repository, target, entry))
        });
        Self { holders: holders.collect(), ..Self::default() }
    }

    /// `counts` is asked first, since that is cheaper than looking at what a target publishes.
    pub fn producers(
        &mut self,
        read: &'a Read,
        counts: impl Fn(&RepositoryId, &TargetId) -> bool,
    ) -> Vec<Producer<'a>> {
        if let Read::Output { state, name } = read {
            let owner = self.owner(state).filter(|(repository, target, _)| counts(repository, target));
            return Vec::from_iter(outputs(owner, name).map(Producer::of).max_by_key(|found| found.changed));
        }
        if !self.of_parameters.contains_key(read) {
            let mut found: Vec<_> = self.sources(read).into_iter().map(Producer::of).collect();
            found.sort_by_key(|found| (found.repository, found.target, Reverse(found.changed)));
            found.dedup_by_key(|found| (found.repository, found.target));
            self.of_parameters.insert(read, found);
        }
        self.of_parameters[read]
            .iter()
            .filter(|found| counts(found.repository, found.target))
            .copied()
            .collect()
    }

    pub fn sources(&self, read: &Read) -> Vec<Source<'a>> {
        if let Read::Output { state, name } = read {
            return outputs(self.owner(state), name).collect();
        }
        let all = self.parameters.get_or_init(|| {
            let values = self.holders.iter().copied().flat_map(values);
            let mut all: Vec<_> = values.filter(|source| source.value.starts_with(PARAMETER)).collect();
            all.sort_by_key(|source| source.value);
            all
        });
        let pattern = read.pattern();
        let start = pattern.split('*').next().unwrap_or_default();
        let later = all[all.partition_point(|source| source.value < start)..].iter();
        let near = later.take_while(|source| {
            if start == pattern { source.value == start } else { source.value.starts_with(start) }
        });
        near.filter(|source| is_from(read, source.entry, None) && matches(&pattern, source.value))
            .copied()
            .collect()
    }

    fn owner(&self, state: &StateLocation) -> Option<Holder<'a>> {
        let states = self.states.get_or_init(|| {
            let mut states = HashMap::with_capacity(self.holders.len());
            states.extend(self.holders.iter().filter_map(|holder| Some((holder.2.state()?, *holder))));
            states
        });
        states.get(state).copied()
    }
}

impl<'a> Producer<'a> {
    fn of(Source { repository, target, entry, value }: Source<'a>) -> Self {
        Self { repository, target, changed: entry.changed.get(value).copied().unwrap_or(0) }
    }
}

fn outputs<'a>(owner: Option<Holder<'a>>, name: &str) -> impl Iterator<Item = Source<'a>> {
    let fits =
        |source: &Source| source.value.strip_prefix(OUTPUT).is_some_and(|output| matches(name, output));
    owner.into_iter().flat_map(values).filter(fits)
}

fn values((repository, target, entry): Holder<'_>) -> impl Iterator<Item = Source<'_>> {
    let withdrawn = entry.changed.keys().filter(|name| !entry.published.contains_key(*name));
    entry.published.keys().chain(withdrawn).map(move |value| Source { repository, target, entry, value })
}

/// Whether a read looks where this entry publishes.
fn is_from(read: &Read, entry: &Entry, own_state: Option<&StateLocation>) -> bool {
    match read {
        Read::Output { state, .. } => own_state == Some(state),
        Read::Parameter { home, .. } => home.as_ref().is_none_or(|home| entry.homes.contains(home)),
    }
}

/// Those who read one of a producer's values, or with `None` any, as their last plans showed.
pub fn readers<'a>(
    producer: &Entry,
    value: Option<&String>,
    ledgers: impl IntoIterator<Item = (&'a RepositoryId, &'a Entries)>,
) -> BTreeSet<Party> {
    let values: Vec<_> = value.map_or_else(|| producer.published.keys().collect(), |value| vec![value]);
    let state = producer.state();
    let reads_it = |read: &Read| {
        let pattern = is_from(read, producer, state.as_ref()).then(|| read.pattern());
        pattern.is_some_and(|pattern| values.iter().any(|value| matches(&pattern, value)))
    };
    let mut readers = BTreeSet::new();
    for (repository, entries) in ledgers {
        let found = entries
            .iter()
            .filter(|(_, entry)| !std::ptr::eq(*entry, producer) && entry.reads.iter().any(reads_it));
        readers.extend(
            found.map(|(target, _)| Party { repository: repository.clone(), target: target.clone() }),
        );
    }
    readers
}
