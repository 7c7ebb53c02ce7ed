//! The conductor's one decision: `(ledger, observations, now) -> (ledger, actions)`.
//!
//! Actions are read off the new ledger, so saving it saves them. Each stays due until its receipt
//! has been saved too, and each is safe to repeat.

mod commands;
mod jobs;
mod reports;
mod schedule;
mod source;

use std::collections::{BTreeMap, BTreeSet};

use crate::build::Build;
use crate::claim::StateClaim;
use crate::command::Letter;
use crate::event::{self, Event, What};
use crate::grant::Grants;
use crate::hash::Hash;
use crate::ids::{BuildId, JobId, RepositoryId, Time};
use crate::index::Index;
use crate::job::{Closure, Order, Progress};
use crate::ledger::{Head, Ledger};
use crate::protocol::{IndexFailure, IndexRequest};
use crate::settings::{Repository, Settings};

pub struct Observations<'a> {
    pub settings: &'a Settings,
    pub id: &'a RepositoryId,
    pub repository: &'a Repository,
    pub tip: &'a Tip,
    /// The tip's index if it exists, else the one that the ledger names, with its key.
    pub index: Option<(&'a str, &'a Index)>,
    pub index_failure: Option<&'a IndexFailure>,
    pub letters: &'a [Letter],
    /// `None` for a build that CodeBuild does not know. Builds that were not read are left out.
    pub builds: &'a BTreeMap<BuildId, Option<Build>>,
    pub receipts: &'a [Receipt],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tip {
    /// The store key that the tip's index has or will have.
    Index(String),
    NoBranch,
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    RequestIndex(IndexRequest),
    /// End the job unless it has moved on.
    Close(Box<Order>, Closure),
    StopBuild(BuildId),
    /// Hold build slots for exactly these jobs.
    Admit(Vec<JobId>),
    /// Claim the state, store the job and start its build.
    Start(Box<Order>),
    Emit(Vec<Event>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Receipt {
    IndexRequested(u64),
    /// A job's document, as read or as a write left it.
    Job(JobId, Box<Progress>),
    Admitted {
        asked: Vec<JobId>,
        granted: BTreeSet<JobId>,
    },
    Start(JobId, Started),
    Emitted(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Started {
    Build(BuildId),
    /// A quota, throttling or an outage: a wait, not an attempt.
    Deferred(String),
    Rejected(String),
    StateOwned(StateClaim),
}

pub fn decide(mut ledger: Ledger, seen: &Observations, now: Time) -> (Ledger, Vec<Action>) {
    let mut pass = Pass { ledger: &mut ledger, seen, now, problems: Vec::new() };
    pass.take_receipts();
    pass.follow_source();
    pass.follow_jobs();
    let state_bucket = &seen.settings.state_bucket;
    let view =
        seen.index.map(|(_, index)| (index, Grants::new(index, &seen.repository.bindings, state_bucket)));
    pass.answer_commands(view.as_ref());
    if let Some((index, grants)) = view.as_ref().filter(|_| pass.ledger.head.indexing.is_none()) {
        pass.schedule(index, grants);
    }
    pass.report_problems();
    let actions = due_actions(&ledger.head, seen.id);
    (ledger, actions)
}

/// One call of [`decide`].
struct Pass<'a> {
    ledger: &'a mut Ledger,
    seen: &'a Observations<'a>,
    now: Time,
    /// New problems, which share one event.
    problems: Vec<event::Problem>,
}

impl Pass<'_> {
    fn take_receipts(&mut self) {
        for receipt in self.seen.receipts {
            let head = &mut self.ledger.head;
            match receipt {
                Receipt::IndexRequested(serial) => {
                    if let Some(indexing) =
                        head.indexing.as_mut().filter(|indexing| indexing.serial == *serial)
                    {
                        indexing.sent = Some(self.now);
                    }
                }
                Receipt::Job(id, progress) => {
                    if let Some(open) = head.open.iter_mut().find(|open| open.id() == id) {
                        open.progress.clone_from(progress);
                    }
                }
                Receipt::Admitted { asked, granted } => {
                    head.open.iter_mut().for_each(|open| open.admitted |= granted.contains(open.id()));
                    head.admission_due = *asked != open_ids(head) || asked.len() != granted.len();
                }
                Receipt::Start(id, started) => self.note_start(id, started),
                Receipt::Emitted(ids) => head.outbox.retain(|event| !ids.contains(&event.id)),
            }
        }
    }

    /// A name that stays unique even if the ledger is restored from an older version.
    fn next_name(&mut self) -> String {
        self.ledger.head.serial += 1;
        Hash::of(&(&self.seen.settings.name, self.seen.id, self.ledger.head.serial, self.now))
            .short()
            .to_owned()
    }

    fn emit(&mut self, what: What) {
        let (id, installation) = (self.next_name(), self.seen.settings.name.clone());
        let event =
            Event { version: event::VERSION, id, installation, repository: self.seen.id.clone(), what };
        self.ledger.head.outbox.push(event);
    }
}

fn open_ids(head: &Head) -> Vec<JobId> {
    head.open.iter().map(|open| open.id().clone()).collect()
}

fn due_actions(head: &Head, repository: &RepositoryId) -> Vec<Action> {
    let mut actions = Vec::new();
    if let Some(indexing) = head.indexing.as_ref().filter(|indexing| indexing.sent.is_none()) {
        actions.push(Action::RequestIndex(IndexRequest {
            repository: repository.clone(),
            serial: indexing.serial,
            preview: None,
        }));
    }
    actions.extend(head.open.iter().filter_map(|open| jobs::due_action(open, head)));
    if head.admission_due {
        actions.push(Action::Admit(open_ids(head)));
    }
    if !head.outbox.is_empty() {
        actions.push(Action::Emit(head.outbox.clone()));
    }
    actions
}
