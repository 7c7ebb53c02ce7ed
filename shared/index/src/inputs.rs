//! The files that one target's plan can read, each with the reason that it counts.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use globset::GlobMatcher;
use serde::Serialize;
use weir_core::index::Diagnostic;

use crate::module::FileName;
use crate::pattern::{self, HOLE};
use crate::problem::{Problem, Site};
use crate::snapshot::{FileId, Place};
use crate::sources::Sources;
use crate::{limits, path};

/// Why a file is an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// In the component's directory.
    Component,
    /// In a local module's directory.
    Module,
    VarFile,
    BackendFile,
    /// Read by a function or a provider.
    Read,
    /// Listed under `inputs` in `weir.toml`.
    Input,
    /// Fits a path that is only partly known.
    Unsure,
}

#[derive(Clone, Debug)]
pub struct Cause {
    pub role: Role,
    /// What calls, reads or lists the file.
    pub site: Option<Site>,
    /// `ignore` can leave the file out, because nothing is known to read it.
    pub optional: bool,
}

impl Cause {
    pub fn needed(role: Role, site: &Site) -> Self {
        Self { role, site: Some(site.clone()), optional: false }
    }

    pub fn unsure(site: &Site) -> Self {
        Self { role: Role::Unsure, site: Some(site.clone()), optional: true }
    }
}

/// A glob, split so that those which differ only in their directory share a matcher.
pub struct Glob {
    pub directory: String,
    pub rest: Arc<GlobMatcher>,
}

impl Glob {
    /// `None` for one that is invalid or above the root. A leading `/` starts at the root.
    pub fn new(sources: &Sources, from: &str, glob: &str) -> Option<Self> {
        let glob = glob.trim_end_matches('/');
        let (directory, rest) = pattern::split_glob(glob);
        let from = if glob.starts_with('/') || glob.is_empty() { path::ROOT } else { from };
        let (directory, rest) = match rest {
            "" | "." | ".." => (path::join(from, glob)?, "**"),
            _ => (path::join(from, directory)?, rest),
        };
        Some(Self { directory, rest: sources.glob(rest).ok()? })
    }

    pub fn matches(&self, path: &str) -> bool {
        path::below(&self.directory, path).is_some_and(|rest| self.rest.is_match(rest))
    }

    /// Whether this is `directory/**`, which also names the directory itself.
    pub fn is_all_of(&self, directory: &str) -> bool {
        self.directory == directory && self.rest.glob().glob() == "**"
    }

    /// Whether the path, or a directory above it, matches.
    pub fn covers(&self, path: &str) -> bool {
        path::ancestors(path).any(|path| path != path::ROOT && self.matches(path))
    }
}

/// Weir's own files count through the settings that they give, not by their bytes.
fn is_setting(path: &str) -> bool {
    matches!(
        path::name(path),
        "weir.toml"
            | "ORDER"
            | "IGNORE"
            | "NO_PLAN"
            | "APPLY_ONLY"
            | ".terraform-version"
            | ".opentofu-version"
    )
}

/// A file as a listing that follows links finds it.
struct Listed {
    name: String,
    file: FileId,
    /// The links to directories on the way.
    links: Vec<FileId>,
}

pub struct Inputs<'a> {
    sources: &'a Sources<'a>,
    ignore: Vec<Glob>,
    pub files: BTreeMap<FileId, Cause>,
    pub diagnostics: BTreeSet<Diagnostic>,
    /// Directories and patterns that were added already.
    searched: HashSet<(Role, String)>,
}

impl<'a> Inputs<'a> {
    pub fn new(sources: &'a Sources<'a>, ignore: Vec<Glob>) -> Self {
        Self {
            sources,
            ignore,
            files: BTreeMap::new(),
            diagnostics: BTreeSet::new(),
            searched: HashSet::new(),
        }
    }

    pub fn report(&mut self, problem: &Problem, site: &Site) {
        self.diagnostics.insert(problem.at(site));
    }

    fn insert(&mut self, file: FileId, cause: &Cause) {
        let known = self.files.entry(file).or_insert_with(|| cause.clone());
        if (cause.optional, cause.role) < (known.optional, known.role) {
            *known = cause.clone();
        }
    }

    /// Adds a file, and what it links to. Returns where it leads, unless it is ignored.
    pub fn add(&mut self, file: FileId, cause: &Cause) -> Option<Place> {
        let path = self.sources.path(file);
        if cause.optional && (is_setting(path) || self.ignore.iter().any(|glob| glob.covers(path))) {
            return None;
        }
        let resolved = self.sources.follow(file);
        Some(self.arrive(
            &resolved.links,
            resolved.place,
            cause,
            &Site { file: Arc::clone(path), line: None },
        ))
    }

    /// Adds the file at a path, with the links on the way. A directory is left to the caller.
    pub fn add_path(&mut self, path: &str, cause: &Cause) -> Place {
        let resolved = self.sources.resolve(path);
        self.arrive(&resolved.links, resolved.place, cause, &Site::whole(path))
    }

    fn arrive(&mut self, links: &[FileId], place: Place, cause: &Cause, start: &Site) -> Place {
        for link in links {
            self.insert(*link, cause);
        }
        let site = cause.site.as_ref().unwrap_or(start);
        match place {
            Place::File(file) => {
                self.insert(file, cause);
                let read_as_is =
                    !cause.optional && matches!(cause.role, Role::Read | Role::Input | Role::VarFile);
                if read_as_is && self.sources.is_lfs_pointer(file) {
                    self.report(&Problem::LfsPointer(Arc::clone(self.sources.path(file))), site);
                }
            }
            Place::Submodule(file) => {
                self.insert(file, cause);
                if !cause.optional {
                    self.report(&Problem::Submodule(Arc::clone(self.sources.path(file))), site);
                }
            }
            Place::Outside => self.report(&Problem::Outside, start),
            Place::Loop => self.report(&Problem::SymlinkLoop, start),
            Place::Directory(_) | Place::Missing => {}
        }
        place
    }

    /// Adds the files that belong to a directory: all below it, but for subdirectories that `enter` refuses.
    /// Returns the directories that links among them lead to.
    pub fn add_owned(
        &mut self,
        directory: &str,
        cause: &Cause,
        enter: impl Fn(&str) -> bool,
        keep: impl Fn(&str) -> bool,
    ) -> Vec<String> {
        if !self.searched.insert((cause.role, directory.to_owned())) {
            return Vec::new();
        }
        let sources = self.sources;
        let files =
            sources.snapshot.walk(directory, enter).into_iter().filter(|file| keep(sources.path(*file)));
        let places = files.filter_map(|file| self.add(file, cause));
        places
            .filter_map(|place| if let Place::Directory(linked) = place { Some(linked) } else { None })
            .collect()
    }

    /// Adds the files below `directory` whose names from there match, and returns those names.
    pub fn add_matching(
        &mut self,
        directory: &str,
        cause: &Cause,
        matches: impl Fn(&str) -> bool,
    ) -> Vec<String> {
        let Place::Directory(real) = self.add_path(directory, cause) else { return Vec::new() };
        let mut names = Vec::new();
        for Listed { name, file, links } in
            self.list(&real).into_iter().filter(|listed| matches(&listed.name))
        {
            let Some(place) = self.add(file, cause) else { continue };
            for link in links {
                self.insert(link, cause);
            }
            if matches!(place, Place::File(_)) {
                names.push(name);
            }
        }
        names
    }

    fn list(&self, directory: &str) -> Vec<Listed> {
        let mut listed = Vec::new();
        let mut pending = vec![(directory.to_owned(), path::ROOT.to_owned(), Vec::new())];
        // A link is followed a few times at most, or links among links would multiply without end.
        let mut followed = BTreeMap::<FileId, usize>::new();
        while let Some((real, shown, links)) = pending.pop() {
            for file in self.sources.snapshot.below(&real) {
                let name =
                    path::child(&shown, path::below(&real, self.sources.path(file)).unwrap_or_default());
                if let Place::Directory(linked) = self.sources.follow(file).place {
                    let count = followed.entry(file).or_default();
                    *count += 1;
                    if !links.contains(&file) && *count <= limits::SYMLINKS {
                        let way = [links.clone(), self.sources.follow(file).links].concat();
                        pending.push((linked, name.clone(), way));
                    }
                }
                listed.push(Listed { name, file, links: links.clone() });
            }
        }
        listed
    }

    /// Adds a file, or a directory with all below it.
    pub fn add_tree(&mut self, path: &str, cause: &Cause) {
        if self.searched.insert((cause.role, path.to_owned())) {
            self.add_matching(path, cause, |_| true);
        }
    }

    /// Adds every file that a partly known path from the root could name, or be a directory above.
    pub fn add_partial(&mut self, partial: &str, site: &Site) {
        if !self.searched.insert((Role::Unsure, partial.to_owned())) {
            return;
        }
        let directory = path::parent(pattern::known_start(partial));
        // A hole may be empty or `.`, so the slash after it need not be there.
        let rest = path::below(directory, partial).unwrap_or(partial).replace("\0/", "\0");
        let fits =
            |name: &str| path::ancestors(name).any(|name| name != path::ROOT && pattern::fits(&rest, name));
        self.add_matching(directory, &Cause::unsure(site), fits);
    }

    /// The files that count only because the path at `site` is not known.
    pub fn unsure_at(&self, site: &Site) -> Vec<FileId> {
        let unsure = self
            .files
            .iter()
            .filter(|(_, cause)| cause.role == Role::Unsure && cause.site.as_ref() == Some(site));
        let files = unsure
            .map(|(file, _)| *file)
            .filter(|file| self.sources.follow(*file).place == Place::File(*file));
        files.filter(|file| FileName::parse(self.sources.path(*file)).is_none()).collect()
    }

    pub fn add_everything(&mut self, site: &Site) {
        self.add_partial(&HOLE.to_string(), site);
    }

    pub fn ignores_everything(&self) -> bool {
        self.ignore.iter().any(|glob| glob.is_all_of(path::ROOT))
    }
}
