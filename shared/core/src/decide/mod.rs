//! The conductor's one decision: `(ledger, observations, now) -> (ledger, actions)`.
//!
//! Actions are read off the new ledger, so saving it saves them. Each stays due until its receipt
//! has been saved too, and each is safe to repeat.

mod commands;
mod jobs;
mod previews;
mod reports;
mod schedule;
mod source;

use std::collections::{BTreeMap, BTreeSet};

pub use self::previews::{HostAction, HostReading, HostReceipt, PreviewObservations, Record, Survey};
use crate::build::Build;
use crate::claim::StateClaim;
use crate::command::Letter;
use crate::event::{self, Event, What};
use crate::grant::Grants;
use crate::hash::Hash;
use crate::ids::{BuildId, JobId, RepositoryId, RunId, Time};
use crate::index::Index;
use crate::job::{Closure, JobRef, Order, Progress};
use crate::ledger::{Head, Ledger, OpenJob};
use crate::protocol::IndexFailure;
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
    /// Set for a pull request or a branch. `tip` and `index` are then of its merge result.
    pub preview: Option<&'a PreviewObservations<'a>>,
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
    /// With this serial number.
    RequestIndex(u64),
    /// End the job unless it has moved on.
    Close(Box<Order>, Closure),
    StopBuild(BuildId),
    /// Hold build slots for exactly these jobs.
    Admit(Vec<JobId>),
    /// Claim the state, store the job and start its build.
    Start(Box<Order>),
    Emit(Vec<Event>),
    Report(RunId),
    Host(HostAction),
}

impl Action {
    /// The one action that is safe to repeat only after the host has been read again.
    pub fn makes_comment(&self) -> bool {
        matches!(self, Self::Host(HostAction::Comment(_, _, None)))
    }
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
    Reported(RunId),
    Host(HostReceipt),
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
    let mut actions = if let Some(preview) = seen.preview {
        pass.preview(preview)
    } else {
        pass.deploy();
        Vec::new()
    };
    actions.extend(due_actions(&ledger.head));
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
    fn deploy(&mut self) {
        self.follow_source();
        self.follow_jobs();
        let seen = self.seen;
        let view = seen.index.map(|(_, index)| {
            (index, Grants::new(index, &seen.repository.bindings, &seen.settings.state_bucket))
        });
        self.answer_commands(view.as_ref());
        if let Some((index, grants)) = view.as_ref().filter(|_| self.ledger.head.indexing.is_none()) {
            self.schedule(index, grants);
        }
        self.report_problems();
    }

    /// Names and dates the order, and opens its job.
    fn open(&mut self, order: Order) {
        let job = JobRef { repository: self.seen.id.clone(), id: self.next_name().into() };
        self.ledger.head.admission_due = true;
        self.ledger.head.open.push(OpenJob {
            order: Order { job, created: self.now, ..order },
            admitted: false,
            started: None,
            deferred: None,
            progress: Progress::default(),
            closing: None,
            settled: false,
        });
    }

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
                Receipt::Reported(run) => drop(head.reports_due.remove(run)),
                Receipt::Host(_) => {}
                Receipt::Emitted(ids) => head.outbox.retain(|event| !ids.contains(&event.id)),
            }
        }
    }

    /// A name that stays unique even if the ledger is restored from an older version.
    fn next_name(&mut self) -> String {
        self.ledger.head.serial += 1;
        Hash::of(&(
            &self.seen.settings.name,
            self.seen.id,
            self.seen.preview.map(|preview| preview.change),
            self.ledger.head.serial,
            self.now,
        ))
        .short()
        .to_owned()
    }

    /// A preview has its comment to speak through, and emits nothing.
    fn emit(&mut self, what: What) {
        if self.seen.preview.is_some() {
            return;
        }
        let (id, installation) = (self.next_name(), self.seen.settings.name.clone());
        let event =
            Event { version: event::VERSION, id, installation, repository: self.seen.id.clone(), what };
        self.ledger.head.outbox.push(event);
    }
}

fn open_ids(head: &Head) -> Vec<JobId> {
    head.open.iter().map(|open| open.id().clone()).collect()
}

fn due_actions(head: &Head) -> Vec<Action> {
    let mut actions = Vec::new();
    if let Some(indexing) = head.indexing.as_ref().filter(|indexing| indexing.sent.is_none()) {
        actions.push(Action::RequestIndex(indexing.serial));
    }
    let is_quiet = |run: &RunId| head.open.iter().all(|open| open.settled || open.order.run() != *run);
    let reports = head.reports_due.iter().filter(|(run, urgent)| **urgent || is_quiet(run));
    actions.extend(reports.map(|(run, _)| Action::Report(run.clone())));
    actions.extend(head.open.iter().filter_map(|open| jobs::due_action(open, head)));
    if head.admission_due {
        actions.push(Action::Admit(open_ids(head)));
    }
    if !head.outbox.is_empty() {
        actions.push(Action::Emit(head.outbox.clone()));
    }
    actions
}
