//! Globs over paths from the repository root.

use std::collections::BTreeSet;
use std::sync::Arc;

use globset::GlobMatcher;

use crate::sources::Sources;
use crate::{path, pattern};

/// A glob, split so that those which differ only in their directory share a matcher.
pub struct Glob {
    pub directory: String,
    rest: Arc<GlobMatcher>,
}

impl Glob {
    /// `None` for one that is invalid or above the root. A leading `/` starts at the root.
    pub fn new(sources: &Sources, from: &str, glob: &str) -> Option<Self> {
        let from = if glob.starts_with('/') { path::ROOT } else { from };
        let glob = glob.trim_end_matches('/');
        let (directory, rest) = match pattern::split_glob(glob) {
            (_, "" | "." | "..") => (glob, "**"),
            split => split,
        };
        Some(Self { directory: path::join(from, directory)?, rest: sources.glob(rest).ok()? })
    }

    /// The part after the directory.
    pub fn rest(&self) -> &str {
        self.rest.glob().glob()
    }

    /// `directory/**` also matches the directory itself.
    pub fn matches(&self, path: &str) -> bool {
        if path == self.directory {
            return self.rest() == "**";
        }
        path::below(&self.directory, path).is_some_and(|rest| self.rest.is_match(rest))
    }

    /// Whether the path, or a directory above it, matches.
    pub fn covers(&self, path: &str) -> bool {
        path::ancestors(path).any(|path| self.matches(path))
    }

    pub fn select<'a>(&'a self, paths: &'a BTreeSet<String>) -> impl Iterator<Item = &'a String> {
        let start = if self.directory == path::ROOT { "" } else { &self.directory };
        let near = paths.range(start.to_owned()..).take_while(move |path| path.starts_with(start));
        near.filter(|path| self.matches(path))
    }
}
