//! Indexes the result of merging a change into the deploy branch.
//!
//! The change may be a stranger's. It reads the parse cache and never writes it, and its bundles
//! are named by their content, so it leaves nothing that a deploy could take for its own.

mod history;
mod merge;

use anyhow::Result;
use tokio::task::block_in_place;
use weir_core::index::{Index, IndexOptions};
use weir_core::preview::proposal::{Merge, Proposal};
use weir_core::{format, keys};
use weir_forge::Remote;
use weir_index::affected::Side;
use weir_index::{Cache, Indexed, Snapshot, proposal};

use self::merge::Outcome;
use crate::publish::{Objects, Work, find_missing, load_cache, upload_bundles};

pub async fn publish(
    store: &impl Objects,
    options: &IndexOptions,
    remote: &Remote,
    branch: &str,
    merge: &Merge,
) -> Result<Work> {
    let history = block_in_place(|| history::fetch(remote, branch, merge))?;
    let merged = block_in_place(|| merge::merge(&history))?;
    let mut work = Work { parsed: 0, uploaded: 0 };
    let index = match merged.outcome {
        Outcome::Conflicts(conflicts) => {
            let proposal = Proposal { base: merge.base.clone(), conflicts, ..Proposal::default() };
            Index { proposal: Some(proposal), ..Index::default() }
        }
        Outcome::Clean(result) => {
            let cache = load_cache(store, options).await?.unwrap_or_default();
            let mut indexed = block_in_place(|| compare(&merged.base, &result, options, &cache))?;
            let missing = find_missing(store, options, &indexed.index, &[].into()).await?;
            let uploaded = upload_bundles(store, options, &result, &mut indexed, missing).await?;
            work = Work { parsed: cache.parsed(), uploaded };
            indexed.index
        }
    };
    let index = Index { commit: merged.head, ..index };
    store.put(keys::merge_index(options, merge), format::encode(&index)).await?;
    Ok(work)
}

fn compare(base: &Snapshot, result: &Snapshot, options: &IndexOptions, cache: &Cache) -> Result<Indexed> {
    let before = weir_index::index_with(base, options, cache)?;
    let mut after = weir_index::index_with(result, options, cache)?;
    let base = Side { snapshot: base, indexed: &before };
    proposal::keep_hook_files(base, result, &mut after);
    let result = Side { snapshot: result, indexed: &after };
    let proposal = proposal::propose(base, result)?;
    after.index.diagnostics = proposal::own_diagnostics(base, result, &proposal);
    after.index.proposal = Some(proposal);
    Ok(after)
}

#[cfg(test)]
mod tests;
