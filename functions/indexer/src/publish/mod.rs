//! Indexes a commit and stores the result, doing only what no earlier commit has done.
//!
//! Nothing is kept in the process, so a cold start saves as much as a warm one.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, future, stream};
use tokio::task::block_in_place;
use weir_aws::store::Store;
use weir_core::hash::Hash;
use weir_core::index::{Index, IndexOptions};
use weir_core::{format, keys};
use weir_index::{Cache, Error, Indexed, Snapshot};

const PARALLEL_REQUESTS: usize = 32;
/// Bundles wait in memory for their upload, until there is this much of them.
const BATCH_BYTES: usize = 64 << 20;

/// What the indexer needs of the store.
pub trait Objects {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>>;
    async fn has(&self, key: &str) -> Result<bool>;
    async fn put(&self, key: String, bytes: Vec<u8>) -> Result<()>;
}

impl Objects for Store {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(Store::get(self, key, None).await?)
    }

    async fn has(&self, key: &str) -> Result<bool> {
        Ok(self.stamp(key).await?.is_some())
    }

    async fn put(&self, key: String, bytes: Vec<u8>) -> Result<()> {
        Ok(Store::put(self, &key, bytes).await?)
    }
}

/// How many files were parsed, and how many bundles uploaded.
#[derive(Debug, PartialEq, Eq)]
pub struct Work {
    pub parsed: usize,
    pub uploaded: usize,
}

pub async fn publish(store: &impl Objects, options: &IndexOptions, snapshot: &Snapshot) -> Result<Work> {
    let cache = load_cache(store, options).await?;
    // The cache is stored before any bundle. So a second try looks, and goes on where the first ended.
    let (is_first, cache) = (cache.is_none(), cache.unwrap_or_default());
    let mut indexed = block_in_place(|| weir_index::index_with(snapshot, options, &cache))?;
    if cache.parsed() > 0 {
        store.put(keys::outlines(&options.repository), cache.save()?).await?;
    }
    // An index is stored only after the bundles that it names.
    let list = keys::stored_bundles(&options.repository);
    let stored = String::from_utf8(store.get(&list).await?.unwrap_or_default()).unwrap_or_default();
    let missing = if is_first && stored.is_empty() {
        bundles(&indexed.index).into_iter().cloned().collect()
    } else {
        find_missing(store, options, &indexed.index, &stored.lines().collect()).await?
    };
    let uploaded = upload_bundles(store, options, snapshot, &mut indexed, missing).await?;
    let bundles: Vec<_> = bundles(&indexed.index).into_iter().map(Hash::as_str).collect();
    if !stored.lines().eq(bundles.iter().copied()) {
        store.put(list, bundles.join("\n").into_bytes()).await?;
    }
    store.put(keys::index(options, &indexed.index.commit.id), format::encode(&indexed.index)).await?;
    Ok(Work { parsed: cache.parsed(), uploaded })
}

pub async fn load_cache(store: &impl Objects, options: &IndexOptions) -> Result<Option<Cache>> {
    let saved = store.get(&keys::outlines(&options.repository)).await?;
    Ok(saved.map(|saved| Cache::load(&saved)))
}

/// Of a merge result, only the affected targets run.
fn bundles(index: &Index) -> BTreeSet<&Hash> {
    let is_wanted = |id| index.proposal.as_ref().is_none_or(|found| found.affected.contains_key(id));
    let running = index.targets.iter().filter(|target| !target.stopped && is_wanted(&target.id));
    running.map(|target| &target.bundle).collect()
}

/// Bundles never expire, so those that are known to be `stored` cost no call.
pub async fn find_missing(
    store: &impl Objects,
    options: &IndexOptions,
    index: &Index,
    stored: &BTreeSet<&str>,
) -> Result<Vec<Hash>> {
    let key = |bundle: &Hash| keys::bundle(&options.repository, bundle);
    let unknown = bundles(index).into_iter().filter(|bundle| !stored.contains(bundle.as_str()));
    let checks = stream::iter(unknown.cloned().collect::<Vec<_>>())
        .map(|bundle| async { anyhow::Ok((!store.has(&key(&bundle)).await?).then_some(bundle)) });
    let missing: Vec<_> = checks.buffer_unordered(PARALLEL_REQUESTS).try_collect().await?;
    Ok(missing.into_iter().flatten().collect())
}

pub async fn upload_bundles(
    store: &impl Objects,
    options: &IndexOptions,
    snapshot: &Snapshot,
    indexed: &mut Indexed,
    missing: Vec<Hash>,
) -> Result<usize> {
    let mut missing = missing.into_iter().peekable();
    let mut uploaded = 0;
    while missing.peek().is_some() {
        let (mut batch, mut size) = (Vec::new(), 0);
        while let Some(bundle) = missing.next_if(|_| batch.len() < PARALLEL_REQUESTS && size < BATCH_BYTES) {
            let mut bytes = Vec::new();
            match indexed.write_bundle(snapshot, &bundle, &mut bytes) {
                Ok(()) => {
                    size += bytes.len();
                    batch.push(store.put(keys::bundle(&options.repository, &bundle), bytes));
                }
                Err(Error::BundleTooLarge(path)) => indexed.stop_oversized(&bundle, &path),
                Err(error) => return Err(error.into()),
            }
        }
        uploaded += future::try_join_all(batch).await?.len();
    }
    Ok(uploaded)
}

#[cfg(test)]
pub mod tests;
