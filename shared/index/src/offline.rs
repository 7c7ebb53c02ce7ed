//! Stand-ins for what only an installation knows.

use weir_core::index::IndexOptions;

use crate::pattern::HOLE;

pub const REPOSITORY: &str = "<repository>";
pub const BUCKET: &str = "<state-bucket>";
pub const REGION: &str = "<region>";

/// Options for indexing away from an installation. Each stand-in matches whatever it could be.
pub fn options() -> IndexOptions {
    IndexOptions {
        repository: REPOSITORY.into(),
        state_bucket: BUCKET.into(),
        region: REGION.into(),
        ..IndexOptions::default()
    }
}

pub fn has_stand_in(text: &str) -> bool {
    [REPOSITORY, BUCKET, REGION].iter().any(|stand_in| text.contains(stand_in))
}

pub fn as_holes(text: &str) -> String {
    [REPOSITORY, BUCKET, REGION]
        .iter()
        .fold(text.to_owned(), |text, stand_in| text.replace(stand_in, &HOLE.to_string()))
}

/// Whether a key that a remote state names could be this target's. A stand-in is one path segment.
pub fn could_be(wanted: &str, key: &str) -> bool {
    crate::pattern::has_holes(wanted)
        || !has_stand_in(key)
        || wanted.matches('/').count() == key.matches('/').count()
}
