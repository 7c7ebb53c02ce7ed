//! A repository on a person's machine: its revisions and its work tree.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use gix::ObjectId;
use gix::status::UntrackedFiles;
use weir_core::index::Commit;

use super::git::file_kind;
use super::{File, Kind, Objects, Snapshot};
use crate::error::git;
use crate::{Error, limits};

/// Where changes are usually merged, most likely first.
const DEFAULT_BRANCHES: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

pub struct Repository(gix::Repository);

impl Repository {
    /// Opens the repository, bare or not, that holds `directory`.
    pub fn discover(directory: &Path) -> Result<Self, Error> {
        // gix misses a bare repository by a path that starts with `..`.
        let found = directory.canonicalize().ok().and_then(|directory| gix::discover(directory).ok());
        found.map(Self).ok_or_else(|| Error::NoRepository(directory.to_owned()))
    }

    pub fn work_directory(&self) -> Option<&Path> {
        self.0.workdir()
    }

    fn commit(&self, revision: &str) -> Result<ObjectId, Error> {
        let object = self.0.rev_parse_single(revision).ok().and_then(|id| id.object().ok());
        let commit = object.and_then(|object| object.peel_to_commit().ok());
        commit.map(|commit| commit.id).ok_or_else(|| match revision {
            _ if revision.contains("..") => Error::Range(revision.to_owned()),
            _ if self.0.is_shallow().unwrap_or(false) => Error::Shallow(revision.to_owned()),
            _ => Error::NoRevision(revision.to_owned()),
        })
    }

    /// What a first commit is compared with: git's empty tree, or the zeros that push events give.
    fn is_nothing(&self, revision: &str) -> bool {
        revision.parse::<ObjectId>().is_ok_and(|id| id.is_null() || id == self.nothing())
    }

    fn nothing(&self) -> ObjectId {
        ObjectId::empty_tree(self.0.object_hash())
    }

    /// A revision's files. Without one: the work tree's, or `HEAD`'s in a bare repository.
    pub fn snapshot(&self, revision: Option<&str>, similar: Option<&Snapshot>) -> Result<Snapshot, Error> {
        match (revision, self.0.workdir()) {
            (None, Some(directory)) => self.work_tree(directory),
            (Some(revision), _) if self.is_nothing(revision) => {
                let commit = Commit { id: self.nothing().to_string().into(), ..Commit::default() };
                Ok(Snapshot::new(commit, Vec::new(), HashMap::new(), Objects::new(&self.0)))
            }
            _ => Snapshot::read(&self.0, self.commit(revision.unwrap_or("HEAD"))?, similar),
        }
    }

    /// The commit where `head` left `branch`, or the default branch.
    pub fn merge_base(&self, branch: Option<&str>, head: Option<&str>) -> Result<String, Error> {
        let is_unborn = || self.0.workdir().is_some() && self.0.head().is_ok_and(|head| head.is_unborn());
        if branch.map_or_else(|| head.is_none() && is_unborn(), |branch| self.is_nothing(branch)) {
            return Ok(self.nothing().to_string());
        }
        let head = self.commit(head.unwrap_or("HEAD"))?;
        let branch = match branch {
            Some(branch) => self.commit(branch)?,
            None => DEFAULT_BRANCHES.iter().find_map(|name| self.commit(name).ok()).ok_or(Error::NoBranch)?,
        };
        Ok(self
            .0
            .merge_base(branch, head)
            .map_err(git("find the merge base"))?
            .ok_or(Error::NoBase)?
            .to_string())
    }

    /// What `git add --all` would stage.
    fn work_tree(&self, directory: &Path) -> Result<Snapshot, Error> {
        const STATUS: &str = "compare the work tree with git's index";
        let (mut filters, _) = self.0.filter_pipeline(None).map_err(git(STATUS))?;
        let staged = self.0.index_or_empty().map_err(git(STATUS))?;
        let mut files = BTreeMap::new();
        for entry in staged.entries() {
            if let Some(kind) = entry.mode.to_tree_entry_mode().and_then(|mode| file_kind(mode.kind())) {
                files.insert(entry.path(&staged).to_string(), (kind, entry.id));
            }
        }

        let mut objects = Objects::new(&self.0);
        let trust_modes = self.0.config_snapshot().boolean("core.fileMode").unwrap_or(true);
        let status = self.0.status(gix::progress::Discard).map_err(git(STATUS))?;
        let status = status.untracked_files(UntrackedFiles::Files).index_worktree_submodules(None);
        for change in status.into_index_worktree_iter(Vec::new()).map_err(git(STATUS))? {
            let path = change.map_err(git(STATUS))?.rela_path().to_string();
            let before = files.remove(&path).map(|(kind, _)| kind);
            let (on_disk, action) = (directory.join(&path), format!("read {path}"));
            let Ok(metadata) = on_disk.symlink_metadata() else { continue };
            let mut bytes = Vec::new();
            let kind = if metadata.is_symlink() {
                bytes = on_disk.read_link().map_err(git(&action))?.into_os_string().into_encoded_bytes();
                Kind::Symlink
            } else if metadata.is_file() {
                let file = std::fs::File::open(&on_disk).map_err(git(&action))?;
                let mut clean =
                    filters.convert_to_git(file, Path::new(&path), &staged).map_err(git(&action))?;
                clean.read_to_end(&mut bytes).map_err(git(&action))?;
                let executable = metadata.permissions().mode() & 0o100 != 0;
                let executable = if trust_modes { executable } else { before == Some(Kind::Executable) };
                if executable { Kind::Executable } else { Kind::File }
            } else {
                continue;
            };
            let id = gix::objs::compute_hash(self.0.object_hash(), gix::objs::Kind::Blob, &bytes);
            let id = id.map_err(git(&action))?;
            objects.unsaved.insert(id, (bytes.len() as u64 <= limits::FILE_BYTES).then_some(bytes));
            files.insert(path, (kind, id));
        }
        let files = files.into_iter().map(|(path, (kind, id))| File { path: path.into(), kind, id });
        Ok(Snapshot::new(Commit::default(), files.collect(), HashMap::new(), objects))
    }
}
