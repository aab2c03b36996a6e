//! The merge queue, beside mergetrain. Each run lands on a repository of its own.

use std::cell::RefCell;
use std::process::Command;

use crate::measure::{Ending, Prepare, Trial, compare, is_installed};
use crate::plan::program;
use crate::rig::{Rig, write};
use crate::swarm::repository;

/// The file that each branch adds.
type Files = fn(usize) -> String;

const APPLY: &[&str] = &["apply", "--confirm"];
const SUPERVISE: &[&str] = &["supervise", "--until-done"];

pub fn clean() {
    for args in [APPLY, SUPERVISE] {
        let work = format!("landing 20 clean branches with `{}`", args[0]);
        race(&work, args, (20, |n| format!("new-{n}")), "true", 1, 9);
    }
}

pub fn long() {
    race("landing 200 clean branches", APPLY, (200, |n| format!("new-{n}")), "true", 1, 1);
}

/// The 5th is red, the 11th and 13th conflict, and the 8th and 16th fail only together.
pub fn troubled() {
    let file = |n| match n {
        5 => "red".into(),
        11 | 13 => "shared".into(),
        8 => "x".into(),
        16 => "y".into(),
        n => format!("new-{n}"),
    };
    let check = "sleep 2; [ ! -e red ] && { [ ! -e x ] || [ ! -e y ]; }";
    for jobs in [1, 4] {
        race(
            &format!("landing 20 troubled branches with `jobs = {jobs}`"),
            APPLY,
            (20, file),
            check,
            jobs,
            1,
        );
    }
}

fn race(work: &str, args: &[&str], branches: (usize, Files), check: &str, jobs: u8, rounds: usize) {
    let (ours, theirs) = (RefCell::new(None), RefCell::new(None));
    let apply = || {
        let rig = project(branches, check, jobs);
        (1..=branches.0)
            .for_each(|n| _ = rig.hiveform_in(&rig.worktree(&format!("b{n}")), &["done"]).exits(0));
        let command = settled(rig.hiveform_command(args));
        ours.replace(Some(rig));
        Trial { ending: Ending::Exit((check != "true").into()), ..command.into() }
    };
    let train = || {
        let rig = project(branches, check, jobs);
        for branch in (1..=branches.0).map(|n| format!("b{n}")) {
            let folder = rig.worktree(&branch).display().to_string();
            let enqueue = [
                "enqueue",
                "--task",
                &branch,
                "--branch",
                &branch,
                "--worktree",
                &folder,
                "--auto",
            ];
            rig.run(&mut program(&rig, "mergetrain", &enqueue)).exits(0);
        }
        let command =
            settled(program(&rig, "sh", &["-c", "mergetrain daemon --once; [ $? -le 1 ]"]));
        theirs.replace(Some(rig));
        command
    };
    compare(
        work,
        rounds,
        &apply,
        (is_installed("mergetrain") && branches.0 == 20)
            .then_some(("mergetrain", &train as Prepare)),
    );
    for (name, rig) in [("hiveform", ours.take()), ("mergetrain", theirs.take())] {
        let Some(rig) = rig else { continue };
        let files =
            rig.git(&rig.root.join("origin.git"), &["diff", "--name-only", "start", "main"]);
        println!(
            "| {name} landed {} with {} checks | | | | | | |",
            files.lines().count(),
            rig.noted("checks").len()
        );
    }
}

fn project((branches, file): (usize, Files), check: &str, jobs: u8) -> Rig {
    let rig = repository(200);
    rig.program("check", &format!("echo >> {}/checks; {check}", rig.home.display()));
    write(&rig.repo.join(".git/info/exclude"), ".mergetrain/\n");
    let gate = rig.root.join("bin/check");
    rig.commit(
        &rig.repo,
        ".mergetrain.yaml",
        &format!(
            "version: 2\nproject:\n  name: shop\ngates:\n  - name: tests\n    run: {}\n",
            gate.display()
        ),
    );
    rig.git(&rig.repo, &["push", "-q", "origin", "main", "main:refs/tags/start"]);
    let tables: String = (1..=branches).map(|n| format!("[workspaces.b{n}]\n")).collect();
    let units = "units = { scheduler = 'none', supervisor.unattended = ['land'] }";
    rig.manifest(&format!("{units}\ngates = {{ land = 'squash', jobs = {jobs}, required = ['done', 'tests'], checks.tests = ['check'] }}\n{tables}"));
    rig.apply();
    (1..=branches)
        .for_each(|n| _ = rig.commit(&rig.worktree(&format!("b{n}")), &file(n), &n.to_string()));
    rig
}

/// Or the first sync of the timed command would wait for all of the preparation.
fn settled(command: Command) -> Command {
    rustix::fs::sync();
    command
}
