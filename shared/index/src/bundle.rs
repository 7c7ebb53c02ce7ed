//! A target's input files as one archive.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use crate::module::FileName;
use crate::snapshot::{self, FileId, Kind, Snapshot};
use crate::{Error, limits};

/// Writes no directories but submodules' empty ones: git has none, and unpacking makes them.
pub fn write(snapshot: &Snapshot, files: &[FileId], out: impl Write) -> Result<(), Error> {
    let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::default()));
    let mut room = limits::BUNDLE_BYTES;
    for id in files {
        let file = snapshot.file(*id);
        let too_large = || Error::BundleTooLarge(file.path.to_string());
        let bytes = if file.kind == Kind::Submodule {
            Vec::new()
        } else {
            snapshot.bytes(*id, room)?.ok_or_else(too_large)?
        };
        room -= bytes.len() as u64;
        // A read that Weir did not foresee then fails by name, rather than use the pointer as content.
        if snapshot::is_lfs_pointer(&bytes) && FileName::parse(&file.path).is_none() {
            continue;
        }

        let mut header = Header::new_gnu();
        header.set_mode(if file.kind == Kind::File { 0o644 } else { 0o755 });
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(MODIFIED);
        header.set_size(0);
        match file.kind {
            Kind::File | Kind::Executable => {
                header.set_size(bytes.len() as u64);
                archive.append_data(&mut header, &*file.path, bytes.as_slice())?;
            }
            Kind::Symlink => {
                header.set_entry_type(EntryType::Symlink);
                archive.append_link(&mut header, &*file.path, &*String::from_utf8_lossy(&bytes))?;
            }
            Kind::Submodule => {
                header.set_entry_type(EntryType::Directory);
                archive.append_data(&mut header, &*file.path, io::empty())?;
            }
        }
    }
    archive.into_inner()?.finish()?.flush()?;
    Ok(())
}

/// 2000-01-01. Scripts zip these files, and the zip format has no dates before 1980.
const MODIFIED: u64 = 946_684_800;
