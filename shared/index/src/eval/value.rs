//! Values that may be known only in part.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::limits;
use crate::pattern::{self, HOLE};

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Unknown,
    /// Terraform would report an error here, which `try` and `can` notice. Elsewhere it is unknown.
    Invalid,
    Null,
    Bool(bool),
    Number(f64),
    /// May have holes.
    Text(Rc<str>),
    List(Rc<Measured<Vec<Value>>>),
    /// Sorted, and wholly known.
    Set(Rc<Measured<Vec<Value>>>),
    Map(Rc<Measured<BTreeMap<String, Value>>>),
    /// A collection that has some of these keys and elements, any number of times.
    Some(Rc<Measured<Vec<(Value, Value)>>>),
    OneOf(Rc<Measured<Vec<Value>>>),
}

/// Values share their parts, so a walk could take exponential time without these totals.
#[derive(Debug, PartialEq)]
pub struct Measured<T> {
    weight: usize,
    known: bool,
    pub items: T,
}

fn measure<'a>(values: impl Iterator<Item = &'a Value>) -> (usize, bool) {
    let (weight, known) =
        values.fold((1, true), |(weight, known), value| (weight + value.weight(), known && value.is_known()));
    // The surcharge compounds with each level, so the limit on weight also bounds depth.
    (weight + weight / 64, known)
}

fn collection<T>((weight, known): (usize, bool), items: T, wrap: fn(Rc<Measured<T>>) -> Value) -> Value {
    if weight > limits::VALUE_WEIGHT {
        Value::Unknown
    } else {
        wrap(Rc::new(Measured { weight, known, items }))
    }
}

/// A collection's keys and elements.
pub struct Entries {
    pub pairs: Vec<(Value, Value)>,
    /// Each pair is there exactly once.
    pub exact: bool,
}

impl Entries {
    pub fn into_list(self) -> Value {
        let values = self.pairs.into_iter().map(|(_, value)| value);
        if self.exact {
            Value::list(values)
        } else {
            Value::some(values.map(|value| (Value::Unknown, value)))
        }
    }

    pub fn into_map(self) -> Value {
        let keys: Option<Vec<_>> = self.pairs.iter().map(|(key, _)| key.known_text()).collect();
        match keys {
            Some(keys) if self.exact => {
                Value::map(keys.into_iter().zip(self.pairs.into_iter().map(|pair| pair.1)))
            }
            _ => Value::some(self.pairs),
        }
    }
}

impl Value {
    pub fn text(text: &str) -> Self {
        let blank = !text.is_empty() && text.chars().all(|character| character == HOLE);
        if blank || text.len() / 16 > limits::VALUE_WEIGHT { Self::Unknown } else { Self::Text(text.into()) }
    }

    pub fn count(count: usize) -> Self {
        u32::try_from(count).map_or(Self::Unknown, |count| Self::Number(count.into()))
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        collection(measure(items.iter()), items, Self::List)
    }

    pub fn map(entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        let items: BTreeMap<_, _> = entries.into_iter().collect();
        collection(measure(items.values()), items, Self::Map)
    }

    pub fn object<const N: usize>(entries: [(&str, Self); N]) -> Self {
        Self::map(entries.map(|(name, value)| (name.to_owned(), value)))
    }

    pub fn some(pairs: impl IntoIterator<Item = (Self, Self)>) -> Self {
        let items: Vec<_> = pairs.into_iter().collect();
        let (weight, _) = measure(items.iter().flat_map(|(key, value)| [key, value]));
        collection((weight, false), items, Self::Some)
    }

    pub fn one_of(values: impl IntoIterator<Item = Self>) -> Self {
        let mut items = Vec::new();
        for value in values {
            for alternative in value.alternatives() {
                if !items.contains(alternative) {
                    items.push(alternative.clone());
                }
            }
            if items.len() > limits::ALTERNATIVES {
                return Self::Unknown;
            }
        }
        if items.len() < 2 {
            return items.pop().unwrap_or(Self::Invalid);
        }
        collection((measure(items.iter()).0, false), items, Self::OneOf)
    }

    pub fn to_set(&self) -> Self {
        let Entries { pairs, exact } = self.entries();
        let mut items: Vec<_> = pairs.into_iter().map(|(_, value)| value).collect();
        // Only sets of strings have an order that is simple to reproduce.
        if !exact || !items.iter().all(|item| matches!(item, Self::Text(_)) && item.is_known()) {
            return Self::some(items.into_iter().map(|item| (item.clone(), item)));
        }
        items.sort_by_cached_key(Self::partial_text);
        items.dedup();
        collection(measure(items.iter()), items, Self::Set)
    }

    pub fn weight(&self) -> usize {
        match self {
            Self::Text(text) => 1 + text.len() / 16,
            Self::List(list) | Self::Set(list) | Self::OneOf(list) => list.weight,
            Self::Map(map) => map.weight,
            Self::Some(some) => some.weight,
            _ => 1,
        }
    }

    pub fn is_known(&self) -> bool {
        match self {
            Self::Unknown | Self::Invalid | Self::Some(_) | Self::OneOf(_) => false,
            Self::Null | Self::Bool(_) | Self::Number(_) | Self::Set(_) => true,
            Self::Text(text) => !pattern::has_holes(text),
            Self::List(list) => list.known,
            Self::Map(map) => map.known,
        }
    }

    pub fn alternatives(&self) -> &[Self] {
        if let Self::OneOf(choices) = self { &choices.items } else { std::slice::from_ref(self) }
    }

    /// Applies `change` to each value that this one may be.
    pub fn each(&self, mut change: impl FnMut(&Self) -> Self) -> Self {
        if let Self::OneOf(choices) = self {
            Self::one_of(choices.items.iter().map(change))
        } else {
            change(self)
        }
    }

    /// The value as a template would insert it, with holes for what is not known.
    pub fn partial_text(&self) -> String {
        match self {
            Self::Text(text) => text.to_string(),
            Self::Bool(value) => value.to_string(),
            Self::Number(value) => value.to_string(),
            _ => HOLE.to_string(),
        }
    }

    pub fn known_text(&self) -> Option<String> {
        Some(self.partial_text()).filter(|text| !pattern::has_holes(text))
    }

    /// Each string that this value may be. Null gives none.
    pub fn texts(&self) -> Vec<String> {
        self.assume_valid()
            .alternatives()
            .iter()
            .filter(|value| **value != Self::Null)
            .map(Self::partial_text)
            .collect()
    }

    /// Every string at any depth, with a lone hole for each unknown value.
    pub fn leaves(&self, into: &mut Vec<String>) {
        match self {
            Self::Null | Self::Bool(_) | Self::Number(_) => {}
            Self::Unknown | Self::Invalid | Self::Text(_) => into.push(self.partial_text()),
            Self::OneOf(_) => {
                self.assume_valid().alternatives().iter().for_each(|choice| choice.leaves(into));
            }
            _ => self.entries().pairs.iter().for_each(|(_, value)| value.leaves(into)),
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Number(value) => Some(*value),
            Self::Text(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        self.as_number()?.to_string().parse().ok()
    }

    pub fn as_index(&self) -> Option<usize> {
        self.as_integer()?.try_into().ok()
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(list) | Self::Set(list) = self { Some(&list.items) } else { None }
    }

    pub fn entries(&self) -> Entries {
        let (pairs, exact) = match self {
            Self::List(list) => ((0..).map(Self::count).zip(list.items.iter().cloned()).collect(), true),
            Self::Set(set) => (set.items.iter().map(|item| (item.clone(), item.clone())).collect(), true),
            Self::Map(map) => {
                (map.items.iter().map(|(key, value)| (Self::text(key), value.clone())).collect(), true)
            }
            Self::Some(some) => (some.items.clone(), false),
            Self::OneOf(_) => (
                self.assume_valid().alternatives().iter().flat_map(|choice| choice.entries().pairs).collect(),
                false,
            ),
            Self::Invalid => (vec![(Self::Invalid, Self::Invalid)], false),
            _ => (vec![(Self::Unknown, Self::Unknown)], false),
        };
        Entries { pairs, exact }
    }

    pub fn field(&self, name: &str) -> Self {
        match self {
            Self::Map(map) => map.items.get(name).cloned().unwrap_or(Self::Invalid),
            _ => self.index(&Self::text(name)),
        }
    }

    pub fn index(&self, key: &Self) -> Self {
        self.each(|collection| key.each(|key| collection.index_plainly(key)))
    }

    fn index_plainly(&self, key: &Self) -> Self {
        match (self, key.known_text()) {
            (Self::Unknown, _) => Self::Unknown,
            (Self::Map(_), Some(name)) => self.field(&name),
            (Self::List(list), Some(_)) => {
                key.as_index().and_then(|index| list.items.get(index)).cloned().unwrap_or(Self::Invalid)
            }
            (Self::Map(_) | Self::List(_) | Self::Set(_) | Self::Some(_), _) => {
                let wanted = key.partial_text();
                let could_be = |key: &Self| key.texts().iter().any(|key| pattern::overlap(key, &wanted));
                let found = self.entries().pairs.into_iter().filter(|(key, _)| could_be(key));
                // The key may also be absent, and `try` must not take the rest for certain.
                Self::one_of(found.map(|(_, value)| value).chain([Self::Invalid]))
            }
            _ => Self::Invalid,
        }
    }

    /// Drops the alternatives that would fail the plan, if any other is left.
    fn assume_valid(&self) -> Self {
        if !matches!(self, Self::OneOf(_)) {
            return self.clone();
        }
        Self::one_of(self.alternatives().iter().filter(|value| **value != Self::Invalid).cloned())
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => number.as_f64().map_or(Self::Unknown, Self::Number),
            Json::String(text) => Self::text(text),
            Json::Array(items) => Self::list(items.iter().map(Self::from)),
            Json::Object(entries) => {
                Self::map(entries.iter().map(|(key, value)| (key.clone(), value.into())))
            }
        }
    }
}

/// Applies `function` to each combination of the arguments' alternatives.
/// One that would fail the plan stays an alternative of its own.
pub fn combine(arguments: &[Value], mut function: impl FnMut(&[Value]) -> Value) -> Value {
    if !arguments.iter().any(|argument| matches!(argument, Value::OneOf(_))) {
        return function(arguments);
    }
    let total =
        arguments.iter().fold(1_usize, |total, argument| total.saturating_mul(argument.alternatives().len()));
    if total > limits::ALTERNATIVES {
        let blurred = |argument: &Value| {
            if argument.alternatives().len() > 1 { Value::Unknown } else { argument.clone() }
        };
        return function(&arguments.iter().map(blurred).collect::<Vec<_>>());
    }
    Value::one_of((0..total).map(|mut combination| {
        let mut failed = false;
        let pick = |argument: &Value| {
            let choices = argument.alternatives();
            let chosen = choices[combination % choices.len()].clone();
            combination /= choices.len();
            failed |= choices.len() > 1 && chosen == Value::Invalid;
            chosen
        };
        let chosen: Vec<_> = arguments.iter().map(pick).collect();
        if failed { Value::Invalid } else { function(&chosen) }
    }))
}
