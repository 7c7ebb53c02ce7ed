//! Evaluates expressions.

use std::collections::BTreeMap;

use super::value::{Entries, Value};
use super::{Context, Evaluator, functions, strings};
use crate::syntax::{Expr, FILE_FUNCTIONS, For, OPAQUE, Step};

/// What compiling a regular expression counts for.
const COMPILATION_STEPS: usize = 2_000;

impl Evaluator<'_> {
    pub(super) fn evaluate(&mut self, expression: &Expr, context: &Context) -> Value {
        if !self.spend(1) {
            return Value::Unknown;
        }
        self.depth += 1;
        let value = match expression {
            Expr::Unknown | Expr::Spread(_) => Value::Unknown,
            Expr::Null => Value::Null,
            Expr::Bool(value) => Value::Bool(*value),
            Expr::Number(value) => Value::Number(*value),
            Expr::Text(text) => Value::text(text),
            Expr::Template(parts) => {
                let parts = self.evaluate_all(parts, context);
                // Elsewhere an invalid part is a hole, in case it is this evaluator that is wrong.
                let fails = self.is_idle(context) && parts.contains(&Value::Invalid);
                let text = if fails { Value::Invalid } else { strings::concatenate(&parts) };
                self.spend(text.weight());
                text
            }
            Expr::List(items) => Value::list(self.evaluate_all(items, context)),
            Expr::Object(entries) => {
                let pair = |(key, value): &(Expr, Expr)| {
                    (self.evaluate(key, context), self.evaluate(value, context))
                };
                Entries { pairs: entries.iter().map(pair).collect(), exact: true }.into_map()
            }
            Expr::Reference(name, steps) => self.reference(name, steps, context),
            Expr::Traversal(start, steps) => {
                let start = self.evaluate(start, context);
                self.traverse(start, steps, context)
            }
            Expr::Call(name, arguments) => self.call(name, arguments, context),
            Expr::Conditional(parts) => self.choose(parts, context),
            Expr::For(repeat) => self.repeat(repeat, context),
        };
        self.depth -= 1;
        value
    }

    fn choose(&mut self, [condition, branches @ ..]: &[Expr; 3], context: &Context) -> Value {
        if let Some(condition) = self.evaluate(condition, context).as_bool() {
            return self.evaluate(&branches[usize::from(!condition)], context);
        }
        // The condition itself may fail, which `try` would notice.
        let either = Value::one_of(self.evaluate_all(branches, context).into_iter().chain([Value::Invalid]));
        self.spend(either.weight() / 16);
        either
    }

    fn evaluate_all(&mut self, expressions: &[Expr], context: &Context) -> Vec<Value> {
        expressions.iter().map(|expression| self.evaluate(expression, context)).collect()
    }

    pub(super) fn traverse(&mut self, mut value: Value, steps: &[Step], context: &Context) -> Value {
        for (position, step) in steps.iter().enumerate() {
            let rest = &steps[position + 1..];
            let within = match step {
                Step::Name(name) => {
                    value = value.field(name);
                    continue;
                }
                Step::Index(key) => {
                    let key = self.evaluate(key, context);
                    if !key.is_known() || !matches!(value, Value::List(_) | Value::Map(_)) {
                        self.spend(value.weight() / 16);
                    }
                    value = value.index(&key);
                    continue;
                }
                Step::Splat => rest.len(),
                Step::NameSplat => rest.iter().take_while(|step| matches!(step, Step::Name(_))).count(),
            };
            let list = value.each(|value| self.splat(value, &rest[..within], context));
            return self.traverse(list, &rest[within..], context);
        }
        value
    }

    fn splat(&mut self, value: &Value, steps: &[Step], context: &Context) -> Value {
        let mut entries = match value {
            Value::Null => return Value::list([]),
            Value::List(_) | Value::Set(_) | Value::Some(_) | Value::Unknown | Value::Invalid => {
                value.entries()
            }
            _ => Value::list([value.clone()]).entries(),
        };
        self.depth += 1;
        for (_, element) in &mut entries.pairs {
            *element =
                if self.spend(1) { self.traverse(element.clone(), steps, context) } else { Value::Unknown };
        }
        self.depth -= 1;
        entries.into_list()
    }

    fn call(&mut self, name: &str, expressions: &[Expr], context: &Context) -> Value {
        let fails = |value: &Value| {
            if *value == Value::Invalid { Some(true) } else { value.is_known().then_some(false) }
        };
        let mut arguments = Vec::new();
        for expression in expressions {
            let Expr::Spread(list) = expression else {
                arguments.push(self.evaluate(expression, context));
                continue;
            };
            let Entries { pairs, exact } = self.evaluate(list, context).entries();
            let spread = pairs.into_iter().map(|(_, value)| value);
            match name {
                _ if exact => arguments.extend(spread),
                "merge" | "concat" | "setunion" => {
                    arguments.push(Value::some(spread.flat_map(|part| part.entries().pairs)));
                }
                _ if FILE_FUNCTIONS.contains(&name) => arguments.extend([Value::Unknown, Value::Unknown]),
                _ => return Value::Unknown,
            }
        }
        if strings::expression_in(name, &arguments).is_some_and(|expression| self.compiled.insert(expression))
        {
            self.spend(COMPILATION_STEPS);
            if self.compiled.len() > strings::KEPT_EXPRESSIONS {
                self.compiled.clear();
            }
        }
        let value = match (name, arguments.as_slice()) {
            ("try", _) => return functions::first(arguments, fails),
            ("can", [value]) => {
                value.each(|value| fails(value).map_or(Value::Unknown, |fails| Value::Bool(!fails)))
            }
            ("abspath", [path]) => path.each(|path| self.absolute(&path.partial_text())),
            ("templatestring", [template, variables]) => self.render(template, variables, context),
            (OPAQUE, _) => {
                let site = self.site.clone();
                for argument in &arguments {
                    self.note_evident_paths(argument, &site);
                }
                Value::Unknown
            }
            _ if FILE_FUNCTIONS.contains(&name) => self.file_function(name, &arguments, context),
            ("lookup" | "element", [Value::List(_) | Value::Map(_), key, ..]) if key.is_known() => {
                return functions::call(name, &arguments);
            }
            _ => functions::call(name, &arguments),
        };
        self.spend(arguments.iter().chain([&value]).map(Value::weight).sum::<usize>() / 16);
        value
    }

    fn repeat(&mut self, repeat: &For, context: &Context) -> Value {
        let source = self.evaluate(&repeat.collection, context).entries();
        let mut result = Entries { pairs: Vec::new(), exact: source.exact };
        for (key, value) in source.pairs {
            if !self.spend(1) {
                return Value::Unknown;
            }
            let mut inner = context.with(&repeat.value_name, value);
            if let Some(name) = &repeat.key_name {
                inner = inner.with(name, key);
            }
            match repeat
                .condition
                .as_ref()
                .map_or(Some(true), |condition| self.evaluate(condition, &inner).as_bool())
            {
                Some(false) => continue,
                Some(true) => {}
                None => result.exact = false,
            }
            let key = repeat.key.as_ref().map_or(Value::Unknown, |key| self.evaluate(key, &inner));
            result.pairs.push((key, self.evaluate(&repeat.value, &inner)));
        }
        match (&repeat.key, repeat.grouped) {
            (None, _) => result.into_list(),
            (Some(_), false) => result.into_map(),
            (Some(_), true) => group(result),
        }
    }
}

fn group(entries: Entries) -> Value {
    if !entries.exact || !entries.pairs.iter().all(|(key, _)| key.is_known()) {
        let keys: Vec<_> = entries.pairs.iter().map(|(key, _)| key.clone()).collect();
        let any = Entries { exact: false, ..entries }.into_list();
        return Value::some(keys.into_iter().map(|key| (key, any.clone())));
    }
    let mut groups = BTreeMap::<String, Vec<Value>>::new();
    for (key, value) in entries.pairs {
        groups.entry(key.partial_text()).or_default().push(value);
    }
    Value::map(groups.into_iter().map(|(key, values)| (key, Value::list(values))))
}
