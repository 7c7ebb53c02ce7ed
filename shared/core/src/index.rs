//! What one commit holds: its targets, their inputs and their order.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::hash::Hash;
use crate::ids::{CommitId, RepositoryId, TargetId};
use crate::preview::proposal::Proposal;
use crate::settings::{ApprovalMode, Binding, Settings};
use crate::state::{Backend, StateLocation};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Index {
    pub commit: Commit,
    /// Every target comes after its upstreams, unless a declared cycle has stopped it.
    pub targets: Vec<Target>,
    pub diagnostics: Vec<Diagnostic>,
    /// Directories (`.` for all) whose targets cannot be known at this commit, because their
    /// `weir.toml`, or a file that may have held a backend, is broken. Targets below them have not
    /// been removed.
    pub unknown: Vec<String>,
    /// Set in the index of a merge result.
    pub proposal: Option<Proposal>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: CommitId,
    /// `Name <address>`, as the commit states it.
    pub author: String,
    /// The message's first line.
    pub subject: String,
}

/// A component in one environment, region and workspace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub id: TargetId,
    /// The root module's directory from the repository root; `.` for the root.
    pub component: String,
    pub environment: Option<String>,
    /// Covers all that the plan reads from the repository, and the execution.
    pub fingerprint: Hash,
    /// Names the gzipped tar of those files, which keeps their paths from the repository root.
    pub bundle: Hash,
    pub execution: Execution,
    /// The mode that `weir.toml` asks for. It can only tighten the binding's.
    pub approval: Option<ApprovalMode>,
    /// How long Terraform may run in one job. Not part of the fingerprint.
    pub timeout_seconds: u64,
    /// Pull requests get no plan of this target. Not part of the fingerprint.
    #[serde(default)]
    pub skip_preview: bool,
    pub upstreams: Vec<Upstream>,
    /// Set when an error among the index's diagnostics keeps this target from running.
    pub stopped: bool,
}

/// How the runner calls the tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Execution {
    pub tool: Tool,
    /// One of the versions that the operator offers; empty where the offer is not known.
    pub tool_version: String,
    /// The providers' default region.
    pub region: String,
    pub backend: Backend,
    /// Paths from the repository root, in the order that they apply.
    pub var_files: Vec<String>,
    /// Values as `-var` takes them. The runner passes those that `declared_vars` lacks as
    /// `TF_VAR_`, because `-var` refuses an undeclared name.
    pub vars: BTreeMap<String, String>,
    /// The names in `vars` that the root module declares.
    pub declared_vars: BTreeSet<String>,
    pub env: BTreeMap<String, String>,
    pub state_reads: Vec<StateRead>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    #[default]
    OpenTofu,
    Terraform,
}

impl Tool {
    pub fn program(self) -> &'static str {
        match self {
            Self::OpenTofu => "tofu",
            Self::Terraform => "terraform",
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OpenTofu => "OpenTofu",
            Self::Terraform => "Terraform",
        })
    }
}

/// An S3 `terraform_remote_state` block that names no credentials of its own.
///
/// Such a block would read with the providers' role. Where the binding allows every location,
/// the runner overrides its `config` to use a read-only state session instead.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateRead {
    /// The module's directory from the repository root; `.` for the root.
    pub module: String,
    pub name: String,
    /// The HCL expression of the block's `config`.
    pub config: String,
    /// What its instances read. `*` stands for any part of a bucket or key that is not known.
    pub locations: Vec<StateLocation>,
}

/// A target that must be clean before this one is planned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upstream {
    pub target: TargetId,
    /// The upstream's values that this target reads, as `output:NAME` or `parameter:NAME`, with
    /// `*` as a wildcard. Empty where the edge only sets an order.
    pub reads: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// A path from the repository root.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// What to try.
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Keeps some target from running, and so causes an alert.
    Error,
    Warning,
    Note,
}

/// All that an index depends on besides its commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexOptions {
    pub repository: RepositoryId,
    pub state_bucket: String,
    pub region: String,
    /// The versions on offer, or `None` offline.
    pub tool_versions: Option<BTreeMap<Tool, Vec<String>>>,
    /// Tells which account a target is in. Empty offline.
    pub bindings: Vec<Binding>,
}

impl IndexOptions {
    pub fn new(settings: &Settings, repository: &RepositoryId) -> Self {
        let versions = settings.images.iter().map(|(tool, images)| (*tool, images.keys().cloned().collect()));
        Self {
            repository: repository.clone(),
            state_bucket: settings.state_bucket.clone(),
            region: settings.region.clone(),
            tool_versions: Some(versions.collect()),
            bindings: settings
                .repositories
                .get(repository)
                .map(|found| found.bindings.clone())
                .unwrap_or_default(),
        }
    }
}
