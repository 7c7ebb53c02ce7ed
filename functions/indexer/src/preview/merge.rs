//! Merges two commits as `git merge` does.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use gix::merge::blob::builtin_driver::text::Labels;
use gix::merge::tree::{Conflict, TreatAsUnresolved};
use weir_core::index::Commit;
use weir_index::Snapshot;

use super::history::History;

/// Git's defaults for a merge, where gix has those for a diff.
pub const SETTINGS: [&str; 3] = ["diff.algorithm=histogram", "merge.renames=true", "merge.renameLimit=7000"];
const CONFLICTS_SHOWN: usize = 50;
/// Stands for the paths when the histories are unrelated, or no one file is at fault.
const WHOLE_TREE: &str = ".";

pub struct Merged {
    pub base: Snapshot,
    pub head: Commit,
    pub outcome: Outcome,
}

pub enum Outcome {
    Clean(Box<Snapshot>),
    /// Never empty.
    Conflicts(Vec<String>),
}

pub fn merge(history: &History) -> Result<Merged> {
    let repository = history.repository.to_thread_local();
    let base = Snapshot::at_commit(&repository, history.base)?;
    // Reading the head first refuses a tree that is past the limit before the merge walks it.
    let head = Snapshot::read(&repository, history.head, Some(&base))?.commit().clone();
    let outcome = outcome(&repository, history, &base)
        .with_context(|| format!("could not merge {} into {}", history.head, history.base))?;
    Ok(Merged { base, head, outcome })
}

fn outcome(repository: &gix::Repository, history: &History, base: &Snapshot) -> Result<Outcome> {
    if repository.merge_base(history.base, history.head)?.is_none() {
        return Ok(Outcome::Conflicts(vec![WHOLE_TREE.to_owned()]));
    }
    let options = repository.tree_merge_options()?.into();
    let mut merged =
        repository.merge_commits(history.base, history.head, Labels::default(), options)?.tree_merge;
    if merged.has_unresolved_conflicts(TreatAsUnresolved::git()) {
        return Ok(Outcome::Conflicts(paths(&merged.conflicts)));
    }
    let weir = gix::actor::SignatureRef { name: "Weir".into(), email: "".into(), time: "0 +0000" };
    let commit =
        repository.new_commit_as(weir, weir, "", merged.tree.write()?, [history.base, history.head])?;
    Ok(Outcome::Clean(Box::new(Snapshot::read(repository, commit.id, Some(base))?)))
}

fn paths(conflicts: &[Conflict]) -> Vec<String> {
    let unresolved = conflicts.iter().filter(|conflict| conflict.is_unresolved(TreatAsUnresolved::git()));
    let sides = unresolved.flat_map(|conflict| [&conflict.ours, &conflict.theirs]);
    let mut paths: BTreeSet<_> = sides.map(|change| change.location().to_string()).collect();
    if paths.is_empty() {
        paths.insert(WHOLE_TREE.to_owned());
    }
    paths.into_iter().take(CONFLICTS_SHOWN).collect()
}
