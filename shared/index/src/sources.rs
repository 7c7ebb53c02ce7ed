//! A snapshot as the rest of the crate reads it: parsed once, and with no error to handle per read.

use std::sync::{Arc, Mutex};

use globset::GlobMatcher;
use weir_core::index::Tool;

use crate::inputs::{Everything, Found, Search};
use crate::memo::Memo;
use crate::module::Module;
use crate::snapshot::{self, FileId, Place, Resolved, Snapshot};
use crate::syntax::{Cache, Format, Outline};
use crate::{Error, limits, pattern};

pub struct Sources<'a> {
    pub snapshot: &'a Snapshot,
    cache: &'a Cache,
    modules: Memo<(String, Tool), Arc<Module>>,
    globs: Memo<String, Result<Arc<GlobMatcher>, globset::Error>>,
    searches: Memo<(String, Search), Arc<[Found]>>,
    everything: Memo<Vec<String>, Arc<Everything>>,
    /// The first failure of git itself, which voids all that was worked out.
    failure: Mutex<Option<Error>>,
}

impl<'a> Sources<'a> {
    pub fn new(snapshot: &'a Snapshot, cache: &'a Cache) -> Self {
        let (modules, globs, searches, everything) = Default::default();
        Self { snapshot, cache, modules, globs, searches, everything, failure: Mutex::default() }
    }

    pub fn finish(self) -> Result<(), Error> {
        self.failure.into_inner().expect("no holder panics").map_or(Ok(()), Err)
    }

    fn checked<T>(&self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| _ = self.failure.lock().expect("no holder panics").get_or_insert(error)).ok()
    }

    pub fn path(&self, file: FileId) -> &'a Arc<str> {
        &self.snapshot.file(file).path
    }

    pub fn resolve(&self, path: &str) -> Resolved {
        self.checked(self.snapshot.resolve(path)).unwrap_or(NOWHERE)
    }

    pub fn follow(&self, file: FileId) -> Resolved {
        self.checked(self.snapshot.follow(file)).unwrap_or(NOWHERE)
    }

    /// The text that a file, or the file that it links to, holds.
    pub fn text(&self, file: FileId) -> Option<String> {
        let file = self.follow(file).place.file()?;
        self.checked(self.snapshot.text(file)).flatten()
    }

    /// A data file's text. A partial clone may lack it, and then it is only unknown.
    pub fn data(&self, file: FileId) -> Option<String> {
        let bytes = self.cache.small_file(self.snapshot, file).map(|bytes| bytes.to_vec());
        // Unlike a configuration file, this keeps a byte-order mark, as `file` does.
        String::from_utf8(bytes.or_else(|| self.snapshot.bytes(file, limits::FILE_BYTES).ok()?)?).ok()
    }

    pub fn search(&self, directory: &str, search: &Search) -> Arc<[Found]> {
        self.searches.get((directory.to_owned(), search.clone()), || search.run(self, directory).into())
    }

    pub fn everything(&self, ignore: &[String]) -> Arc<Everything> {
        self.everything.get(ignore.to_vec(), || Arc::new(Everything::new(self, ignore)))
    }

    pub fn is_lfs_pointer(&self, file: FileId) -> bool {
        self.cache.small_file(self.snapshot, file).is_some_and(|bytes| snapshot::is_lfs_pointer(&bytes))
    }

    pub fn outline(&self, file: FileId, format: Format) -> Arc<Outline> {
        self.checked(self.cache.outline(self.snapshot, file, format)).unwrap_or_default()
    }

    /// Like [`Sources::data`], a template that git lacks is unknown.
    pub fn template(&self, file: FileId) -> Arc<Outline> {
        self.cache.outline(self.snapshot, file, Format::Template).unwrap_or_default()
    }

    pub fn module(&self, directory: &str, tool: Tool) -> Arc<Module> {
        self.modules.get((directory.to_owned(), tool), || Arc::new(Module::load(self, directory, tool)))
    }

    pub fn glob(&self, glob: &str) -> Result<Arc<GlobMatcher>, globset::Error> {
        self.globs.get(glob.to_owned(), || pattern::compile(glob).map(Arc::new))
    }
}

const NOWHERE: Resolved = Resolved { place: Place::Missing, links: Vec::new() };
