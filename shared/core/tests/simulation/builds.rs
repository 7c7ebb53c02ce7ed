//! CodeBuild, and in each build a runner that goes through the job's real transitions.

use weir_core::build::{Build, BuildEnd, STANDBY_PATIENCE_SECONDS};
use weir_core::failure::{Cause, Failure, Stage};
use weir_core::hash::Hash;
use weir_core::ids::BuildId;
use weir_core::job::{Claim, Evidence, JobRef, Published, SavedPlan, Verdict, WaitReason};
use weir_core::preview::excerpt::Excerpt;
use weir_core::preview::review::Preview;
use weir_core::task::Task;

use crate::cases::Case;
use crate::cloud::{Cloud, Resources};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Queued,
    Claimed,
    /// With what it would leave, and its digest if that is a change.
    Planned(Option<Resources>, Option<Hash>),
    Applying(Option<Resources>),
    Applied,
    Reported,
    Ended {
        stopped: bool,
    },
}

pub struct SimulatedBuild {
    pub id: BuildId,
    pub job: JobRef,
    pub phase: Phase,
    pub started: u64,
}

impl SimulatedBuild {
    pub fn is_alive(&self) -> bool {
        !matches!(self.phase, Phase::Ended { .. })
    }

    pub fn is_writing(&self) -> bool {
        matches!(self.phase, Phase::Applying(_) | Phase::Applied)
    }

    pub fn as_listed(&self) -> Build {
        let end = if let Phase::Ended { stopped } = self.phase {
            Some(BuildEnd { stopped, description: "ended".into() })
        } else {
            None
        };
        Build { job: Some(self.job.clone()), deadline: 0, end }
    }
}

impl Cloud {
    /// Now and then, the idempotency token has been forgotten.
    pub fn start_build(&mut self, job: &JobRef) -> BuildId {
        let forgets = self.fault(3);
        if let Some(earlier) = self.builds.iter().find(|build| build.job == *job && !forgets) {
            return earlier.id.clone();
        }
        let id = BuildId::from(format!("b{}", self.builds.len()));
        self.log(format_args!("start {id} for {}", job.id));
        self.builds.push(SimulatedBuild {
            id: id.clone(),
            job: job.clone(),
            phase: Phase::Queued,
            started: self.now,
        });
        id
    }

    pub fn stop_build(&mut self, id: &BuildId) {
        let build = self.builds.iter_mut().find(|build| build.id == *id).unwrap();
        assert!(!build.is_writing(), "invariant 3: {id} was stopped in its apply");
        if build.is_alive() {
            build.phase = Phase::Ended { stopped: true };
        }
    }

    fn live_builds(&self) -> Vec<usize> {
        (0..self.builds.len()).filter(|place| self.builds[*place].is_alive()).collect()
    }

    pub fn step_build(&mut self) {
        let live = self.live_builds();
        if let Some(place) = self.random.choice(live) {
            self.advance_build(place);
        }
    }

    pub fn step_every_build(&mut self) {
        for place in self.live_builds() {
            self.advance_build(place);
        }
    }

    fn advance_build(&mut self, place: usize) {
        let (id, job) = (self.builds[place].id.clone(), self.builds[place].job.id.clone());
        let Some(target) = self.jobs.get(&job).map(|job| job.order.target.id.clone()) else {
            // It stands by, until it breaks or gives up.
            if self.fault(30) || self.now >= self.builds[place].started + STANDBY_PATIENCE_SECONDS {
                self.builds[place].phase = Phase::Ended { stopped: false };
            }
            return;
        };
        let next = if self.fault(30) {
            if self.builds[place].is_writing() {
                self.lost.insert(target.clone(), job.clone());
            }
            Phase::Ended { stopped: self.random.bool() }
        } else {
            self.next_phase(place).unwrap_or(Phase::Reported)
        };
        self.log(format_args!("{id} of {target}: {next:?}"));
        self.jobs.get_mut(&job).unwrap().progress.stamp(self.now);
        self.builds[place].phase = next;
        self.check_step();
    }

    /// `None` once it has reported, or has been refused.
    fn next_phase(&mut self, place: usize) -> Option<Phase> {
        let (id, name) = (self.builds[place].id.clone(), self.builds[place].job.id.clone());
        let (order, now) = (self.jobs[&name].order.clone(), self.now);
        let target = &order.target.id;
        let is_preview = self.previews.contains(&name);
        if is_preview {
            self.check_preview_is_powerless(&name, &id);
        }
        let published = |cloud: &Self| -> Published {
            cloud
                .resources
                .get(target)
                .map(|made| ("output:id".to_owned(), made.output()))
                .into_iter()
                .collect()
        };
        match self.builds[place].phase.clone() {
            Phase::Queued => self
                .jobs
                .get_mut(&name)?
                .claim(Claim { build: id, at: now, state_tag: None })
                .ok()
                .map(|()| Phase::Claimed),
            Phase::Claimed | Phase::Applying(_) if self.fault(8) => {
                let is_planning = self.builds[place].phase == Phase::Claimed;
                let cause = if is_planning && self.random.bool() { Cause::Fault } else { Cause::Tool };
                self.jobs.get_mut(&name)?.fail(&id, Failure::new(Stage::Plan, cause, "broken")).ok()?;
                None
            }
            Phase::Claimed if order.task.is_repair() => {
                self.jobs.get_mut(&name)?.succeed(&id, Published::new(), false).ok().and(None)
            }
            Phase::Claimed => {
                self.noise += u32::from(self.fault(10));
                let (before, after) = (
                    self.resources.get(target),
                    (order.task != Task::Destroy).then(|| self.desired(&order.target)),
                );
                // Different sources may well have the same changes.
                let outputs = || (before.map(Resources::output), after.as_ref().map(Resources::output));
                let digest = (before != after.as_ref()).then(|| Hash::of(&(outputs(), self.noise)));
                Some(Phase::Planned(after, digest))
            }
            Phase::Planned(after, digest) if is_preview => {
                let is_same =
                    self.resources.get(target).map(Resources::output) == after.map(|it| it.output());
                let values = (!is_same).then(|| "output:id".to_owned()).into_iter().collect();
                let (empty, digest) = (digest.is_none(), digest.unwrap_or_default());
                let preview = Preview { digest, empty, values, ..Preview::default() };
                self.jobs.get_mut(&name)?.end_preview(&id, preview, Excerpt::default()).ok().and(None)
            }
            Phase::Planned(_, None) => {
                let values = published(self);
                self.jobs.get_mut(&name)?.succeed(&id, values, true).ok().and(None)
            }
            Phase::Planned(_, Some(digest)) if order.task == Task::Check => self
                .jobs
                .get_mut(&name)?
                .end_preview(&id, Preview { digest, ..Preview::default() }, Excerpt::default())
                .ok()
                .and(None),
            Phase::Planned(after, Some(digest)) => {
                let plan = SavedPlan {
                    job: name.clone(),
                    digest: digest.clone(),
                    made: now,
                    ..SavedPlan::default()
                };
                let verdict = self.jobs.get_mut(&name)?.gate(&id, plan, &Evidence::default());
                let reason = if let Ok(Verdict::Wait(reason)) = &verdict { Some(reason) } else { None };
                self.reach(Case::WaitedWithNoPreview, reason == Some(&WaitReason::NoPreview));
                self.reach(
                    Case::WaitedWithAnotherPreview,
                    matches!(reason, Some(WaitReason::Differs { .. })),
                );
                (verdict == Ok(Verdict::Apply)).then_some(())?;
                self.check_begin_apply(&order, &digest, after.as_ref());
                self.resources.entry(target.clone()).or_default().is_half_made = true;
                Some(Phase::Applying(after))
            }
            Phase::Applying(after) => {
                self.resources.remove(target);
                self.resources.extend(after.map(|after| (target.clone(), after)));
                Some(Phase::Applied)
            }
            Phase::Applied => {
                let values = published(self);
                let reported = self.jobs.get_mut(&name)?.succeed(&id, values, false);
                assert_eq!(reported, Ok(()), "invariant 3: the job was taken from its applying build");
                self.applied.push(name);
                self.reach(Case::Applied, true);
                None
            }
            Phase::Reported | Phase::Ended { .. } => Some(Phase::Ended { stopped: false }),
        }
    }
}
