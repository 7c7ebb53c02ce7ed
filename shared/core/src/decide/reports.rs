//! Says once that something needs a person.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Pass;
use crate::course::Course;
use crate::event::{Problem, What};
use crate::hash::Hash;
use crate::ids::Time;
use crate::index::{Index, Severity};
use crate::ledger::{Entry, Trouble};
use crate::parameters::is_within;
use crate::settings::{Bindings, Subject};
use crate::standing::Standing;
use crate::text::shorten;

/// With these, an event stays far below the limits of EventBridge and SNS.
const MAX_LISTED: usize = 20;
const MAX_MESSAGE_BYTES: usize = 2000;

/// Cuts a list to what an event holds, and returns how many are left out.
pub(super) fn cut<T>(items: &mut Vec<T>) -> usize {
    items.drain(MAX_LISTED.min(items.len())..).count()
}

impl Pass<'_> {
    pub(super) fn announce(&mut self, course: &Course) {
        self.announce_errors(&course.index);
        self.announce_standings(course);
        self.announce_waiting(course);
        self.announce_starvation(course);
    }

    fn announce_errors(&mut self, index: &Index) {
        let mut errors = BTreeSet::new();
        for diagnostic in index.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error)
        {
            // Without its line, an error is not new just because it moved.
            let identity = Hash::of(&(&diagnostic.file, &diagnostic.message));
            if !self.ledger.head.reported.contains(&identity) {
                self.problems.push(Problem::Configuration { diagnostic: diagnostic.clone() });
            }
            errors.insert(identity);
        }
        self.ledger.head.reported = errors;
    }

    fn announce_standings(&mut self, course: &Course) {
        for (place, target, position) in course.targets() {
            let Entry { reported, alerted, .. } = &self.ledger.entries[&target.id];
            if reported.is_none() && alerted.is_none() && !matches!(position.standing, Standing::Refused(_)) {
                continue;
            }
            let entry = self.entry(&target.id);
            if let Standing::Refused(refusal) = &position.standing {
                if entry.reported.replace(Hash::of(refusal)) != entry.reported {
                    self.problems
                        .push(Problem::Refused { target: target.id.clone(), refusal: refusal.clone() });
                }
                continue;
            }
            entry.reported.take_if(|_| position.inputs.is_some());
            let is_well =
                position.standing == Standing::Clean && entry.drift.is_none() && entry.unchecked.is_none();
            if let Some(alert) = entry.alerted.take_if(|_| is_well) {
                let team = course.grants.binding(place).and_then(|binding| binding.team.clone());
                self.emit(
                    team,
                    What::TargetRecovered {
                        target: target.id.clone(),
                        commit: course.index.commit.clone(),
                        alert,
                    },
                );
            }
        }
    }

    /// With commits that keep coming, or an earlier environment that is stuck, no failure would tell.
    fn announce_starvation(&mut self, course: &Course) {
        let targets: HashMap<_, _> = course.index.targets.iter().map(|target| (&target.id, target)).collect();
        let (now, patience) = (self.now, self.seen.settings.starvation_seconds);
        let mut starved: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (place, target, position) in course.targets() {
            let mut upstreams = target.upstreams.iter().filter_map(|upstream| targets.get(&upstream.target));
            let follows = upstreams
                .any(|other| other.component == target.component && other.environment != target.environment);
            let is_held = follows && matches!(position.standing, Standing::Behind(_) | Standing::Blocked(_));
            if !is_held && self.ledger.entries[&target.id].starving.is_none() {
                continue;
            }
            let entry = self.entry(&target.id);
            entry.starving.take_if(|_| !follows || position.standing == Standing::Clean);
            if let (Standing::Behind(cause) | Standing::Blocked(cause), true) =
                (&position.standing, follows && !entry.has_applied_tip())
                && let (since, reported @ false) = entry.starving.get_or_insert((now, false))
                && now >= *since + patience
            {
                *reported = true;
                let team = course.grants.binding(place).and_then(|binding| binding.team.clone());
                starved
                    .entry((team, target.environment.clone()))
                    .or_default()
                    .push((&target.id, *since, cause));
            }
        }
        for ((team, environment), held) in starved {
            let (mut targets, (_, since, cause)) =
                (held.iter().map(|(id, ..)| (*id).clone()).collect(), held[0]);
            let (environment, omitted) =
                (environment.unwrap_or_else(|| "default".to_owned()), cut(&mut targets));
            self.emit(
                team,
                What::EnvironmentStarved { environment, targets, omitted, since, cause: cause.clone() },
            );
        }
    }

    /// Each team hears of its own.
    pub(super) fn report_problems(&mut self) {
        if self.problems.is_empty() {
            return;
        }
        let bindings = Bindings::new(&self.seen.repository.bindings);
        let mut teams: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for problem in std::mem::take(&mut self.problems) {
            teams.entry(self.team_of(&problem, &bindings)).or_default().push(problem);
        }
        for (team, problems) in teams {
            self.report_to(team, problems);
        }
    }

    fn team_of(&self, problem: &Problem, bindings: &Bindings) -> Option<String> {
        self.seen.repository.bindings.iter().find(|binding| binding.team.is_some())?;
        let present = self
            .seen
            .index
            .into_iter()
            .flat_map(|(_, tip)| &tip.targets)
            .map(|target| (&target.id, Subject::from(target)));
        let applied = self
            .ledger
            .entries
            .iter()
            .filter_map(|(id, entry)| Some((id, Subject::from(entry.footprint.as_ref()?))));
        let mut subjects = present.chain(applied);
        let subject = match problem {
            Problem::Refused { target, .. } | Problem::ChoiceRefused { target, .. } => {
                subjects.find(|(id, _)| *id == target)?.1
            }
            Problem::Configuration { diagnostic } => {
                let file = diagnostic.file.as_deref()?;
                let holder = subjects.find(|(_, subject)| {
                    subject.component.is_some_and(|component| is_within(file, component))
                });
                holder.map_or(Subject { component: Some(file), ..Subject::default() }, |(_, subject)| subject)
            }
            _ => return None,
        };
        bindings.find(subject)?.team.clone()
    }

    fn report_to(&mut self, team: Option<String>, mut problems: Vec<Problem>) {
        let omitted = cut(&mut problems);
        let mut about_commit = false;
        for problem in &mut problems {
            match problem {
                Problem::Configuration { diagnostic } => {
                    about_commit = true;
                    let texts = diagnostic.hint.iter_mut().chain([&mut diagnostic.message]);
                    texts.for_each(|text| shorten(text, MAX_MESSAGE_BYTES));
                }
                Problem::Refused { .. } | Problem::ChoiceRefused { .. } => about_commit = true,
                Problem::HostUnreadable { message }
                | Problem::IndexFailed { message }
                | Problem::NoCapacity { message } => {
                    shorten(message, MAX_MESSAGE_BYTES);
                }
            }
        }
        let commit = self.seen.index.filter(|_| about_commit).map(|(_, index)| index.commit.clone());
        self.emit(team, What::DeployBlocked { commit, problems, omitted });
    }
}

impl Trouble {
    /// True once, when it has lasted this long.
    pub(super) fn has_lasted(&mut self, seconds: u64, now: Time) -> bool {
        let due = !self.reported && now >= self.since + seconds;
        self.reported |= due;
        due
    }
}
