//! The files of one commit, or of a work tree, and how paths resolve among them.

mod git;
mod loose;
mod repository;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use gix::ObjectId;
use weir_core::index::Commit;

pub use self::git::Objects;
pub use self::repository::Repository;
use crate::{Error, limits, path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Executable,
    Symlink,
    Submodule,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub path: Arc<str>,
    pub kind: Kind,
    pub id: ObjectId,
}

/// A file's position in its snapshot.
pub type FileId = usize;

pub struct Snapshot {
    commit: Commit,
    /// Sorted by path, so that all below a directory are adjacent.
    files: Vec<File>,
    /// Most look-ups are for a file that is absent, and a search would miss the cache at every step.
    positions: HashMap<Arc<str>, FileId>,
    /// Each directory's tree. Empty for a work tree.
    trees: HashMap<String, ObjectId>,
    objects: Objects,
}

/// Where a path leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    File(FileId),
    Directory(String),
    /// The submodule that the path names or is in.
    Submodule(FileId),
    Missing,
    Outside,
    Loop,
}

impl Place {
    pub fn file(&self) -> Option<FileId> {
        if let Self::File(file) = self { Some(*file) } else { None }
    }
}

pub struct Resolved {
    pub place: Place,
    /// The symbolic links on the way.
    pub links: Vec<FileId>,
}

impl Snapshot {
    fn new(commit: Commit, mut files: Vec<File>, trees: HashMap<String, ObjectId>, objects: Objects) -> Self {
        files.sort_by(|left, right| left.path.cmp(&right.path));
        files.dedup_by(|left, right| left.path == right.path);
        let positions = files.iter().enumerate().map(|(id, file)| (Arc::clone(&file.path), id)).collect();
        Self { commit, files, positions, trees, objects }
    }

    pub fn commit(&self) -> &Commit {
        &self.commit
    }

    /// One line of a file, counted from 1, to show beside a diagnostic.
    pub fn line(&self, path: &str, line: u32) -> Option<String> {
        let file = self.resolve(path).ok()?.place.file()?;
        self.text(file).ok()??.lines().nth(line.checked_sub(1)? as usize).map(str::to_owned)
    }

    pub(crate) fn files(&self) -> &[File] {
        &self.files
    }

    pub(crate) fn file(&self, id: FileId) -> &File {
        &self.files[id]
    }

    pub(crate) fn find(&self, path: &str) -> Option<FileId> {
        self.positions.get(path).copied()
    }

    /// The files at any depth in a directory.
    pub(crate) fn below(&self, directory: &str) -> Range<FileId> {
        if directory == path::ROOT {
            return 0..self.files.len();
        }
        let prefix = [directory, "/"].concat();
        let start = self.files.partition_point(|file| *file.path < *prefix);
        // Most directories are small, so the end is looked for nearby first.
        let is_inside = |file: &File| file.path.starts_with(&prefix);
        let rest = &self.files[start..];
        let reach =
            (0..usize::BITS).map(|power| 1 << power).find(|step| !rest.get(*step).is_some_and(is_inside));
        start..start + rest[..rest.len().min(reach.unwrap_or(usize::MAX))].partition_point(is_inside)
    }

    /// The files in a directory and in the subdirectories that `enter` admits.
    pub(crate) fn walk(&self, directory: &str, enter: impl Fn(&str) -> bool) -> Vec<FileId> {
        let Range { mut start, end } = self.below(directory);
        let skipped = if directory == path::ROOT { 0 } else { directory.len() + 1 };
        let mut found = Vec::new();
        while start < end {
            let path = &self.files[start].path;
            let mut parents = path[skipped..].match_indices('/').map(|(slash, _)| &path[..skipped + slash]);
            if let Some(closed) = parents.find(|parent| !enter(parent)) {
                start = self.below(closed).end;
            } else {
                found.push(start);
                start += 1;
            }
        }
        found
    }

    /// Follows a clean path from the root through symbolic links, as the file system would.
    pub(crate) fn resolve(&self, wanted: &str) -> Result<Resolved, Error> {
        let mut links = Vec::new();
        let mut here = path::ROOT.to_owned();
        let mut ahead: Vec<String> = path::segments(wanted).rev().map(str::to_owned).collect();
        let place = loop {
            let Some(segment) = ahead.pop() else {
                break if self.below(&here).is_empty() { Place::Missing } else { Place::Directory(here) };
            };
            if segment == ".." {
                if here == path::ROOT {
                    break Place::Outside;
                }
                here = String::from(path::parent(&here));
                continue;
            }
            let next = path::child(&here, &segment);
            match self.find(&next).map(|id| (id, self.files[id].kind)) {
                None => here = next,
                Some((id, Kind::Submodule)) => break Place::Submodule(id),
                Some((_, Kind::Symlink)) if links.len() == limits::SYMLINKS => break Place::Loop,
                Some((id, Kind::Symlink)) => {
                    links.push(id);
                    let target = self.text(id)?.unwrap_or_default();
                    if target.starts_with('/') {
                        break Place::Outside;
                    }
                    ahead.extend(path::segments(&target).rev().map(str::to_owned));
                }
                Some((id, _)) => break if ahead.is_empty() { Place::File(id) } else { Place::Missing },
            }
        };
        Ok(Resolved { place, links })
    }

    /// Where a file leads: to itself, unless it is a link.
    pub(crate) fn follow(&self, id: FileId) -> Result<Resolved, Error> {
        match self.files[id].kind {
            Kind::Symlink => self.resolve(&self.files[id].path),
            Kind::Submodule => Ok(Resolved { place: Place::Submodule(id), links: Vec::new() }),
            Kind::File | Kind::Executable => Ok(Resolved { place: Place::File(id), links: Vec::new() }),
        }
    }

    /// A file's bytes, or `None` if there are more than `limit`.
    pub(crate) fn bytes(&self, id: FileId, limit: u64) -> Result<Option<Vec<u8>>, Error> {
        self.objects.blob(&self.files[id], limit)
    }

    /// A file's text without any byte-order mark, or `None` if it is too large to parse.
    pub(crate) fn text(&self, id: FileId) -> Result<Option<String>, Error> {
        let bytes = self.bytes(id, limits::FILE_BYTES)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()))
    }
}

/// Whether this is what git holds in place of a file that Git LFS stores.
pub fn is_lfs_pointer(bytes: &[u8]) -> bool {
    bytes.starts_with(b"version https://git-lfs.github.com/spec/")
}
