//! Outlines of HCL files. The parser stops at the first error, so this reads around it.

use std::borrow::Cow;
use std::sync::LazyLock;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::parser;
use hcl_edit::structure::{Body, Structure};
use hcl_edit::template::StringTemplate;
use regex::Regex;

use super::repair::repair;
use super::{Block, Damage, Fault, Lines, Outline, regex, relevance};
use crate::limits;

static BLOCK_START: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?m)^(?:(?:terraform|locals|moved|import|removed)[ \t]*\{|(?:resource|data|ephemeral|module|variable|output|provider|check)[ \t]+["a-zA-Z])"#,
    )
});
static BACKEND: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?m)(?:^|\{)[ \t]*(?:backend[ \t]+"?[a-z]|"backend"\s*:\s*[\[{]|cloud[ \t]*\{)"#)
});
static FILE_CALL: LazyLock<Regex> = LazyLock::new(|| regex(r"file[a-z0-9]*[ \t]*\("));
static PATH: LazyLock<Regex> = LazyLock::new(|| regex(r"\.\.[/\x22]|path\.|source|program|filename"));

pub fn may_call_file_function(text: &str) -> bool {
    FILE_CALL.is_match(text)
}

pub fn damage(fault: Fault, line: u32, unread: &str) -> Damage {
    // `resource` would otherwise count as a mention of `source`.
    let may_read_files = FILE_CALL.is_match(unread) || PATH.is_match(&unread.replace("resource", ""));
    Damage { fault, line: Some(line), may_hold_backend: BACKEND.is_match(unread), may_read_files }
}

pub fn outline(text: &str, whole: bool) -> Outline {
    if let Some(offset) = oversized_object(text) {
        let damage = damage(Fault::TooManyKeys, Lines::new(text).at(offset), text);
        return Outline { damage: Some(Damage { may_read_files: true, ..damage }), ..Outline::default() };
    }
    let mut text = Cow::Borrowed(text);
    let mut repairs = 0..limits::REPAIRS;
    loop {
        let outline = Outline { whole, ..Outline::default() };
        let mut reader = Reader { outline, text: &text, lines: Lines::new(&text), offset: 0 };
        let Err(error) = reader.read(0, text.len()) else { return reader.outline };
        match repairs.next().and_then(|_| repair(&text, &error)) {
            Some(repaired) => text = Cow::Owned(repaired),
            None => return salvage(reader, &error),
        }
    }
}

/// Where an object with too many keys starts. This counts without parsing, so it is approximate.
fn oversized_object(text: &str) -> Option<usize> {
    if text.len() < limits::OBJECT_KEYS * "a=1,".len() {
        return None;
    }
    // Each open brace: where it is, if it starts an object rather than a block, and its keys so far.
    let mut open = Vec::new();
    let mut expects_key = false;
    for (offset, byte) in text.bytes().enumerate() {
        match (byte, open.last_mut()) {
            (b'{', _) => open.push((
                text[..offset].trim_end().ends_with(['=', '(', '[', ',', ':', '?']).then_some(offset),
                0,
            )),
            (b'}', _) => _ = open.pop(),
            (b'=' | b':', Some((Some(start), keys))) if expects_key => {
                (*keys, expects_key) = (*keys + 1, false);
                if *keys > limits::OBJECT_KEYS {
                    return Some(*start);
                }
            }
            _ => {}
        }
        expects_key |= matches!(byte, b'{' | b'\n' | b',');
    }
    None
}

/// Reads each top-level block by itself.
fn salvage(mut reader: Reader, error: &parser::Error) -> Outline {
    let text = reader.text;

    let mut bounds: Vec<_> = BLOCK_START.find_iter(text).map(|found| found.start()).collect();
    bounds.insert(0, 0);
    bounds.push(text.len());
    let mut unread = String::new();
    for part in bounds.windows(2) {
        if reader.read(part[0], part[1]).is_err() {
            unread.push_str(&text[part[0]..part[1]]);
        }
    }
    let line = reader.lines.at(error.location().offset());
    let mut outline = reader.outline;
    let mut found = damage(Fault::Syntax(error.message().to_owned()), line, &unread);
    found.may_read_files |= outline.damage.is_some();
    outline.damage = Some(found);
    outline
}

pub fn template(text: &str) -> Outline {
    let mut outline = Outline::default();
    if FILE_CALL.is_match(text) {
        match template_expression(text) {
            Ok(value) => {
                let kept = relevance::attribute(&mut outline, &Block::default(), "template", 1, &value);
                outline.attributes.extend(kept);
            }
            Err(error) => {
                let line = Lines::new(text).at(error.location().offset());
                return Outline::unreadable(Fault::Syntax(error.message().to_owned()), Some(line));
            }
        }
    }
    outline
}

pub fn template_expression(text: &str) -> Result<Expression, parser::Error> {
    Ok(parser::parse_template(text)?.into_iter().collect::<StringTemplate>().into())
}

struct Reader<'a> {
    outline: Outline,
    text: &'a str,
    lines: Lines,
    /// Where the part being read starts in the text.
    offset: usize,
}

impl Reader<'_> {
    fn read(&mut self, start: usize, end: usize) -> Result<(), parser::Error> {
        let body = parser::parse_body(&self.text[start..end])?;
        self.offset = start;
        let mut file = Block::default();
        self.fill(&mut file, &body, &Block::default());
        self.outline.attributes.append(&mut file.attributes);
        self.outline.blocks.reserve_exact(file.blocks.len());
        self.outline.blocks.append(&mut file.blocks);
        Ok(())
    }

    fn line(&self, node: &impl Span) -> u32 {
        self.lines.at(self.offset + node.span().map_or(0, |span| span.start))
    }

    fn fill(&mut self, block: &mut Block, body: &Body, top: &Block) {
        for structure in body {
            match structure {
                Structure::Attribute(found) => {
                    let (name, line) = (found.key.as_str(), self.line(&found.key));
                    // `depends_on` names a remote state without using any of its outputs.
                    if name == "depends_on" && !top.kind.is_empty() && top.kind != "locals" {
                        continue;
                    }
                    if let Some(mut kept) =
                        relevance::attribute(&mut self.outline, top, name, line, &found.value)
                    {
                        if relevance::is_state_config(top, name) {
                            kept.source = Some(found.value.to_string().trim().to_owned());
                        }
                        block.attributes.push(kept);
                    }
                }
                Structure::Block(found) => {
                    let mut inner = Block {
                        kind: found.ident.as_str().to_owned(),
                        labels: found.labels.iter().map(|label| label.as_str().to_owned()).collect(),
                        line: self.line(&found.ident),
                        ..Block::default()
                    };
                    let header = (top.kind.is_empty() || top.kind == "check").then(|| inner.clone());
                    self.fill(&mut inner, &found.body, header.as_ref().unwrap_or(top));
                    let empty = inner.attributes.is_empty() && inner.blocks.is_empty();
                    if !empty
                        || self.outline.whole
                        || matches!(
                            inner.kind.as_str(),
                            "backend" | "cloud" | "variable" | "provider" | "data"
                        )
                    {
                        inner.attributes.shrink_to_fit();
                        inner.blocks.shrink_to_fit();
                        block.blocks.push(inner);
                    }
                }
            }
        }
    }
}
