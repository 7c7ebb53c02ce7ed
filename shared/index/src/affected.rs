//! Compares two indexes: which targets differ, why, and what depends on them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;
use weir_core::ids::TargetId;
use weir_core::index::{Diagnostic, Execution, Target};

use crate::inputs::{Cause, Role};
use crate::problem::Site;
use crate::snapshot::{File, Snapshot};
use crate::{Indexed, config, path};

#[derive(Debug, Serialize)]
pub struct Affected {
    /// Those whose own inputs differ, in running order; removed ones come last.
    pub targets: Vec<Changed>,
    /// The others that depend on them.
    pub downstream: Vec<Downstream>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Debug, Serialize)]
pub struct Changed {
    pub id: TargetId,
    pub component: String,
    pub change: Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<TargetId>,
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    Modified,
    Removed,
    Moved,
}

#[derive(Debug, Serialize)]
pub struct Reason {
    pub kind: ReasonKind,
    pub path: String,
    /// What calls, reads or lists the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<Site>,
    /// The key of the setting that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasonKind {
    Added,
    Removed,
    Moved,
    Setting,
    /// A broken file hides the target.
    Unreadable,
    #[serde(untagged)]
    File(Role),
}

#[derive(Debug, Serialize)]
pub struct Downstream {
    pub id: TargetId,
    pub component: String,
    /// Its upstreams that are affected.
    pub after: BTreeSet<TargetId>,
}

/// An index with the snapshot that it was made from.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub snapshot: &'a Snapshot,
    pub indexed: &'a Indexed,
}

impl<'a> Side<'a> {
    fn targets(self) -> &'a [Target] {
        &self.indexed.index.targets
    }

    fn positions(self) -> HashMap<&'a TargetId, usize> {
        self.targets().iter().enumerate().map(|(position, target)| (&target.id, position)).collect()
    }

    fn files(self, position: usize) -> BTreeMap<&'a str, (&'a File, &'a Cause)> {
        let files = self.indexed.details[position]
            .files
            .iter()
            .map(|(file, cause)| (self.snapshot.file(*file), cause));
        files.map(|(file, cause)| (&*file.path, (file, cause))).collect()
    }

    /// The contents of the files in a target's own directory.
    fn contents(self, position: usize) -> BTreeSet<gix::ObjectId> {
        let own = self.files(position).into_values().filter(|(_, cause)| cause.role == Role::Component);
        own.map(|(file, _)| file.id).collect()
    }
}

impl Reason {
    fn new(kind: ReasonKind, path: &str) -> Self {
        Self { kind, path: path.to_owned(), via: None, setting: None }
    }
}

fn changed(target: &Target, change: Change, reasons: Vec<Reason>) -> Changed {
    Changed { id: target.id.clone(), component: target.component.clone(), change, moved_from: None, reasons }
}

pub fn affected(base: Side, head: Side) -> Affected {
    let (before, now) = (base.positions(), head.positions());
    let mut gone: BTreeSet<_> =
        (0..base.targets().len()).filter(|old| !now.contains_key(&base.targets()[*old].id)).collect();
    let unknown: BTreeSet<_> = head.indexed.index.unknown.iter().map(String::as_str).collect();
    let hider = |old: usize| {
        path::ancestors(&base.targets()[old].component).find(|directory| unknown.contains(directory))
    };
    let added: Vec<_> =
        (0..head.targets().len()).filter(|new| !before.contains_key(&head.targets()[*new].id)).collect();
    let moves = find_moves(base, head, gone.iter().copied().filter(|old| hider(*old).is_none()), &added);

    let mut targets = Vec::new();
    for (position, target) in head.targets().iter().enumerate() {
        match (before.get(&target.id), moves.get(&position)) {
            (Some(&old), _) if base.targets()[old].fingerprint == target.fingerprint => {}
            (Some(&old), _) => {
                targets.push(changed(target, Change::Modified, reasons(base, old, head, position)))
            }
            (None, Some(old)) => {
                gone.remove(old);
                let old = &base.targets()[*old];
                let moved =
                    changed(target, Change::Moved, vec![Reason::new(ReasonKind::Moved, &old.component)]);
                targets.push(Changed { moved_from: Some(old.id.clone()), ..moved });
            }
            (None, None) => targets.push(changed(
                target,
                Change::Added,
                vec![Reason::new(ReasonKind::Added, &target.component)],
            )),
        }
    }
    for old in gone {
        let target = &base.targets()[old];
        targets.push(match hider(old) {
            Some(directory) => {
                changed(target, Change::Modified, vec![Reason::new(ReasonKind::Unreadable, directory)])
            }
            None => {
                changed(target, Change::Removed, vec![Reason::new(ReasonKind::Removed, &target.component)])
            }
        });
    }
    let downstream = downstream(base, head, &targets);
    Affected { targets, downstream, diagnostics: head.indexed.index.diagnostics.clone() }
}

fn reasons(base: Side, old: usize, head: Side, new: usize) -> Vec<Reason> {
    let (before, now) = (base.files(old), head.files(new));
    let paths: BTreeSet<_> = before.keys().chain(now.keys()).copied().collect();
    let mut differing: Vec<_> = paths
        .into_iter()
        .filter(|path| before.get(path).map(|found| found.0) != now.get(path).map(|found| found.0))
        .filter_map(|path| now.get(path).or(before.get(path)))
        .collect();
    // A file that only joined or left the inputs did so because of another edit, which is the reason to give.
    let is_edited = |path: &str| {
        let [before, now] =
            [base, head].map(|side| side.snapshot.find(path).map(|file| side.snapshot.file(file)));
        before != now
    };
    if differing.iter().any(|(file, _)| is_edited(&file.path)) {
        differing.retain(|(file, _)| is_edited(&file.path));
    }
    let of_file = |(file, cause): &(&File, &Cause)| Reason {
        via: cause.site.clone(),
        ..Reason::new(ReasonKind::File(cause.role), &file.path)
    };
    let mut reasons: Vec<_> = differing.into_iter().map(of_file).collect();

    for key in differing_settings(&base.targets()[old].execution, &head.targets()[new].execution) {
        let origins = [&head.indexed.details[new], &base.indexed.details[old]]
            .into_iter()
            .flat_map(|detail| &detail.origins);
        let mut sites =
            origins.filter(|(name, _)| name.split('.').next() == Some(key)).map(|(_, site)| &*site.file);
        let path =
            sites.clone().find(|file| is_edited(file)).or_else(|| sites.next()).unwrap_or(config::FILE_NAME);
        if reasons.iter().all(|reason| reason.setting.is_some() || reason.path != path) {
            reasons.push(Reason { setting: Some(key), ..Reason::new(ReasonKind::Setting, path) });
        }
    }
    if reasons.is_empty() {
        reasons.push(Reason::new(ReasonKind::Setting, config::FILE_NAME));
    }
    reasons
}

fn differing_settings(before: &Execution, now: &Execution) -> impl Iterator<Item = &'static str> {
    let settings = [
        ("tool", before.tool != now.tool),
        ("tool_version", before.tool_version != now.tool_version),
        ("region", before.region != now.region),
        ("backend", before.backend != now.backend),
        ("var_files", before.var_files != now.var_files),
        ("vars", before.vars != now.vars),
        ("env", before.env != now.env),
    ];
    settings.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key)
}

/// Pairs added targets with vanished ones that have the same state, or else mostly the same files.
fn find_moves(
    base: Side,
    head: Side,
    gone: impl Iterator<Item = usize>,
    added: &[usize],
) -> HashMap<usize, usize> {
    let suffix = |target: &Target| target.id.as_str()[target.component.len()..].to_owned();
    let (mut by_state, mut by_file, mut by_contents) =
        (HashMap::new(), HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for old in gone {
        let (target, contents) = (&base.targets()[old], base.contents(old));
        by_state.insert(target.execution.backend.location(), old);
        for id in &contents {
            by_file.entry((suffix(target), *id)).or_default().push(old);
        }
        by_contents.entry((suffix(target), contents)).or_default().push(old);
    }
    let (mut moves, mut taken) = (HashMap::new(), BTreeSet::new());
    let same_state = |new: usize| {
        let location = head.targets()[new].execution.backend.location();
        by_state.get(&location).copied().filter(|_| !location.key.is_empty())
    };
    let same_files =
        |new: usize| match by_contents.get(&(suffix(&head.targets()[new]), head.contents(new)))?[..] {
            [only] => Some(only),
            _ => None,
        };
    // A file that the rest of the repository also has, such as an empty backend block, tells nothing.
    let mut copies = HashMap::<_, usize>::new();
    for file in base.snapshot.files().iter().filter(|_| !by_file.is_empty()) {
        *copies.entry(file.id).or_default() += 1;
    }
    let similar_files = |new: usize| {
        let (suffix, contents) = (suffix(&head.targets()[new]), head.contents(new));
        let old = *contents
            .iter()
            .filter(|id| copies.get(*id) == Some(&1))
            .find_map(|id| by_file.get(&(suffix.clone(), *id)))?
            .first()?;
        let before = base.contents(old);
        (before.intersection(&contents).count() * 2 >= before.len().max(contents.len())).then_some(old)
    };
    let tests: [&dyn Fn(usize) -> Option<usize>; 3] = [&same_state, &same_files, &similar_files];
    for test in tests {
        for &new in added {
            if !moves.contains_key(&new)
                && let Some(old) = test(new).filter(|old| taken.insert(*old))
            {
                moves.insert(new, old);
            }
        }
    }
    moves
}

fn downstream(base: Side, head: Side, changed: &[Changed]) -> Vec<Downstream> {
    let now = head.positions();
    let mut followers = HashMap::<&TargetId, Vec<&TargetId>>::new();
    for (side, is_base) in [(head, false), (base, true)] {
        for edge in &side.indexed.edges {
            let (target, upstream) = (&side.targets()[edge.target].id, &side.targets()[edge.upstream].id);
            // The readers of a removed target are known only from before.
            if !is_base || !now.contains_key(upstream) {
                followers.entry(upstream).or_default().push(target);
            }
        }
    }
    let own: BTreeSet<_> =
        changed.iter().flat_map(|target| std::iter::once(&target.id).chain(&target.moved_from)).collect();
    let mut pending: Vec<_> = own.iter().copied().collect();
    let mut reached = BTreeMap::<usize, BTreeSet<TargetId>>::new();
    while let Some(upstream) = pending.pop() {
        for &follower in
            followers.get(upstream).into_iter().flatten().filter(|follower| !own.contains(**follower))
        {
            let Some(position) = now.get(follower) else { continue };
            let after = reached.entry(*position).or_default();
            if after.is_empty() {
                pending.push(follower);
            }
            after.insert(upstream.clone());
        }
    }
    let describe = |(position, after): (usize, _)| {
        let target = &head.targets()[position];
        Downstream { id: target.id.clone(), component: target.component.clone(), after }
    };
    reached.into_iter().map(describe).collect()
}
