//! `apply`, beside a loop of worktrunk's `switch --create`.

use std::cell::Cell;

use crate::measure::{Prepare, compare, is_installed};
use crate::plan::program;
use crate::swarm::repository;

pub fn create() {
    for (worktrees, files, rounds) in [(10, 2000, 5), (10, 20, 5), (100, 20, 1)] {
        let ours = repository(files);
        let theirs = repository(files);
        let round = Cell::new(0);
        let branches = || (0..worktrees).map(|n| format!("r{}-w{n}", round.get()));
        let apply = || {
            round.set(round.get() + 1);
            ours.manifest(
                &branches().map(|branch| format!("[workspaces.{branch}]\n")).collect::<String>(),
            );
            ours.hiveform_command(&["apply", "--confirm"])
        };
        let switch = || {
            let script: String =
                branches().map(|branch| format!("wt switch --create {branch} --no-cd\n")).collect();
            program(&theirs, "sh", &["-ec", &script])
        };
        let peer =
            is_installed("wt").then_some(("a `wt switch --create` loop", &switch as Prepare));
        compare(
            &format!("`apply`, creating {worktrees} worktrees of {files} files"),
            rounds,
            &apply,
            peer,
        );
    }
}
