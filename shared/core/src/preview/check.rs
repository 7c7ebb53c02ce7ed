//! The one check that branch protection can require.

use crate::ids::CommitId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckRun {
    pub name: String,
    pub head: CommitId,
    /// GitHub's word for it; `None` while it is in progress.
    pub conclusion: Option<&'static str>,
    pub title: String,
    pub summary: String,
    pub annotations: Vec<Annotation>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Annotation {
    pub is_warning: bool,
    pub file: String,
    pub line: u32,
    pub message: String,
}
