//! Globs that people write, and text of which only parts are known.

use globset::{GlobBuilder, GlobMatcher};

use crate::path;

/// Stands in a string for any run of characters that is not known. No path can hold it.
pub const HOLE: char = '\0';

pub fn has_holes(text: &str) -> bool {
    text.contains(HOLE)
}

/// Shows holes as `*`.
pub fn starred(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character != HOLE {
            shown.push(character);
        } else if !shown.ends_with('*') {
            shown.push('*');
        }
    }
    shown
}

/// Whether some filling of the holes gives `text`.
pub fn fits(partial: &str, text: &str) -> bool {
    let Some((first, rest)) = partial.split_once(HOLE) else { return partial == text };
    let (middle, last) = rest.rsplit_once(HOLE).unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner.is_some_and(|inner| {
        middle.split(HOLE).try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    })
}

/// The text before the first hole.
pub fn known_start(partial: &str) -> &str {
    partial.split(HOLE).next().unwrap_or_default()
}

/// Whether two partly known strings could be the same.
pub fn overlap(left: &str, right: &str) -> bool {
    let (Some((_, left_end)), Some((_, right_end))) = (left.rsplit_once(HOLE), right.rsplit_once(HOLE))
    else {
        return fits(left, right) || fits(right, left);
    };
    let (left_start, right_start) = (known_start(left), known_start(right));
    (left_start.starts_with(right_start) || right_start.starts_with(left_start))
        && (left_end.ends_with(right_end) || right_end.ends_with(left_end))
}

const GLOB_SYNTAX: [char; 5] = ['*', '?', '[', '{', '\\'];

pub fn is_glob(text: &str) -> bool {
    text.contains(GLOB_SYNTAX)
}

/// Splits a glob into its leading literal directories and the rest.
pub fn split_glob(glob: &str) -> (&str, &str) {
    let literal = &glob[..glob.find(GLOB_SYNTAX).unwrap_or(glob.len())];
    literal.rfind('/').map_or((path::ROOT, glob), |slash| (&glob[..slash], &glob[slash + 1..]))
}

/// `*` stays within a directory, and `**` crosses them.
pub fn compile(glob: &str) -> Result<GlobMatcher, globset::Error> {
    let glob = GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build()?;
    // Only a set reports a pattern that is too large to compile; a lone matcher panics.
    globset::GlobSet::new([&glob])?;
    Ok(glob.compile_matcher())
}

/// The candidate nearest to a mistyped word, if one is near enough to be meant.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (strsim::osa_distance(word, candidate), candidate));
    scored.min().filter(|(distance, _)| *distance <= word.len().div_ceil(3)).map(|(_, candidate)| candidate)
}
