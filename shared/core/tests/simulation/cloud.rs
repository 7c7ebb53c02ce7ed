//! Everything outside the decisions: repositories, the store, CodeBuild, and the resources themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fastrand::Rng;
use weir_core::admission::Admission;
use weir_core::command::Inbox;
use weir_core::course::Course;
use weir_core::event::Event;
use weir_core::hash::Hash;
use weir_core::ids::{JobId, RepositoryId, TargetId};
use weir_core::index::{DriftCheck, Index, Target, Upstream};
use weir_core::job::{Inputs, Job};
use weir_core::ledger::Ledger;
use weir_core::preview::review::Sightings;
use weir_core::protocol::IndexFailure;
use weir_core::rollout::Rollout;
use weir_core::settings::ApprovalMode::{Auto, Manual, Reviewed};
use weir_core::settings::{Binding, Repository, Settings};
use weir_core::standing::Standing;

use crate::builds::SimulatedBuild;
use crate::cases::Reached;
use crate::conductor::Invocation;
use crate::pulls::Pull;

pub const APPROVER: &str = "arn:aws:iam::111111111111:user/ana";
/// One history in this many has pull requests, which make it slower.
const PULL_ODDS: u64 = 4;

pub struct Repo {
    pub id: RepositoryId,
    /// A commit's place is its index's key.
    pub commits: Vec<Rc<Index>>,
    pub indexed: BTreeSet<usize>,
    pub index_requests: Vec<u64>,
    pub index_failure: Option<IndexFailure>,
    pub is_down: bool,
    /// Each save makes a new one, so its address serves as its version.
    pub ledger: Rc<Ledger>,
    pub inbox: Inbox,
}

impl Repo {
    pub fn tip(&self) -> &Index {
        &self.commits[self.commits.len() - 1]
    }

    /// The place of the commit that the deploys follow.
    pub fn deployed(&self) -> Option<usize> {
        self.ledger.head.index.as_ref().map(|key| key.parse().unwrap())
    }
}

/// What an apply leaves: the source that it ran, and the values that it read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub fingerprint: Hash,
    pub read: Vec<Hash>,
    pub is_half_made: bool,
}

impl Resources {
    /// One of two values, so that many changes leave it the same.
    pub fn output(&self) -> Hash {
        let parity = Hash::of(&(&self.fingerprint, &self.read)).as_str().as_bytes()[0] % 2;
        Hash::of(&(parity, self.is_half_made))
    }
}

/// A target's id is also its state's key, and is in one repository only.
pub struct Cloud {
    pub random: Rng,
    pub is_stormy: bool,
    is_verbose: bool,
    pub now: u64,
    pub settings: Settings,
    pub repos: Vec<Repo>,
    pub has_pulls: bool,
    pub pulls: Vec<Pull>,
    /// By store key.
    pub sightings: BTreeMap<String, Sightings>,
    /// The jobs that a pull request has started.
    pub previews: BTreeSet<JobId>,
    pub invocations: Vec<Invocation>,
    pub admission: Admission,
    pub jobs: BTreeMap<JobId, Job>,
    pub builds: Vec<SimulatedBuild>,
    pub bus: Vec<Event>,
    pub resources: BTreeMap<TargetId, Resources>,
    /// Changes plans, as the world outside does.
    pub noise: u32,
    /// The jobs whose apply ran to its end and was reported.
    pub applied: Vec<JobId>,
    /// What people have read and approved: target, fingerprint and digest.
    pub approved: BTreeSet<(TargetId, Hash, Hash)>,
    /// What people have had destroyed.
    pub condemned: BTreeSet<TargetId>,
    /// Applies that ended with no result, and that nobody has answered for.
    pub lost: BTreeMap<TargetId, JobId>,
    /// The inputs that the tool failed on and whether in a rollback, while no commit or command has come since.
    pub failed: BTreeMap<TargetId, (Inputs, bool)>,
    pub reached: Reached,
}

impl Cloud {
    pub fn new(seed: u64, is_verbose: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let repos: Vec<_> = (0..random.usize(1..=2)).map(|number| repo(&mut random, number)).collect();
        let has_pulls = seed.is_multiple_of(PULL_ODDS);
        let modes: &[_] = if has_pulls {
            &[Reviewed, Reviewed, Reviewed, Reviewed, Auto, Manual]
        } else {
            &[Auto, Auto, Manual]
        };
        let repositories = repos.iter().map(|repo| {
            let binding = Binding {
                paths: vec!["**".into()],
                environments: vec!["*".into()],
                approval: *random.choice(modes).unwrap(),
                approvers: vec![APPROVER.into()],
                self_approval: true,
                ..Binding::default()
            };
            (repo.id.clone(), Repository { bindings: vec![binding], ..Repository::default() })
        });
        let repositories = repositories.collect();
        Self {
            settings: Settings {
                max_builds: random.usize(1..=5),
                max_standby_seconds: random.u64(..3) * 90,
                max_plan_age_seconds: 600,
                repositories,
                ..Settings::default()
            },
            random,
            is_stormy: true,
            is_verbose,
            now: 1000,
            repos,
            has_pulls,
            pulls: Vec::new(),
            sightings: BTreeMap::new(),
            previews: BTreeSet::new(),
            invocations: Vec::new(),
            admission: Admission::default(),
            jobs: BTreeMap::new(),
            builds: Vec::new(),
            bus: Vec::new(),
            resources: BTreeMap::new(),
            noise: 0,
            applied: Vec::new(),
            approved: BTreeSet::new(),
            condemned: BTreeSet::new(),
            lost: BTreeMap::new(),
            failed: BTreeMap::new(),
            reached: Reached::default(),
        }
    }

    pub fn log(&self, text: std::fmt::Arguments) {
        if self.is_verbose {
            println!("{} {text}", self.now);
        }
    }

    /// True one time in `odds`, until the faults stop.
    pub fn fault(&mut self, odds: u32) -> bool {
        self.is_stormy && self.random.u32(..odds) == 0
    }

    pub fn any_repo(&mut self) -> usize {
        self.random.usize(..self.repos.len())
    }

    pub fn toggle_outage(&mut self) {
        let (place, is_down) = (self.any_repo(), self.fault(3));
        self.repos[place].is_down = is_down;
    }

    pub fn calm_down(&mut self) {
        self.is_stormy = false;
        self.invocations.clear();
        self.repos.iter_mut().for_each(|repo| repo.is_down = false);
        self.log(format_args!("the faults stop"));
    }

    pub fn step_indexer(&mut self) {
        self.step_pulls();
        for place in 0..self.repos.len() {
            let (fails, vanishes) = (self.fault(8), self.fault(12));
            let repo = &mut self.repos[place];
            match repo.index_requests.pop().filter(|_| !vanishes) {
                Some(serial) if fails || repo.is_down => {
                    repo.index_failure = Some(IndexFailure { serial, message: "no".into() });
                }
                Some(_) => drop(repo.indexed.insert(repo.commits.len() - 1)),
                None => {}
            }
        }
    }

    /// As `weir status` would show it.
    pub fn course(&self, place: usize) -> Option<Course<'_>> {
        let repo = &self.repos[place];
        let index = &repo.commits[repo.deployed()?];
        Some(Course::new(&self.settings, &self.settings.repositories[&repo.id].bindings, index, &repo.ledger))
    }

    pub fn standings(&self) -> Vec<(usize, TargetId, Standing)> {
        let of = |place| {
            let course = self.course(place);
            let targets = course.iter().flat_map(Course::targets);
            targets
                .map(|(_, target, position)| (place, target.id.clone(), position.standing.clone()))
                .collect::<Vec<_>>()
        };
        (0..self.repos.len()).flat_map(of).collect()
    }

    /// What applying the target would leave, given what its upstreams have now.
    pub fn desired(&self, target: &Target) -> Resources {
        let read = target.upstreams.iter().filter(|upstream| !upstream.reads.is_empty());
        let read = read
            .map(|upstream| self.resources.get(&upstream.target).map(Resources::output).unwrap_or_default());
        Resources { fingerprint: target.fingerprint.clone(), read: read.collect(), is_half_made: false }
    }
}

/// Most carry a value, and the rest only give an order.
pub fn edge(random: &mut Rng, target: TargetId) -> Upstream {
    let reads = (random.u32(..3) > 0).then(|| "output:id".to_owned()).into_iter().collect();
    Upstream { target, reads, learned: false }
}

/// A random graph, in which some targets may be one rollout.
fn repo(random: &mut Rng, number: usize) -> Repo {
    let name = |place: usize| format!("r{number}t{place}");
    let (count, has_waves) = (random.usize(1..=6), random.u32(..3) == 0);
    let (bake_seconds, tolerance) = (random.u64(..2) * 100, random.usize(..2));
    let target = |place: usize| {
        let mut target = Target {
            id: name(place).into(),
            component: name(place),
            fingerprint: Hash::of(&0),
            ..Target::default()
        };
        (target.execution.backend.key, target.execution.backend.managed) = (name(place), true);
        for earlier in 0..place {
            target.upstreams.extend((random.u32(..3) == 0).then(|| edge(random, name(earlier).into())));
        }
        target.rollout =
            has_waves.then(|| Rollout { name: "all".into(), wave: place / 2, bake_seconds, tolerance });
        target.drift =
            (random.u32(..8) == 0).then(|| DriftCheck { every_seconds: 900, correct: random.bool() });
        target
    };
    Repo {
        id: format!("r{number}").into(),
        commits: vec![Rc::new(Index { targets: (0..count).map(target).collect(), ..Index::default() })],
        indexed: BTreeSet::new(),
        index_requests: Vec::new(),
        index_failure: None,
        is_down: false,
        ledger: Rc::default(),
        inbox: Inbox::default(),
    }
}
