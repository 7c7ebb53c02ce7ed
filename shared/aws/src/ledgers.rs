//! Reads and saves a group's paged ledger.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use weir_core::ledger::{Entries, Head, Ledger};
use weir_core::pages::{self, Page, StoredHead};
use weir_core::protocol::Group;
use weir_core::{format, keys};

use crate::Error;
use crate::store::{Condition, Store};

const PARALLEL_CALLS: usize = 32;
/// How often a reader starts again because a writer has retired a page under it.
const READS: usize = 5;

/// A ledger as it stands in the store.
#[derive(Clone, Default)]
pub struct StoredLedger {
    head: StoredHead,
    tag: Option<String>,
    entries: Entries,
}

/// A ledger's head, without the cost of its entries.
pub async fn head(store: &Store, group: &Group) -> Result<Head, Error> {
    Ok(store.read::<StoredHead>(&keys::ledger_head(group)).await?.unwrap_or_default().head)
}

/// A whole ledger, for a reader that will not look again.
pub async fn read(store: &Store, group: &Group) -> Result<Ledger, Error> {
    let mut stored = StoredLedger::default();
    stored.refresh(store, group).await?;
    Ok(Ledger { head: stored.head.head, entries: stored.entries })
}

impl StoredLedger {
    pub fn head(&self) -> &Head {
        &self.head.head
    }

    /// How many entries it has.
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    pub fn ledger(&self) -> Ledger {
        Ledger { head: self.head.head.clone(), entries: self.entries.clone() }
    }

    /// Catches up with the store, reading only the pages that have changed since the last time.
    pub async fn refresh(&mut self, store: &Store, group: &Group) -> Result<(), Error> {
        let head_key = keys::ledger_head(group);
        for _ in 0..READS {
            let (head, tag) = store.read_tagged::<StoredHead>(&head_key).await?.unzip();
            let head = head.unwrap_or_default();
            let same_slots = head.pages.len() == self.head.pages.len();
            let stale: HashSet<_> = (0..head.pages.len())
                .filter(|slot| !same_slots || head.pages[*slot] != self.head.pages[*slot])
                .collect();
            let keys: Vec<_> =
                stale.iter().map(|slot| keys::ledger_page(group, &head.pages[*slot])).collect();
            let reads = stream::iter(keys).map(|key| async move { store.read::<Page>(&key).await });
            let pages: Vec<_> = reads.buffer_unordered(PARALLEL_CALLS).try_collect().await?;
            let Some(pages) = pages.into_iter().collect::<Option<Vec<_>>>() else { continue };

            if !same_slots {
                self.entries = Entries::default();
            } else if !stale.is_empty() {
                self.entries.retain(|id, _| !stale.contains(&pages::slot(id, head.pages.len())));
            }
            self.entries.extend(pages.into_iter().flat_map(|page| page.entries));
            (self.head, self.tag) = (head, tag);
            return Ok(());
        }
        Err(Error::new(format!("read the ledger at {head_key}"), "a page that it names is missing")
            .transient())
    }

    /// Returns false, with nothing changed, if another writer has saved since the last refresh.
    pub async fn save(&mut self, store: &Store, group: &Group, ledger: &Ledger) -> Result<bool, Error> {
        let Some(save) = pages::save(&self.head, &self.entries, ledger) else { return Ok(true) };
        let writes = stream::iter(save.pages)
            .map(|(name, bytes)| async move { store.put(&keys::ledger_page(group, &name), bytes).await });
        writes.buffer_unordered(PARALLEL_CALLS).try_collect::<()>().await?;

        let condition = Condition::unchanged(self.tag.as_deref());
        let written = store.put_if(&keys::ledger_head(group), &format::encode(&save.head), condition).await?;
        let Some(tag) = written else { return Ok(false) };
        (self.head, self.tag) = (save.head, Some(tag));
        self.entries.clone_from(&ledger.entries);

        let retire = |name: String| async move {
            if let Err(error) = store.delete(&keys::ledger_page(group, &name)).await {
                tracing::warn!(%error, "left an unused ledger page behind");
            }
        };
        stream::iter(save.obsolete).for_each_concurrent(PARALLEL_CALLS, retire).await;
        Ok(true)
    }
}
