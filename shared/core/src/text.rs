//! Matches and cuts text.

use wildmatch::WildMatchPattern;

/// Matches with `*` as the only wildcard.
pub fn matches(pattern: &str, text: &str) -> bool {
    // The two usual kinds need no compiling.
    match pattern.split_once('*') {
        None => text == pattern,
        Some((start, "")) => text.starts_with(start),
        Some(_) => WildMatchPattern::<'*', '\0'>::new(pattern).matches(text),
    }
}

/// For a syntax error at `place`: names a character on its line that passes for a space or for nothing.
pub fn unseen_hint(text: &str, place: usize) -> Option<String> {
    let start = text.get(..place)?.rfind('\n').map_or(0, |end| end + 1);
    let is_unseen = |sign: char| {
        (sign.is_whitespace() && !sign.is_ascii()) || matches!(sign, '\u{200b}'..='\u{200f}' | '\u{2060}')
    };
    let (column, sign) =
        (1..).zip(text[start..].lines().next()?.chars()).find(|(_, sign)| is_unseen(*sign))?;
    Some(format!(
        "column {column} has the invisible U+{:04X}; type a plain space in its place",
        u32::from(sign)
    ))
}

/// Cuts `text` to at most `limit` bytes, marking the cut.
pub fn shorten(text: &mut String, limit: usize) {
    const MARK: &str = "...";
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit - MARK.len()));
        text.push_str(MARK);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_the_same_whether_or_not_it_is_compiled() {
        let words = ["", "*", "**", "a", "a*", "*a", "ab", "a*b", "a*b*", "é*", "éa", "a?"];
        for (pattern, text) in words.into_iter().flat_map(|pattern| words.map(|text| (pattern, text))) {
            let compiled = WildMatchPattern::<'*', '\0'>::new(pattern).matches(text);
            assert_eq!(matches(pattern, text), compiled, "{pattern} on {text}");
        }
    }
}
