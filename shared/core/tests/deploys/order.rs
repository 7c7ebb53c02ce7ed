//! What runs, and when.

use weir_core::decide::Action;
use weir_core::failure::Cause;
use weir_core::job::{Denial, Evidence, Outcome, SavedPlan, Verdict};
use weir_core::settings::ApprovalMode::Auto;
use weir_core::standing::Standing;

use crate::world::World;

#[test]
fn a_target_starts_when_its_own_upstreams_are_clean() {
    let mut world = World::started(Auto, &["net", "slow", "db<net", "app<db>slow"]);
    assert_eq!(world.running(), ["net", "slow"]);
    world.apply("net", "a");
    assert_eq!(world.running(), ["db", "slow"]);
    world.apply("db", "a");
    assert_eq!(world.standing("app"), Standing::Behind("slow".into()));
    world.apply("slow", "a");
    world.apply("app", "a");
    assert!(world.running().is_empty() && world.ledger.head.open.is_empty() && world.holds_no_slot());
}

#[test]
fn a_deploy_copies_no_entry_but_its_own() {
    let mut world = World::converged(&["net", "db<net", "app<db", "dns"]);
    let before = world.ledger.entries.clone();
    world.push(&["db"], 1);
    world.apply("db", "first");
    let copied =
        world.ledger.entries.iter().filter(|(id, entry)| !std::ptr::eq(*entry, &raw const before[*id]));
    assert_eq!(copied.map(|(id, _)| id.as_str()).collect::<Vec<_>>(), ["db"]);
}

#[test]
fn a_hint_with_no_news_changes_nothing() {
    let mut world = World::converged(&["net", "app<net"]);
    let (ledger, performed) = (world.ledger.clone(), world.performed.len());
    world.now += 3600;
    world.hint();
    assert_eq!((&world.ledger, world.performed.len()), (&ledger, performed));
}

#[test]
fn only_readers_of_a_value_that_changed_are_planned_again() {
    let mut world = World::converged(&["net", "reader<net", "follower>net"]);
    world.push(&["net"], 1);
    world.apply("net", "first");
    assert!(world.running().is_empty());
    world.push(&["net"], 2);
    world.apply("net", "second");
    assert_eq!(world.running(), ["reader"]);
}

#[test]
fn a_changed_target_waits_for_an_upstream_that_may_yet_be_planned() {
    let mut world = World::converged(&["a", "b<a", "c<b"]);
    world.push(&["a", "c"], 1);
    assert_eq!(world.running(), ["a"]);
    world.apply("a", "first");
    assert_eq!(world.running(), ["c"]);
}

#[test]
fn a_failure_blocks_only_its_dependents_until_inputs_change() {
    let mut world = World::started(Auto, &["net", "other", "db<net", "app<db"]);
    world.fail("net", Cause::Tool);
    world.hint();
    assert_eq!(world.running(), ["other"]);
    assert_eq!(world.standing("app"), Standing::Blocked("net".into()));
    assert_eq!(world.alerts().len(), 1);
    world.push(&["net"], 1);
    assert_eq!(world.running(), ["net", "other"]);
}

#[test]
fn a_revert_plans_again_only_if_the_apply_had_begun() {
    let mut world = World::converged(&["planned", "applied"]);
    world.push(&["planned", "applied"], 1);
    world.fail("planned", Cause::Tool);
    world.gate("applied", "changes");
    world.fail("applied", Cause::Tool);
    world.push(&["planned", "applied"], 0);
    assert_eq!(world.standing("planned"), Standing::Clean);
    assert_eq!(world.running(), ["applied"]);
}

#[test]
fn a_newer_commit_cancels_a_plan_and_then_stops_its_build() {
    let mut world = World::started(Auto, &["app"]);
    let (build, job) = world.claim("app");
    let id = job.order.job.id.clone();
    world.push(&["app"], 1);
    let place = |test: &dyn Fn(&Action) -> bool| world.performed.iter().position(test).unwrap();
    assert!(
        place(&|action| matches!(action, Action::Close(..)))
            < place(&|action| *action == Action::StopBuild(build.clone()))
    );
    let job = world.jobs.get_mut(&id).unwrap();
    assert_eq!(job.progress.outcome, Some(Outcome::Cancelled));
    assert_eq!(job.gate(&build, SavedPlan::default(), &Evidence::default()), Err(Denial::Ended));
    world.apply("app", "a");
    assert_eq!(world.standing("app"), Standing::Clean);
    assert!(world.alerts().is_empty());
}

#[test]
fn begin_apply_beats_a_cancel_that_was_decided_but_had_not_landed() {
    let mut world = World::started(Auto, &["app"]);
    world.claim("app");
    world.target("app").fingerprint = weir_core::hash::Hash::of(&1);
    world.hint_until_crash(1);
    assert!(world.ledger.head.open[0].closing.is_some());
    assert_eq!(world.gate("app", "changes"), Verdict::Apply);
    world.hint();
    assert!(!world.performed.iter().any(|action| matches!(action, Action::StopBuild(_))));
    assert_eq!(world.live_builds().len(), 1);

    // The ledger records what that job used, so the newer commit still gets its own.
    world.apply("app", "a");
    assert_eq!(world.running(), ["app"]);
}

#[test]
fn an_upstream_does_not_change_under_a_running_apply() {
    let mut world = World::converged(&["net", "app<net"]);
    world.push(&["app"], 1);
    world.gate("app", "changes");
    world.push(&["net"], 2);
    assert_eq!(world.running(), ["app"]);
    world.apply("app", "a");
    assert_eq!(world.running(), ["net"]);
}

#[test]
fn a_renamed_target_waits_for_the_job_on_its_state() {
    let mut world = World::started(Auto, &["old"]);
    world.gate("old", "changes");
    world.target("old").id = "new".into();
    world.push(&["new"], 1);
    assert_eq!(world.running(), ["old"]);
    world.apply("old", "a");
    assert_eq!(world.running(), ["new"]);
}

#[test]
fn a_slot_is_free_only_when_its_build_has_ended() {
    let mut world = World::new(Auto, &["a", "b", "c"]);
    world.settings.max_builds = 2;
    world.hint();
    let (build, job) = world.claim("a");
    job.succeed(&build, [].into(), true).unwrap();
    world.hint();
    assert_eq!((world.standing("a"), world.running()), (Standing::Clean, vec!["a".into(), "b".into()]));
    world.finish(&build);
    assert_eq!(world.running(), ["b", "c"]);
}
