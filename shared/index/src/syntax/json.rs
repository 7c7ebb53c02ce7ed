//! Outlines of `.tf.json` and `.tfvars.json` files.

use std::collections::HashSet;
use std::fmt;

use hcl_edit::expr::{Expression, Object, ObjectKey};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Block, Fault, Lines, Outline, native, relevance};

pub fn outline(text: &str, whole: bool) -> Outline {
    read(text, |reader, root| {
        reader.outline.whole = whole;
        for (kind, body) in members(root) {
            let mut blocks = Vec::new();
            reader.blocks(&Block { kind, ..Block::default() }, body, None, &mut blocks);
            reader.outline.blocks.append(&mut blocks);
        }
    })
}

pub fn values(text: &str) -> Outline {
    read(text, |reader, root| {
        let mut file = Block::default();
        for (name, value) in members(root) {
            reader.attribute(&mut file, &Block::default(), &name, value);
        }
        reader.outline.attributes = file.attributes;
    })
}

fn read<'a>(text: &'a str, fill: impl FnOnce(&mut Reader<'a>, &'a RawValue)) -> Outline {
    // Raw values keep their position, but only a full parse checks the depth.
    match serde_json::from_str::<Value>(text).and_then(|_| serde_json::from_str::<&RawValue>(text)) {
        Ok(root) => {
            let mut reader = Reader { outline: Outline::default(), text, lines: Lines::new(text) };
            fill(&mut reader, root);
            reader.outline
        }
        Err(error) => {
            let line = u32::try_from(error.line()).unwrap_or(u32::MAX);
            Outline {
                damage: Some(native::damage(Fault::Syntax(error.to_string()), line, text)),
                ..Outline::default()
            }
        }
    }
}

/// How many labels a block has, or `None` if `name` is an attribute of `parent`.
fn label_count(parent: Option<&str>, name: &str) -> Option<usize> {
    match (parent, name) {
        (None | Some("check"), "resource" | "data" | "ephemeral" | "action") => Some(2),
        (None, "module" | "variable" | "output" | "provider" | "check") | (Some("terraform"), "backend") => {
            Some(1)
        }
        (None, _)
        | (Some("terraform"), "cloud" | "required_providers")
        | (Some("resource" | "removed"), "connection")
        | (Some("provider"), "assume_role")
        | (Some("dynamic"), "content") => Some(0),
        (Some("locals" | "module" | "variable" | "output" | "required_providers"), _) => None,
        (_, "dynamic" | "provisioner") => Some(1),
        _ => None,
    }
}

struct Reader<'a> {
    outline: Outline,
    text: &'a str,
    lines: Lines,
}

impl<'a> Reader<'a> {
    fn line(&self, value: &RawValue) -> u32 {
        self.lines.at(value.get().as_ptr().addr() - self.text.as_ptr().addr())
    }

    /// Reads the remaining labels of `header`, then its bodies. `within` is the outermost block and the parent.
    fn blocks(
        &mut self,
        header: &Block,
        value: &'a RawValue,
        within: Option<(&Block, &str)>,
        into: &mut Vec<Block>,
    ) {
        if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(value.get()) {
            for item in items {
                self.blocks(header, item, within, into);
            }
        } else if Some(header.labels.len()) < label_count(within.map(|(_, parent)| parent), &header.kind) {
            for (label, inner) in members(value) {
                let mut header = header.clone();
                header.labels.push(label);
                self.blocks(&header, inner, within, into);
            }
        } else {
            let mut block = Block { line: self.line(value), ..header.clone() };
            let top = within.map(|(top, _)| top).filter(|top| top.kind != "check").unwrap_or(header);
            for (name, inner) in members(value) {
                if label_count(Some(&header.kind), &name).is_some() {
                    let nested = Block { kind: name, ..Block::default() };
                    self.blocks(&nested, inner, Some((top, &header.kind)), &mut block.blocks);
                } else {
                    self.attribute(&mut block, top, &name, inner);
                }
            }
            into.push(block);
        }
    }

    fn attribute(&mut self, block: &mut Block, top: &Block, name: &str, raw: &RawValue) {
        let strings = match (top.kind.as_str(), name) {
            ("variable", "type")
            | ("resource" | "data" | "ephemeral", "provider" | "iterator")
            | ("import", "to" | "provider")
            | ("module", "providers") => Strings::Expressions,
            ("" | "variable", _) => Strings::Literal,
            _ => Strings::Templates,
        };
        let value = expression(&serde_json::from_str(raw.get()).unwrap_or_default(), strings);
        let line = self.line(raw);
        // The tools may read each repeat as a block of its own, where `value` has only the last.
        if self.outline.whole && repeats_a_name(raw) {
            self.outline.damage =
                Outline::unreadable(Fault::Syntax("a name repeats".into()), Some(line)).damage;
        }
        if let Some(mut kept) = relevance::attribute(&mut self.outline, top, name, line, &value) {
            if relevance::is_state_config(top, name) {
                kept.source = Some(value.to_string());
            }
            block.attributes.push(kept);
        }
    }
}

/// What a JSON string means, which depends on where it stands.
#[derive(Clone, Copy)]
enum Strings {
    Literal,
    Templates,
    Expressions,
}

fn expression(value: &Value, strings: Strings) -> Expression {
    let text = |text: &str| {
        let parsed = match strings {
            Strings::Templates if text.contains('{') => native::template_expression(text).ok(),
            Strings::Expressions => hcl_edit::parser::parse_expr(text).ok(),
            _ => None,
        };
        parsed.unwrap_or_else(|| text.into())
    };
    match value {
        Value::Null => Expression::null(),
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_f64().map_or_else(Expression::null, Expression::from),
        Value::String(value) => text(value),
        Value::Array(items) => items.iter().map(|item| expression(item, strings)).collect(),
        Value::Object(entries) => {
            let entries =
                entries.iter().map(|(key, value)| (ObjectKey::from(text(key)), expression(value, strings)));
            entries.collect::<Object>().into()
        }
    }
}

fn repeats_a_name(value: &RawValue) -> bool {
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(value.get()) {
        return items.into_iter().any(repeats_a_name);
    }
    let mut names = HashSet::new();
    members(value).into_iter().any(|(name, inner)| !names.insert(name) || repeats_a_name(inner))
}

/// An object's members in order. A name may repeat, and `//` is a comment.
fn members(value: &RawValue) -> Vec<(String, &RawValue)> {
    struct Members<'a>(Vec<(String, &'a RawValue)>);

    impl<'a> Visitor<'a> for Members<'a> {
        type Value = Self;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
            while let Some(member) = map.next_entry()? {
                self.0.push(member);
            }
            self.0.retain(|(name, _)| name != "//");
            Ok(self)
        }
    }

    impl<'a> Deserialize<'a> for Members<'a> {
        fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_map(Members(Vec::new()))
        }
    }

    serde_json::from_str::<Members>(value.get()).map(|members| members.0).unwrap_or_default()
}
