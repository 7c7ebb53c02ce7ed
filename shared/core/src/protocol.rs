//! What Weir's parts say to each other.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::command::Command;
use crate::doctor::Finding;
use crate::event::Event;
use crate::failure::Failure;
use crate::hash::HashKey;
use crate::ids::{RepositoryId, RunId, Time};
use crate::job::{Access, JobRef, Notes, Order, Published, SavedPlan, Verdict};
use crate::preview::change::Change;
use crate::preview::proposal::Merge;

/// A repository's deploys, or one change's previews. Each has its own ledger and queue group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Group {
    pub repository: RepositoryId,
    pub change: Option<Change>,
}

impl Group {
    pub fn deploys(repository: &RepositoryId) -> Self {
        Self { repository: repository.clone(), change: None }
    }

    pub fn previews(repository: &RepositoryId, change: Change) -> Self {
        Self { repository: repository.clone(), change: Some(change) }
    }
}

/// Safe in keys and as a queue group's name.
impl fmt::Display for Group {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.change {
            None => write!(formatter, "{}", self.repository),
            Some(change) => write!(formatter, "{}/{}", self.repository, change.slug()),
        }
    }
}

/// Asks the indexer for the deploy branch's tip.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexRequest {
    pub repository: RepositoryId,
    /// Tells this request's failure from an earlier one's.
    pub serial: u64,
    /// Asks for a merge result instead, on behalf of this change.
    pub preview: Option<(Change, Merge)>,
}

impl IndexRequest {
    /// Who is waiting for the answer.
    pub fn group(&self) -> Group {
        Group {
            repository: self.repository.clone(),
            change: self.preview.as_ref().map(|(change, _)| change.clone()),
        }
    }
}

/// Asks the reporter to write a run's report, or to write it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportRequest {
    pub repository: RepositoryId,
    pub run: RunId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexFailure {
    pub serial: u64,
    pub message: String,
}

/// A call to the broker.
#[derive(Clone, Serialize, Deserialize)]
pub struct Envelope {
    /// A [`Request`], or for the doctor's alias a probe, as JSON text, so that both sides hash the same bytes.
    pub request: String,
    /// The query of a presigned `GetCallerIdentity`, which signs the audience and that hash.
    pub proof: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub enum Request {
    /// From a build, or from the parameters function.
    Job { job: JobRef, step: Step },
    /// From a person. `nonce` makes a repeated call count once.
    Command { group: Group, command: Command, nonce: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Claim,
    Credentials(Access),
    /// The changeset is uploaded, and so is the plan unless the approved one is `reused`.
    Gate {
        reused: bool,
    },
    /// The changeset of a preview is uploaded, or that of a check which found changes.
    Preview,
    /// Replaces the job's notes. Sent before the step that ends the job, if there are any.
    Note(Box<Notes>),
    /// Asks, during an apply, whether someone wants it interrupted.
    Pulse,
    /// From the parameters function, before all else and then every few seconds. It is refused while
    /// another invocation holds the job. With `keep` false, it hands the rest to the next invocation.
    Lease {
        holder: String,
        keep: bool,
    },
    Succeed(Published),
    Fail(Failure),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    Assignment(Box<Assignment>),
    /// The answer to a claim from a build that stands by: its job is not stored, and may never be.
    NotYet,
    Sessions(Box<Sessions>),
    /// For a promotion: the plan or apply role, narrowed to its paths.
    Session(Session),
    Verdict(Verdict),
    Recorded,
    /// The answer to a pulse, in place of `Recorded`: send the tool its one SIGINT.
    Interrupt,
    /// The command's number in the repository's inbox.
    Queued(u64),
    /// What a probe found wrong.
    Findings(Vec<Finding>),
    /// The test alert's event, which is on the bus.
    Sent(Box<Event>),
    /// Final: asking again will not help.
    Refused(String),
    /// As final for this job, but a new account's role may be there for a later one.
    RoleDenied(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub order: Order,
    pub store: String,
    /// The KMS key for a state in the managed bucket.
    pub state_key: Option<String>,
    pub hash_key: HashKey,
    /// The passphrase of this target's saved plans, for OpenTofu.
    pub plan_key: Concealed,
    /// A preview or a check in a workspace that has no state yet, and that `init` would write one for.
    pub stateless: bool,
    /// The approved plan to apply in place of making one. For a promotion, set only once its apply
    /// has begun: the plan to go on with.
    pub reuse: Option<SavedPlan>,
    /// Seconds from now until the tool gets its one SIGINT.
    pub interrupt_after: u64,
    /// Seconds from now until the tool is killed, leaving time to report.
    pub kill_after: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sessions {
    pub provider: Session,
    pub state: Session,
    pub artifacts: Session,
    /// One for each of the grant's `reads`.
    pub reads: Vec<Session>,
    /// One for each of the binding's `profiles`.
    pub profiles: BTreeMap<String, Session>,
    /// For a move: opens the state where it was.
    pub former: Option<Session>,
    /// The binding's secrets for this phase, by environment variable.
    pub variables: BTreeMap<String, Concealed>,
    /// For the binding's `module_repositories`. Empty in the apply phase.
    pub git: Vec<GitAccess>,
    /// An OIDC token for this phase, if the binding asks for one.
    pub identity_token: Option<Concealed>,
}

/// Read access to one private repository of modules.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitAccess {
    /// Its HTTP URL, with no `.git` at the end.
    pub url: String,
    /// Other ways in which a module's source may spell that URL, such as for SSH.
    pub aliases: Vec<String>,
    /// A whole `Authorization: …` line.
    pub header: Concealed,
}

/// A secret that no debug output shows.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Concealed(pub String);

impl fmt::Debug for Concealed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Concealed(..)")
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: String,
    pub expires: Time,
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Session({})", self.access_key_id)
    }
}
