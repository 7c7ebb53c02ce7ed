//! The operator's settings. `infra/` writes them, and no commit can change them.

mod accounts;
mod binding;
mod matching;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::accounts::{AccountSet, Memberships};
pub use self::binding::{
    ApprovalMode, Binding, GITHUB_PREFIX, IdentityToken, ParameterGrant, Phase, Profile, Secret,
};
pub use self::matching::{Bindings, Subject};
use crate::arn::is_principal;
use crate::ids::{Principal, RepositoryId};
use crate::index::Tool;
use crate::preview::change::Change;
use crate::protocol::Group;
use crate::text::matches;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The installation's name, which prefixes its resources.
    pub name: String,
    /// The release of Weir that the module deployed.
    pub version: String,
    pub partition: String,
    pub account: String,
    pub region: String,
    pub store_bucket: String,
    pub state_bucket: String,
    pub kms_key_arn: String,
    pub queue_url: String,
    pub event_bus: String,
    /// Every alert goes to each of these.
    pub topics: BTreeMap<AlertFormat, String>,
    pub build_project: String,
    pub indexer_function: String,
    pub reporter_function: String,
    pub parameters_function: String,
    pub parameters_role_arn: String,
    pub conductor_role_arn: String,
    pub runner_role_arn: String,
    pub state_role_arn: String,
    pub artifact_role_arn: String,
    pub github_api_url: String,
    /// Set if any repository is on GitHub.
    pub webhook_url: Option<String>,
    /// The most builds that may run at once, across repositories.
    pub max_builds: usize,
    /// A build may stand by for this long after its upstreams began to apply.
    pub max_standby_seconds: u64,
    /// A saved plan older than this is made again before it applies.
    pub max_plan_age_seconds: u64,
    /// A plan that has waited this long gets its one reminder.
    pub reminder_seconds: u64,
    /// An environment that has been held back this long is reported.
    pub starvation_seconds: u64,
    pub images: Images,
    /// The runner pools besides `build_project`.
    pub pools: BTreeMap<String, Pool>,
    pub account_sets: BTreeMap<String, AccountSet>,
    /// The role that may list the organization's accounts, if the conductor's own may not.
    pub organization_role_arn: Option<String>,
    /// Set if any binding asks for identity tokens.
    pub issuer: Option<Issuer>,
    pub repositories: BTreeMap<RepositoryId, Repository>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AlertFormat {
    #[default]
    Text,
    Json,
    /// Amazon Q's custom format, for Slack and Teams.
    Chat,
}

/// A CodeBuild project of its own size, images and network.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    pub project: String,
    pub images: Images,
    /// Lambda compute, which has a fixed time limit.
    pub is_lambda: bool,
}

/// Weir as an OIDC provider.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issuer {
    /// With no slash at its end.
    pub url: String,
    /// An RSA-2048 signing key.
    pub key_arn: String,
    /// As KMS gives it: DER, in base64.
    pub public_key: String,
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

impl Settings {
    /// Whether a job's code could hold this session. It must never approve its own plan.
    pub fn is_job_role(&self, principal: &Principal) -> bool {
        let bindings = self.repositories.values().flat_map(|repository| &repository.bindings);
        let mut roles = bindings.flat_map(Binding::role_patterns).chain([self.runner_role_arn.clone()]);
        roles.any(|role| is_principal(&role, principal))
    }

    pub fn has_teams(&self) -> bool {
        self.repositories
            .values()
            .flat_map(|repository| &repository.bindings)
            .any(|binding| binding.team.is_some())
    }

    /// The pool with this name, or with `None` the installation's own. `None` if it is gone.
    pub fn pool(&self, name: Option<&str>) -> Option<Pool> {
        let own =
            || Pool { project: self.build_project.clone(), images: self.images.clone(), is_lambda: false };
        name.map_or_else(|| Some(own()), |name| self.pools.get(name).cloned())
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

    /// The team that all of it belongs to, if there is one.
    pub fn team(&self) -> Option<&str> {
        let team = self.bindings.first()?.team.as_deref();
        team.filter(|_| self.bindings.iter().all(|binding| binding.team.as_deref() == team))
    }

    /// Whether any of its bindings is this team's. `None` asks for no team in particular.
    pub fn has_team(&self, team: Option<&str>) -> bool {
        team.is_none() || self.bindings.iter().any(|binding| binding.team.as_deref() == team)
    }

    pub fn previews_branch(&self, name: &str) -> bool {
        self.preview_branches.iter().any(|pattern| matches(pattern, name))
    }
}
