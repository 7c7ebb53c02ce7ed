//! Finds files below a directory, through symbolic links.

use std::collections::BTreeMap;

use crate::snapshot::{FileId, Kind, Place};
use crate::sources::Sources;
use crate::{limits, path, pattern};

/// What to look for, by names from the directory that is searched.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Search {
    All,
    /// Files that match a glob.
    Files(String),
    /// Files that match a glob, or are in a directory that does.
    Trees(String),
    /// Likewise, for a name with holes.
    Partial(String),
}

#[derive(Clone)]
pub struct Found {
    pub name: String,
    pub file: FileId,
    /// The links to directories on the way.
    pub links: Vec<FileId>,
}

impl Search {
    /// Also finds each submodule that could hold a match.
    pub fn run(&self, sources: &Sources, directory: &str) -> Vec<Found> {
        if *self == Self::All {
            return list(sources, directory);
        }
        let glob = match self {
            Self::Files(glob) | Self::Trees(glob) => sources.glob(glob).ok(),
            _ => None,
        };
        let is_match =
            |name: &str| name != path::ROOT && glob.as_ref().is_some_and(|glob| glob.is_match(name));
        let all = sources.search(directory, &Self::All);
        let found = all.iter().filter(|Found { name, file, .. }| {
            let is_submodule = sources.snapshot.file(*file).kind == Kind::Submodule;
            let reaches_in =
                |glob: &str| glob.contains("**") || glob.matches('/').count() > name.matches('/').count();
            match self {
                Self::All => true,
                Self::Files(glob) if is_submodule => reaches_in(glob),
                Self::Files(_) => is_match(name),
                Self::Trees(glob) => is_submodule && reaches_in(glob) || path::ancestors(name).any(is_match),
                Self::Partial(partial) => {
                    is_submodule && directory != path::ROOT && name.starts_with(pattern::known_start(partial))
                        || path::ancestors(name)
                            .any(|name| name != path::ROOT && pattern::fits(partial, name))
                }
            }
        });
        found.cloned().collect()
    }
}

fn list(sources: &Sources, directory: &str) -> Vec<Found> {
    let mut found = Vec::new();
    let mut pending = vec![(directory.to_owned(), path::ROOT.to_owned(), Vec::new())];
    // A link is followed only so often, or links among links would multiply without end.
    let mut followed = BTreeMap::<FileId, usize>::new();
    while let Some((real, shown, links)) = pending.pop() {
        for file in sources.snapshot.below(&real) {
            let name = path::child(&shown, path::below(&real, sources.path(file)).unwrap_or_default());
            let resolved = sources.follow(file);
            if let Place::Directory(linked) = resolved.place {
                let count = followed.entry(file).or_default();
                *count += 1;
                if !links.contains(&file) && *count <= limits::SYMLINKS {
                    pending.push((linked, name.clone(), [&links[..], &resolved.links].concat()));
                }
            }
            found.push(Found { name, file, links: links.clone() });
        }
    }
    found
}
