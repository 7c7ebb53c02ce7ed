//! A conductor, a store and builds in memory, around the real decisions.

use std::collections::{BTreeMap, BTreeSet};

use weir_core::admission::Admission;
use weir_core::build::{Build, BuildEnd};
use weir_core::command::{Command, CommandRefusal, Inbox, Letter};
use weir_core::course::Course;
use weir_core::decide::{Action, Observations, Receipt, Started, Tip, decide};
use weir_core::event::{Event, What};
use weir_core::failure::{Cause, Failure, Stage};
use weir_core::hash::Hash;
use weir_core::ids::{BuildId, JobId, RepositoryId};
use weir_core::index::{Index, Target, Upstream};
use weir_core::job::{Claim, Evidence, Job, JobRef, Order, SavedPlan, Verdict, function_build};
use weir_core::ledger::{Entries, Ledger, Recalled};
use weir_core::parameters::Edits;
use weir_core::preview::excerpt::Excerpt;
use weir_core::preview::review::Preview;
use weir_core::protocol::{Group, IndexFailure};
use weir_core::settings::{ApprovalMode, Binding, Repository, Settings};
use weir_core::standing::Standing;

pub const APPROVER: &str = "arn:aws:iam::111111111111:user/ana";

pub const HOUR: u64 = 3600;

pub struct World {
    pub settings: Settings,
    pub index: Index,
    /// Overrides the reading of the tip.
    pub tip: Option<Tip>,
    pub index_failure: Option<IndexFailure>,
    pub ledger: Ledger,
    pub jobs: BTreeMap<JobId, Job>,
    pub builds: BTreeMap<BuildId, Option<Build>>,
    /// The builds that were started ahead, and that no job has taken.
    pub standbys: BTreeMap<JobId, BuildId>,
    pub events: Vec<Event>,
    pub performed: Vec<Action>,
    /// What `StartBuild` answers in place of a build.
    pub refusal: Option<Started>,
    pub now: u64,
    pub edits: Edits,
    pub neighbours: Vec<(RepositoryId, Entries)>,
    admission: Admission,
    pub inbox: Inbox,
}

/// `"app<net"` reads the output `id` of `net`; `"app>net"` only runs after it.
pub fn target(spec: &str) -> Target {
    let name = spec.split(['<', '>']).next().unwrap();
    let mut target =
        Target { id: name.into(), component: name.into(), fingerprint: Hash::of(&0), ..Target::default() };
    (target.execution.backend.key, target.execution.backend.managed) = (name.into(), true);
    target.execution.backend.bucket = "states".into();
    for (place, sign) in spec.match_indices(['<', '>']) {
        let upstream = spec[place + 1..].split(['<', '>']).next().unwrap();
        let reads = (sign == "<").then(|| "output:id".to_owned()).into_iter().collect();
        target.upstreams.push(Upstream { target: upstream.into(), reads, learned: false });
    }
    target
}

pub fn repository() -> RepositoryId {
    "infra".into()
}

impl World {
    /// No hint has come yet.
    pub fn new(approval: ApprovalMode, targets: &[&str]) -> Self {
        let binding = Binding {
            paths: vec!["**".into()],
            environments: vec!["*".into()],
            approval,
            approvers: vec![APPROVER.into()],
            self_approval: true,
            ..Binding::default()
        };
        let repositories =
            [(repository(), Repository { bindings: vec![binding], ..Repository::default() })].into();
        Self {
            settings: Settings {
                max_builds: 10,
                reminder_seconds: 4 * HOUR,
                starvation_seconds: 24 * HOUR,
                state_bucket: "states".into(),
                repositories,
                ..Settings::default()
            },
            index: Index { targets: targets.iter().map(|spec| target(spec)).collect(), ..Index::default() },
            tip: None,
            index_failure: None,
            ledger: Ledger::default(),
            jobs: BTreeMap::new(),
            builds: BTreeMap::new(),
            standbys: BTreeMap::new(),
            events: Vec::new(),
            performed: Vec::new(),
            refusal: None,
            now: 1000,
            edits: Edits::default(),
            neighbours: Vec::new(),
            admission: Admission::default(),
            inbox: Inbox::default(),
        }
    }

    pub fn started(approval: ApprovalMode, targets: &[&str]) -> Self {
        let mut world = Self::new(approval, targets);
        world.hint();
        world
    }

    /// Every target has applied once, in order.
    pub fn converged(targets: &[&str]) -> Self {
        let mut world = Self::started(ApprovalMode::Auto, targets);
        while let Some(name) = world.running().pop() {
            world.apply(&name, "first");
        }
        world.events.clear();
        world
    }

    pub fn binding(&mut self) -> &mut Binding {
        &mut self.settings.repositories.get_mut("infra").unwrap().bindings[0]
    }

    pub fn target(&mut self, name: &str) -> &mut Target {
        self.index.targets.iter_mut().find(|target| target.id.as_str() == name).unwrap()
    }

    /// Pushes a commit that sets these targets' sources to a version. Version 0 is the first.
    pub fn push(&mut self, names: &[&str], version: u32) {
        for name in names {
            self.target(name).fingerprint = Hash::of(&version);
        }
        self.index.commit.id = format!("commit-{version}").into();
        self.hint();
    }

    pub fn hint(&mut self) {
        self.hint_until_crash(usize::MAX);
    }

    /// The conductor dies after this many effects; saving the ledger is one too.
    pub fn hint_until_crash(&mut self, mut effects: usize) {
        let mut receipts = self.read_jobs(&self.ledger);
        let (builds, mut tried) = (self.builds.clone(), Vec::new());
        let tip = self.tip.clone().unwrap_or(Tip::Index("tip".into()));
        // As in the conductor, an index is found only by the tip or by the ledger.
        let is_indexed = matches!(tip, Tip::Index(_)) || self.ledger.head.index.is_some();
        loop {
            let seen = Observations {
                settings: &self.settings,
                id: &repository(),
                repository: &self.settings.repositories["infra"],
                tip: &tip,
                index: is_indexed.then_some(("tip", &self.index)),
                index_failure: self.index_failure.as_ref(),
                letters: &self.inbox.letters,
                builds: &builds,
                receipts: &receipts,
                directory: None,
                neighbours: &self.neighbours,
                edits: Some(&self.edits),
                preview: None,
            };
            let (ledger, mut actions) = decide(self.ledger.clone(), &seen, self.now);
            actions.retain(|action| !tried.contains(action));
            let Some(left) = effects.checked_sub(1) else { return };
            self.ledger = ledger;
            receipts = actions
                .iter()
                .take(left)
                .filter_map(|action| self.perform(&Group::deploys(&repository()), action))
                .collect();
            effects = left.saturating_sub(actions.len());
            if actions.is_empty() {
                return;
            }
            tried.extend(actions);
        }
    }

    pub fn read_jobs(&self, ledger: &Ledger) -> Vec<Receipt> {
        let jobs = ledger.head.open.iter().filter_map(|open| self.jobs.get(open.id()));
        jobs.map(|job| Receipt::Job(job.order.job.id.clone(), job.progress.clone().into())).collect()
    }

    pub fn perform(&mut self, group: &Group, action: &Action) -> Option<Receipt> {
        self.performed.push(action.clone());
        Some(match action {
            Action::RequestIndex(serial) => Receipt::IndexRequested(*serial),
            Action::Report(run) => Receipt::Reported(run.clone()),
            Action::Recall(target, job) => {
                let recall = |job: &Job| {
                    Recalled { target: job.order.target.clone(), commit: job.order.commit.clone() }.into()
                };
                Receipt::Recalled(target.clone(), job.clone(), self.jobs.get(job).map(recall))
            }
            Action::Share(_) => unreachable!("there is no directory"),
            Action::Host(_) => unreachable!("deploys do not write to the host"),
            Action::Close(order, closure) => {
                let job =
                    self.jobs.entry(order.job.id.clone()).or_insert_with(|| Job::new((**order).clone()));
                job.close(closure);
                Receipt::Job(order.job.id.clone(), job.progress.clone().into())
            }
            Action::StopBuild(build) => {
                self.end_build(build, true);
                return None;
            }
            Action::Admit(jobs) => {
                let granted = self.admission.ask(group, jobs, self.settings.max_builds, self.now).jobs;
                Receipt::Admitted { asked: jobs.clone(), granted }
            }
            Action::StandBy(job, _) => {
                self.refusal.is_none().then_some(())?;
                let build = self.start_build(job);
                self.standbys.insert(job.id.clone(), build.clone());
                Receipt::StandingBy(job.id.clone(), build)
            }
            Action::Start(order) => {
                self.jobs.entry(order.job.id.clone()).or_insert_with(|| Job::new((**order).clone()));
                if order.target.promotion.is_some() {
                    let build = function_build(&order.job.id);
                    self.builds.insert(
                        build.clone(),
                        Some(Build { job: Some(order.job.clone()), deadline: 0, end: None }),
                    );
                    return Some(Receipt::Start(order.job.id.clone(), Started::Build(build)));
                }
                let started =
                    self.standbys.remove(&order.job.id).map(Started::Build).or(self.refusal.clone());
                let started = started.unwrap_or_else(|| Started::Build(self.start_build(&order.job)));
                Receipt::Start(order.job.id.clone(), started)
            }
            Action::Emit(events) => {
                self.events.extend(events.iter().cloned());
                Receipt::Emitted(events.iter().map(|event| event.id.clone()).collect())
            }
        })
    }

    /// Forgets its idempotency token at once, which is the harder case.
    pub fn start_build(&mut self, job: &JobRef) -> BuildId {
        let id = BuildId::from(format!("build:{:04}", self.builds.len()));
        self.builds.insert(id.clone(), Some(Build { job: Some(job.clone()), deadline: 0, end: None }));
        id
    }

    pub fn end_build(&mut self, id: &BuildId, stopped: bool) {
        let build = self.builds.get_mut(id).unwrap().as_mut().unwrap();
        build.end.get_or_insert(BuildEnd { stopped, description: "it ended".into() });
    }

    pub fn live_builds(&self) -> Vec<(BuildId, JobId)> {
        let live = self
            .builds
            .iter()
            .filter_map(|(id, build)| Some((id, build.as_ref().filter(|build| build.end.is_none())?)));
        live.map(|(id, build)| (id.clone(), build.job.clone().unwrap().id)).collect()
    }

    /// The targets that have a live build.
    pub fn running(&self) -> Vec<String> {
        let names = self
            .live_builds()
            .into_iter()
            .filter_map(|(_, job)| Some(self.jobs.get(&job)?.order.target.id.to_string()));
        Vec::from_iter(names.collect::<BTreeSet<_>>())
    }

    /// The target's first live build, having claimed its job.
    pub fn claim(&mut self, name: &str) -> (BuildId, &mut Job) {
        let of_target = |(_, job): &(BuildId, JobId)| {
            self.jobs.get(job).is_some_and(|job| job.order.target.id.as_str() == name)
        };
        let (build, job) =
            self.live_builds().into_iter().find(of_target).unwrap_or_else(|| panic!("{name} has no build"));
        let job = self.jobs.get_mut(&job).unwrap();
        job.claim(Claim { build: build.clone(), at: self.now, state_tag: None }).unwrap();
        (build, job)
    }

    pub fn gate(&mut self, name: &str, changes: &str) -> Verdict {
        let now = self.now;
        let (build, job) = self.claim(name);
        let plan = SavedPlan {
            job: job.order.job.id.clone(),
            digest: Hash::of(&changes),
            made: job.progress.claim.as_ref().unwrap().at,
            ..SavedPlan::default()
        };
        let verdict = job.gate(&build, plan, &Evidence::default()).unwrap();
        job.progress.stamp(now);
        if verdict != Verdict::Apply {
            self.finish(&build);
        }
        verdict
    }

    /// Plans and applies, leaving `output` as the value of the output `id`.
    pub fn apply(&mut self, name: &str, output: &str) {
        assert_eq!(self.gate(name, "changes"), Verdict::Apply);
        let (build, job) = self.claim(name);
        let published = [("output:id".into(), Hash::of(&output)), ("output:other".into(), Hash::of(&build))];
        job.succeed(&build, published.into(), false).unwrap();
        self.finish(&build);
    }

    /// Ends the job well with these values, whether it has applied, repaired or found no changes.
    pub fn succeed(&mut self, name: &str, values: &[(&str, &str)]) {
        let (build, job) = self.claim(name);
        job.succeed(
            &build,
            values.iter().map(|(name, value)| ((*name).into(), Hash::of(value))).collect(),
            true,
        )
        .unwrap();
        self.finish(&build);
    }

    /// Ends a check that has found these changes.
    pub fn differ(&mut self, name: &str, changes: &str) {
        let (build, job) = self.claim(name);
        job.end_preview(
            &build,
            Preview { digest: Hash::of(&changes), ..Preview::default() },
            Excerpt::default(),
        )
        .unwrap();
        self.finish(&build);
    }

    pub fn order(&mut self, name: &str) -> Order {
        self.claim(name).1.order.clone()
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now += seconds;
        self.hint();
    }

    pub fn remove(&mut self, name: &str) {
        self.index.targets.retain(|target| target.id.as_str() != name);
        for target in &mut self.index.targets {
            target.upstreams.retain(|upstream| upstream.target.as_str() != name);
        }
    }

    pub fn count(&self, detail_type: &str) -> usize {
        self.events.iter().filter(|event| event.what.detail_type() == detail_type).count()
    }

    pub fn fail(&mut self, name: &str, cause: Cause) {
        let (build, job) = self.claim(name);
        job.fail(&build, Failure::new(Stage::Plan, cause, "broken")).unwrap();
        self.finish(&build);
    }

    pub fn kill(&mut self, name: &str) {
        let (build, _) = self.claim(name);
        self.finish(&build);
    }

    pub fn finish(&mut self, build: &BuildId) {
        self.end_build(build, false);
        self.hint();
    }

    pub fn command(&mut self, by: &str, command: Command) -> Result<(), CommandRefusal> {
        let letter = Letter {
            number: 0,
            nonce: self.inbox.last.to_string(),
            by: by.into(),
            at: self.now,
            author: None,
            command,
        };
        let number = self.inbox.post(letter, self.ledger.head.answered).unwrap();
        self.hint();
        self.ledger.head.answers[&number].clone().map_or(Ok(()), Err)
    }

    pub fn last_job(&self, name: &str) -> JobId {
        self.ledger.entries[name].last_job.clone().unwrap()
    }

    pub fn approve(&mut self, name: &str) -> Result<(), CommandRefusal> {
        self.command(APPROVER, Command::Approve { target: name.into(), plan: self.last_job(name) })
    }

    pub fn retry(&mut self, name: &str) -> Result<(), CommandRefusal> {
        self.command(APPROVER, Command::Retry { target: name.into() })
    }

    pub fn standing(&self, name: &str) -> Standing {
        let course = Course::new(
            &self.settings,
            &self.settings.repositories["infra"].bindings,
            &self.index,
            &self.ledger,
        );
        course.targets().find(|(_, target, _)| target.id.as_str() == name).unwrap().2.standing.clone()
    }

    /// The events that a person would hear of.
    pub fn alerts(&self) -> Vec<&What> {
        let alerts = |what: &&What| {
            matches!(
                what,
                What::TargetFailed { same_as: None, .. }
                    | What::ApprovalNeeded { .. }
                    | What::DeployBlocked { .. }
            )
        };
        self.events.iter().map(|event| &event.what).filter(alerts).collect()
    }

    pub fn holds_no_slot(&self) -> bool {
        self.admission.groups.is_empty()
    }
}
