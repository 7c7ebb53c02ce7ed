//! Turns the paths that functions and providers are given into inputs.

use std::sync::Arc;

use super::value::{Value, combine};
use super::{Context, Evaluator, strings};
use crate::inputs::{Cause, Role};
use crate::module::Declaration;
use crate::path;
use crate::pattern::{self, HOLE};
use crate::problem::{Problem, Site};
use crate::snapshot::Place;
use crate::syntax::{Attribute, Format, is_path_attribute};

/// Stands for the absolute path of the repository's root.
pub const CHECKOUT: &str = "/weir-checkout";

/// A path that was given to the tool, seen from the repository's root.
enum Located {
    Known(String),
    Partial(String),
    /// Could be any file.
    Anywhere,
    AboveRoot,
    /// In the build's image, such as `/etc/ssl/cert.pem`.
    Elsewhere,
}

fn locate(from: &str, given: &str) -> Located {
    let (from, given) = match given.strip_prefix(CHECKOUT) {
        Some(rest) => (path::ROOT, rest),
        None if given.starts_with(['/', '~']) => return Located::Elsewhere,
        None => (from, given),
    };
    // After a hole, `..` could lead anywhere; so could a hole that comes first.
    let floating = match given.split_once(HOLE) {
        Some((_, rest)) if rest.contains("..") => rest.rsplit("..").next(),
        Some(("", rest)) => Some(rest),
        _ => None,
    };
    if let Some(end) = floating {
        let end = path::segments(end).collect::<Vec<_>>().join("/");
        let blank = end.chars().all(|character| character == HOLE || character == '/');
        return if blank { Located::Anywhere } else { Located::Partial(format!("{HOLE}{end}")) };
    }
    match path::join(from, given) {
        Some(joined) if pattern::has_holes(&joined) => Located::Partial(joined),
        Some(joined) => Located::Known(joined),
        None => Located::AboveRoot,
    }
}

impl Evaluator<'_> {
    pub(super) fn unknown_path(&mut self, site: &Site) {
        if self.exhausted.is_none() && !self.inputs.ignores_everything() {
            self.inputs.report(&Problem::UnknownPath, site);
            self.inputs.add_everything(site);
        }
    }

    /// The path from the root if it is known. Otherwise adds all that it could be.
    fn known_path(&mut self, given: &str, site: &Site) -> Option<String> {
        match locate(self.root(), given) {
            Located::Known(path) => return Some(path),
            Located::Partial(partial) => self.inputs.add_partial(&partial, site),
            Located::Anywhere => self.unknown_path(site),
            Located::AboveRoot => self.inputs.report(&Problem::Outside, site),
            Located::Elsewhere => {}
        }
        None
    }

    pub(super) fn file_function(&mut self, name: &str, arguments: &[Value], context: &Context) -> Value {
        let path_arguments = if name == "fileset" { 2 } else { 1 };
        let Some(paths) = arguments.get(..path_arguments).filter(|paths| !paths.contains(&Value::Null))
        else {
            return Value::Invalid;
        };
        combine(paths, |paths| {
            if paths.contains(&Value::Null) {
                return Value::Invalid;
            }
            let given = paths[0].partial_text();
            if name == "templatefile" {
                return self.template(&given, arguments.get(1).unwrap_or(&Value::Unknown), context);
            }
            let key = (name.to_owned(), given, paths.get(1).map(Value::partial_text).unwrap_or_default());
            if let Some(value) = self.file_results.get(&key) {
                return value.clone();
            }
            let value =
                if name == "fileset" { self.file_set(&key.1, &key.2) } else { self.file(name, &key.1) };
            self.file_results.insert(key, value.clone());
            value
        })
    }

    fn open(&mut self, given: &str) -> Option<Place> {
        let site = self.site.clone();
        let path = self.known_path(given, &site)?;
        Some(self.inputs.add_path(&path, &Cause::needed(Role::Read, &site)))
    }

    fn file(&mut self, function: &str, given: &str) -> Value {
        match (function, self.open(given)) {
            ("file", Some(Place::File(file))) => {
                self.sources.text(file).map_or(Value::Unknown, |text| Value::text(&text))
            }
            ("fileexists", Some(Place::File(_))) => Value::Bool(true),
            ("fileexists", Some(Place::Missing)) => Value::Bool(false),
            _ => Value::Unknown,
        }
    }

    /// A template can call file functions itself.
    fn template(&mut self, given: &str, variables: &Value, context: &Context) -> Value {
        let site = self.site.clone();
        let templates = match self.open(given) {
            Some(Place::File(file)) => vec![file],
            Some(_) => Vec::new(),
            None => self.inputs.unsure_at(&site),
        };
        let mut inner = Context::of(context.scope);
        if let Value::Map(variables) = variables {
            for (name, value) in &variables.items {
                inner = inner.with(name, value.clone());
            }
        }
        for file in templates {
            let (outline, path) = (self.sources.outline(file, Format::Template), self.sources.path(file));
            if outline.damage.is_some() && !pattern::has_holes(given) {
                self.unknown_path(&Site { file: Arc::clone(path), line: None });
            }
            // OpenTofu lets a template include itself.
            if !self.templates.contains(&file) {
                self.templates.push(file);
                for template in &outline.attributes {
                    self.attribute(path, template, &inner);
                }
                self.templates.pop();
            } else if !outline.attributes.is_empty() {
                self.unknown_path(&site);
            }
        }
        Value::Unknown
    }

    fn file_set(&mut self, directory: &str, glob: &str) -> Value {
        let site = self.site.clone();
        let (prefix, rest) = pattern::split_glob(glob);
        let matcher = self.sources.glob(rest).ok().filter(|_| !rest.contains("..") && !rest.contains("./"));
        let start = if directory.is_empty() { "." } else { directory };
        let (Some(matcher), false) = (matcher, pattern::has_holes(glob) || pattern::has_holes(directory))
        else {
            let end = rest.rsplit(['*', '?', ']', '}', '\\']).next().filter(|_| pattern::is_glob(rest));
            let name = match end {
                _ if rest.contains("..") => format!("{HOLE}/.."),
                Some(end) => format!("{HOLE}{end}"),
                None => rest.to_owned(),
            };
            let name = strings::clean(&format!("{prefix}/{name}"));
            self.known_path(&format!("{start}/{name}"), &site);
            let name = Value::text(&name);
            return Value::some([(name.clone(), name)]);
        };
        let Some(base) = self.known_path(start, &site) else { return Value::Unknown };
        let Some(searched) = self.known_path(&format!("{start}/{prefix}"), &site) else {
            return Value::Unknown;
        };
        let names = self
            .inputs
            .add_matching(&searched, &Cause::needed(Role::Read, &site), |name| matcher.is_match(name));
        let shown = path::relative(&base, &searched);
        Value::list(names.iter().map(|name| Value::text(&path::child(&shown, name)))).to_set()
    }

    /// Adds the files that a provider, a program or a remote module may open, given this value.
    pub(super) fn note_paths(
        &mut self,
        block: &Declaration,
        attribute: &Attribute,
        value: &Value,
        working_directories: &[String],
    ) {
        let (name, site) = (attribute.name.as_str(), block.site(attribute.line));
        let is_archive = block.label(0) == "archive_file";
        if name == "output_path"
            || block.kind == "resource" && block.label(0).starts_with("local_") && name == "filename"
        {
            return;
        }
        let is_certain = is_archive && matches!(name, "source_dir" | "source_file")
            || block.kind == "data" && block.label(0).starts_with("local_") && name == "filename";
        // A file's text is not a path.
        if attribute.reads_files && !is_path_attribute(name) {
            return;
        }
        let mut texts = Vec::new();
        value.leaves(&mut texts);
        if !self.spend(value.weight()) {
            return;
        }
        for text in texts {
            if is_certain {
                if let Some(path) = self.known_path(&text, &site) {
                    self.inputs.add_tree(&path, &Cause::needed(Role::Read, &site));
                }
                continue;
            }
            let names_directory = is_path_attribute(name) && name != "working_dir";
            self.note_candidate(&text, names_directory, &site);
            let is_separator =
                |character: char| character.is_whitespace() || "\"'`=;:,&|<>()@".contains(character);
            for word in text.split(is_separator).filter(|word| !word.is_empty()) {
                if word != text {
                    self.note_candidate(word, false, &site);
                }
                for directory in working_directories.iter().filter(|_| name != "working_dir") {
                    self.note_candidate(&format!("{directory}/{word}"), false, &site);
                }
            }
        }
    }

    /// Adds what a string would name, were it a path. A directory above the component counts only
    /// if `any_directory`, since `.` and `..` appear in commands for many reasons.
    fn note_candidate(&mut self, text: &str, any_directory: bool, site: &Site) {
        let start = pattern::known_start(text);
        let text = if start.contains('/') { text.replace(['*', '?'], "\0") } else { text.to_owned() };
        if start.is_empty() || text.contains('\n') {
            return;
        }
        match locate(self.root(), &text) {
            Located::Known(path) if any_directory || !path::contains(&path, self.root()) => {
                let in_component = path::contains(self.root(), &path) && !start.contains('/');
                // A bare word may be a name that only happens to match a file.
                let cause = Cause { optional: in_component, ..Cause::needed(Role::Read, site) };
                self.inputs.add_tree(&path, &cause);
            }
            Located::Partial(partial) if start.contains('/') => self.inputs.add_partial(&partial, site),
            _ => {}
        }
    }
}
