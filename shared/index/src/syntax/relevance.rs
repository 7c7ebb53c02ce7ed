//! Decides which attributes an outline keeps.

use hcl_edit::expr::{Expression, FuncCall, Traversal, TraversalOperator};
use hcl_edit::template::Element;
use hcl_edit::visit::{self, Visit};

use super::expression::lower;
use super::{Attribute, Block, Fault, Outline};
use crate::limits;

/// The functions whose first argument is a path.
pub const FILE_FUNCTIONS: [&str; 11] = [
    "file",
    "filebase64",
    "filebase64sha256",
    "filebase64sha512",
    "fileexists",
    "filemd5",
    "fileset",
    "filesha1",
    "filesha256",
    "filesha512",
    "templatefile",
];

/// Whether providers tend to take a local path under this name.
pub fn is_path_attribute(name: &str) -> bool {
    let last = name.rsplit('_').next().unwrap_or(name);
    let singular = last.strip_suffix('s').unwrap_or(last);
    matches!(
        singular,
        "chart"
            | "command"
            | "context"
            | "dir"
            | "directory"
            | "dockerfile"
            | "file"
            | "filename"
            | "filepath"
    ) || matches!(singular, "folder" | "interpreter" | "path" | "program" | "script" | "source")
        || name == "pattern"
}

/// Whether the evaluator asks for this attribute by name. `top` is the outermost block around it.
fn is_looked_up(top: &Block, name: &str) -> bool {
    match (top.kind.as_str(), top.label(0)) {
        ("" | "locals" | "module" | "terraform" | "provider", _)
        | ("data", "terraform_remote_state" | "external") => true,
        ("variable", _) => matches!(name, "default" | "type" | "nullable"),
        ("output", _) => name == "value",
        (_, "aws_ssm_parameter" | "aws_ssm_parameters_by_path")
            if matches!(name, "name" | "arn" | "recursive" | "provider" | "region") =>
        {
            true
        }
        _ => matches!(name, "for_each" | "count" | "iterator") || is_path_attribute(name),
    }
}

/// Notes what the expression uses, and returns it as an attribute if it is worth keeping.
pub fn attribute(
    outline: &mut Outline,
    top: &Block,
    name: &str,
    line: u32,
    value: &Expression,
) -> Option<Attribute> {
    let mut scan = Scan { outline, depth: 0, too_deep: false, calls: Calls::Pure, mentions_path: false };
    scan.visit_expr(value);
    let Scan { too_deep, calls, mentions_path, .. } = scan;
    let reads_files = calls == Calls::Reader || calls == Calls::Provider && mentions_path;
    if too_deep {
        outline.damage = Outline::unreadable(Fault::TooDeep, Some(line)).damage;
    }
    (outline.whole || reads_files || mentions_path || is_looked_up(top, name)).then(|| Attribute {
        name: name.to_owned(),
        line,
        value: if too_deep { super::Expr::Unknown } else { lower(value) },
        reads_files,
        mentions_path,
        source: (outline.whole && !too_deep).then(|| value.to_string().trim().to_owned()),
    })
}

pub fn is_state_config(top: &Block, name: &str) -> bool {
    name == "config" && top.kind == "data" && top.label(0) == "terraform_remote_state"
}

/// Of the functions that an expression calls, the likeliest to read a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Calls {
    Pure,
    Provider,
    Reader,
}

struct Scan<'a> {
    outline: &'a mut Outline,
    depth: usize,
    too_deep: bool,
    calls: Calls,
    mentions_path: bool,
}

impl Visit for Scan<'_> {
    fn visit_expr(&mut self, node: &Expression) {
        if self.depth == limits::EXPRESSION_DEPTH {
            self.too_deep = true;
            return;
        }
        self.mentions_path |= node.as_str().is_some_and(|text| text.contains("../"));
        self.depth += 1;
        visit::visit_expr(self, node);
        self.depth -= 1;
    }

    fn visit_element(&mut self, node: &Element) {
        self.mentions_path |= matches!(node, Element::Literal(text) if text.contains("../"));
        visit::visit_element(self, node);
    }

    fn visit_func_call(&mut self, node: &FuncCall) {
        let name = node.name.name.as_str();
        if FILE_FUNCTIONS.contains(&name) || name == "templatestring" {
            self.calls = Calls::Reader;
        } else if node.name.namespace.iter().any(|part| part.as_str() != "core") {
            self.calls = self.calls.max(Calls::Provider);
        }
        visit::visit_func_call(self, node);
    }

    fn visit_traversal(&mut self, node: &Traversal) {
        let mut names = node.operators.iter().map(|operator| match operator.value() {
            TraversalOperator::GetAttr(name) => Some(name.as_str()),
            TraversalOperator::Index(index) => index.as_str(),
            _ => None,
        });
        match node.expr.as_variable().map(hcl_edit::Ident::as_str) {
            Some("path") => self.mentions_path = true,
            Some("data") if names.next() == Some(Some("terraform_remote_state")) => {
                let state = names.next().flatten().unwrap_or("*");
                let output = names.skip_while(|name| *name != Some("outputs")).nth(1).flatten();
                self.outline.outputs_used.insert((state.to_owned(), output.unwrap_or("*").to_owned()));
            }
            _ => {}
        }
        visit::visit_traversal(self, node);
    }
}
