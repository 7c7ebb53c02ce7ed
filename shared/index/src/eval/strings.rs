//! Terraform's functions of strings.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::bytes::{Captures, Match, Regex, RegexBuilder};

use super::value::{Value, combine};
use crate::limits;
use crate::pattern::{self, HOLE};

pub fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    partly_known(name, arguments).or_else(|| {
        let texts: Vec<_> = arguments.iter().map(Value::known_text).collect::<Option<_>>()?;
        known(name, &texts.iter().map(String::as_str).collect::<Vec<_>>())
    })
}

pub fn concatenate(parts: &[Value]) -> Value {
    join("", parts)
}

fn join(separator: &str, parts: &[Value]) -> Value {
    if parts.iter().map(|part| part.weight() + separator.len() / 16).sum::<usize>() > limits::VALUE_WEIGHT {
        return Value::Unknown;
    }
    combine(parts, |parts| {
        Value::text(&parts.iter().map(Value::partial_text).collect::<Vec<_>>().join(separator))
    })
}

/// The functions through which the known parts of a string survive.
fn partly_known(name: &str, arguments: &[Value]) -> Option<Value> {
    let text = match (name, arguments) {
        ("join", [separator, list]) => return Some(join(&separator.partial_text(), list.as_list()?)),
        ("format", [layout, rest @ ..]) => return format(&layout.known_text()?, rest),
        ("formatlist", [layout, rest @ ..]) => return format_list(&layout.known_text()?, rest),
        ("lower", [text]) => text.partial_text().to_lowercase(),
        ("upper", [text]) => text.partial_text().to_uppercase(),
        ("pathexpand", [text]) => text.partial_text(),
        ("trimspace", [text]) => text.partial_text().trim().to_owned(),
        ("chomp", [text]) => text.partial_text().trim_end_matches(['\r', '\n']).to_owned(),
        _ => return None,
    };
    Some(Value::text(&text))
}

fn known(name: &str, arguments: &[&str]) -> Option<Value> {
    Some(match (name, arguments) {
        ("trimprefix", [text, prefix]) => Value::text(text.strip_prefix(prefix).unwrap_or(text)),
        ("trimsuffix", [text, suffix]) => Value::text(text.strip_suffix(suffix).unwrap_or(text)),
        ("trim", [text, set]) => Value::text(text.trim_matches(|character| set.contains(character))),
        ("startswith", [text, prefix]) => Value::Bool(text.starts_with(prefix)),
        ("endswith", [text, suffix]) => Value::Bool(text.ends_with(suffix)),
        ("strcontains", [text, part]) => Value::Bool(text.contains(part)),
        ("split", [separator, text]) if !separator.is_empty() => {
            Value::list(text.split(separator).map(Value::text))
        }
        // Terraform counts grapheme clusters, which are bytes only here.
        ("length", [text]) if text.is_ascii() && !text.contains('\r') => Value::count(text.len()),
        ("substr", [text, offset, length]) if text.is_ascii() => {
            let (offset, length): (isize, isize) = (offset.parse().ok()?, length.parse().ok()?);
            let start =
                if offset < 0 { text.len().checked_add_signed(offset)? } else { offset.unsigned_abs() };
            let rest = text.get(start..)?;
            Value::text(usize::try_from(length).ok().and_then(|length| rest.get(..length)).unwrap_or(rest))
        }
        ("basename", [path]) if !path.trim_end_matches('/').is_empty() => {
            Value::text(crate::path::name(path.trim_end_matches('/')))
        }
        ("dirname", [path]) => Value::text(&clean(path.rfind('/').map_or("", |slash| &path[..=slash]))),
        ("replace", [text, from, to]) => replace(text, from, to)?,
        // These expressions match bytes and Go's match characters, which agree only for ASCII.
        ("regex", [expression, text]) if text.is_ascii() => {
            let expression = regex(expression)?;
            expression.captures(text.as_bytes()).map_or(Value::Invalid, |found| captured(&expression, &found))
        }
        ("regexall", [expression, text]) if text.is_ascii() => {
            let expression = regex(expression)?;
            Value::list(expression.captures_iter(text.as_bytes()).map(|found| captured(&expression, &found)))
        }
        ("yamldecode", [text]) => super::yaml::decode(text.trim_start_matches('\u{feff}'))?,
        ("jsondecode", [text]) => Value::from(&serde_json::from_str(text).ok()?),
        _ => return None,
    })
}

/// Go's `filepath.Clean`.
pub fn clean(path: &str) -> String {
    let mut kept: Vec<&str> = Vec::new();
    for segment in crate::path::segments(path) {
        if segment != ".." || kept.pop_if(|last| *last != ".." && !pattern::has_holes(last)).is_none() {
            kept.push(segment);
        }
    }
    match (path.starts_with('/'), kept.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
}

pub const KEPT_EXPRESSIONS: usize = 256;

/// Compiles an expression, unless this thread did so lately: a loop uses the same one many times.
fn regex(expression: &str) -> Option<Rc<Regex>> {
    thread_local! {
        static RECENT: RefCell<HashMap<String, Option<Rc<Regex>>>> = RefCell::default();
    }
    RECENT.with_borrow_mut(|recent| {
        if recent.len() > KEPT_EXPRESSIONS {
            recent.clear();
        }
        let compile =
            || RegexBuilder::new(expression).unicode(false).size_limit(1 << 20).build().ok().map(Rc::new);
        recent.entry(expression.to_owned()).or_insert_with(compile).clone()
    })
}

/// The regular expression that a call would compile.
pub fn expression_in(name: &str, arguments: &[Value]) -> Option<String> {
    match (name, arguments) {
        ("regex" | "regexall", [expression, _]) => expression.known_text(),
        ("replace", [_, from, _]) => from.known_text().filter(|from| from.starts_with('/')),
        _ => None,
    }
}

fn captured(expression: &Regex, found: &Captures) -> Value {
    let text = |group: Option<Match>| {
        group.map_or(Value::Null, |group| Value::text(&String::from_utf8_lossy(group.as_bytes())))
    };
    let names: Vec<_> = expression.capture_names().flatten().collect();
    if !names.is_empty() {
        Value::map(names.into_iter().map(|name| (name.to_owned(), text(found.name(name)))))
    } else if found.len() > 1 {
        Value::list(found.iter().skip(1).map(text))
    } else {
        text(found.get(0))
    }
}

fn replace(text: &str, from: &str, to: &str) -> Option<Value> {
    if (text.len() + 1).saturating_mul(to.len()) / 16 > limits::VALUE_WEIGHT {
        return None;
    }
    Some(match from.strip_prefix('/').and_then(|from| from.strip_suffix('/')) {
        Some(expression) => {
            let expression = regex(expression).filter(|_| text.is_ascii())?;
            Value::text(&String::from_utf8_lossy(&expression.replace_all(text.as_bytes(), to.as_bytes())))
        }
        None => Value::text(&text.replace(from, to)),
    })
}

fn format(layout: &str, arguments: &[Value]) -> Option<Value> {
    let (mut parts, mut rest, mut next) = (Vec::new(), layout, 0);
    while let Some((before, after)) = rest.split_once('%') {
        parts.push(Value::text(before));
        let end = after.find(|character: char| character.is_ascii_alphabetic() || character == '%')?;
        let (mut flags, verb) = (&after[..end], &after[end..=end]);
        rest = &after[end + 1..];
        if verb == "%" {
            parts.push(Value::text("%"));
            continue;
        }
        if let Some((before, position)) = flags.strip_suffix(']').and_then(|flags| flags.split_once('[')) {
            (flags, next) = (before, position.parse::<usize>().ok()?.checked_sub(1)?);
        }
        let argument = arguments.get(next)?;
        next += 1;
        let padding = flags.strip_prefix('0').and_then(|width| width.parse::<u8>().ok());
        parts.push(match (verb, padding, argument.as_integer()) {
            ("d", Some(width), Some(number)) => {
                Value::text(&format!("{number:0width$}", width = width.into()))
            }
            ("d", _, Some(number)) if flags.is_empty() => Value::text(&number.to_string()),
            ("s" | "v", ..) if flags.is_empty() => argument.clone(),
            _ => Value::text(&HOLE.to_string()),
        });
    }
    parts.push(Value::text(rest));
    Some(concatenate(&parts))
}

fn format_list(layout: &str, arguments: &[Value]) -> Option<Value> {
    if arguments.iter().any(|argument| matches!(argument, Value::Unknown | Value::Some(_))) {
        let any = |argument: &Value| match argument {
            Value::List(_) | Value::Set(_) | Value::Some(_) => argument.index(&Value::Unknown),
            _ => argument.clone(),
        };
        return Some(Value::some([(
            Value::Unknown,
            format(layout, &arguments.iter().map(any).collect::<Vec<_>>())?,
        )]));
    }
    let length = arguments.iter().find_map(Value::as_list).map_or(1, <[Value]>::len);
    let row = |index| {
        let pick =
            |argument: &Value| argument.as_list().map_or(Some(argument), |list| list.get(index)).cloned();
        format(layout, &arguments.iter().map(pick).collect::<Option<Vec<_>>>()?)
    };
    (0..length).map(row).collect::<Option<Vec<_>>>().map(Value::list)
}
