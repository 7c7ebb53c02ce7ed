//! Starts builds ahead for the targets that come next, and hands each to its job or stops it.

use std::collections::{HashMap, HashSet};

use super::{Action, Pass};
use crate::build::Launch;
use crate::course::Course;
use crate::ids::{BuildId, JobId, TargetId, Time};
use crate::index::Target;
use crate::job::{JobRef, Order};
use crate::ledger::{Standby, StandbyStage};
use crate::settings::Binding;
use crate::standing::Standing;

impl Pass<'_> {
    pub(super) fn note_standby(&mut self, id: &JobId, build: &BuildId) {
        let is_meant = |it: &&mut Standby| it.job.id == *id && it.stage == StandbyStage::Admitted;
        if let Some(standby) = self.ledger.head.standbys.iter_mut().find(is_meant) {
            standby.stage = StandbyStage::Started(build.clone());
        }
    }

    pub(super) fn follow_standbys(&mut self) {
        let (head, now) = (&mut self.ledger.head, self.now);
        for standby in &mut head.standbys {
            let listed = standby.build().and_then(|build| self.seen.builds.get(build));
            // CodeBuild may not list a build straight after starting it.
            if listed.is_some_and(|build| build.as_ref().map_or(now >= standby.until, |it| it.end.is_some()))
            {
                (standby.stage, head.admission_due) = (StandbyStage::Spent, true);
            }
        }
        self.dismiss_standbys(|standby| now >= standby.until);
    }

    fn dismiss_standbys(&mut self, is_needless: impl Fn(&Standby) -> bool) {
        let head = &mut self.ledger.head;
        head.standbys.retain_mut(|standby| {
            if !is_needless(standby) {
                return true;
            }
            let build = standby.build().cloned();
            head.admission_due |= build.is_none() && standby.stage != StandbyStage::Spent;
            build.map(|build| standby.stage = StandbyStage::Dismissed(build)).is_some()
        });
    }

    /// Returns the name under which a build for this order is already on its way, with its slot.
    pub(super) fn take_standby(&mut self, order: &Order) -> Option<JobRef> {
        let standbys = &mut self.ledger.head.standbys;
        let place = standbys.iter().position(|standby| {
            standby.target == order.target.id
                && matches!(standby.stage, StandbyStage::Admitted | StandbyStage::Started(_))
                && order.target.promotion.is_none()
                && standby.team == order.grant.binding.team
                && standby.launch == order.launch()
        })?;
        Some(standbys.remove(place).job)
    }

    pub(super) fn open_standbys(&mut self, course: &Course) {
        let next = self.next_in_line(course);
        self.dismiss_standbys(|standby| next.iter().all(|(target, ..)| target.id != standby.target));
        for (target, binding, until) in next {
            let head = &self.ledger.head;
            if head.open.len() + head.standbys.len() < self.seen.settings.max_builds
                && head.standbys.iter().all(|standby| standby.target != target.id)
            {
                let standby = Standby {
                    job: self.next_job(binding),
                    target: target.id.clone(),
                    team: binding.team.clone(),
                    launch: Launch::new(target, binding.runner_pool.as_deref()),
                    until,
                    stage: StandbyStage::Wanted,
                };
                self.ledger.head.standbys.push(standby);
                self.ledger.head.admission_due = true;
            }
        }
    }

    /// The targets whose own source has changed, and that wait only for applies that began lately.
    /// Each comes with the time until which a build may wait for it.
    fn next_in_line<'c>(&self, course: &'c Course) -> Vec<(&'c Target, &'c Binding, Time)> {
        let settings = self.seen.settings;
        let deploying = self.ledger.head.open.iter().filter(|open| open.is_deploying());
        let applying: HashMap<&TargetId, Time> = deploying
            .filter_map(|open| Some((&open.order.target.id, open.progress.applying_at?)))
            .map(|(id, began)| (id, began.min(self.now) + settings.max_standby_seconds))
            .filter(|(_, until)| *until > self.now)
            .collect();
        if applying.is_empty() {
            return Vec::new();
        }
        let (mut unclean, mut next) = (HashSet::new(), Vec::new());
        for (place, target, position) in course.targets().filter(|(.., it)| it.standing != Standing::Clean) {
            unclean.insert(&target.id);
            let is_due = matches!(&position.standing, Standing::Behind(id) if applying.contains_key(id))
                && target.promotion.is_none()
                && target.rollout.is_none()
                && self.ledger.pause_of(&target.id).is_none()
                && (self.ledger.entries.get(&target.id))
                    .is_some_and(|entry| !entry.has_applied_tip() && entry.attempt.is_none());
            if !is_due {
                continue;
            }
            let awaited = target.upstreams.iter().filter(|upstream| unclean.contains(&upstream.target));
            // `None` is the least, so one upstream that is not applying rules it out.
            let until = awaited.map(|upstream| applying.get(&upstream.target)).min().flatten();
            // Lambda compute starts at once, and has no time to spare.
            let binding = course.grants.binding(place).filter(|binding| {
                settings.pool(binding.runner_pool.as_deref()).is_some_and(|pool| !pool.is_lambda)
            });
            next.extend(binding.zip(until).map(|(binding, until)| (target, binding, *until)));
        }
        next
    }
}

pub(super) fn due_action(standby: &Standby) -> Option<Action> {
    match &standby.stage {
        StandbyStage::Admitted => Some(Action::StandBy(standby.job.clone(), standby.launch.clone())),
        StandbyStage::Dismissed(build) => Some(Action::StopBuild(build.clone())),
        _ => None,
    }
}
