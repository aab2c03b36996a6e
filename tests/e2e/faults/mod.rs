//! The fault harness: random manifests and world changes, every command struck by faults, and the
//! promises checked after each step. `docs/testing.md` describes it.
#![cfg(all(debug_assertions, target_os = "linux"))]

mod approvals;
mod changes;
mod fault;
mod landings;
mod manifest;
mod memory;
mod night;
mod one_agent;
mod one_review;
mod promises;
mod sight;
mod stacks;
mod tally;
mod tasks;
mod tour;
mod trial;
mod verbs;
mod world;

use std::env;
use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::thread;

use changes::Change;
use fault::Fault;
use tally::Tally;
use verbs::Verb;
use world::{Provider, World};

#[test]
fn the_promises_hold_in_random_worlds() {
    walk_all(0..2, 24).assert_no_violation();
}

#[test]
#[ignore = "runs for as long as FAULT_SEEDS and FAULT_STEPS say"]
fn long_run() {
    let steps = env::var("FAULT_STEPS").unwrap_or("60".into()).parse().unwrap();
    let tally = walk_all(seeds_in("FAULT_SEEDS", "0..40"), steps);
    println!("{tally}");
    tally.assert_no_violation();
}

fn seeds_in(variable: &str, default: &str) -> Range<u64> {
    let seeds = env::var(variable).unwrap_or(default.into());
    let Some((first, end)) = seeds.split_once("..") else {
        panic!("{variable} is a range, such as {default}")
    };
    first.parse().unwrap()..end.parse().unwrap()
}

fn on_every_core<T>(jobs: impl Iterator<Item = T> + Send, run: impl Fn(T) + Sync) {
    let jobs = Mutex::new(jobs);
    let next = || jobs.lock().unwrap().next();
    let work = || {
        while let Some(job) = next() {
            run(job);
        }
    };
    let cores = thread::available_parallelism().unwrap().get();
    thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
}

fn walk_all(seeds: Range<u64>, steps: usize) -> Tally {
    let tally = Tally::default();
    on_every_core(seeds, |seed| {
        tally.count("runs", "seeds");
        if catch_unwind(|| walk(seed, steps, &tally)).is_err() {
            tally.count(tally::VIOLATIONS, &format!("seed {seed}"));
        }
    });
    tally
}

/// A shorter walk with the same seed is the start of a longer one.
fn walk(seed: u64, steps: usize, tally: &Tally) {
    let mut random = fastrand::Rng::with_seed(seed);
    let provider = match seed % 4 {
        1 => Provider::DevSwarm("2.5.3"),
        3 => Provider::DevSwarm("2.5.7"),
        _ => Provider::Git,
    };
    let name = format!(
        "Replay: FAULT_SEEDS={seed}..{} FAULT_STEPS={steps} \
         cargo test --test e2e faults::long_run -- --ignored --nocapture",
        seed + 1
    );
    let mut world = World::new(name, provider, tally);
    if random.u8(..5) == 0 {
        world.change(Change::Journal);
    }
    world.declare(|manifest| {
        manifest.is_headless = seed.is_multiple_of(4);
        // Edits alone would seldom bring all of a night together.
        if seed % 3 != 2 {
            manifest.prepare_a_night(&mut random);
        }
        (0..12).for_each(|_| manifest.edit(&mut random))
    });
    for step in 0..steps {
        // So that a step which takes another course leaves the later ones their numbers.
        let random = &mut random.fork();
        match random.u8(..10) {
            _ if step == 0 => strike(&mut world, Verb::Apply, random),
            0..2 => world.declare(|manifest| manifest.edit(random)),
            2..7 => world.change(Change::random(random, &world.sight())),
            _ => {
                let verb = Verb::random(random, &world.sight());
                strike(&mut world, verb, random);
            }
        }
        world.look(random.usize(..));
        world.check_the_reports();
    }
    world.run(Verb::Apply);
}

/// Tries the verb under several faults, and goes on from the last. That one may be left unfinished,
/// so that the world changes before anything mends it.
fn strike(world: &mut World, verb: Verb, random: &mut fastrand::Rng) {
    let Some(trial) = world.rehearse(verb) else { return };
    let faults = (1 + trial.steps.len() / 2).min(6);
    for left in (0..faults).rev() {
        let fault = Fault::random(&mut random.fork(), world, &trial);
        let is_abandoned = left == 0 && fault.is_a_kill() && random.u8(..3) == 0;
        if is_abandoned { world.abandon(&trial, &fault) } else { world.survive(&trial, &fault) }
    }
}
