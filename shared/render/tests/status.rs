//! `weir status`, as text and as JSON.

use insta::assert_snapshot;
use weir_core::changeset::Summary;
use weir_core::course::Course;
use weir_core::failure::{Cause, Failure, Stage};
use weir_core::ids::Time;
use weir_core::index::{Commit, Index, Target};
use weir_core::job::{Inputs, SavedPlan, WaitReason};
use weir_core::ledger::{
    Applied, Attempt, AttemptResult, Check, CheckResult, Entry, Errand, Footprint, Hold, Ledger, Pause, Pin,
};
use weir_core::preview::review::Preview;
use weir_core::rollout::Rollout;
use weir_core::settings::{Binding, Repository, Settings};
use weir_core::standing::Standing;
use weir_core::task::Task;
use weir_render::status::{Status, TargetStatus, Word};

const NOW: Time = 1_798_882_200;

struct World {
    settings: Settings,
    index: Index,
    ledger: Ledger,
}

impl World {
    /// Targets under `observed/` are only planned.
    fn new() -> Self {
        let binding = |path: &str, observe| Binding {
            paths: vec![path.into()],
            environments: vec!["*".into()],
            team: Some("blue".into()),
            observe,
            ..Binding::default()
        };
        let repository = Repository {
            bindings: vec![binding("observed/**", true), binding("**", false)],
            ..Repository::default()
        };
        let commit =
            Commit { id: "9f2c4e1ab07d".into(), author: String::new(), subject: "Add a bucket".into() };
        Self {
            settings: Settings {
                name: "weir".into(),
                repositories: [("infra".into(), repository)].into(),
                ..Settings::default()
            },
            index: Index { commit, ..Index::default() },
            ledger: Ledger::default(),
        }
    }

    /// Adds a target, and lets `edit` give it a past in which its inputs were as they are now.
    fn add(&mut self, id: &str, edit: impl FnOnce(&mut Entry, Attempt)) -> &mut Target {
        let mut target =
            Target { id: id.into(), component: id.split('#').next().unwrap().into(), ..Target::default() };
        let backend = &mut target.execution.backend;
        (backend.bucket, backend.key, backend.managed) = ("states".into(), id.into(), true);
        let alone = Index { targets: vec![target.clone()], ..Index::default() };
        let bindings = &self.settings.repositories["infra"].bindings;
        let position = Course::new(&self.settings, bindings, &alone, &Ledger::default()).positions.remove(0);
        let attempt = Attempt {
            inputs: position.inputs.unwrap(),
            terms: if let Standing::Ready(grant) = position.standing {
                grant.terms()
            } else {
                target.bundle.clone()
            },
            commit: self.index.commit.clone(),
            job: format!("job{}", self.ledger.entries.len()).into(),
            at: NOW,
            review: None,
            excerpt: None,
            hooks: Vec::new(),
            result: AttemptResult::Continue { faults: 0, approval: None, not_before: 0 },
        };
        edit(self.ledger.entries.edit(&id.into()), attempt);
        self.index.targets.push(target);
        self.index.targets.last_mut().unwrap()
    }

    fn remove(&mut self, id: &str) {
        self.add(id, clean);
        let target = self.index.targets.pop().unwrap();
        let entry = self.ledger.entries.get_mut(id).unwrap();
        (entry.footprint, entry.removal) =
            (Footprint::of(&target, &"last".into()), Some(weir_core::ledger::Removal::default()));
    }

    fn status(&self) -> Status {
        Status::new(&self.settings, &"infra".into(), &self.ledger, Some(&self.index), NOW)
    }
}

fn clean(entry: &mut Entry, Attempt { inputs, commit, job, at, terms, .. }: Attempt) {
    entry.applied = Some(Applied {
        inputs,
        commit: commit.id,
        job,
        at,
        changed: at,
        approver: None,
        opened: at,
        bundle: terms,
        went_ahead: false,
        excerpt: None,
    });
}

fn ended(result: AttemptResult) -> impl FnOnce(&mut Entry, Attempt) {
    |entry, attempt| entry.attempt = Some(Attempt { result, ..attempt })
}

fn check(inputs: &Inputs, result: CheckResult) -> Check {
    Check { job: "look".into(), inputs: inputs.clone(), at: NOW, result }
}

fn drift() -> CheckResult {
    CheckResult::Differs(Preview {
        summary: Summary { update: 2, ..Summary::default() },
        ..Preview::default()
    })
}

fn pause() -> Pause {
    Pause { by: "github:ada".into(), at: NOW, reason: Some("an incident\nNext: forged".into()) }
}

fn find<'a>(status: &'a Status, id: &str) -> &'a TargetStatus {
    status.targets.iter().find(|target| target.id.as_str() == id).unwrap()
}

#[test]
fn each_standing_that_rests_says_what_moves_it_on() {
    let mut world = World::new();
    let failure = |stage, cause| Failure::new(stage, cause, "It went wrong");
    world.add("clean", clean);
    world.add("drifted", |entry, attempt| {
        entry.check = Some(check(&attempt.inputs, drift()));
        clean(entry, attempt);
    });
    world.add("corrected", |entry, attempt| {
        entry.check = Some(Check { at: NOW - 60, ..check(&attempt.inputs, drift()) });
        clean(entry, attempt);
    });
    let (plan, reason) = (SavedPlan::default(), WaitReason::Destroy);
    world.add("waiting", ended(AttemptResult::Waiting { plan, reason, announced: None, reminded: false }));
    world.add("cancelled", ended(AttemptResult::Cancelled { by: "github:ada".into() }));
    world.add("failed", ended(AttemptResult::Failed(failure(Stage::Plan, Cause::Hook))));
    world.add("unsaved", ended(AttemptResult::Failed(failure(Stage::Apply, Cause::StateRecovered))));
    world.add("paused", |entry, _| entry.hold = Some(Hold::Paused(pause())));
    world.add("destroyed", |entry, _| entry.hold = Some(Hold::Destroyed));
    world.add("undone", |entry, _| {
        entry.pin =
            Some(Pin { job: None, recalled: None, against: None, by: Some("github:ada".into()), at: 0 });
    });
    world.add("new", |entry, _| entry.origin = Some("old".into()));
    world.remove("old");
    world.remove("legacy");
    for (name, result) in [
        ("clean", CheckResult::Same),
        ("changes", drift()),
        ("failed", CheckResult::Failed(failure(Stage::Plan, Cause::Tool))),
    ] {
        world.add(&format!("observed/{name}"), |entry, attempt| {
            entry.check = Some(check(&attempt.inputs, result));
        });
    }
    let status = world.status();
    assert_snapshot!("resting", status.text());
    assert!(!status.busy);
    let json = serde_json::json!(find(&status, "drifted"));
    assert_eq!(
        (&json["check"]["result"], &json["team"], &json["component"]),
        (&"changes".into(), &"blue".into(), &"drifted".into())
    );
    assert_eq!(find(&status, "waiting").job, Some("job3".into()));
}

#[test]
fn a_repair_and_an_unplanned_observed_target_are_on_their_way() {
    let mut world = World::new();
    world.add("app", |entry, attempt| {
        entry.errand = Some(Errand::new(Task::Unlock { lock: None }, None));
        clean(entry, attempt);
    });
    world.add("observed/new", |_, _| {});
    let status = world.status();
    assert!(status.busy && status.targets.iter().all(|target| target.busy));
    assert_eq!((status.targets[0].status, status.targets[0].errand), (Word::Clean, Some("unlock")));
    assert!(status.text().contains("unlock under way") && status.text().contains("not yet planned"));
}

#[test]
fn nothing_is_on_its_way_in_a_paused_repository() {
    let mut world = World::new();
    world.add("app", |_, _| {});
    world.add("observed/new", |_, _| {});
    world.ledger.head.paused = Some(pause());
    assert!(!world.status().busy);
    assert_snapshot!("paused", world.status().text());
}

#[test]
fn a_new_account_says_that_it_waits_for_its_role() {
    let mut world = World::new();
    world.add("baseline#1", |entry, attempt| {
        let result = AttemptResult::Continue { faults: 1, approval: None, not_before: NOW + 60 };
        entry.attempt = Some(Attempt { result, ..attempt });
    });
    let target = world.status().targets.remove(0);
    assert_eq!((target.status, target.busy, target.not_before), (Word::Queued, true, Some(NOW + 60)));
    assert!(target.detail.contains("role cannot be assumed yet"), "{}", target.detail);
}

#[test]
fn a_large_rollout_takes_a_few_rows_and_bakes() {
    let mut world = World::new();
    for place in 0..1000_u64 {
        let wave = usize::from(place >= 2) + usize::from(place >= 100);
        let edit = |entry: &mut Entry, attempt| {
            if wave == 0 {
                clean(entry, attempt);
            }
        };
        world.add(&format!("baseline#{}", 210_000_000_000 + place), edit).rollout =
            Some(Rollout { name: "baseline".into(), wave, bake_seconds: 600, tolerance: 0 });
    }
    let status = world.status();
    assert_snapshot!("rollout", status.text());
    assert_eq!(
        (status.targets.len(), status.targets[2].not_before, status.busy),
        (1000, Some(NOW + 600), true)
    );
}
