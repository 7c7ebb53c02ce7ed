//! Reads and saves the registry, which is one document for each change.
//!
//! A listing costs twelve times what a read does, so each write ends by giving a marker new content,
//! and a reader lists only when that differs from what it last saw.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use weir_core::ids::RepositoryId;
use weir_core::keys;
use weir_core::preview::change::Change;
use weir_core::preview::registry::{Registry, Watch};

use crate::Error;
use crate::store::Store;

const PARALLEL_READS: usize = 32;

/// A repository's watches as they stand in the store.
#[derive(Default)]
pub struct StoredRegistry {
    /// As it was before the last listing.
    marker: Option<Vec<u8>>,
    /// By key, each with its ETag.
    watches: BTreeMap<String, (Arc<Watch>, String)>,
}

/// `None` takes the change off the registry. A writer that is cut short must repeat this.
pub async fn write(
    store: &Store,
    id: &RepositoryId,
    change: &Change,
    watch: Option<&Watch>,
) -> Result<(), Error> {
    let key = keys::watch(id, change);
    match watch {
        Some(watch) => store.write(&key, watch).await?,
        None => store.delete(&key).await?,
    }
    store.put(&keys::watches_marker(id), uuid::Uuid::new_v4().to_string().into_bytes()).await
}

/// The registry, less every other change.
pub async fn read_own(store: &Store, id: &RepositoryId, change: &Change) -> Result<Registry, Error> {
    let own = store.read::<Watch>(&keys::watch(id, change)).await?;
    Ok(Registry { watches: own.into_iter().map(Arc::new).collect() })
}

impl StoredRegistry {
    /// Reads only the watches that have changed since the last time.
    pub async fn read(&mut self, store: &Store, id: &RepositoryId) -> Result<Registry, Error> {
        let marker = store.get(&keys::watches_marker(id), None).await?;
        // A writer may have died before the marker, and a busy watch that is gone would be woken for ever.
        if marker != self.marker || self.watches.values().any(|(watch, _)| watch.busy) {
            // If this is cut short, the next reader must list again.
            self.marker = None;
            self.catch_up(store, &keys::watches(id)).await?;
            self.marker = marker;
        }
        Ok(Registry { watches: self.watches.values().map(|(watch, _)| watch.clone()).collect() })
    }

    async fn catch_up(&mut self, store: &Store, prefix: &str) -> Result<(), Error> {
        let listed = store.list(prefix, None, usize::MAX).await?.into_iter();
        let mut tags: BTreeMap<_, _> =
            listed.map(|found| (format!("{prefix}{}", found.name), found.tag)).collect();
        self.watches.retain(|key, (_, tag)| tags.get(key) == Some(tag));
        tags.retain(|key, _| !self.watches.contains_key(key));
        let read = |key: String| async { Ok::<_, Error>(store.read_tagged(&key).await?.zip(Some(key))) };
        let mut reads = stream::iter(tags.into_keys()).map(read).buffer_unordered(PARALLEL_READS);
        while let Some(found) = reads.try_next().await? {
            self.watches.extend(found.map(|((watch, tag), key)| (key, (Arc::new(watch), tag))));
        }
        Ok(())
    }
}
