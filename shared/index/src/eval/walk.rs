//! Visits every block of every module instance.

use std::collections::HashSet;
use std::sync::Arc;

use super::scope::{Call, Scope};
use super::value::Value;
use super::{Context, Evaluator};
use crate::module::Declaration;
use crate::syntax::{Attribute, Block, is_path_attribute};

/// Whether a provider may open the path that this attribute holds.
fn may_name_file(attribute: &Attribute) -> bool {
    attribute.mentions_path || is_path_attribute(&attribute.name)
}

fn is_of_interest(block: &Block) -> bool {
    block.attributes.iter().any(|attribute| attribute.reads_files || may_name_file(attribute))
        || block.blocks.iter().any(is_of_interest)
}

impl Evaluator<'_> {
    pub fn trace(&mut self) {
        let mut unused = Vec::new();
        // Visiting a scope adds those of the modules that it calls.
        let mut scope = 0;
        while scope < self.scopes.len() && self.spend(1) {
            let module = Arc::clone(&self.scopes[scope].module);
            for (position, block) in module.blocks.iter().enumerate() {
                self.site = block.site(block.line);
                if block.kind != "module" {
                    self.visit(block, scope);
                } else if let Some(children) = self.children(scope, position) {
                    unused.extend(children.items.is_empty().then(|| (scope, block.clone())));
                    self.visit_instances(block, scope, false);
                } else {
                    self.visit_instances(block, scope, true);
                }
            }
            scope += 1;
        }
        self.load_unused(unused);
    }

    /// `init` loads a module, and those that it calls, even where it has no instance.
    fn load_unused(&mut self, mut calls: Vec<(usize, Declaration)>) {
        let mut seen = HashSet::new();
        while let Some((scope, block)) = calls.pop() {
            let Some(module) = self.called_module(scope, &block) else { continue };
            if seen.insert(module.directory.clone()) {
                calls.extend(module.of_kind("module").map(|call| (self.scopes.len(), call.clone())));
                self.scopes.push(Scope::new(module, Some(Call { block, context: Context::of(scope) })));
            }
        }
    }

    fn visit(&mut self, block: &Declaration, scope: usize) {
        match block.kind.as_str() {
            "locals" => {
                for local in block.attributes.iter().filter(|local| local.reads_files) {
                    self.local(scope, &local.name);
                }
            }
            "resource" | "data" | "ephemeral" | "provider" | "action" => {
                self.note_shared_values(block, scope);
                self.visit_instances(block, scope, true);
            }
            _ => self.visit_instances(block, scope, false),
        }
    }

    /// `opens_paths` is set where code that Weir cannot see gets the attributes.
    fn visit_instances(&mut self, block: &Declaration, scope: usize, opens_paths: bool) {
        let is_program = block.kind == "data" && block.label(0) == "external";
        let reads_files =
            || !block.blocks.is_empty() || block.attributes.iter().any(|found| found.reads_files);
        if is_of_interest(block) && (opens_paths || reads_files()) || is_program {
            for (_, context) in self.instances(block, &Context::of(scope)).items {
                self.visit_body(block, block, &context, opens_paths);
            }
        }
    }

    fn visit_body(&mut self, top: &Declaration, block: &Block, context: &Context, opens_paths: bool) {
        let mut working_directories = None;
        for attribute in &block.attributes {
            let repeats = matches!(attribute.name.as_str(), "for_each" | "count");
            let is_call = block.kind == "module" && attribute.name == "source";
            let is_query = top.label(0) == "external" && attribute.name == "query";
            let is_path = opens_paths && !repeats && !is_call && (may_name_file(attribute) || is_query);
            if !(is_path || attribute.reads_files && !repeats) {
                continue;
            }
            let value = self.attribute(&top.file, attribute, context);
            if is_path {
                let directories = working_directories.get_or_insert_with(|| {
                    let given =
                        block.attribute("working_dir").map(|given| self.attribute(&top.file, given, context));
                    given.map(|given| given.texts()).unwrap_or_default()
                });
                self.note_paths(top, attribute, &value, directories);
            }
        }
        for inner in block.blocks.iter().filter(|inner| is_of_interest(inner)) {
            let Some(each) = inner.attribute("for_each").filter(|_| inner.kind == "dynamic") else {
                self.visit_body(top, inner, context, opens_paths);
                continue;
            };
            let iterator =
                inner.attribute("iterator").and_then(|name| name.value.as_names().first().copied());
            for (key, value) in self.attribute(&top.file, each, context).entries().pairs {
                if !self.spend(1) {
                    return;
                }
                let element = Value::object([("key", key), ("value", value)]);
                self.visit_body(
                    top,
                    inner,
                    &context.with(iterator.unwrap_or(inner.label(0)), element),
                    opens_paths,
                );
            }
        }
    }
}
