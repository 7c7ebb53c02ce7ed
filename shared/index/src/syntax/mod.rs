//! What is kept of a parsed file: the parts that can name a file, a state or a parameter.
//!
//! An outline depends on the file's bytes alone, so [`Cache`] keeps it from commit to commit.

mod cache;
mod expression;
mod json;
mod native;
mod relevance;
mod repair;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::cache::Cache;
pub use self::expression::{OPAQUE, parse_expression, parse_template};
pub use self::native::may_call_file_function;
pub use self::relevance::{FILE_FUNCTIONS, is_path_attribute};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Format {
    /// HCL: configuration, variable values or backend settings.
    Native,
    Json,
    JsonValues,
    /// A file for `templatefile`. Its one attribute is the template, if that reads files.
    Template,
}

impl Format {
    pub fn of_configuration(path: &str) -> Self {
        if path.strip_suffix(".json").is_some() { Self::Json } else { Self::Native }
    }

    pub fn of_values(path: &str) -> Self {
        if Self::of_configuration(path) == Self::Json { Self::JsonValues } else { Self::Native }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
    /// Each `terraform_remote_state` that the file uses, with the output; `*` where that is not plain.
    pub outputs_used: BTreeSet<(String, String)>,
    pub damage: Option<Damage>,
    /// Keeps every block and attribute. Such outlines are not saved.
    #[serde(skip)]
    pub whole: bool,
}

/// The part of a file that could not be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Damage {
    pub fault: Fault,
    pub line: Option<u32>,
    pub may_hold_backend: bool,
    pub may_read_files: bool,
}

/// None of these quotes the file, which may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Fault {
    #[error("it does not parse ({0})")]
    Syntax(String),
    #[error("it is not UTF-8 text; it may be encrypted, or saved in another encoding")]
    NotText,
    #[error("it is encrypted with SOPS")]
    Encrypted,
    #[error("it is a Git LFS pointer")]
    LfsPointer,
    #[error("it is over {} MiB", crate::limits::FILE_BYTES >> 20)]
    TooLarge,
    #[error("an object has over {} keys", crate::limits::OBJECT_KEYS)]
    TooManyKeys,
    #[error("an expression is over {} levels deep", crate::limits::EXPRESSION_DEPTH)]
    TooDeep,
    #[error("it is a symbolic link that leads to no file in the repository")]
    BrokenLink,
}

impl Outline {
    pub fn unreadable(fault: Fault, line: Option<u32>) -> Self {
        let damage = Damage { fault, line, may_hold_backend: false, may_read_files: true };
        Self { damage: Some(damage), ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub line: u32,
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

impl Block {
    pub fn label(&self, position: usize) -> &str {
        self.labels.get(position).map_or("", String::as_str)
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attribute {
    pub name: String,
    pub line: u32,
    pub value: Expr,
    /// Calls a function that reads files.
    pub reads_files: bool,
    /// Uses `path.*`, or holds `../`.
    pub mentions_path: bool,
    /// The expression as written, kept for a remote state's `config` and in whole outlines.
    pub source: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Expr {
    Unknown,
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    Template(Vec<Expr>),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    /// A name and the steps taken from it.
    Reference(String, Vec<Step>),
    Traversal(Box<Expr>, Vec<Step>),
    /// A function or an operator.
    Call(String, Vec<Expr>),
    /// A last argument followed by `...`.
    Spread(Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    For(Box<For>),
}

impl Expr {
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The names in a plain reference such as `aws.west`.
    pub fn as_names(&self) -> Vec<&str> {
        match self {
            Self::Text(text) => text.split('.').collect(),
            Self::Reference(first, steps) => {
                std::iter::once(first.as_str()).chain(steps.iter().map_while(Step::as_name)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Step {
    pub fn as_name(&self) -> Option<&str> {
        match self {
            Self::Name(name) | Self::Index(Expr::Text(name)) => Some(name),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    Name(String),
    Index(Expr),
    /// `[*]`
    Splat,
    /// `.*`, which applies only the names that follow it to each element.
    NameSplat,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct For {
    pub key_name: Option<String>,
    pub value_name: String,
    pub collection: Expr,
    pub key: Option<Expr>,
    pub value: Expr,
    pub grouped: bool,
    pub condition: Option<Expr>,
}

/// Finds the line of a byte offset.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn new(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    pub fn at(&self, offset: usize) -> u32 {
        u32::try_from(self.0.partition_point(|newline| *newline < offset) + 1).unwrap_or(u32::MAX)
    }
}

pub fn regex(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("the pattern is a constant")
}

fn parse(bytes: &[u8], format: Format, whole: bool) -> Outline {
    if crate::snapshot::is_lfs_pointer(bytes) {
        return Outline::unreadable(Fault::LfsPointer, None);
    }
    // Terraform lets other bytes pass in comments, so only the mark of binary data stops parsing.
    if bytes.contains(&0) {
        return Outline::unreadable(Fault::NotText, None);
    }
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    if text.contains("ENC[AES256_GCM,data:") && text.contains("\"sops\"") && text.starts_with('{') {
        return Outline::unreadable(Fault::Encrypted, None);
    }
    match format {
        Format::Native => native::outline(text, whole),
        Format::Json => json::outline(text, whole),
        Format::JsonValues => json::values(text),
        Format::Template => native::template(text),
    }
}
