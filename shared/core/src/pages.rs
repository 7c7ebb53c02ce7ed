//! How a ledger is stored: one small head that names immutable pages of entries.
//!
//! A save writes the pages that changed and then swaps the head, so a finished job costs one
//! page however many targets there are, and a reader never sees half a save.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::format;
use crate::hash::Hash;
use crate::ids::TargetId;
use crate::ledger::{Entries, Entry, Head, Ledger};

/// The most entries on an average page. Every command reads all pages, and a finished job writes one.
const PAGE_ENTRIES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredHead {
    pub generation: u64,
    /// Page names by slot. Their number is a power of two, and never falls.
    pub pages: Vec<String>,
    pub head: Head,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Page<E = BTreeMap<TargetId, Entry>> {
    pub entries: E,
}

/// The writes that turn one stored ledger into the next.
#[derive(Debug)]
pub struct Save {
    /// New pages by name, to be written before the head.
    pub pages: Vec<(String, Vec<u8>)>,
    pub head: StoredHead,
    /// Pages that nothing names once the head has been written.
    pub obsolete: Vec<String>,
}

/// `stored` and `before` are the ledger as it was read. `None` means that nothing has changed.
pub fn save(stored: &StoredHead, before: &Entries, ledger: &Ledger) -> Option<Save> {
    let changed: Vec<_> = ledger.entries.changed_since(before).collect();
    if changed.is_empty() && stored.head == ledger.head {
        return None;
    }
    let generation = stored.generation + 1;
    let head = StoredHead { generation, pages: stored.pages.clone(), head: ledger.head.clone() };
    let mut save = Save { pages: Vec::new(), head, obsolete: Vec::new() };
    if changed.is_empty() {
        return Some(save);
    }

    let count = ledger.entries.len().div_ceil(PAGE_ENTRIES).next_power_of_two().max(stored.pages.len());
    let mut rewritten: BTreeMap<usize, BTreeMap<&TargetId, &Entry>> = if count == stored.pages.len() {
        changed.iter().map(|id| (slot(id, count), BTreeMap::new())).collect()
    } else {
        (0..count).map(|slot| (slot, BTreeMap::new())).collect()
    };
    for (id, entry) in ledger.entries.iter() {
        if let Some(page) = rewritten.get_mut(&slot(id, count)) {
            page.insert(id, entry);
        }
    }
    save.head.pages.resize(count, String::new());
    for (slot, entries) in rewritten {
        let bytes = format::encode_view(&Page { entries });
        // The generation keeps a deleted name from coming back; the hash keeps rival writers apart.
        let name = format!("{generation}-{slot}-{}", Hash::of_bytes(&bytes).short());
        save.obsolete.extend(stored.pages.get(slot).cloned());
        save.head.pages[slot].clone_from(&name);
        save.pages.push((name, bytes));
    }
    Some(save)
}

/// Which of `count` pages holds a target's entry.
pub fn slot(id: &TargetId, count: usize) -> usize {
    let digest = Sha256::digest(id.as_str());
    usize::from(u16::from_be_bytes([digest[0], digest[1]])) % count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Disk {
        head: StoredHead,
        pages: BTreeMap<String, Vec<u8>>,
    }

    impl Disk {
        fn read(&self) -> Ledger {
            let pages = self.head.pages.iter().map(|name| format::decode::<Page>(&self.pages[name]).unwrap());
            Ledger { head: self.head.head.clone(), entries: pages.flat_map(|page| page.entries).collect() }
        }

        /// Returns how many pages were written.
        fn edit(&mut self, edit: impl FnOnce(&mut Ledger)) -> Option<usize> {
            let before = self.read();
            let mut ledger = before.clone();
            edit(&mut ledger);
            let save = save(&self.head, &before.entries, &ledger)?;
            let written = save.pages.len();
            self.pages.extend(save.pages);
            self.pages.retain(|name, _| !save.obsolete.contains(name));
            self.head = save.head;
            assert_eq!(self.read(), ledger);
            assert_eq!(self.pages.len(), self.head.pages.len());
            Some(written)
        }
    }

    #[test]
    fn one_changed_entry_writes_one_small_page_at_any_size() {
        let mut disk = Disk::default();
        for size in [1, 50, 500, 5000] {
            disk.edit(|ledger| {
                ledger.entries.extend((0..size).map(|n| (format!("t{n}").into(), Entry::default())));
            });
            let finish =
                |ledger: &mut Ledger| ledger.entries.get_mut("t0").unwrap().last_job = Some("j".into());
            assert_eq!(disk.edit(finish), Some(1));
            assert!(
                disk.pages
                    .values()
                    .all(|page| format::decode::<Page>(page).unwrap().entries.len() <= 2 * PAGE_ENTRIES)
            );
        }
        assert_eq!(disk.edit(|ledger| drop(ledger.entries.remove(&"t7".into()))), Some(1));
        assert_eq!(disk.edit(|ledger| ledger.head.serial += 1), Some(0));
        assert_eq!(disk.edit(|_| {}), None);
    }
}
