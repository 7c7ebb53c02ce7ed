//! Matches remote states to backends, and parameters' readers to their writers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;

use rayon::prelude::*;
use weir_core::index::IndexOptions;
use weir_core::settings::Bindings;
use weir_core::state::StateLocation;

use super::{Edge, EdgeKind};
use crate::eval::Parameter;
use crate::offline;
use crate::pattern::{self, HOLE};
use crate::target::Draft;

pub fn link(drafts: &[Draft], options: &IndexOptions, edges: &mut Vec<Edge>) {
    link_states(drafts, edges);
    link_parameters(drafts, options, edges);
}

/// Names that may have holes, searchable by a name that may have holes too.
struct Catalogue<T> {
    /// Each name under the text before its first hole.
    by_start: BTreeMap<String, Vec<usize>>,
    /// Each name under the text after its last hole, reversed.
    by_end: BTreeMap<String, Vec<usize>>,
    entries: Vec<(String, T)>,
}

fn known_end(name: &str) -> String {
    name.chars().rev().take_while(|character| *character != HOLE).collect()
}

/// The entries under text that begins `known`, or that `known` begins.
fn near<'a>(table: &'a BTreeMap<String, Vec<usize>>, known: &'a str) -> impl Iterator<Item = usize> + Clone {
    let shorter = known.char_indices().filter_map(move |(end, _)| table.get(&known[..end]));
    let longer = table.range(known.to_owned()..).take_while(move |(other, _)| other.starts_with(known));
    shorter.chain(longer.map(|(_, found)| found)).flatten().copied()
}

impl<T> Catalogue<T> {
    fn new(entries: Vec<(String, T)>) -> Self {
        let (mut by_start, mut by_end) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for (position, (name, _)) in entries.iter().enumerate() {
            by_start.entry(pattern::known_start(name).to_owned()).or_default().push(position);
            by_end.entry(known_end(name)).or_default().push(position);
        }
        Self { by_start, by_end, entries }
    }

    fn overlapping(&self, name: &str) -> Vec<&(String, T)> {
        // Two names can be equal only if one's known start begins the other's, and likewise their ends.
        let (start, end) = (pattern::known_start(name), known_end(name));
        let (by_start, by_end) = (near(&self.by_start, start), near(&self.by_end, &end));
        let fewest = by_start.clone().zip(by_end.clone()).count();
        let candidates = if by_start.clone().nth(fewest).is_none() { by_start } else { by_end };
        candidates
            .map(|position| &self.entries[position])
            .filter(|(other, _)| pattern::overlap(name, other))
            .collect()
    }
}

/// Whether the known parts of a name say anything about which one it is.
fn is_telling(name: &str) -> bool {
    let mut words = name.split(|character: char| !character.is_alphanumeric());
    !pattern::has_holes(name)
        || words.any(|word| !matches!(word, "" | "env" | "state" | "terraform" | "tfstate"))
}

/// Keeps the preferred items, if there are any.
fn prefer<T>(items: &mut Vec<T>, is_preferred: impl Fn(&T) -> bool) {
    if items.iter().any(&is_preferred) {
        items.retain(is_preferred);
    }
}

/// A location as one name, in which a bucket that is a stand-in could be any.
fn searchable(state: &StateLocation, key: &str) -> String {
    format!("{}/{key}", offline::as_holes(&state.bucket))
}

/// Gives the positions of the drafts whose state a remote state could name.
pub fn state_owners(drafts: &[Draft]) -> impl Sync + Fn(&StateLocation) -> Vec<usize> {
    let states =
        || drafts.iter().enumerate().filter_map(|(position, draft)| Some((position, draft.state()?)));
    let mut exact = HashMap::<_, Vec<_>>::new();
    for (position, state) in states() {
        exact.entry(state).or_default().push(position);
    }
    let catalogue = OnceLock::new();
    move |wanted| {
        if !is_telling(&wanted.key) {
            return Vec::new();
        }
        if let Some(owners) = exact.get(wanted) {
            return owners.clone();
        }
        let named = states().map(|entry| (searchable(&entry.1, &offline::as_holes(&entry.1.key)), entry));
        let catalogue = catalogue.get_or_init(|| Catalogue::new(named.collect()));
        let mut found = catalogue.overlapping(&searchable(wanted, &wanted.key));
        found.retain(|(_, (_, state))| {
            pattern::overlap(&offline::as_holes(&wanted.bucket), &offline::as_holes(&state.bucket))
                && pattern::overlap(&wanted.key, &offline::as_holes(&state.key))
                && offline::could_be(&wanted.key, &state.key)
        });
        prefer(&mut found, |(_, (_, state))| state.bucket == wanted.bucket);
        prefer(&mut found, |(_, (_, state))| state.key == wanted.key);
        found.into_iter().map(|(_, (owner, _))| *owner).collect()
    }
}

fn link_states(drafts: &[Draft], edges: &mut Vec<Edge>) {
    let owners = &state_owners(drafts);
    edges.par_extend(drafts.par_iter().enumerate().flat_map_iter(|(position, draft)| {
        draft.shared.states.iter().flat_map(move |reference| {
            let others = owners(&reference.location).into_iter().filter(move |owner| *owner != position);
            others.map(move |owner| Edge {
                reads: reference.outputs.iter().map(|output| format!("output:{output}")).collect(),
                ..Edge::new(position, owner, EdgeKind::RemoteState, Some(reference.site.clone()))
            })
        })
    }));
}

/// A parameter's account and region, each where known.
type Home<'a> = [Option<&'a str>; 2];

fn link_parameters(drafts: &[Draft], options: &IndexOptions, edges: &mut Vec<Edge>) {
    let bindings = Bindings::new(&options.bindings);
    let home = |position: usize, parameter| {
        let target = &drafts[position].target;
        let binding = bindings.find(&target.component, target.environment.as_deref());
        let account = binding.and_then(|binding| binding.plan_role_arn.split(':').nth(4));
        home(
            parameter,
            account,
            Some(target.execution.region.as_str()).filter(|region| *region != offline::REGION),
        )
    };
    let writes = drafts.iter().enumerate().flat_map(|(position, draft)| {
        let telling = draft.shared.writes.iter().filter(|write| is_telling(&write.name));
        telling.map(move |write| (write.name.clone(), (position, home(position, write))))
    });
    let catalogue = Catalogue::new(writes.collect());
    for (position, draft) in drafts.iter().enumerate() {
        let reads = draft.shared.reads.iter().filter(|read| is_telling(&read.name));
        for (read, wanted) in reads.flat_map(|read| spellings(&read.name).map(move |name| (read, name))) {
            let own = home(position, read);
            let mut found = catalogue.overlapping(&wanted);
            found.retain(|(name, (_, theirs))| {
                let differs = own
                    .iter()
                    .zip(theirs)
                    .any(|pair| matches!(pair, (Some(own), Some(theirs)) if own != theirs));
                !differs
                    && read.depth.is_none_or(|depth| name.matches('/').count() <= depth)
                    && resemble(&wanted, name)
                    && (wanted == read.name || wanted == *name)
            });
            // Where accounts are not known, one name written in each environment is one parameter in each.
            let environment = |position: usize| &drafts[position].target.environment;
            let is_local = |writer: usize| environment(writer) == environment(position);
            let local: BTreeSet<_> =
                found.iter().filter(|(_, (writer, _))| is_local(*writer)).map(|(name, _)| name).collect();
            for (name, (writer, _)) in &found {
                if *writer != position && (is_local(*writer) || !local.contains(name)) {
                    let edge = Edge::new(position, *writer, EdgeKind::Parameter, Some(read.site.clone()));
                    let reads = format!("parameter:{}", pattern::starred(&offline::as_holes(&wanted)));
                    edges.push(Edge { reads: vec![reads], ..edge });
                }
            }
        }
    }
}

/// Outside a hierarchy, a parameter's leading slash is optional, and its ARN does not show it.
fn spellings(name: &str) -> impl Iterator<Item = String> {
    let bare = name.strip_prefix('/').unwrap_or(name);
    let other = || if bare == name { format!("/{name}") } else { bare.to_owned() };
    std::iter::once(name.to_owned()).chain((!bare.contains(['/', HOLE])).then(other))
}

fn home<'a>(parameter: &'a Parameter, account: Option<&'a str>, region: Option<&'a str>) -> Home<'a> {
    [parameter.account.resolve(account), parameter.region.resolve(region)]
}

/// Holes at opposite ends let any two names overlap, as `/a/*` and `*/b` do. That is no evidence.
fn resemble(read: &str, written: &str) -> bool {
    let words = |name| {
        str::split(name, |character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
    };
    !pattern::has_holes(read)
        || !pattern::has_holes(written)
        || words(read).any(|word| words(written).any(|other| other == word))
}
