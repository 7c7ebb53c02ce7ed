//! A ledger's entries, which its copies share until one edits them.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::sync::Arc;

use super::Entry;
use crate::ids::TargetId;

/// Making a copy, and finding what it has changed, reads no entry that was left alone.
/// So a loop over all targets should look before it asks to edit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entries(BTreeMap<TargetId, Arc<Entry>>);

impl Entries {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains_key(&self, id: &(impl Borrow<str> + ?Sized)) -> bool {
        self.0.contains_key(id.borrow())
    }

    pub fn get(&self, id: &(impl Borrow<str> + ?Sized)) -> Option<&Entry> {
        self.0.get(id.borrow()).map(Arc::as_ref)
    }

    pub fn get_mut(&mut self, id: &(impl Borrow<str> + ?Sized)) -> Option<&mut Entry> {
        self.0.get_mut(id.borrow()).map(Arc::make_mut)
    }

    /// Adds an empty one if there is none.
    pub fn edit(&mut self, id: &TargetId) -> &mut Entry {
        Arc::make_mut(self.0.entry(id.clone()).or_default())
    }

    /// Only the entries that pass are copied.
    pub fn edit_where(&mut self, test: fn(&Entry) -> bool) -> impl Iterator<Item = (&TargetId, &mut Entry)> {
        self.0.iter_mut().filter(move |(_, entry)| test(entry)).map(|(id, entry)| (id, Arc::make_mut(entry)))
    }

    pub fn remove(&mut self, id: &TargetId) -> Option<Entry> {
        self.0.remove(id).map(Arc::unwrap_or_clone)
    }

    pub fn retain(&mut self, keep: impl Fn(&TargetId, &Entry) -> bool) {
        self.0.retain(|id, entry| keep(id, entry));
    }

    pub fn iter(&self) -> impl Clone + Iterator<Item = (&TargetId, &Entry)> {
        self.0.iter().map(|(id, entry)| (id, &**entry))
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &TargetId> {
        self.0.keys()
    }

    pub fn values(&self) -> impl Clone + Iterator<Item = &Entry> {
        self.0.values().map(Arc::as_ref)
    }

    pub(crate) fn destroying(&self) -> BTreeSet<&TargetId> {
        self.iter().filter(|(_, entry)| entry.is_destroying()).map(|(id, _)| id).collect()
    }

    /// The targets that have been added, edited or removed since.
    pub fn changed_since<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = &'a TargetId> {
        // An `Arc` is equal to itself at once.
        let edited = self.0.iter().filter(|(id, entry)| before.0.get(*id) != Some(entry)).map(|(id, _)| id);
        edited.chain(before.keys().filter(|id| !self.contains_key(*id)))
    }
}

impl<K: Borrow<str> + ?Sized> Index<&K> for Entries {
    type Output = Entry;

    fn index(&self, id: &K) -> &Entry {
        &self.0[id.borrow()]
    }
}

impl Extend<(TargetId, Entry)> for Entries {
    fn extend<I: IntoIterator<Item = (TargetId, Entry)>>(&mut self, entries: I) {
        self.0.extend(entries.into_iter().map(|(id, entry)| (id, Arc::new(entry))));
    }
}

impl FromIterator<(TargetId, Entry)> for Entries {
    fn from_iter<I: IntoIterator<Item = (TargetId, Entry)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(id, entry)| (id, Arc::new(entry))).collect())
    }
}
