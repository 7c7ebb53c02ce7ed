//! The conductor's loop, one effect at a time, so that anything can come between two.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use weir_core::build::Build;
use weir_core::command::Letter;
use weir_core::decide::{Action, HostAction, Observations, Receipt, Started, Tip, decide};
use weir_core::ids::BuildId;
use weir_core::index::Index;
use weir_core::job::{Job, Progress};
use weir_core::ledger::{Ledger, Recalled};
use weir_core::preview::change::Change;
use weir_core::protocol::{Group, IndexFailure};

use crate::cloud::Cloud;
use crate::previews::Look;

/// A repository's deploys, or one of its pull requests.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Seat {
    repo: usize,
    pull: Option<usize>,
}

/// It reads once, and then goes on with what it read, however old that gets.
pub struct Invocation {
    seat: Seat,
    ledger: Rc<Ledger>,
    /// A later invocation has begun in its seat.
    is_outlived: bool,
    look: Option<Look>,
    tip: Tip,
    index: Option<(String, Rc<Index>)>,
    index_failure: Option<IndexFailure>,
    letters: Vec<Letter>,
    builds: BTreeMap<BuildId, Option<Build>>,
    receipts: Vec<Receipt>,
    pending: VecDeque<Action>,
    tried: Vec<Action>,
}

impl Cloud {
    /// Hints come at random, so each event is as good as lost, doubled and reordered.
    pub fn step_conductor(&mut self) {
        let seat = self.any_seat();
        // The queue keeps one group's invocations apart, unless one outlives its message's visibility.
        if self.invocations.iter().all(|other| other.seat != seat) || self.fault(60) {
            self.invocations.iter_mut().for_each(|other| other.is_outlived |= other.seat == seat);
            let invocation = self.observe(seat);
            return self.invocations.extend(invocation);
        }
        let chosen = self.random.usize(..self.invocations.len());
        let mut invocation = self.invocations.swap_remove(chosen);
        if self.fault(25) {
            self.log(format_args!("a conductor crashes"));
        } else if self.advance(&mut invocation) {
            self.invocations.push(invocation);
        }
    }

    /// Mostly one that has something to do, and now and then a pull request that is long over.
    fn any_seat(&mut self) -> Seat {
        let pull = (self.has_pulls && self.random.bool()).then(|| {
            let is_late = self.fault(10);
            let live = self
                .pulls
                .iter()
                .enumerate()
                .filter(|(_, it)| is_late || it.end.is_none() || it.watch.is_some());
            self.random.choice(live.map(|(number, _)| number).collect::<Vec<_>>())
        });
        match pull.flatten() {
            Some(number) => Seat { repo: self.pulls[number].repo, pull: Some(number) },
            None => Seat { repo: self.any_repo(), pull: None },
        }
    }

    pub fn sweep(&mut self) {
        for repo in 0..self.repos.len() {
            self.reconcile(Seat { repo, pull: None });
            for number in self.pulls_due(repo) {
                self.reconcile(Seat { repo, pull: Some(number) });
            }
        }
    }

    fn reconcile(&mut self, seat: Seat) {
        let Some(mut invocation) = self.observe(seat) else { return };
        while self.advance(&mut invocation) {}
    }

    fn stored(&mut self, seat: Seat) -> &mut Rc<Ledger> {
        match seat.pull {
            Some(number) => &mut self.pulls[number].ledger,
            None => &mut self.repos[seat.repo].ledger,
        }
    }

    fn observe(&mut self, seat: Seat) -> Option<Invocation> {
        let (cannot_read_jobs, cannot_read_builds) = (self.fault(15), self.fault(15));
        let look = match seat.pull {
            Some(number) => Some(self.look(number)?),
            None => None,
        };
        let ledger = self.stored(seat).clone();
        let (repo, pull, head) =
            (&self.repos[seat.repo], seat.pull.map(|number| &self.pulls[number]), &ledger.head);
        let jobs = head.open.iter().filter(|_| !cannot_read_jobs).filter_map(|open| self.jobs.get(open.id()));
        let builds = self.builds.iter().filter(|build| {
            !cannot_read_builds
                && (head.open.iter().any(|open| *open.id() == build.job.id)
                    || head.standbys.iter().any(|it| it.job == build.job))
        });
        let tip = match &look {
            Some(look) => look.tip(&ledger),
            None if repo.is_down => Tip::Unreadable("down".into()),
            None => Tip::Index((repo.commits.len() - 1).to_string()),
        };
        let load = |key: &String| {
            let index = match pull {
                Some(pull) => pull.indexes.get(key)?,
                None => &repo.commits[*repo.indexed.get(&key.parse().unwrap())?],
            };
            Some((key.clone(), index.clone()))
        };
        let of_tip = if let Tip::Index(key) = &tip { load(key) } else { None };
        Some(Invocation {
            seat,
            ledger: ledger.clone(),
            is_outlived: false,
            look,
            tip,
            index: of_tip.or_else(|| load(head.index.as_ref()?)),
            index_failure: pull.map_or(&repo.index_failure, |pull| &pull.index_failure).clone(),
            letters: if pull.is_some() { Vec::new() } else { repo.inbox.letters.clone() },
            builds: builds.map(|build| (build.id.clone(), Some(build.as_listed()))).collect(),
            receipts: jobs
                .map(|job| Receipt::Job(job.order.job.id.clone(), job.progress.clone().into()))
                .collect(),
            pending: VecDeque::new(),
            tried: Vec::new(),
        })
    }

    /// Returns whether it has more to do.
    fn advance(&mut self, invocation: &mut Invocation) -> bool {
        if let Some(action) = invocation.pending.pop_front() {
            // A call can fail before its effect, or after it.
            // These rely on the queue's order. The ledger, the jobs and the sightings need no such help.
            let needs_order = match &action {
                Action::Host(action) => !matches!(action, HostAction::Record(..)),
                action => matches!(action, Action::Admit(_)),
            };
            let is_overtaken = !Rc::ptr_eq(self.stored(invocation.seat), &invocation.ledger)
                || (invocation.is_outlived && invocation.look.is_some());
            if !(self.fault(20) || needs_order && is_overtaken) {
                let receipt = self.perform(invocation, action);
                invocation.receipts.extend(receipt.filter(|_| !self.fault(20)));
            }
            return true;
        }
        let (seat, repo) = (invocation.seat, &self.repos[invocation.seat.repo]);
        let preview = invocation.look.as_ref().map(|look| look.observations(&repo.id));
        let seen = Observations {
            settings: &self.settings,
            id: &repo.id,
            repository: &self.settings.repositories[&repo.id],
            tip: &invocation.tip,
            index: invocation.index.as_ref().map(|(key, index)| (key.as_str(), &**index)),
            index_failure: invocation.index_failure.as_ref(),
            letters: &invocation.letters,
            builds: &invocation.builds,
            receipts: &std::mem::take(&mut invocation.receipts),
            directory: None,
            neighbours: &[],
            edits: None,
            preview: preview.as_ref(),
        };
        let (ledger, mut actions) = decide(Ledger::clone(&invocation.ledger), &seen, self.now);
        if ledger != *invocation.ledger {
            if !Rc::ptr_eq(self.stored(seat), &invocation.ledger) {
                return false;
            }
            invocation.ledger = Rc::new(ledger);
            let before = std::mem::replace(self.stored(seat), invocation.ledger.clone());
            if seat.pull.is_none() {
                self.check_save(seat.repo, &before);
            }
        }
        actions.retain(|action| !invocation.tried.contains(action));
        if actions.iter().any(Action::makes_comment) && invocation.tried.iter().any(Action::makes_comment) {
            return false;
        }
        invocation.tried.extend(actions.iter().cloned());
        self.random.shuffle(&mut actions);
        invocation.pending = actions.into();
        !invocation.pending.is_empty()
    }

    fn perform(&mut self, invocation: &Invocation, action: Action) -> Option<Receipt> {
        let Seat { repo, pull } = invocation.seat;
        Some(match action {
            Action::RequestIndex(serial) => {
                match pull.zip(invocation.look.as_ref()) {
                    Some((number, look)) => self.pulls[number].index_requests.push((serial, look.merge?)),
                    None => self.repos[repo].index_requests.push(serial),
                }
                Receipt::IndexRequested(serial)
            }
            Action::Close(order, closure) => {
                self.log(format_args!("close {} of {}: {closure:?}", order.job.id, order.target.id));
                let job = self.jobs.entry(order.job.id.clone()).or_insert_with(|| Job::new(*order));
                job.close(&closure);
                Receipt::Job(job.order.job.id.clone(), job.progress.clone().into())
            }
            Action::StopBuild(build) => {
                self.stop_build(&build);
                return None;
            }
            Action::Admit(asked) => {
                let group = Group {
                    repository: self.repos[repo].id.clone(),
                    change: pull.map(|number| Change::Pull(number as u64)),
                };
                Receipt::Admitted {
                    granted: self.admission.ask(&group, &asked, self.settings.max_builds, self.now).jobs,
                    asked,
                }
            }
            Action::Start(order) => {
                let name = order.job.clone();
                let progress = match self.review(repo, &order) {
                    Ok(review) => Progress { review, ..Progress::default() },
                    Err(reason) => return Some(Receipt::Start(name.id, Started::Deferred(reason.into()))),
                };
                self.jobs.entry(name.id.clone()).or_insert(Job { order: *order, progress });
                self.previews.extend(pull.map(|_| name.id.clone()));
                let started = if self.fault(6) {
                    Started::OverQuota("quota".into())
                } else {
                    Started::Build(self.start_build(&name))
                };
                Receipt::Start(name.id, started)
            }
            Action::StandBy(job, _) => {
                let build = (!self.fault(6)).then(|| self.start_build(&job))?;
                Receipt::StandingBy(job.id, build)
            }
            Action::Recall(target, job) => {
                let order = self.jobs[&job].order.clone();
                Receipt::Recalled(
                    target,
                    job,
                    Some(Recalled { target: order.target, commit: order.commit }.into()),
                )
            }
            Action::Emit(events) => {
                let ids = events.iter().map(|event| event.id.clone()).collect();
                self.bus.extend(events);
                Receipt::Emitted(ids)
            }
            Action::Report(run) => Receipt::Reported(run),
            Action::Host(action) => Receipt::Host(self.tell_host(pull.unwrap(), action)),
            Action::Share(_) => unreachable!("there is no directory"),
        })
    }
}
