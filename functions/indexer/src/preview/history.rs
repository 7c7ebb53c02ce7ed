//! Fetches as much history as a merge needs.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, ensure};
use gix::ObjectId;
use gix::remote::Direction;
use gix::remote::fetch::{Shallow, Tags};
use tempfile::TempDir;
use weir_core::ids::CommitId;
use weir_core::preview::proposal::Merge;
use weir_forge::Remote;

/// Commits from each ref's tip to try before the whole history.
const DEPTHS: [u32; 2] = [32, 1024];

pub struct History {
    pub repository: gix::ThreadSafeRepository,
    pub base: ObjectId,
    pub head: ObjectId,
    _directory: TempDir,
}

/// Fetches refs and not commits, which CodeCommit would refuse. Each try starts from nothing, so
/// it asks no more of the host than a shallow clone does.
pub fn fetch(remote: &Remote, branch: &str, merge: &Merge) -> Result<History> {
    let parse =
        |id: &CommitId| id.as_str().parse().ok().with_context(|| format!("{id} is not a commit's id"));
    let (base, head): (ObjectId, ObjectId) = (parse(&merge.base)?, parse(&merge.head)?);
    let refs = [format!("refs/heads/{branch}"), merge.head_ref.clone()];
    let fetch_to = |shallow| {
        let directory = tempfile::tempdir()?;
        let repository = fetch_refs(remote, &refs, shallow, &directory)
            .with_context(|| format!("could not fetch {} and {} from {}", refs[0], refs[1], remote.url))?;
        anyhow::Ok(History { repository: repository.into_sync(), base, head, _directory: directory })
    };
    for depth in DEPTHS.into_iter().filter_map(NonZeroU32::new) {
        let history = fetch_to(Shallow::DepthAtRemote(depth))?;
        let repository = history.repository.to_thread_local();
        if !repository.is_shallow()? || reaches_merge_base(&repository, base, head)? {
            return complete(history, &refs);
        }
    }
    complete(fetch_to(Shallow::NoChange)?, &refs)
}

fn complete(history: History, refs: &[String; 2]) -> Result<History> {
    let repository = history.repository.to_thread_local();
    for (commit, name) in [history.base, history.head].iter().zip(refs) {
        ensure!(
            repository.has_object(commit),
            "{name} no longer has the commit {commit}, probably after a force push; preview its new tip"
        );
    }
    Ok(history)
}

fn fetch_refs(
    remote: &Remote,
    refs: &[String; 2],
    shallow: Shallow,
    into: &TempDir,
) -> Result<gix::Repository> {
    let mut specs = Vec::new();
    for (name, local) in refs.iter().zip(["base", "head"]) {
        gix::refs::FullName::try_from(name.as_str())
            .with_context(|| format!("{name:?} cannot name a ref"))?;
        // `HEAD` stays unborn, so no `.gitattributes` can choose how files merge.
        specs.push(format!("+{name}:refs/weir/{local}"));
    }
    let settings =
        crate::fetch::settings(remote).into_iter().chain(super::merge::SETTINGS.map(str::to_owned));
    let options = gix::open::Options::isolated().config_overrides(settings);
    let (kind, create) = (gix::create::Kind::Bare, gix::create::Options::default());
    let repository =
        gix::ThreadSafeRepository::init_opts(into.path(), kind, create, options)?.to_thread_local();

    let origin = repository
        .remote_at(remote.url.as_str())?
        .with_refspecs(specs.iter().map(String::as_str), Direction::Fetch)?
        .with_fetch_tags(Tags::None);
    let connection = origin.connect(Direction::Fetch)?;
    let prepared =
        connection.prepare_fetch(gix::progress::Discard, gix::remote::ref_map::Options::default())?;
    for name in refs {
        let mut offered = prepared.ref_map().mappings.iter().filter_map(|mapping| mapping.remote.as_name());
        ensure!(offered.any(|offered| offered == name), "the host has no {name}; it may have been deleted");
    }
    prepared.with_shallow(shallow).receive(gix::progress::Discard, &AtomicBool::new(false))?;
    Ok(repository)
}

/// A cut history can show a common ancestor that is older than the true one. The one that it shows
/// is true if no line of history is cut before it.
fn reaches_merge_base(repository: &gix::Repository, base: ObjectId, head: ObjectId) -> Result<bool> {
    if !repository.has_object(base) || !repository.has_object(head) {
        return Ok(false);
    }
    // Several merge bases are first merged with each other, which looks further back.
    let [ancestor] = repository.merge_bases_many(base, &[head])?[..] else { return Ok(false) };
    let mut seen = HashSet::new();
    walk(repository, vec![ancestor.detach()], &mut seen)?;
    Ok(walk(repository, vec![base, head], &mut seen)? == 0)
}

/// Visits the ancestors that have not been `seen`, and counts those that were not fetched.
fn walk(
    repository: &gix::Repository,
    mut pending: Vec<ObjectId>,
    seen: &mut HashSet<ObjectId>,
) -> Result<usize> {
    let mut missing = 0;
    while let Some(id) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        match repository.try_find_object(id)? {
            Some(commit) => pending.extend(commit.try_into_commit()?.parent_ids().map(gix::Id::detach)),
            None => missing += 1,
        }
    }
    Ok(missing)
}
