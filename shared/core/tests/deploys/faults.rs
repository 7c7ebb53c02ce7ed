//! What happens when builds, services and the conductor itself fail.

use std::collections::BTreeSet;

use weir_core::decide::{Action, Started, Tip};
use weir_core::event::{Problem, What};
use weir_core::failure::{Cause, Stage};
use weir_core::index::{Diagnostic, Severity};
use weir_core::job::{Claim, Evidence, SavedPlan, Verdict};
use weir_core::ledger::Obstacle;
use weir_core::protocol::IndexFailure;
use weir_core::settings::ApprovalMode::Auto;
use weir_core::standing::Standing;

use crate::world::World;

fn failures(world: &World) -> Vec<(Stage, Cause, u32)> {
    let describe = |what: &What| match what {
        What::TargetFailed { failure, attempts, .. } => (failure.stage, failure.cause, *attempts),
        other => panic!("{other:?}"),
    };
    world.alerts().into_iter().map(describe).collect()
}

fn problems(world: &World) -> Vec<&[Problem]> {
    let listed = world.alerts().into_iter().map(|what| match what {
        What::DeployBlocked { problems, .. } => problems.as_slice(),
        other => panic!("{other:?}"),
    });
    listed.collect()
}

#[test]
fn a_build_that_dies_while_planning_is_tried_three_times() {
    let mut world = World::started(Auto, &["app"]);
    for _ in 0..3 {
        assert!(world.alerts().is_empty());
        world.kill("app");
    }
    assert_eq!(failures(&world), [(Stage::Plan, Cause::Died, 3)]);
    assert!(world.running().is_empty() && world.holds_no_slot());
    world.retry("app").unwrap();
    assert_eq!(world.running(), ["app"]);
}

#[test]
fn a_build_that_someone_stopped_is_not_started_again() {
    let mut world = World::started(Auto, &["app"]);
    let (build, _) = world.claim("app");
    world.end_build(&build, true);
    world.hint();
    assert_eq!(failures(&world), [(Stage::Plan, Cause::Stopped, 1)]);
}

#[test]
fn an_apply_with_no_result_waits_for_a_person_through_commits_and_renames() {
    let mut world = World::started(Auto, &["app"]);
    world.gate("app", "changes");
    world.kill("app");
    assert_eq!(failures(&world), [(Stage::Apply, Cause::Died, 1)]);
    world.push(&["app"], 1);
    world.target("app").id = "renamed".into();
    world.hint();
    assert_eq!((world.standing("renamed"), world.running()), (Standing::Interrupted, vec![]));
    world.retry("renamed").unwrap();
    assert_eq!(world.running(), ["renamed"]);
}

#[test]
fn only_the_claiming_builds_status_counts() {
    let mut world = World::started(Auto, &["app"]);
    let (first, id) = world.live_builds().remove(0);
    let double = world.start_build(&world.jobs[&id].order.job.clone());
    world.jobs.get_mut(&id).unwrap().claim(Claim { build: double, at: 0, state_tag: None }).unwrap();
    world.finish(&first);
    world.apply("app", "a");
    assert_eq!((world.standing("app"), world.jobs.len(), world.alerts().len()), (Standing::Clean, 1, 0));
}

#[test]
fn a_build_that_codebuild_never_lists_is_given_up() {
    let mut world = World::started(Auto, &["app"]);
    world.builds.values_mut().for_each(|build| *build = None);
    world.hint();
    assert_eq!(world.jobs.len(), 1);
    world.now += 300;
    world.hint();
    assert_eq!(world.jobs.len(), 2);
}

#[test]
fn a_quota_is_a_wait_that_alerts_once_when_it_lasts() {
    let mut world = World::new(Auto, &["a", "b"]);
    let obstacle = |world: &World| world.ledger.head.open[0].deferred.as_ref().unwrap().obstacle;
    world.refusal = Some(Started::Deferred("throttled".into()));
    world.hint();
    assert_eq!(obstacle(&world), None);
    world.refusal = Some(Started::OverQuota("quota".into()));
    for _ in 0..100 {
        world.hint();
        world.now += 60;
    }
    assert_eq!(problems(&world), [[Problem::NoCapacity { message: "quota".into() }]]);
    assert_eq!(obstacle(&world), Some(Obstacle::BuildQuota));
    world.refusal = None;
    world.hint();
    assert_eq!(obstacle(&world), None);
    assert_eq!((world.running().len(), world.jobs.len()), (2, 2));
}

#[test]
fn a_build_that_cannot_start_alerts() {
    let mut world = World::new(Auto, &["app"]);
    world.refusal = Some(Started::Rejected("no such project".into()));
    world.hint();
    assert!(world.alerts().is_empty());
    world.now += 120;
    world.hint();
    assert_eq!(failures(&world), [(Stage::Start, Cause::Refused, 1)]);
}

#[test]
fn a_build_that_stays_in_codebuilds_queue_alerts_and_keeps_its_place() {
    let mut world = World::started(Auto, &["queued", "planning"]);
    world.claim("planning");
    world.now += 1800;
    world.hint();
    assert!(matches!(problems(&world)[..], [[Problem::NoCapacity { .. }]]));
    assert_eq!(world.running().len(), 2);
}

#[test]
fn a_repository_that_cannot_be_indexed_gives_up_its_idle_slots() {
    let mut world = World::new(Auto, &["app"]);
    world.refusal = Some(Started::Deferred("quota".into()));
    world.hint();
    world.tip = Some(Tip::Index("newer".into()));
    world.hint();
    assert!(!world.holds_no_slot());
    world.now += 330;
    world.hint();
    assert!(world.holds_no_slot());
}

#[test]
fn a_broken_configuration_alerts_once_and_forgets_nothing() {
    let mut world = World::converged(&["app"]);
    let good = world.index.clone();
    world.index.targets.clear();
    world.index.unknown.push(".".into());
    for line in [1, 2] {
        let (message, file) = ("bad".to_owned(), Some("weir.toml".to_owned()));
        world.index.diagnostics =
            vec![Diagnostic { severity: Severity::Error, message, file, line: Some(line), hint: None }];
        world.hint();
    }
    assert_eq!(problems(&world).len(), 1);
    world.index = good;
    world.hint();
    assert_eq!(world.standing("app"), Standing::Clean);
}

#[test]
fn an_index_is_asked_for_until_it_comes_and_its_failure_alerts_once() {
    let mut world = World::new(Auto, &["app"]);
    world.tip = Some(Tip::Index("newer".into()));
    let requests = |world: &World| {
        world.performed.iter().filter(|action| matches!(action, Action::RequestIndex(_))).count()
    };
    world.hint();
    world.hint();
    assert_eq!((requests(&world), world.running().len()), (1, 0));
    let fail = |world: &mut World| {
        let serial = world.ledger.head.indexing.as_ref().unwrap().serial;
        world.index_failure = Some(IndexFailure { serial, message: "too large".into() });
        world.hint();
    };
    (0..6).for_each(|_| fail(&mut world));
    assert_eq!(requests(&world), 3);
    world.now += 330;
    fail(&mut world);
    assert_eq!(requests(&world), 4);
    assert_eq!(problems(&world), [[Problem::IndexFailed { message: "too large".into() }]]);
}

#[test]
fn a_host_that_stays_unreadable_alerts_once() {
    let mut world = World::converged(&["app"]);
    world.tip = Some(Tip::Unreadable("down".into()));
    for minute in 0..30 {
        world.hint();
        assert_eq!(problems(&world).len(), usize::from(minute >= 10));
        world.now += 60;
    }
}

#[test]
fn a_missing_github_app_alerts_only_where_there_was_one() {
    let alerts_after = |world: &mut World, tip: &Tip, minutes| {
        world.tip = Some(tip.clone());
        for _ in 0..minutes {
            world.hint();
            world.now += 60;
        }
        problems(world).len()
    };
    let (missing, not_installed) = (Tip::NoApp, Tip::Unreadable("not installed".into()));
    assert_eq!(alerts_after(&mut World::converged(&["app"]), &missing, 30), 1);

    let mut new = World::new(Auto, &["app"]);
    assert_eq!(alerts_after(&mut new, &missing, 30), 0);
    assert_eq!(alerts_after(&mut new, &not_installed, 10), 0);
    assert_eq!(alerts_after(&mut new, &not_installed, 1), 1);
}

#[test]
fn a_crash_after_any_effect_changes_only_the_timing() {
    for (crashing_hint, effects) in (0..8).flat_map(|hint| (0..10).map(move |effects| (hint, effects))) {
        let mut world = World::new(Auto, &["net", "other", "app<net"]);
        world.settings.max_builds = 2;
        let mut applied = Vec::new();
        for hint in 0..12 {
            if hint == crashing_hint {
                world.hint_until_crash(effects);
            }
            // A doubled build is harmless only if its job has not moved on, so half come too late.
            if hint != crashing_hint || effects % 2 == 0 {
                world.hint();
            }
            for (build, id) in world.live_builds() {
                let job = world.jobs.get_mut(&id).unwrap();
                if job.claim(Claim { build: build.clone(), at: 0, state_tag: None }).is_ok() {
                    assert_eq!(
                        job.gate(&build, SavedPlan::default(), &Evidence::default()),
                        Ok(Verdict::Apply)
                    );
                    job.succeed(&build, [].into(), false).unwrap();
                    applied.push(job.order.target.id.to_string());
                }
                world.end_build(&build, false);
            }
        }
        let case = format!("hint {crashing_hint}, effect {effects}");
        assert_eq!(applied, ["net", "other", "app"], "{case}");
        assert_eq!(world.events.iter().map(|event| &event.id).collect::<BTreeSet<_>>().len(), 3, "{case}");
        assert!(
            world.ledger.head.open.is_empty() && world.ledger.head.outbox.is_empty() && world.holds_no_slot(),
            "{case}"
        );
    }
}
