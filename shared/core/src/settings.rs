//! The operator's settings. `infra/` writes them, and no commit can change them.

use std::collections::BTreeMap;

use globset::GlobBuilder;
use serde::{Deserialize, Serialize};

use crate::grant::{is_principal, matches};
use crate::ids::{Principal, RepositoryId};
use crate::index::Tool;
use crate::preview::change::Change;
use crate::protocol::Group;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The installation's name, which prefixes its resources.
    pub name: String,
    pub partition: String,
    pub account: String,
    pub region: String,
    pub store_bucket: String,
    pub state_bucket: String,
    pub kms_key_arn: String,
    pub queue_url: String,
    pub event_bus: String,
    pub topic_arn: String,
    pub build_project: String,
    pub indexer_function: String,
    pub reporter_function: String,
    pub conductor_role_arn: String,
    pub runner_role_arn: String,
    pub state_role_arn: String,
    pub artifact_role_arn: String,
    pub github_api_url: String,
    /// The most builds that may run at once, across repositories.
    pub max_builds: usize,
    /// A saved plan older than this is made again before it applies.
    pub max_plan_age_seconds: u64,
    pub images: Images,
    pub repositories: BTreeMap<RepositoryId, Repository>,
}

/// The build image for each tool version that the operator offers.
pub type Images = BTreeMap<Tool, BTreeMap<String, String>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    pub host: Host,
    /// `owner/name` on GitHub, or the repository's name on CodeCommit.
    pub name: String,
    /// The deploy branch.
    pub branch: String,
    /// Patterns of branches that are previewed with no pull request.
    pub preview_branches: Vec<String>,
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    #[default]
    GitHub,
    CodeCommit,
}

/// The operator's grant to the targets that it matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    /// Globs over component paths.
    pub paths: Vec<String>,
    /// Globs over environment names. A target with no environment is in `default`.
    pub environments: Vec<String>,
    pub plan_role_arn: String,
    pub apply_role_arn: String,
    pub external_id: Option<String>,
    /// `bucket/key` patterns where a target may keep its state, besides the key that Weir chooses.
    pub state_locations: Vec<String>,
    /// `bucket/key` patterns of further states that `terraform_remote_state` may read.
    pub readable_states: Vec<String>,
    /// Names of the DynamoDB tables that a backend may lock with.
    pub lock_tables: Vec<String>,
    pub approval: ApprovalMode,
    /// IAM ARNs and `github:LOGIN`, with `*` as a wildcard.
    pub approvers: Vec<String>,
    /// How many reviews a pull request needs for its preview to count.
    pub required_reviews: usize,
    pub self_approval: bool,
    /// Patterns of the providers that a preview may run unasked.
    pub allowed_providers: Option<Vec<String>>,
}

impl Binding {
    pub fn is_approver(&self, person: &Principal) -> bool {
        self.approvers.iter().any(|pattern| is_principal(pattern, person))
    }

    /// Whether someone with write access may review, or release code. If the binding names
    /// nobody on GitHub, anyone there may.
    pub fn is_maintainer(&self, person: &Principal) -> bool {
        let is_open = !self.approvers.iter().any(|pattern| pattern.starts_with(GITHUB_PREFIX));
        self.is_approver(person) || (is_open && person.as_str().starts_with(GITHUB_PREFIX))
    }
}

/// Turns a GitHub login into a [`Principal`].
pub const GITHUB_PREFIX: &str = "github:";

/// When a plan with changes may apply. Ordered from loosest to strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalMode {
    Auto,
    #[default]
    Reviewed,
    Manual,
}

impl Settings {
    /// Whether a job's code could hold this session. It must never approve its own plan.
    pub fn is_job_role(&self, principal: &Principal) -> bool {
        let bindings = self.repositories.values().flat_map(|repository| &repository.bindings);
        let bound = bindings.flat_map(|binding| [&binding.plan_role_arn, &binding.apply_role_arn]);
        bound.chain([&self.runner_role_arn]).any(|role| is_principal(role, principal))
    }

    /// Finds a repository by its host's name for it. GitHub ignores case; CodeCommit does not.
    pub fn repository_named(&self, host: Host, name: &str) -> Option<(&RepositoryId, &Repository)> {
        self.repositories.iter().find(|(_, repository)| {
            repository.host == host
                && match host {
                    Host::GitHub => repository.name.eq_ignore_ascii_case(name),
                    Host::CodeCommit => repository.name == name,
                }
        })
    }
}

impl Repository {
    /// Who must hear of a push to a full ref name, if anyone.
    pub fn group_of_push(&self, id: &RepositoryId, reference: &str) -> Option<Group> {
        let name = reference.strip_prefix("refs/heads/")?;
        if name == self.branch {
            return Some(Group::deploys(id));
        }
        let change = Change::Branch(name.to_owned());
        let wanted = change.is_queued_for(&self.branch) || self.previews_branch(name);
        wanted.then(|| Group::previews(id, change))
    }

    pub fn previews_branch(&self, name: &str) -> bool {
        self.preview_branches.iter().any(|pattern| matches(pattern, name))
    }
}

/// A repository's bindings, compiled once to be matched against many targets.
pub struct Bindings<'a>(Vec<(&'a Binding, Patterns, Patterns)>);

impl<'a> Bindings<'a> {
    pub fn new(bindings: &'a [Binding]) -> Self {
        let compile = |binding: &'a Binding| {
            (binding, Patterns::new(&binding.paths), Patterns::new(&binding.environments))
        };
        Self(bindings.iter().map(compile).collect())
    }

    /// The first binding that matches.
    pub fn find(&self, component: &str, environment: Option<&str>) -> Option<&'a Binding> {
        let environment = environment.unwrap_or("default");
        self.0
            .iter()
            .find(|(_, paths, environments)| paths.matches(component) && environments.matches(environment))
            .map(|(binding, ..)| *binding)
    }
}

struct Patterns(Vec<globset::GlobMatcher>);

impl Patterns {
    fn new(patterns: &[String]) -> Self {
        // `dir/**` also covers `dir` itself: a team's grant includes the top of its directory.
        let spellings =
            patterns.iter().flat_map(|pattern| [Some(pattern.as_str()), pattern.strip_suffix("/**")]);
        // The module's validation admits only patterns that compile.
        let globs = spellings
            .flatten()
            .filter_map(|pattern| GlobBuilder::new(pattern).literal_separator(true).build().ok());
        Self(globs.map(|glob| glob.compile_matcher()).collect())
    }

    fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|glob| glob.is_match(text))
    }
}
