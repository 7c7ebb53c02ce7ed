//! Outlines by git object id, so that no content is parsed twice.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use gix::ObjectId;
use serde::Deserialize;
use serde_json::value::RawValue;
use weir_core::hash::Hash;

use super::{Fault, Format, Outline};
use crate::memo::Memo;
use crate::snapshot::{FileId, Snapshot};
use crate::{Error, limits};

#[derive(Default)]
pub struct Cache {
    /// From an earlier process, decoded when first needed.
    saved: HashMap<(ObjectId, Format), Box<RawValue>>,
    used: Memo<(ObjectId, Format), Option<Arc<Outline>>>,
    parsed: AtomicUsize,
    small_files: Memo<ObjectId, Option<Arc<[u8]>>>,
    whole: bool,
}

type Saved<T> = (Hash, Vec<(String, Format, T)>);

/// Any change to the code that makes outlines retires the saved ones.
fn edition() -> Hash {
    Hash::of(&[
        env!("CARGO_PKG_VERSION"),
        include_str!("mod.rs"),
        include_str!("expression.rs"),
        include_str!("json.rs"),
        include_str!("native.rs"),
        include_str!("relevance.rs"),
        include_str!("repair.rs"),
        include_str!("../limits.rs"),
    ])
}

impl Cache {
    /// Gives outlines that leave nothing out.
    pub(crate) fn whole() -> Self {
        Self { whole: true, ..Self::default() }
    }

    /// Reads what [`Cache::save`] wrote. Anything else gives an empty cache.
    pub fn load(bytes: &[u8]) -> Self {
        let mut json = Vec::new();
        let read = GzDecoder::new(bytes).read_to_end(&mut json).ok();
        let saved = read.and_then(|_| serde_json::from_slice::<Saved<Box<RawValue>>>(&json).ok());
        let entries =
            saved.filter(|(made_by, _)| *made_by == edition()).into_iter().flat_map(|saved| saved.1);
        let saved = entries.filter_map(|(id, format, outline)| Some(((id.parse().ok()?, format), outline)));
        Self { saved: saved.collect(), ..Self::default() }
    }

    /// The outlines that were used, and as many again of the others, which other branches may need.
    pub fn save(&self) -> Result<Vec<u8>, Error> {
        let mut entries = HashMap::new();
        for (key, outline) in self.used.entries() {
            match (self.saved.get(&key), outline) {
                (Some(saved), _) => entries.insert(key, saved.clone()),
                (None, Some(outline)) => entries
                    .insert(key, serde_json::value::to_raw_value(&*outline).map_err(std::io::Error::from)?),
                (None, None) => None,
            };
        }
        let unused = self.saved.iter().filter(|(key, _)| !entries.contains_key(key)).take(entries.len());
        let all =
            entries.iter().chain(unused).map(|((id, format), outline)| (id.to_string(), *format, outline));
        let saved: Saved<_> = (edition(), all.collect());
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&serde_json::to_vec(&saved).map_err(std::io::Error::from)?)?;
        Ok(encoder.finish()?)
    }

    /// How many files had to be parsed since this cache was made or loaded.
    pub fn parsed(&self) -> usize {
        self.parsed.load(Ordering::Relaxed)
    }

    /// The bytes of a file that is small enough to keep, as every Git LFS pointer is.
    pub(crate) fn small_file(&self, snapshot: &Snapshot, file: FileId) -> Option<Arc<[u8]>> {
        const SMALL: u64 = 4096;
        self.small_files.get(snapshot.file(file).id, || Some(snapshot.bytes(file, SMALL).ok()??.into()))
    }

    pub(crate) fn outline(
        &self,
        snapshot: &Snapshot,
        file: FileId,
        format: Format,
    ) -> Result<Arc<Outline>, Error> {
        let key = (snapshot.file(file).id, format);
        let make = || {
            if let Some(outline) = self.saved.get(&key).and_then(|saved| decode(saved)) {
                return Ok(Arc::new(outline));
            }
            self.parsed.fetch_add(1, Ordering::Relaxed);
            Ok(Arc::new(match snapshot.bytes(file, limits::FILE_BYTES)? {
                Some(bytes) => super::parse(&bytes, format, self.whole),
                None => Outline::unreadable(Fault::TooLarge, None),
            }))
        };
        // An error cannot be shared, so each caller that meets one repeats the read to get its own.
        self.used.get(key, || make().ok()).map_or_else(make, Ok)
    }
}

fn decode(saved: &RawValue) -> Option<Outline> {
    let mut json = serde_json::Deserializer::from_str(saved.get());
    json.disable_recursion_limit();
    Outline::deserialize(&mut json).ok()
}
