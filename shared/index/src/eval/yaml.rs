//! `yamldecode`. Parsers disagree about some unquoted scalars, so those are unknown.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarStyle};

use super::value::{Entries, Value};

struct Open {
    anchor: usize,
    /// A mapping's keys and values alternate.
    items: Vec<Value>,
}

pub fn decode(text: &str) -> Option<Value> {
    let mut anchors = HashMap::new();
    let mut open = vec![Open { anchor: 0, items: Vec::new() }];
    for event in Parser::new_from_str(text) {
        let (anchor, value) = match event.ok()?.0 {
            Event::Scalar { value, style, anchor_id, tag: None, .. } => (
                anchor_id,
                if matches!(style, ScalarStyle::Plain { .. }) { plain(&value) } else { Value::text(&value) },
            ),
            Event::Scalar { anchor_id, .. } => (anchor_id, Value::Unknown),
            Event::Alias { anchor_id, .. } => (0, anchors.get(&anchor_id).cloned()?),
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                open.push(Open { anchor: anchor_id, items: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } => open.pop().map(|list| (list.anchor, Value::list(list.items)))?,
            Event::MappingEnd { .. } => open.pop().map(|map| (map.anchor, mapping(&map.items)))?,
            _ => continue,
        };
        anchors.insert(anchor, value.clone());
        open.last_mut()?.items.push(value);
    }
    <[Value; 1]>::try_from(open.pop()?.items).ok().map(|[document]| document)
}

fn mapping(items: &[Value]) -> Value {
    let mut entries = Entries { pairs: Vec::new(), exact: true };
    for [key, value] in items.as_chunks().0 {
        if *key != Value::text("<<") {
            entries.pairs.push((key.clone(), value.clone()));
        } else if let (Value::Map(_), true) = (value, entries.pairs.is_empty()) {
            entries = value.entries();
        } else {
            // Which side wins is not agreed for a merge that comes later, or merges a list.
            return Value::Unknown;
        }
    }
    entries.into_map()
}

fn plain(text: &str) -> Value {
    let looks_numeric = text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first))
        && text
            .chars()
            .all(|character| character.is_ascii_hexdigit() || "+-._:xXoOtTzZ iInN".contains(character))
        && text
            .contains(|character: char| character.is_ascii_digit() || character.eq_ignore_ascii_case(&'n'));
    match text {
        "" | "~" | "null" => Value::Null,
        "true" | "false" => Value::Bool(text == "true"),
        _ if ["y", "n", "yes", "no", "on", "off", "true", "false", "null"]
            .contains(&&*text.to_lowercase()) =>
        {
            Value::Unknown
        }
        _ if looks_numeric => {
            let number = Value::text(text).as_number().map(Value::Number);
            number.filter(|number| number.partial_text() == text).unwrap_or(Value::Unknown)
        }
        _ => Value::text(text),
    }
}
