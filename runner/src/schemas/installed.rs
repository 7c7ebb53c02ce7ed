//! A provider as `init` left it, having checked it against the lock file.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use weir_plan::LockedProvider;

use crate::{packages, workspace};

#[derive(PartialEq, Eq)]
pub struct Installed {
    pub address: String,
    pub program: PathBuf,
    /// The program's inode, and when that last changed.
    stamp: (u64, i64, i64),
    lock_file: String,
}

impl Installed {
    /// The first provider of the root module in `directory` that `is_wanted`.
    pub fn find(directory: &Path, is_wanted: impl Fn(&LockedProvider) -> bool) -> Option<Self> {
        let lock_file = workspace::lock_file(directory);
        let provider = LockedProvider::all(&lock_file).into_iter().find(is_wanted)?;
        let entries = fs::read_dir(packages::installed(directory, &provider)).ok()?.flatten();
        let mut programs =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("terraform-provider-"));
        // With several, it is for the tool to choose.
        let (program, None) = (programs.next()?.path(), programs.next()) else { return None };
        let file = fs::metadata(&program).ok()?;
        let stamp = (file.ino(), file.ctime(), file.ctime_nsec());
        Some(Self { address: provider.address, program, stamp, lock_file })
    }

    /// A hook may have run `init` again, or worse. The tool checks no provider that it does not start.
    pub fn is_unchanged(&self, directory: &Path) -> bool {
        Self::find(directory, |provider| provider.address == self.address).as_ref() == Some(self)
    }
}
