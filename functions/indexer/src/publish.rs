//! Stores an index, after the bundles that it names.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use weir_aws::store::Store;
use weir_core::index::IndexOptions;
use weir_core::keys;
use weir_index::{Indexed, Snapshot};

const PARALLEL_UPLOADS: usize = 16;

pub async fn publish(
    store: &Store,
    options: &IndexOptions,
    snapshot: &Snapshot,
    indexed: &Indexed,
) -> anyhow::Result<()> {
    let index = &indexed.index;
    let bundles: BTreeSet<_> =
        index.targets.iter().filter(|target| !target.stopped).map(|target| &target.bundle).collect();
    let uploads = stream::iter(bundles).map(|bundle| async move {
        let key = keys::bundle(&options.repository, bundle);
        if store.stamp(&key).await?.is_none() {
            let mut bytes = Vec::new();
            indexed.write_bundle(snapshot, bundle, &mut bytes)?;
            store.put(&key, bytes).await?;
        }
        anyhow::Ok(())
    });
    uploads.buffer_unordered(PARALLEL_UPLOADS).try_collect::<()>().await?;
    store.write(&keys::index(options, &index.commit.id), index).await?;
    tracing::info!(repository = %options.repository, commit = %index.commit.id, targets = index.targets.len(), "indexed");
    Ok(())
}
