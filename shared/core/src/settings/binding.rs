//! The operator's grant to the targets that it matches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::AlertFormat;
use crate::arn::{account_of, is_principal};
use crate::hook::Hook;
use crate::ids::Principal;
use crate::index::Account;
use crate::text::matches;

/// Turns a GitHub login into a [`Principal`].
pub const GITHUB_PREFIX: &str = "github:";
/// Stands for a target's account in a binding that has `account_sets`.
const ACCOUNT: &str = "{account}";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    /// Globs over component paths.
    pub paths: Vec<String>,
    /// Globs over environment names. A target with no environment is in `default`.
    pub environments: Vec<String>,
    /// With any, it matches only targets in these sets; with none, only targets in no set.
    pub account_sets: Vec<String>,
    /// Lower-case letters, digits and hyphens. It starts the ids of the team's jobs, before a dot.
    pub team: Option<String>,
    /// Its targets are planned and never applied.
    pub observe: bool,

    pub plan_role_arn: String,
    pub apply_role_arn: String,
    pub external_id: Option<String>,
    /// A managed policy that narrows every session of the plan and apply roles.
    pub permissions_boundary_arn: Option<String>,
    /// Where providers may point besides the accounts of its roles. `*` allows any.
    pub other_accounts: Vec<String>,
    /// For providers that say `profile = NAME`.
    pub profiles: BTreeMap<String, Profile>,
    /// In place of the name that Weir makes from the target's.
    pub session_name: Option<String>,
    /// Whether sessions are tagged with repository, target and author.
    pub session_tags: bool,
    pub secrets: Vec<Secret>,
    /// Private repositories of modules: `owner/name` on GitHub, or a name on CodeCommit.
    pub module_repositories: Vec<String>,
    pub identity_token: Option<IdentityToken>,

    /// Starts the keys that Weir chooses, in place of the repository's name.
    pub state_prefix: Option<String>,
    /// Reads and writes states that are not in the managed bucket. It is sent `external_id`.
    pub state_role_arn: Option<String>,
    /// `bucket/key` patterns where a target may keep its state, besides the key that Weir chooses.
    pub state_locations: Vec<String>,
    /// `bucket/key` patterns of further states that `terraform_remote_state` may read.
    pub readable_states: Vec<String>,
    /// Names of the DynamoDB tables that a backend may lock with.
    pub lock_tables: Vec<String>,
    /// Set if it covers the parameters of its environments, whatever its `paths`.
    pub parameters: Option<ParameterGrant>,

    pub approval: ApprovalMode,
    /// IAM ARNs and `github:LOGIN`, with `*` as a wildcard.
    pub approvers: Vec<String>,
    /// How many reviews a pull request needs for its preview to count.
    pub required_reviews: usize,
    pub self_approval: bool,
    /// Patterns of the providers that a preview may run unasked.
    pub allowed_providers: Option<Vec<String>>,
    /// Patterns of resource types that are never destroyed or replaced without an approval.
    pub protected_types: Vec<String>,
    /// A plan that destroys or replaces more resources than this needs an approval.
    pub max_deletes: Option<usize>,
    pub hooks: Vec<Hook>,

    pub runner_pool: Option<String>,
    /// For previews, in place of `runner_pool`.
    pub preview_pool: Option<String>,
    /// Gets the team's alerts, besides the installation's topics.
    pub alert_topic_arn: Option<String>,
    pub alert_format: AlertFormat,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub plan_role_arn: String,
    pub apply_role_arn: String,
    /// In place of the binding's.
    pub external_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    /// The environment variable that gets it, such as `TF_VAR_token`.
    pub variable: String,
    /// The ARN of a parameter or of a secret in Secrets Manager.
    pub arn: String,
    /// Takes one member of a secret that is a JSON object.
    pub json_key: Option<String>,
    pub phases: Vec<Phase>,
}

/// Previews and checks have only a plan phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Plan,
    Apply,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdentityToken {
    pub audience: String,
    /// An absolute path for the file, for configurations that have one written in.
    pub path: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParameterGrant {
    /// A path must be one of these, or below one. Each may hold `{environment}`.
    pub staged_paths: Vec<String>,
    pub live_paths: Vec<String>,
    /// The keys that `weir.toml` may name. The first is used if it names none; with none, AWS's own.
    pub kms_keys: Vec<String>,
    /// Every promotion waits, whatever `weir.toml` says.
    pub confirm: bool,
    /// Parameter Store's limit in that account and region.
    pub writes_per_second: u32,
}

impl ParameterGrant {
    /// Whether a parameter is below one of its staged paths, in any environment.
    pub fn stages(&self, name: &str) -> bool {
        self.staged_paths
            .iter()
            .any(|path| matches(&format!("{}/*", path.replace("{environment}", "*")), name))
    }
}

/// When a plan with changes may apply. Ordered from loosest to strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalMode {
    Auto,
    #[default]
    Reviewed,
    Manual,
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

    /// Whether a commit may move a state from one to the other.
    pub fn shares_states_with(&self, other: &Self) -> bool {
        self == other || (self.team.is_some() && self.team == other.team)
    }

    /// With the target's account in place of `{account}`.
    #[must_use]
    pub fn in_account(&self, account: Option<&Account>) -> Self {
        let mut filled = self.clone();
        let Some(Account { id, .. }) = account else { return filled };
        let profiles = filled.profiles.values_mut().flat_map(|profile| {
            [&mut profile.plan_role_arn, &mut profile.apply_role_arn]
                .into_iter()
                .chain(&mut profile.external_id)
        });
        let texts = [&mut filled.plan_role_arn, &mut filled.apply_role_arn]
            .into_iter()
            .chain(&mut filled.external_id)
            .chain(&mut filled.permissions_boundary_arn)
            .chain(&mut filled.state_role_arn)
            .chain(&mut filled.state_locations)
            .chain(&mut filled.readable_states)
            .chain(profiles);
        texts.for_each(|text| *text = text.replace(ACCOUNT, id));
        filled
    }

    /// The accounts that providers may point at, or `None` for any.
    pub fn accounts(&self) -> Option<Vec<&str>> {
        let others = self.other_accounts.iter().map(String::as_str);
        let mut accounts: Vec<_> = self.provider_roles().map(|role| account_of(role)).chain(others).collect();
        accounts.sort_unstable();
        accounts.dedup();
        (!accounts.contains(&"*")).then_some(accounts)
    }

    /// Every role that a job under this binding could hold, in any account.
    pub(super) fn role_patterns(&self) -> impl Iterator<Item = String> {
        self.roles_in("*")
    }

    /// The same in one account.
    pub(crate) fn roles_in(&self, account: &str) -> impl Iterator<Item = String> {
        self.provider_roles().chain(&self.state_role_arn).map(move |role| role.replace(ACCOUNT, account))
    }

    fn provider_roles(&self) -> impl Iterator<Item = &String> {
        let profiles =
            self.profiles.values().flat_map(|profile| [&profile.plan_role_arn, &profile.apply_role_arn]);
        [&self.plan_role_arn, &self.apply_role_arn].into_iter().chain(profiles)
    }
}
