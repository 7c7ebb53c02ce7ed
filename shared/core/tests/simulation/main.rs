//! Drives the real decisions through random histories and faults, and checks the invariants at each step.
//!
//! `WEIR_SEEDS` is a count, or a range such as `41..42`, which also prints that seed's steps.

mod builds;
mod cases;
mod cloud;
mod conductor;
mod invariants;
mod people;
mod previews;
mod pulls;
mod reviews;

use std::ops::Range;

use crate::cases::{CASES, Reached};
use crate::cloud::Cloud;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const QUICK_SEEDS: u64 = 200;
const STORMY_STEPS: usize = 500;
/// Far more than the deepest graph needs on one build at a time.
const CALM_ROUNDS: usize = 400;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("WEIR_SEEDS") else { return 0..QUICK_SEEDS };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().unwrap()..end.parse().unwrap()
}

fn run(cloud: &mut Cloud) {
    // In some histories commits outrun the builds, and in others most deploys get to their end.
    let (burst, commits) = (cloud.random.usize(1..12), cloud.random.u32(1..5));
    // Little can be previewed in a repository that has deployed nothing.
    if cloud.has_pulls && cloud.random.u32(..4) > 0 {
        converge(cloud);
        cloud.is_stormy = true;
    }
    for _ in 0..STORMY_STEPS {
        match cloud.random.u32(..100) {
            0..35 => (0..cloud.random.usize(1..=burst)).for_each(|_| cloud.step_conductor()),
            35..78 => (0..cloud.random.usize(1..=burst.div_ceil(4))).for_each(|_| cloud.step_build()),
            78..85 => cloud.step_indexer(),
            85..93 => cloud.command_at_random(),
            93 => cloud.toggle_outage(),
            94 => cloud.now += cloud.random.u64(..400),
            95..99 if cloud.has_pulls && !cloud.fault(6) => cloud.stir_pulls(),
            roll if roll < 95 + commits => cloud.commit(),
            _ => cloud.clear_the_way(),
        }
    }
    converge(cloud);
}

fn converge(cloud: &mut Cloud) {
    cloud.calm_down();
    for _ in 0..CALM_ROUNDS {
        cloud.sweep();
        if cloud.has_converged() {
            return cloud.check_end();
        }
        cloud.step_indexer();
        cloud.step_every_build();
        cloud.clear_the_way();
        cloud.now += 20;
    }
    panic!(
        "invariant 1: it never converged: {:?} {:?}",
        cloud.standings(),
        cloud.unsettled_pulls().collect::<Vec<_>>()
    );
}

#[test]
fn every_history_keeps_the_invariants_and_converges() {
    let threads = std::thread::available_parallelism().unwrap().get();
    let work = |first: usize| {
        let mut reached = Reached::default();
        for seed in seeds().skip(first).step_by(threads) {
            let mut cloud = Cloud::new(seed, seeds().count() == 1);
            let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(&mut cloud)));
            assert!(ended.is_ok(), "to see its steps, run with WEIR_SEEDS={seed}..{}", seed + 1);
            reached = std::array::from_fn(|case| reached[case] + cloud.reached[case]);
        }
        reached
    };
    let reached: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || work(first))).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).collect()
    });
    println!("{} seeds", seeds().count());
    for case in CASES {
        let count: usize = reached.iter().map(|counts| counts[case as usize]).sum();
        println!("{count:>10} {case:?}");
        assert!(count > 0 || seeds().end - seeds().start < QUICK_SEEDS, "no seed reached {case:?}");
    }
}
