//! Terraform's operators and pure functions. Whatever is not here, or not certain, is unknown.

use std::collections::BTreeSet;

use super::strings;
use super::value::{Entries, Value, combine};
use crate::{limits, pattern};

pub fn call(name: &str, arguments: &[Value]) -> Value {
    combine(arguments, |arguments| {
        if arguments.contains(&Value::Invalid) && !matches!(name, "&&" | "||") {
            return Value::Invalid;
        }
        let result = operator(name, arguments).or_else(|| collection(name, arguments));
        result.or_else(|| strings::call(name, arguments)).unwrap_or(Value::Unknown)
    })
}

fn operator(name: &str, arguments: &[Value]) -> Option<Value> {
    let number = |result: f64| result.is_finite().then_some(Value::Number(result));
    match (name, arguments) {
        ("!", [value]) => Some(Value::Bool(!value.as_bool()?)),
        ("-", [value]) => number(0.0 - value.as_number()?),
        ("==" | "!=", [left, right]) => Some(Value::Bool(equal(left, right)? == (name == "=="))),
        ("&&", _) => logic(false, arguments),
        ("||", _) => logic(true, arguments),
        ("alltrue", [list]) => logic(false, list.as_list()?),
        ("anytrue", [list]) => logic(true, list.as_list()?),
        ("+" | "-" | "*" | "/" | "%" | "<" | "<=" | ">" | ">=" | "min" | "max", [left, right]) => {
            // Terraform's fractions are more precise than these, so only whole numbers are certain.
            left.as_integer().and(right.as_integer())?;
            let (left, right) = (left.as_number()?, right.as_number()?);
            match name {
                "+" => number(left + right),
                "-" => number(left - right),
                "*" => number(left * right + 0.0),
                "/" => number(left / right + 0.0).filter(|result| result.as_integer().is_some()),
                "%" => number(left % right + 0.0),
                "min" => number(left.min(right)),
                "max" => number(left.max(right)),
                "<" => Some(Value::Bool(left < right)),
                "<=" => Some(Value::Bool(left <= right)),
                ">" => Some(Value::Bool(left > right)),
                _ => Some(Value::Bool(left >= right)),
            }
        }
        ("sensitive" | "nonsensitive", [value])
        | ("tostring" | "tonumber" | "tobool", [value @ Value::Null]) => Some(value.clone()),
        ("tostring", [value]) => Some(Value::text(&value.partial_text())),
        ("tonumber", [value]) => number(value.as_number()?),
        ("tobool", [value]) => value.as_bool().map(Value::Bool),
        _ => None,
    }
}

/// `decisive` is the operand that settles the result: true for "or", false for "and".
fn logic(decisive: bool, operands: &[Value]) -> Option<Value> {
    let settled = operands.iter().any(|operand| operand.as_bool() == Some(decisive));
    (settled || operands.iter().all(|operand| operand.as_bool().is_some()))
        .then_some(Value::Bool(settled == decisive))
}

/// Types are not tracked through conversions, so values of different types, and collections, give no answer.
fn equal(left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::Unknown | Value::Invalid | Value::OneOf(_), _)
        | (_, Value::Unknown | Value::Invalid | Value::OneOf(_)) => None,
        (Value::Text(first), Value::Text(second)) if !left.is_known() || !right.is_known() => {
            (!pattern::overlap(first, second)).then_some(false)
        }
        (Value::Null, _)
        | (_, Value::Null)
        | (Value::Bool(_), Value::Bool(_))
        | (Value::Number(_), Value::Number(_))
        | (Value::Text(_), Value::Text(_)) => Some(left == right),
        _ => None,
    }
}

fn chain<'a>(collections: impl IntoIterator<Item = &'a Value>) -> Option<Entries> {
    let mut all = Entries { pairs: Vec::new(), exact: true };
    for collection in collections.into_iter().filter(|collection| **collection != Value::Null) {
        let Entries { pairs, exact } = collection.entries();
        all.pairs.extend(pairs);
        all.exact &= exact;
        if all.pairs.len() > limits::VALUE_WEIGHT {
            return None;
        }
    }
    Some(all)
}

fn flatten(value: &Value, into: &mut Entries) {
    match value {
        Value::List(list) | Value::Set(list) => list.items.iter().for_each(|item| flatten(item, into)),
        Value::OneOf(_) => {
            into.exact = false;
            value.alternatives().iter().for_each(|choice| flatten(choice, into));
        }
        Value::Some(some) => {
            // It may be a list to open, or a map to keep whole.
            into.exact = false;
            if some.items.iter().any(|(key, element)| *key != Value::Unknown && key != element) {
                into.pairs.push((Value::Unknown, value.clone()));
            }
            some.items.iter().for_each(|(_, item)| flatten(item, into));
        }
        _ => {
            into.exact &= *value != Value::Unknown;
            into.pairs.push((Value::Unknown, value.clone()));
        }
    }
}

/// The first argument that `is_empty` rejects; all that may be first where it cannot tell.
pub fn first(arguments: impl IntoIterator<Item = Value>, is_empty: impl Fn(&Value) -> Option<bool>) -> Value {
    let mut candidates = Vec::new();
    for argument in arguments {
        let choices = argument.alternatives();
        candidates.extend(choices.iter().filter(|choice| is_empty(choice) != Some(true)).cloned());
        if choices.iter().all(|choice| is_empty(choice) == Some(false)) {
            return Value::one_of(candidates);
        }
    }
    Value::one_of(candidates.into_iter().chain([Value::Invalid]))
}

fn is_blank(value: &Value) -> Option<bool> {
    match value {
        Value::Unknown | Value::Invalid | Value::OneOf(_) => None,
        Value::Text(text) => Some(text.is_empty()),
        _ => Some(*value == Value::Null),
    }
}

fn collection(name: &str, arguments: &[Value]) -> Option<Value> {
    Some(match (name, arguments) {
        ("tolist" | "tomap" | "toset", [Value::Null]) => Value::Null,
        ("tolist" | "values", [value]) => value.entries().into_list(),
        ("tomap", [value]) => value.clone(),
        ("toset", [value]) => value.to_set(),
        ("keys", [map]) => {
            let Entries { pairs, exact } = map.entries();
            Entries { pairs: pairs.into_iter().map(|(key, _)| (Value::Unknown, key)).collect(), exact }
                .into_list()
        }
        ("length", [Value::List(list) | Value::Set(list)]) => Value::count(list.items.len()),
        ("length", [Value::Map(map)]) => Value::count(map.items.len()),
        ("concat", _) => chain(arguments)?.into_list(),
        ("setunion", _) => chain(arguments)?.into_list().to_set(),
        ("merge", _) => chain(arguments)?.into_map(),
        ("flatten", [list]) => {
            let mut flat = Entries { pairs: Vec::new(), exact: true };
            flatten(list, &mut flat);
            flat.into_list()
        }
        ("lookup", [map, key]) => map.index(key),
        ("lookup", [Value::Unknown, _, default]) => Value::one_of([Value::Unknown, default.clone()]),
        ("lookup", [map, key, default]) => {
            map.index(key).each(|found| if *found == Value::Invalid { default } else { found }.clone())
        }
        ("element", [list, index]) => match (list.as_list(), index.as_index()) {
            (Some(items), Some(index)) => items.get(index.checked_rem(items.len())?)?.clone(),
            _ => list.index(&Value::Unknown),
        },
        ("one", [list]) => match list.as_list()? {
            [] => Value::Null,
            [only] => only.clone(),
            _ => Value::Invalid,
        },
        ("coalesce", _) => first(arguments.iter().cloned(), is_blank),
        ("coalescelist", _) => first(arguments.iter().cloned(), |list| Some(list.as_list()?.is_empty())),
        ("contains", [list, wanted]) => {
            let equal = |item| equal(item, wanted).map_or(Value::Unknown, Value::Bool);
            logic(true, &list.as_list()?.iter().map(equal).collect::<Vec<_>>())?
        }
        ("compact", [list]) => {
            let Entries { mut pairs, exact } = list.entries();
            pairs.retain(|(_, item)| is_blank(item) != Some(true));
            Entries { exact: exact && pairs.iter().all(|(_, item)| is_blank(item).is_some()), pairs }
                .into_list()
        }
        ("zipmap", [keys, values]) => {
            let pairs = keys.as_list()?.iter().cloned().zip(values.as_list()?.iter().cloned());
            Entries { pairs: pairs.collect(), exact: true }.into_map()
        }
        _ => return sequence(name, arguments),
    })
}

/// Functions that pick from a list or make one.
fn sequence(name: &str, arguments: &[Value]) -> Option<Value> {
    let texts = |list: &Value| -> Option<Vec<String>> {
        let text = |item: &Value| if matches!(item, Value::Text(_)) { item.known_text() } else { None };
        list.as_list()?.iter().map(text).collect()
    };
    let list_of = |texts: Vec<String>| Value::list(texts.iter().map(|text| Value::text(text)));
    let exact = || match (name, arguments) {
        ("reverse", [list]) => Some(Value::list(list.as_list()?.iter().rev().cloned())),
        ("slice", [list, start, end]) => {
            Some(Value::list(list.as_list()?.get(start.as_index()?..end.as_index()?)?.to_vec()))
        }
        ("sort", [list]) => texts(list).map(|mut texts| {
            texts.sort();
            list_of(texts)
        }),
        ("distinct", [list]) => texts(list).map(|mut texts| {
            let mut seen = BTreeSet::new();
            texts.retain(|text| seen.insert(text.clone()));
            list_of(texts)
        }),
        ("setsubtract" | "setintersection", [left, right]) => {
            let (mut left, right) = (texts(left)?, BTreeSet::from_iter(texts(right)?));
            left.retain(|text| right.contains(text) == (name == "setintersection"));
            Some(list_of(left).to_set())
        }
        _ => None,
    };
    match (name, arguments) {
        ("reverse" | "slice" | "sort" | "distinct", [list, ..]) => {
            exact().or_else(|| Some(Entries { exact: false, ..list.entries() }.into_list()))
        }
        ("setsubtract" | "setintersection", [set, ..]) => {
            exact().or_else(|| Some(Entries { exact: false, ..set.entries() }.into_list().to_set()))
        }
        ("range", [end]) => range(0, end.as_index()?),
        ("range", [start, end]) => range(start.as_index()?, end.as_index()?),
        ("setproduct", _) => product(arguments),
        _ => None,
    }
}

fn range(start: usize, end: usize) -> Option<Value> {
    /// Terraform refuses a longer one.
    const LONGEST: usize = 1024;
    (end.checked_sub(start)? <= LONGEST).then(|| Value::list((start..end).map(Value::count)))
}

fn product(factors: &[Value]) -> Option<Value> {
    let mut rows = vec![Vec::new()];
    for factor in factors {
        let items = factor.entries().pairs;
        if rows.len().saturating_mul(items.len()).saturating_mul(factors.len()) > limits::VALUE_WEIGHT {
            return None;
        }
        let extend = |row: Vec<Value>| {
            items.iter().map(move |(_, item)| [&row[..], std::slice::from_ref(item)].concat())
        };
        rows = rows.into_iter().flat_map(extend).collect();
    }
    let rows = Value::list(rows.into_iter().map(Value::list));
    Some(if factors.iter().all(|factor| matches!(factor, Value::List(_))) { rows } else { rows.to_set() })
}
