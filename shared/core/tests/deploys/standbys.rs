use weir_core::decide::{Action, Started};
use weir_core::failure::Cause;
use weir_core::settings::Pool;

use crate::world::World;

/// `net` is applying the commit that edits these.
fn applying(targets: &[&str], edited: &[&str], prepare: fn(&mut World)) -> World {
    let mut world = World::converged(targets);
    world.settings.max_standby_seconds = 180;
    prepare(&mut world);
    world.push(edited, 1);
    world.claim("net");
    world.hint();
    assert_eq!(world.live_builds().len(), world.running().len(), "a plan may yet wait for approval");
    world.gate("net", "changes");
    world.hint();
    world
}

fn chain() -> World {
    applying(&["net", "app<net", "web<app"], &["net", "app", "web"], |_| {})
}

fn standing_by(world: &World) -> Vec<&str> {
    let standbys = world.ledger.head.standbys.iter().filter(|standby| standby.build().is_some());
    standbys.map(|standby| standby.target.as_str()).collect()
}

#[test]
fn the_next_targets_job_goes_to_the_build_that_stood_by() {
    let mut world = chain();
    assert_eq!((standing_by(&world), world.running()), (vec!["app"], vec!["net".to_owned()]));
    let early = world.standbys.values().next().unwrap().clone();
    world.apply("net", "second");
    assert_eq!((world.claim("app").0, world.live_builds().len()), (early, 1));
    world.apply("app", "second");
    world.apply("web", "second");
    assert!(world.holds_no_slot() && world.live_builds().is_empty());
}

#[test]
fn no_build_stands_by_for_a_target_that_may_not_come_next() {
    let targets = ["net", "db", "same<net", "both<net<db"];
    let mut world = applying(&targets, &["net", "db", "both"], |_| {});
    assert_eq!(standing_by(&world), [""; 0]);
    world.gate("db", "changes");
    world.hint();
    assert_eq!(standing_by(&world), ["both"]);

    let reasons: [fn(&mut World); 3] = [
        |world| world.settings.max_standby_seconds = 0,
        |world| world.settings.max_builds = 2,
        |world| {
            world.settings.pools.insert("fast".into(), Pool { is_lambda: true, ..Pool::default() });
            world.binding().runner_pool = Some("fast".into());
        },
    ];
    for reason in reasons {
        assert_eq!(applying(&["net", "app<net"], &["net", "app"], reason).live_builds().len(), 1);
    }
}

#[test]
fn a_standby_is_stopped_when_its_upstream_fails_or_takes_long() {
    let mut failed = chain();
    failed.fail("net", Cause::Tool);
    failed.hint();
    assert!(failed.holds_no_slot() && failed.live_builds().is_empty());
    assert_eq!((failed.alerts().len(), failed.ledger.head.standbys.len()), (1, 0));

    let mut slow = chain();
    slow.wait(179);
    assert_eq!(slow.live_builds().len(), 2);
    slow.wait(1);
    slow.wait(60);
    assert_eq!((slow.live_builds().len(), slow.ledger.head.standbys.len()), (1, 0));
    slow.apply("net", "second");
    assert_eq!(slow.running(), ["app"]);
}

#[test]
fn a_job_that_needs_another_image_does_not_take_the_standby() {
    let mut world = chain();
    let early = world.standbys.values().next().unwrap().clone();
    world.target("app").execution.tool_version = "1.99.0".into();
    world.apply("net", "second");
    assert_ne!(world.claim("app").0, early);
    assert_eq!(world.live_builds().len(), 1);
}

#[test]
fn a_standby_that_breaks_or_is_refused_costs_its_target_nothing() {
    let mut world = chain();
    let early = world.standbys.values().next().unwrap().clone();
    world.finish(&early);
    world.hint();
    assert_eq!(world.performed.iter().filter(|action| matches!(action, Action::StandBy(..))).count(), 1);
    world.apply("net", "second");
    world.refusal = Some(Started::Deferred("quota".into()));
    world.gate("app", "changes");
    world.hint();
    world.refusal = None;
    world.apply("app", "second");
    world.apply("web", "second");
    assert!(world.alerts().is_empty() && world.holds_no_slot());
}
