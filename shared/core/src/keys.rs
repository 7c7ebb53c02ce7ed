//! Where each document lives in the store. `infra/grants.tf` grants by these prefixes.

use crate::event::Event;
use crate::hash::Hash;
use crate::ids::{CommitId, JobId, RepositoryId, RunId, TargetId};
use crate::index::IndexOptions;
use crate::job::Order;
use crate::preview::change::Change;
use crate::preview::proposal::Merge;
use crate::protocol::Group;
use crate::state::StateLocation;

pub const SETTINGS: &str = "settings.json";
pub const ADMISSION: &str = "admission.json";
pub const ACCOUNTS: &str = "accounts.json";
pub const EXCHANGE: &str = "exchange.json";
pub const HASH_KEY: &str = "secrets/hash-key.json";

pub fn ledger_head(group: &Group) -> String {
    format!("ledgers/{group}/head.json")
}

pub fn ledger_page(group: &Group, name: &str) -> String {
    format!("ledgers/{group}/pages/{name}.json")
}

pub fn inbox(group: &Group) -> String {
    format!("inbox/{group}.json")
}

/// Below this, each change that is being followed has its watch.
pub fn watches(repository: &RepositoryId) -> String {
    format!("reviews/{repository}/watches/")
}

pub fn watch(repository: &RepositoryId, change: &Change) -> String {
    format!("{}{}.json", watches(repository), change.slug())
}

/// Gets new content after each write of a watch.
pub fn watches_marker(repository: &RepositoryId) -> String {
    format!("reviews/{repository}/marker.txt")
}

/// The pull requests that have proposed this target with this fingerprint.
pub fn sightings(repository: &RepositoryId, target: &TargetId, fingerprint: &Hash) -> String {
    format!("sightings/{repository}/{}.json", Hash::of(&(target, fingerprint)))
}

/// Below this, each of a run's jobs has an empty object with its id for a name.
pub fn run_jobs(repository: &RepositoryId, run: &RunId) -> String {
    format!("runs/{repository}/{run}/")
}

pub fn reports(repository: &RepositoryId) -> String {
    format!("reports/{repository}/")
}

pub fn report(repository: &RepositoryId, run: &RunId) -> String {
    format!("{}{run}.html", reports(repository))
}

pub fn indexes(repository: &RepositoryId) -> String {
    format!("indexes/{repository}/")
}

/// New options or a new release give a new key, so a stored index never goes stale.
pub fn index(options: &IndexOptions, commit: &CommitId) -> String {
    let variant = Hash::of(&(env!("CARGO_PKG_VERSION"), options));
    format!("{}{commit}-{}.json", indexes(&options.repository), variant.short())
}

pub fn merge_index(options: &IndexOptions, merge: &Merge) -> String {
    index(options, &format!("{}+{}", merge.base, merge.head).into())
}

pub fn index_failure(group: &Group) -> String {
    format!("indexes/{group}/failure.json")
}

/// What the indexer has parsed of a repository, kept for its next commit. It holds parts of the
/// source, so it is as private as the bundles.
pub fn outlines(repository: &RepositoryId) -> String {
    format!("bundles/{repository}/outlines.json.gz")
}

/// The bundles of the commit that was last indexed.
pub fn stored_bundles(repository: &RepositoryId) -> String {
    format!("bundles/{repository}/stored.txt")
}

pub fn bundle(repository: &RepositoryId, bundle: &Hash) -> String {
    format!("bundles/{repository}/{bundle}.tar.gz")
}

pub fn job(repository: &RepositoryId, job: &JobId) -> String {
    format!("jobs/{repository}/{job}.json")
}

pub fn claim(state: &StateLocation) -> String {
    format!("claims/{}.json", Hash::of(state))
}

/// When the repository's staged parameters were last edited.
pub fn edits(repository: &RepositoryId) -> String {
    format!("edits/{repository}.json")
}

/// Below this, the parameters function keeps what it knows of one environment.
pub fn parameters(repository: &RepositoryId, environment: &str) -> String {
    format!("parameters/{repository}/{environment}/")
}

/// Below this, jobs share providers by their checksums.
pub fn providers(repository: &RepositoryId) -> String {
    format!("providers/{repository}/")
}

/// The names of the AWS provider's types in the target's last apply.
pub fn schemas(order: &Order) -> String {
    format!("schemas/{}/{}.json", order.job.repository, Hash::of(&order.target.id))
}

/// Below this are the repository's events, and S3 lists the newest first.
pub fn history(repository: &RepositoryId) -> String {
    format!("history/{repository}/")
}

pub fn past_event(event: &Event) -> String {
    format!(
        "{}{:016x}-{:016x}.json",
        history(&event.repository),
        u64::MAX - event.time,
        u64::MAX - event.sequence
    )
}

pub fn alert(event: &str) -> String {
    format!("alerts/{event}.json")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Artifact {
    /// The plan file with the working directory that it was made in.
    Plan,
    Changeset,
    Log,
    /// A state that the tool could not upload. Kept apart because it must never expire.
    ErroredState,
}

impl Artifact {
    pub fn key(self, repository: &RepositoryId, job: &JobId) -> String {
        let (prefix, name) = match self {
            Self::Plan => ("artifacts", "plan.tar.gz"),
            Self::Changeset => ("artifacts", "changeset.json"),
            Self::Log => ("artifacts", "log.txt"),
            Self::ErroredState => ("recovered", "errored.tfstate"),
        };
        format!("{prefix}/{repository}/{job}/{name}")
    }
}
