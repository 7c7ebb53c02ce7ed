//! Converts a variable's value to its declared type, which can add defaults and change its keys.

use super::value::{Entries, Value};
use super::{Context, Evaluator};
use crate::syntax::Expr;

impl Evaluator<'_> {
    pub(super) fn convert(&mut self, value: &Value, kind: &Expr, context: &Context) -> Value {
        value.each(|value| match (kind, value) {
            (_, Value::Unknown | Value::Invalid | Value::Null) => value.clone(),
            (Expr::Reference(name, _), _) => match name.as_str() {
                "string" => Value::text(&value.partial_text()),
                "number" => value.as_number().map_or(Value::Unknown, Value::Number),
                "bool" => value.as_bool().map_or(Value::Unknown, Value::Bool),
                _ => value.clone(),
            },
            (Expr::Call(name, arguments), _) => match (name.as_str(), arguments.as_slice()) {
                ("optional", [inner, ..]) => self.convert(value, inner, context),
                ("list", [inner]) => self.convert_elements(value, inner, context).into_list(),
                ("set", [inner]) => self.convert_elements(value, inner, context).into_list().to_set(),
                ("map", [inner]) => self.convert_elements(value, inner, context).into_map(),
                ("tuple", [Expr::List(kinds)]) => {
                    let element =
                        |(index, kind)| self.convert(&value.index(&Value::count(index)), kind, context);
                    Value::list(kinds.iter().enumerate().map(element))
                }
                ("object", [Expr::Object(fields)]) => Value::map(fields.iter().filter_map(|(name, kind)| {
                    let name = name.as_text()?;
                    Some((name.to_owned(), self.convert_field(&value.field(name), kind, context)))
                })),
                _ => Value::Unknown,
            },
            _ => value.clone(),
        })
    }

    fn convert_elements(&mut self, collection: &Value, kind: &Expr, context: &Context) -> Entries {
        let mut entries = collection.entries();
        self.spend(entries.pairs.len());
        for (_, element) in &mut entries.pairs {
            *element = self.convert(element, kind, context);
        }
        entries
    }

    fn convert_field(&mut self, given: &Value, kind: &Expr, context: &Context) -> Value {
        let filled = match kind {
            Expr::Call(name, arguments) if name == "optional" => given.each(|given| match given {
                Value::Null | Value::Invalid => {
                    arguments.get(1).map_or(Value::Null, |default| self.evaluate(default, context))
                }
                _ => given.clone(),
            }),
            _ => given.clone(),
        };
        self.convert(&filled, kind, context)
    }
}

/// Whether a value given as text, by `-var` or the environment, is parsed as HCL.
pub fn is_parsed(kind: Option<&Expr>) -> bool {
    kind.is_some_and(|kind| !matches!(kind.as_names()[..], ["string" | "number" | "bool"]))
}
