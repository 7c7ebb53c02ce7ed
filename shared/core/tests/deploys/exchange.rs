//! Edges that are learned from plans.

use weir_core::exchange::{Directory, Home, Interests, Read};
use weir_core::failure::Cause;
use weir_core::ids::RepositoryId;
use weir_core::preview::view::Verdict;
use weir_core::settings::ApprovalMode::Auto;
use weir_core::standing::Standing;

use crate::pull::Pull;
use crate::world::World;

const ID: &str = "parameter:/tf-cix/net/eu/main/id";
const CIDR: &str = "parameter:/tf-cix/net/eu/main/cidr";

fn home(account: &str) -> Home {
    Home { account: account.into(), region: "eu".into() }
}

fn publish(world: &mut World, name: &str, id: &str, cidr: &str) {
    world.claim(name).1.progress.notes.homes = [home("1")].into();
    world.succeed(name, &[(ID, id), (CIDR, cidr)]);
    world.now += 1;
}

fn note(world: &mut World, name: &str, value: &str, account: &str) {
    let read =
        Read::Parameter { home: Some(home(account)), name: value.trim_start_matches("parameter:").into() };
    world.claim(name).1.progress.notes.reads = [read].into();
}

fn read(world: &mut World, name: &str, value: &str, account: &str) {
    note(world, name, value, account);
    world.succeed(name, &[]);
}

/// The index puts the readers before the producer, and knows no edge.
fn learned() -> World {
    let mut world = World::started(Auto, &["by-id", "by-cidr", "by-path", "elsewhere", "net"]);
    publish(&mut world, "net", "a", "a");
    read(&mut world, "by-id", ID, "1");
    read(&mut world, "by-cidr", CIDR, "1");
    read(&mut world, "by-path", "/tf-cix/net/*", "1");
    read(&mut world, "elsewhere", ID, "2");
    assert!(world.running().is_empty(), "learning an edge plans nothing");
    world
}

#[test]
fn only_the_readers_of_the_value_that_changed_are_planned() {
    let mut world = learned();
    world.push(&["net"], 1);
    publish(&mut world, "net", "b", "a");
    assert_eq!(world.running(), ["by-id", "by-path"]);
    read(&mut world, "by-id", ID, "1");
    world.hint();
    assert_eq!(world.running(), ["by-path"]);
}

#[test]
fn a_learned_edge_orders_and_blocks_like_any_other() {
    let mut world = learned();
    world.push(&["net", "by-id", "elsewhere"], 1);
    assert_eq!(world.running(), ["elsewhere", "net"]);
    world.fail("net", Cause::Tool);
    assert_eq!(world.standing("by-id"), Standing::Blocked("net".into()));
}

#[test]
fn a_merge_hears_of_a_learned_upstream_once_the_deploys_are_at_rest() {
    let mut world = learned();
    world.target("elsewhere").upstreams = crate::world::target("elsewhere>by-id").upstreams;
    let mut pull = Pull::new(world, &["elsewhere"]);
    pull.hint();
    pull.preview("elsewhere", "changes", &[]);
    pull.merge(&[]);
    read(&mut pull.world, "elsewhere", ID, "2");
    pull.world.push(&["net"], 5);
    pull.hint();
    assert_eq!((pull.comment().verdict, pull.is_outdated()), (Verdict::Deploying, false));
    publish(&mut pull.world, "net", "a", "a");
    assert!(pull.is_outdated());
    pull.hint();
    assert_eq!(pull.comment().verdict, Verdict::Deployed);
}

#[test]
fn a_reader_that_came_too_early_goes_again_when_its_value_appears() {
    let mut world = World::started(Auto, &["app", "net"]);
    note(&mut world, "app", ID, "1");
    world.fail("app", Cause::Tool);
    publish(&mut world, "net", "a", "a");
    assert_eq!(world.running(), ["app"]);
}

#[test]
fn a_value_that_changes_under_a_first_plan_is_not_missed() {
    let mut world = World::started(Auto, &["app", "net"]);
    note(&mut world, "app", ID, "1");
    publish(&mut world, "net", "a", "a");
    world.succeed("app", &[]);
    assert_eq!(world.running(), ["app"]);
}

#[test]
fn a_learned_cycle_holds_nothing_up() {
    let mut world = World::started(Auto, &["first", "net", "db<net"]);
    note(&mut world, "net", "/db/host", "1");
    publish(&mut world, "net", "a", "a");
    read(&mut world, "first", "/db/host", "1");
    world.claim("db").1.progress.notes.homes = [home("1")].into();
    world.succeed("db", &[("parameter:/db/host", "x")]);
    assert_eq!(world.running(), ["net"]);
    assert_eq!(world.standing("first"), Standing::Behind("db".into()));
}

#[test]
fn a_change_or_a_removal_reaches_readers_in_other_repositories() {
    let (mut theirs, mut ours) =
        (World::started(Auto, &["net"]), World::started(Auto, &["by-id", "by-cidr"]));
    let ids: [RepositoryId; 3] = ["theirs".into(), "infra".into(), "unrelated".into()];
    publish(&mut theirs, "net", "a", "a");
    ours.now = theirs.now;
    read(&mut ours, "by-id", ID, "1");
    read(&mut ours, "by-cidr", CIDR, "1");
    let interests =
        [&theirs, &ours, &World::converged(&["x"])].map(|world| Interests::of(&world.ledger.entries));
    let directory = Directory { repositories: ids.iter().cloned().zip(interests).collect() };
    assert_eq!(directory.readers(&ids[0]).collect::<Vec<_>>(), [&ids[1]]);
    assert_eq!(directory.neighbours(&ids[1]).collect::<Vec<_>>(), [&ids[0]]);

    theirs.neighbours = vec![("ours".into(), ours.ledger.entries.clone())];
    let mut pull = Pull::new(theirs, &["net"]);
    pull.hint();
    pull.preview_withdrawing("net", CIDR);
    let readers = &pull.comment().targets[0].withdrawals[0].readers;
    assert_eq!(readers.iter().map(ToString::to_string).collect::<Vec<_>>(), ["by-cidr in ours"]);

    let mut theirs = pull.world;
    theirs.push(&["net"], 1);
    theirs.succeed("net", &[(ID, "a")]);
    ours.neighbours = vec![(ids[0].clone(), theirs.ledger.entries)];
    ours.hint();
    assert_eq!(ours.running(), ["by-cidr"]);
}
