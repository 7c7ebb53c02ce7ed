//! The conductor's one decision: `(ledger, observations, now) -> (ledger, actions)`.
//!
//! Actions are read off the new ledger, so saving it saves them. Each stays due until its receipt
//! has been saved too, and each is safe to repeat.

mod checks;
mod commands;
mod errands;
mod jobs;
mod news;
mod previews;
mod removals;
mod reports;
mod schedule;
mod settle;
mod source;
mod standbys;
mod successors;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};

pub use self::previews::{HostAction, HostReading, HostReceipt, PreviewObservations, Record, Survey};
use crate::admission::Demand;
use crate::build::{Build, Launch};
use crate::claim::StateClaim;
use crate::command::Letter;
use crate::course::Course;
use crate::event::{self, Event, What};
use crate::exchange::{Directory, Interests};
use crate::hash::Hash;
use crate::ids::{BuildId, JobId, RepositoryId, RunId, TargetId, Time};
use crate::index::Index;
use crate::job::{Closure, JobRef, Order, Progress};
use crate::ledger::{Entries, Entry, Head, Ledger, OpenJob, Recalled, StandbyStage};
use crate::parameters::Edits;
use crate::protocol::IndexFailure;
use crate::settings::{Binding, Repository, Settings};

/// The most documents that one round reads or writes for as many targets. Its work is then saved, well
/// within the conductor's time.
const DOCUMENTS_AT_ONCE: usize = 1000;
/// A report reads every job of its run. So after this many, those of unfinished runs are spaced out.
const PROMPT_REPORTS: u32 = 10;
const REPORT_SECONDS: u64 = 60;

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
    /// `None` where the installation has only this repository.
    pub directory: Option<&'a Directory>,
    /// The deploys of the other repositories that share values with this one.
    pub neighbours: &'a [(RepositoryId, Entries)],
    pub edits: Option<&'a Edits>,
    /// Set for a pull request or a branch. `tip` and `index` are then of its merge result.
    pub preview: Option<&'a PreviewObservations<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tip {
    /// The store key that the tip's index has or will have.
    Index(String),
    NoBranch,
    /// No GitHub App is set up to read it with.
    NoApp,
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// With this serial number.
    RequestIndex(u64),
    /// End the job unless it has moved on.
    Close(Box<Order>, Closure),
    StopBuild(BuildId),
    /// Hold build slots for exactly these.
    Admit(Demand),
    /// Claim the state, store the job and start its build.
    Start(Box<Order>),
    /// Start a build for a job that has not been opened.
    StandBy(JobRef, Launch),
    /// Read the order of this job, for this target.
    Recall(TargetId, JobId),
    /// Put these in the directory.
    Share(Interests),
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
        asked: Demand,
        granted: BTreeSet<JobId>,
    },
    Start(JobId, Started),
    StandingBy(JobId, BuildId),
    /// `None` if the job is not in the store.
    Recalled(TargetId, JobId, Option<Box<Recalled>>),
    Emitted(Vec<String>),
    Reported(RunId),
    Host(HostReceipt),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Started {
    Build(BuildId),
    /// Throttling or an outage: a wait, not an attempt.
    Deferred(String),
    /// Likewise, for CodeBuild's quota.
    OverQuota(String),
    Rejected(String),
    StateOwned(StateClaim),
}

pub fn decide(mut ledger: Ledger, seen: &Observations, now: Time) -> (Ledger, Vec<Action>) {
    let mut pass = Pass { ledger: &mut ledger, seen, now, problems: Vec::new() };
    pass.take_receipts();
    let mut actions = if let Some(preview) = seen.preview { pass.preview(preview) } else { pass.deploy() };
    if ledger.head.open.is_empty() {
        ledger.head.reports_sent = (0, 0);
    }
    actions.extend(due_actions(&ledger.head, now));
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

impl<'a> Pass<'a> {
    fn deploy(&mut self) -> Vec<Action> {
        self.follow_source();
        self.follow_jobs();
        self.follow_standbys();
        let tip = self.seen.index.map(|(_, index)| index);
        let change = self.ledger.head.serial + 1;
        if let Some(tip) = tip {
            self.follow_tip(tip, change);
            self.match_successors(tip, change);
        }
        if let (true, Some(tip)) = (self.answer_commands(tip), tip) {
            self.match_successors(tip, change);
        }
        tip.inspect(|tip| self.drop_needed_destroys(tip));
        match (tip, &self.ledger.head.indexing) {
            (Some(tip), None) => self.schedule(tip),
            (Some(tip), Some(_)) => self.schedule_recovery(tip),
            (None, _) => {}
        }
        self.report_problems();

        let entries = &self.ledger.entries;
        let recalls = entries
            .iter()
            .filter_map(|(id, entry)| Some(Action::Recall(id.clone(), entry.job_to_recall()?.clone())));
        let share = self
            .seen
            .directory
            .map(|directory| (directory.repositories.get(self.seen.id), Interests::of(entries)));
        let share = share.filter(|(known, own)| *known != Some(own)).map(|(_, own)| Action::Share(own));
        recalls.take(DOCUMENTS_AT_ONCE).chain(share).collect()
    }

    fn course(&self, tip: &'a Index) -> Course<'a> {
        Course::new(self.seen.settings, &self.seen.repository.bindings, tip, self.ledger)
    }

    fn entry(&mut self, id: &TargetId) -> &mut Entry {
        self.ledger.entries.edit(id)
    }

    /// This repository's and its neighbours'.
    fn ledgers(&self) -> impl Iterator<Item = (&RepositoryId, &Entries)> {
        self.seen
            .neighbours
            .iter()
            .map(|(id, entries)| (id, entries))
            .chain([(self.seen.id, &self.ledger.entries)])
    }

    /// IAM tells a team's jobs by their names.
    fn next_job(&mut self, binding: &Binding) -> JobRef {
        let team = binding.team.as_ref().map(|team| format!("{team}.")).unwrap_or_default();
        JobRef { repository: self.seen.id.clone(), id: (team + &self.next_name()).into() }
    }

    /// Names and dates the order, and opens its job.
    fn open(&mut self, order: Order) -> JobId {
        // `StartBuild` takes the job's name as its idempotency token, and so answers with the standby's build.
        let standby = self.take_standby(&order);
        let admitted = standby.is_some() || order.target.promotion.is_some();
        let job = standby.unwrap_or_else(|| self.next_job(&order.grant.binding));
        let id = job.id.clone();
        let order = Order { job, created: self.now, ..order };
        self.ledger.head.admission_due |= !admitted;
        self.ledger.head.open.push(OpenJob { order, admitted, ..OpenJob::default() });
        id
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
                    for standby in head.standbys.iter_mut().filter(|it| it.stage == StandbyStage::Wanted) {
                        if granted.contains(&standby.job.id) {
                            standby.stage = StandbyStage::Admitted;
                        }
                    }
                    head.admission_due =
                        *asked != head.demand() || !asked.jobs.iter().all(|job| granted.contains(job));
                }
                Receipt::StandingBy(id, build) => self.note_standby(id, build),
                Receipt::Start(id, started) => self.note_start(id, started),
                Receipt::Recalled(id, job, recalled) => {
                    if let Some(entry) = self.ledger.entries.get_mut(id) {
                        entry.take_recalled(id, job, recalled.as_deref());
                    }
                }
                Receipt::Reported(run) => {
                    head.reports_due.remove(run);
                    head.reports_sent = (head.reports_sent.0.saturating_add(1), self.now);
                }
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

    /// Returns the event's id. A preview has its comment to speak through, and emits nothing.
    fn emit(&mut self, team: Option<String>, what: What) -> Option<String> {
        if self.seen.preview.is_some() {
            return None;
        }
        let id = self.next_name();
        self.ledger.head.outbox.push(Event {
            version: event::VERSION,
            id: id.clone(),
            time: self.now,
            sequence: self.ledger.head.serial,
            installation: self.seen.settings.name.clone(),
            repository: self.seen.id.clone(),
            team: team.or_else(|| self.seen.repository.team().map(str::to_owned)),
            what,
        });
        Some(id)
    }
}

fn due_actions(head: &Head, now: Time) -> Vec<Action> {
    let mut actions = Vec::new();
    if let Some(indexing) = head.indexing.as_ref().filter(|indexing| indexing.sent.is_none()) {
        actions.push(Action::RequestIndex(indexing.serial));
    }
    let is_quiet = |run: &RunId| head.open.iter().all(|open| open.settled || open.order.run() != *run);
    let (sent, last) = head.reports_sent;
    let may_hurry = sent < PROMPT_REPORTS || now >= last + REPORT_SECONDS;
    let reports = head.reports_due.iter().filter(|(run, urgent)| (**urgent && may_hurry) || is_quiet(run));
    actions.extend(reports.map(|(run, _)| Action::Report(run.clone())));
    actions.extend(head.open.iter().filter_map(|open| jobs::due_action(open, head)));
    actions.extend(head.standbys.iter().filter_map(standbys::due_action));
    if head.admission_due {
        actions.push(Action::Admit(head.demand()));
    }
    if !head.outbox.is_empty() {
        actions.push(Action::Emit(head.outbox.clone()));
    }
    actions
}
