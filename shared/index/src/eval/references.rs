//! What `var`, `local`, `module`, `path` and resources stand for.

use std::sync::Arc;

use super::files::CHECKOUT;
use super::value::Value;
use super::{Context, Evaluator, Values, types};
use crate::path;
use crate::syntax::{self, Expr, Step};

impl Evaluator<'_> {
    pub(super) fn reference(&mut self, first: &str, steps: &[Step], context: &Context) -> Value {
        if let Some(bound) = context.get(first) {
            return self.traverse(bound.clone(), steps, context);
        }
        let Some(name) = steps.first().and_then(Step::as_name) else {
            return self.traverse(Value::Unknown, steps, context);
        };
        let (scope, rest) = (context.scope, &steps[1..]);
        let value = match (first, name) {
            ("var", _) => self.once(scope, format!("var.{name}"), |this| this.variable(scope, name)),
            ("local", _) => self.local(scope, name),
            ("module", _) => self.outputs(scope, name, rest),
            ("path", "root") => Value::text("."),
            ("path", "module") => {
                Value::text(&path::relative(self.root(), &self.scopes[scope].module.directory))
            }
            ("path", "cwd") => self.absolute("."),
            ("terraform" | "tofu", "workspace") => Value::text(&self.invocation.workspace),
            ("data" | "ephemeral", _) => {
                let label = rest.first().and_then(Step::as_name).unwrap_or_default();
                return self.resource(first, [name, label], rest.get(1..).unwrap_or_default(), context);
            }
            _ => return self.resource("resource", [first, name], rest, context),
        };
        self.traverse(value, rest, context)
    }

    /// The checkout's own path is not known, so a mark stands for it.
    pub(super) fn absolute(&self, path: &str) -> Value {
        let anchored = path.starts_with(['/', crate::pattern::HOLE]);
        let path = if anchored { path.to_owned() } else { format!("{CHECKOUT}/{}/{path}", self.root()) };
        Value::text(&super::strings::clean(&path))
    }

    fn once(&mut self, scope: usize, key: String, compute: impl FnOnce(&mut Self) -> Value) -> Value {
        if let Some(value) = self.scopes[scope].values.get(&key) {
            return value.clone();
        }
        // A value that refers to itself meets this one.
        self.scopes[scope].values.insert(key.clone(), Value::Unknown);
        let value = compute(self);
        self.scopes[scope].values.insert(key, value.clone());
        value
    }

    pub(super) fn local(&mut self, scope: usize, name: &str) -> Value {
        self.once(scope, format!("local.{name}"), |this| {
            let module = Arc::clone(&this.scopes[scope].module);
            module.local(name).map_or(Value::Unknown, |(block, local)| {
                this.attribute(&block.file, local, &Context::of(scope))
            })
        })
    }

    fn variable(&mut self, scope: usize, name: &str) -> Value {
        let module = Arc::clone(&self.scopes[scope].module);
        let Some(block) = module.find("variable", &[name]) else { return Value::Unknown };
        let context = Context::of(scope);
        let kind = block.attribute("type").map(|kind| &kind.value);
        let given = match self.scopes[scope].call.clone() {
            Some(call) => {
                call.block.attribute(name).map(|given| self.attribute(&call.block.file, given, &call.context))
            }
            None => self.root_value(name, kind),
        };
        let default = self.optional(block, "default", &context).unwrap_or(Value::Unknown);
        let nullable = self.optional(block, "nullable", &context) != Some(Value::Bool(false));
        let value = match given {
            Some(given) => {
                given.each(|given| if *given == Value::Null && !nullable { &default } else { given }.clone())
            }
            None => default,
        };
        kind.map_or_else(|| value.clone(), |kind| self.convert(&value, kind, &context))
    }

    fn root_value(&mut self, name: &str, kind: Option<&Expr>) -> Option<Value> {
        let expression = self.invocation.values.iter().rev().find_map(|values| match values {
            Values::Text(texts) => texts.get(name).map(|text| {
                if types::is_parsed(kind) { syntax::parse_expression(text) } else { Expr::Text(text.clone()) }
            }),
            Values::File(outline) if outline.damage.is_some() => Some(Expr::Unknown),
            Values::File(outline) => {
                outline.attributes.iter().rfind(|given| given.name == name).map(|given| given.value.clone())
            }
        })?;
        Some(self.evaluate(&expression, &Context::default()))
    }

    /// A module call's value. Where the steps name an output, only that one is evaluated.
    fn outputs(&mut self, scope: usize, name: &str, steps: &[Step]) -> Value {
        let Some(position) = self.scopes[scope].module.position("module", &[name]) else {
            return Value::Unknown;
        };
        let Some(children) = self.children(scope, position) else { return Value::Unknown };
        let wanted = steps.get(usize::from(children.is_repeated())).and_then(Step::as_name);
        self.once(scope, format!("module.{name}.{}", wanted.unwrap_or("*")), |this| {
            children.assemble(|child| {
                let module = Arc::clone(&this.scopes[*child].module);
                if !module.damage.is_empty() {
                    return Value::Unknown;
                }
                let outputs = module
                    .of_kind("output")
                    .filter(|output| wanted.is_none_or(|name| name == output.label(0)));
                Value::map(outputs.map(|output| {
                    let value = this.optional(output, "value", &Context::of(*child));
                    (output.label(0).to_owned(), value.unwrap_or(Value::Unknown))
                }))
            })
        })
    }

    /// A resource's attribute is known where the configuration sets it and the outline kept it.
    fn resource(&mut self, kind: &str, labels: [&str; 2], steps: &[Step], context: &Context) -> Value {
        let scope = context.scope;
        let block = self.scopes[scope].module.find(kind, &labels).cloned();
        let known = block.and_then(|block| {
            let repeated = block.attribute("count").or(block.attribute("for_each")).is_some();
            let name = steps.get(usize::from(repeated))?.as_name()?;
            let attribute = block.attribute(name)?;
            Some(self.once(scope, [kind, labels[0], labels[1], name].join("."), |this| {
                this.instances(&block, &Context::of(scope)).assemble(|context| {
                    let value = this.attribute(&block.file, attribute, context);
                    // The provider may compute what is left null.
                    Value::object([(
                        name,
                        value
                            .each(|value| if *value == Value::Null { Value::Unknown } else { value.clone() }),
                    )])
                })
            }))
        });
        self.traverse(known.unwrap_or(Value::Unknown), steps, context)
    }
}
