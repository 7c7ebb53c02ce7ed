//! The conductor's loop, one effect at a time, so that anything can come between two.

use std::collections::{BTreeMap, VecDeque};

use weir_core::build::Build;
use weir_core::command::Letter;
use weir_core::decide::{Action, Observations, Receipt, Started, Tip, decide};
use weir_core::ids::BuildId;
use weir_core::job::Job;
use weir_core::ledger::{Ledger, Recalled};
use weir_core::protocol::{Group, IndexFailure};

use crate::cloud::Cloud;

/// It reads once, and then goes on with what it read, however old that gets.
pub struct Invocation {
    repo: usize,
    ledger: Ledger,
    generation: u64,
    tip: Tip,
    index: Option<usize>,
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
        let repo = self.any_repo();
        // The queue keeps one repository's invocations apart, unless one outlives its message's visibility.
        if self.invocations.iter().all(|other| other.repo != repo) || self.fault(60) {
            let invocation = self.observe(repo);
            return self.invocations.push(invocation);
        }
        let chosen = self.random.usize(..self.invocations.len());
        let mut invocation = self.invocations.swap_remove(chosen);
        if self.fault(25) {
            self.log(format_args!("a conductor crashes"));
        } else if self.advance(&mut invocation) {
            self.invocations.push(invocation);
        }
    }

    pub fn sweep(&mut self) {
        for repo in 0..self.repos.len() {
            let mut invocation = self.observe(repo);
            while self.advance(&mut invocation) {}
        }
    }

    fn observe(&mut self, place: usize) -> Invocation {
        let (cannot_read_jobs, cannot_read_builds) = (self.fault(15), self.fault(15));
        let repo = &self.repos[place];
        let (tip, head) = (repo.commits.len() - 1, &repo.ledger.head);
        let jobs = head.open.iter().filter(|_| !cannot_read_jobs).filter_map(|open| self.jobs.get(open.id()));
        let builds = self.builds.iter().filter(|build| {
            !cannot_read_builds
                && (head.open.iter().any(|open| *open.id() == build.job.id)
                    || head.standbys.iter().any(|it| it.job == build.job))
        });
        let known = head.index.as_ref().map(|key| key.parse().unwrap());
        Invocation {
            repo: place,
            ledger: repo.ledger.clone(),
            generation: repo.generation,
            tip: if repo.is_down { Tip::Unreadable("down".into()) } else { Tip::Index(tip.to_string()) },
            index: Some(tip).filter(|tip| !repo.is_down && repo.indexed.contains(tip)).or(known),
            index_failure: repo.index_failure.clone(),
            letters: repo.inbox.letters.clone(),
            builds: builds.map(|build| (build.id.clone(), Some(build.as_listed()))).collect(),
            receipts: jobs
                .map(|job| Receipt::Job(job.order.job.id.clone(), job.progress.clone().into()))
                .collect(),
            pending: VecDeque::new(),
            tried: Vec::new(),
        }
    }

    /// Returns whether it has more to do.
    fn advance(&mut self, invocation: &mut Invocation) -> bool {
        if let Some(action) = invocation.pending.pop_front() {
            // A call can fail before its effect, or after it.
            // Slots alone rely on the queue's order: the ledger and the jobs need no such help.
            let is_overtaken = matches!(action, Action::Admit(_))
                && self.repos[invocation.repo].generation != invocation.generation;
            if !self.fault(20) && !is_overtaken {
                let receipt = self.perform(invocation.repo, action);
                invocation.receipts.extend(receipt.filter(|_| !self.fault(20)));
            }
            return true;
        }
        let repo = &self.repos[invocation.repo];
        let key = invocation.index.map(|place| place.to_string());
        let seen = Observations {
            settings: &self.settings,
            id: &repo.id,
            repository: &self.settings.repositories[&repo.id],
            tip: &invocation.tip,
            index: key.as_deref().zip(invocation.index.map(|place| &*repo.commits[place])),
            index_failure: invocation.index_failure.as_ref(),
            letters: &invocation.letters,
            builds: &invocation.builds,
            receipts: &std::mem::take(&mut invocation.receipts),
            directory: None,
            neighbours: &[],
            edits: None,
            preview: None,
        };
        let (ledger, mut actions) = decide(invocation.ledger.clone(), &seen, self.now);
        if ledger != invocation.ledger {
            if repo.generation != invocation.generation {
                return false;
            }
            let repo = &mut self.repos[invocation.repo];
            repo.generation += 1;
            invocation.ledger = ledger.clone();
            let before = std::mem::replace(&mut repo.ledger, ledger);
            invocation.generation = repo.generation;
            self.check_save(invocation.repo, &before);
        }
        actions.retain(|action| !invocation.tried.contains(action));
        invocation.tried.extend(actions.iter().cloned());
        self.random.shuffle(&mut actions);
        invocation.pending = actions.into();
        !invocation.pending.is_empty()
    }

    fn perform(&mut self, repo: usize, action: Action) -> Option<Receipt> {
        Some(match action {
            Action::RequestIndex(serial) => {
                self.repos[repo].index_requests.push(serial);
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
                let group = Group::deploys(&self.repos[repo].id);
                Receipt::Admitted {
                    granted: self.admission.ask(&group, &asked, self.settings.max_builds, self.now).jobs,
                    asked,
                }
            }
            Action::Start(order) => {
                let name = order.job.clone();
                self.jobs.entry(name.id.clone()).or_insert_with(|| Job::new(*order));
                let started = if self.fault(6) {
                    Started::Deferred("quota".into())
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
            Action::Share(_) | Action::Host(_) => unreachable!("there is no directory and no pull request"),
        })
    }
}
