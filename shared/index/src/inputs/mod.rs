//! The files that one target's plan can read, each with the reason that it counts.

mod glob;
mod search;
mod set;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::Serialize;
use weir_core::index::Diagnostic;

pub use self::glob::Glob;
pub use self::search::{Found, Search};
pub use self::set::{Everything, InputSet};
use crate::problem::{Problem, Site};
use crate::snapshot::{FileId, Place};
use crate::sources::Sources;
use crate::{path, pattern};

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

/// How sure it is that the plan reads a file. `ignore` can leave out all but the certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Need {
    Certain,
    Likely,
    /// Nothing is known to read it, so it is no error if a job cannot have it.
    Possible,
}

#[derive(Clone, Debug)]
pub struct Cause {
    pub role: Role,
    pub need: Need,
    /// What calls, reads or lists the file.
    pub site: Option<Site>,
}

impl Cause {
    pub fn certain(role: Role, site: &Site) -> Self {
        Self { role, need: Need::Certain, site: Some(site.clone()) }
    }

    pub fn unsure(need: Need, site: &Site) -> Self {
        Self { role: Role::Unsure, need, site: Some(site.clone()) }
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

pub struct Inputs<'a> {
    sources: &'a Sources<'a>,
    ignore: Vec<Glob>,
    /// Those of the `ignore` patterns that start at the root.
    ignore_anywhere: Vec<String>,
    files: BTreeMap<FileId, Cause>,
    /// What made every file count.
    everything: Option<Site>,
    diagnostics: BTreeSet<Diagnostic>,
    /// What was added already. `None` is the files that belong to the directory.
    searched: HashSet<(Need, String, Option<Search>)>,
}

impl<'a> Inputs<'a> {
    pub fn new(sources: &'a Sources<'a>, component: &str, ignore: &[(String, Site)]) -> Self {
        let globs = || ignore.iter().map(|(glob, _)| glob);
        Self {
            sources,
            ignore: globs().filter_map(|glob| Glob::new(sources, component, glob)).collect(),
            ignore_anywhere: globs()
                .filter(|glob| glob.starts_with('/') || component == path::ROOT)
                .cloned()
                .collect(),
            files: BTreeMap::new(),
            everything: None,
            diagnostics: BTreeSet::new(),
            searched: HashSet::new(),
        }
    }

    pub fn finish(self) -> (InputSet, BTreeSet<Diagnostic>) {
        let share =
            |site| (self.sources.everything(&self.ignore_anywhere), Cause::unsure(Need::Possible, &site));
        (
            InputSet { traced: self.files.into_iter().collect(), everything: self.everything.map(share) },
            self.diagnostics,
        )
    }

    pub fn report(&mut self, problem: &Problem, site: &Site) {
        self.diagnostics.insert(problem.at(site));
    }

    fn insert(&mut self, file: FileId, cause: &Cause) {
        let known = self.files.entry(file).or_insert_with(|| cause.clone());
        if (cause.need, cause.role) < (known.need, known.role) {
            *known = cause.clone();
        }
    }

    /// Adds a file, and what it links to. Returns where it leads, unless it is ignored.
    pub fn add(&mut self, file: FileId, cause: &Cause) -> Option<Place> {
        let path = self.sources.path(file);
        let is_ignored = || is_setting(path) || self.ignore.iter().any(|glob| glob.covers(path));
        if cause.need != Need::Certain && is_ignored() {
            return None;
        }
        let resolved = self.sources.follow(file);
        Some(self.arrive(&resolved.links, resolved.place, cause))
    }

    /// Adds the file at a path, with the links on the way. A directory is left to the caller.
    pub fn add_path(&mut self, path: &str, cause: &Cause) -> Place {
        if let Some(file) = self.sources.snapshot.find(path) {
            return self.add(file, cause).unwrap_or(Place::Missing);
        }
        let resolved = self.sources.resolve(path);
        self.arrive(&resolved.links, resolved.place, cause)
    }

    fn arrive(&mut self, links: &[FileId], place: Place, cause: &Cause) -> Place {
        let sources = self.sources;
        for link in links {
            self.insert(*link, cause);
        }
        let itself = |file: FileId| Site { file: Arc::clone(sources.path(file)), line: None };
        let reader = |file| cause.site.clone().unwrap_or_else(|| itself(file));
        // A configuration file that is a pointer is reported when it is parsed.
        let is_parsed = matches!(cause.role, Role::Component | Role::Module);
        match (&place, links.last()) {
            (&Place::File(file), _) => {
                self.insert(file, cause);
                if cause.need != Need::Possible && !is_parsed && sources.is_lfs_pointer(file) {
                    self.report(&Problem::LfsPointer(Arc::clone(sources.path(file))), &reader(file));
                }
            }
            (&Place::Submodule(file), _) => {
                self.insert(file, cause);
                if cause.need != Need::Possible {
                    self.report(&Problem::Submodule(Arc::clone(sources.path(file))), &reader(file));
                }
            }
            (Place::Outside, Some(link)) => self.report(&Problem::Outside, &itself(*link)),
            (Place::Loop, _) => self.report(&Problem::SymlinkLoop, &itself(links[0])),
            _ => {}
        }
        place
    }

    /// Adds the files in a directory and in the subdirectories that `enter` admits, if `keep` does.
    /// Returns the directories that links among them lead to.
    pub fn add_owned(
        &mut self,
        directory: &str,
        cause: &Cause,
        enter: impl Fn(&str) -> bool,
        keep: impl Fn(&str) -> bool,
    ) -> Vec<String> {
        if !self.searched.insert((cause.need, directory.to_owned(), None)) {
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

    /// Adds what a search below `path` finds, and returns it. If `path` is a file, adds that.
    pub fn add_found(&mut self, path: &str, search: Search, cause: &Cause) -> Arc<[Found]> {
        let Place::Directory(real) = self.add_path(path, cause) else { return Arc::default() };
        let found = self.sources.search(&real, &search);
        if self.searched.insert((cause.need, real, Some(search))) {
            for Found { file, links, .. } in &*found {
                if self.add(*file, cause).is_some() {
                    for link in links {
                        self.insert(*link, cause);
                    }
                }
            }
        }
        found
    }

    /// Adds every file that a partly known path from the root could name, or be a directory above.
    pub fn add_partial(&mut self, partial: &str, cause: &Cause) -> Arc<[Found]> {
        let directory = path::parent(pattern::known_start(partial));
        // A hole may be empty or `.`, so the slash after it need not be there.
        let rest = path::below(directory, partial).unwrap_or(partial).replace("\0/", "\0");
        if directory == path::ROOT && rest.chars().all(|character| character == pattern::HOLE) {
            self.add_everything(&cause.site.clone().unwrap_or_default());
            return Arc::default();
        }
        self.add_found(directory, Search::Partial(rest), cause)
    }

    /// Returns whether that adds anything: it does not where `ignore` covers the whole repository.
    pub fn add_everything(&mut self, site: &Site) -> bool {
        let adds = !self.ignore.iter().any(|glob| glob.matches(path::ROOT));
        self.everything = self.everything.take().or_else(|| adds.then(|| site.clone()));
        adds
    }
}
