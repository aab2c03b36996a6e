//! Random histories of careless agents and colleagues, with each landing judged by an oracle.
//!
//! Nothing here shares code with the product: it uses the binary, git and fresh clones alone.
//! Every line that anybody writes is unique and names its author, so the oracle can tell whose work
//! a landing adds or removes.

mod agent;
mod change;
mod colleague;
mod history;
mod maintainer;
mod oracle;
mod project;
mod shell;
mod violations;
mod world;

use std::env;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use strum::VariantArray;

use super::tally::{Tally, VIOLATIONS};
use crate::rig::github::Forge;
use project::{Project, Way};
use shell::Shell;
use violations::{Violations, Wrong};
use world::World;

#[test]
fn what_lands_is_what_was_shown_checked_and_approved() {
    play_all(0..1, Way::VARIANTS);
}

#[test]
fn a_follow_up_whose_only_edit_a_merge_driver_would_drop_is_not_called_landed() {
    play_all(7008..7009, &[Way::Merge]);
    play_all(7025..7026, &[Way::Rebase]);
}

#[test]
#[ignore = "runs for as long as LANDING_SEEDS and LANDING_WAYS say"]
fn long_run() {
    let ways = match env::var("LANDING_WAYS") {
        Ok(ways) => ways.split(',').map(|way| way.parse().expect(way)).collect(),
        Err(_) => Way::VARIANTS.to_vec(),
    };
    play_all(super::seeds_in("LANDING_SEEDS", "0..300"), &ways);
}

fn play_all(seeds: Range<u64>, ways: &[Way]) {
    let tally = Tally::default();
    let failures = Mutex::new(Vec::new());
    let runs = seeds.flat_map(|seed| ways.iter().map(move |&way| (seed, way)));
    super::on_every_core(runs, |(seed, way)| {
        let found = play(seed, way, &tally);
        failures.lock().unwrap().extend(found);
    });
    let failures = failures.into_inner().unwrap();
    println!("{tally}");
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

/// Returns a line for each violation, and prints the story if there is one.
fn play(seed: u64, way: Way, tally: &Tally) -> Vec<String> {
    if way == Way::PullRequest && Forge::gh().is_none() {
        return Vec::new();
    }
    tally.count("seeds", &way.to_string());
    // Each way gets histories of its own.
    let shell = Shell::new(seed << 8 | way as u64, tally);
    let project = Project::random(way, &shell);
    let violations = Violations::new(&shell);
    let play = || World::new(&project, &shell, &violations).play();
    if catch_unwind(AssertUnwindSafe(play)).is_err() {
        violations.report(Wrong::Panic, "its message is printed above");
    }
    let mut lines = Vec::new();
    for (wrong, evidence) in violations.into_list() {
        tally.count(VIOLATIONS, &wrong.to_string());
        lines.push(format!("{way} {seed}: {wrong}: {evidence}"));
    }
    if !lines.is_empty() {
        println!(
            "### The story of {way} {seed}\n{}\n# Replay: LANDING_WAYS={way} LANDING_SEEDS={seed}..{} \
             cargo test --test e2e landings::long_run -- --ignored --nocapture\n",
            shell.story(),
            seed + 1
        );
    }
    lines
}
