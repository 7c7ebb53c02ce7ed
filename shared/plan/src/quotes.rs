//! Finds which of a changeset's strings are already in the source, and so no news to its readers.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use weir_core::changeset::{Changeset, Value};

/// Longer values are withheld unsought, which bounds the search.
const MAX_BYTES: usize = 1000;

pub struct Quotes {
    candidates: Vec<String>,
    searcher: AhoCorasick,
    found: BTreeSet<usize>,
}

impl Quotes {
    pub fn new(changeset: &Changeset) -> Self {
        let changes = changeset.resources.iter().map(|resource| &resource.change).chain(&changeset.outputs);
        let values = changes
            .flat_map(|change| &change.attributes)
            .flat_map(|attribute| [&attribute.before, &attribute.after]);
        let texts = values.filter_map(|value| match value {
            Value::Text(text) if (1..=MAX_BYTES).contains(&text.len()) => Some(text),
            _ => None,
        });
        let candidates: Vec<_> = texts.collect::<BTreeSet<_>>().into_iter().cloned().collect();
        let searcher = AhoCorasick::new(&candidates).expect("values that fit in memory fit the automaton");
        Self { candidates, searcher, found: BTreeSet::new() }
    }

    pub fn search(&mut self, source: &[u8]) {
        self.found
            .extend(self.searcher.find_overlapping_iter(source).map(|found| found.pattern().as_usize()));
    }

    pub fn into_found(self) -> BTreeSet<String> {
        self.found.iter().map(|place| self.candidates[*place].clone()).chain([String::new()]).collect()
    }
}
