//! A quick way to read small loose objects, of which a local repository can have thousands.
//!
//! gix maps each one into memory and sets up a decompressor for it. Across threads, that costs
//! more than all the rest of indexing.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use flate2::{Decompress, FlushDecompress, Status};
use gix::ObjectId;
use gix::objs::Kind;

const BUFFER_BYTES: usize = 64 << 10;

pub struct LooseReader {
    directory: PathBuf,
    stored: Vec<u8>,
    plain: Vec<u8>,
    decompressor: Decompress,
}

impl LooseReader {
    pub fn new(directory: PathBuf) -> Self {
        let (stored, plain) = (vec![0; BUFFER_BYTES], vec![0; BUFFER_BYTES]);
        Self { directory, stored, plain, decompressor: Decompress::new(true) }
    }

    /// `None` for an object that is packed, large or in any way odd, which is then left to gix.
    pub fn read(&mut self, id: ObjectId, expected: Kind) -> Option<&[u8]> {
        let name = id.to_string();
        let mut file = File::open(self.directory.join(&name[..2]).join(&name[2..])).ok()?;
        let length = file.read(&mut self.stored).ok()?;
        self.decompressor.reset(true);
        let status =
            self.decompressor.decompress(&self.stored[..length], &mut self.plain, FlushDecompress::Finish);
        let plain = &self.plain[..usize::try_from(self.decompressor.total_out()).ok()?];
        let (kind, size, start) = gix::objs::decode::loose_header(plain).ok()?;
        let is_whole = status.ok()? == Status::StreamEnd && (plain.len() - start) as u64 == size;
        (is_whole && kind == expected).then(|| &plain[start..])
    }
}
