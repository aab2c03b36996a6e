//! `doctor`.

use std::fs;

use crate::rig::{Rig, Run, wait_until};

/// As `topic code`. Each must come with its fix.
#[track_caller]
fn problems(run: Run) -> Vec<String> {
    let mut found = Vec::new();
    for (topic, check) in run.json()["checks"].as_object().unwrap() {
        for remark in check["remarks"].as_array().unwrap() {
            assert_ne!(remark["fix"].as_str().unwrap(), "");
            if remark["kind"] != "waiting" {
                found.push(format!("{topic} {}", remark["code"].as_str().unwrap()));
            }
        }
    }
    run.exits(if found.is_empty() { 0 } else { 2 });
    found
}

#[track_caller]
fn examine(rig: &Rig) -> Vec<String> {
    problems(rig.hiveform(&["doctor", "--json"]))
}

#[test]
fn a_sound_project_has_no_problems_with_or_without_a_manifest() {
    let rig = Rig::new();
    rig.hiveform(&["doctor"]).exits(0).says("hiveform init").says("No problems.");
    rig.manifest("hooks.agents = ['claude']\n[workspaces.a]");
    assert_eq!(examine(&rig), ["hooks create"]);
    rig.apply();
    rig.hiveform(&["doctor"]).exits(0).says("installed for claude").says("declares 1 workspace");
}

#[test]
fn one_problem_hides_no_other() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    rig.intercept_git("case $* in *--version) echo 'git version 2.9.5'; exit; esac");
    rig.manifest("nonsense = 1");
    fs::write(rig.home_file("devswarm.db"), "not a database, though long enough to be one")
        .unwrap();
    let mut found = examine(&rig);
    found.dedup();
    assert_eq!(found, ["git git_too_old", "manifest unreadable", "store unreadable"]);
}

#[test]
fn the_apps_version_is_shown_and_an_old_one_is_a_problem() {
    let rig = Rig::new();
    let old = Rig::new();
    let _apps = (rig.install_app("2.5.7"), old.install_app("2.5.1"));
    rig.hiveform(&["doctor"]).exits(0).says("hivecontrol 2.5.7");
    assert_eq!(examine(&old), ["app app_too_old"]);
}

#[test]
fn systemd_must_linger() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    rig.manifest("units.job = { command = ['true'], every = '1h' }");
    machine.apply();
    for (answer, expected) in [
        ("echo Linger=yes", &[][..]),
        ("echo Linger=no", &["scheduler no_linger"]),
        ("echo 'User ID 0 is not logged in or lingering' >&2; false", &["scheduler no_linger"]),
        ("echo 'Failed to connect to bus' >&2; false", &["scheduler unreadable"]),
    ] {
        rig.program("loginctl", answer);
        assert_eq!(problems(machine.hiveform(&["doctor", "--json"])), expected);
    }
}

const IDLE: &str = "echo >> ~/up; while [ -d ~ ]; do sleep 0.2; done";

#[test]
fn a_monitor_that_no_ingest_daemon_started_is_a_second_consumer() {
    let rig = Rig::new();
    rig.program("hivecontrol", IDLE);
    rig.program("devswarm-ingest.js", "hivecontrol workspace monitor; true");
    let monitor =
        |folder| rig.spawn(rig.command("hivecontrol", folder).args(["workspace", "monitor"]));
    let _harmless =
        (rig.spawn(&mut rig.command("devswarm-ingest.js", &rig.repo)), monitor(&rig.home));
    wait_until("they are up", || rig.noted("up").len() == 2);
    assert_eq!(examine(&rig), [""; 0]);

    let _second = monitor(&rig.repo);
    wait_until("it is up", || rig.noted("up").len() == 3);
    assert_eq!(examine(&rig), ["queue second_consumer"]);
}

#[test]
fn an_agent_is_a_problem_once_it_has_exited_or_its_workspace_is_archived() {
    let rig = Rig::new();
    rig.program("claude", IDLE);
    rig.manifest("[workspaces.a]");
    rig.apply();
    let start = || rig.spawn(&mut rig.hiveform_command(&["start", "a"]));
    let agent = start();
    wait_until("it is up", || rig.noted("up").len() == 1);
    rig.hiveform(&["doctor"]).exits(0).says("running in 1 workspace");
    drop(agent);
    rig.hiveform(&["doctor"]).exits(2).says("hiveform recover a");

    let _agent = start();
    wait_until("it is up", || rig.noted("up").len() == 2);
    rig.manifest("workspaces.a.state = 'archived'");
    rig.apply();
    assert_eq!(examine(&rig), ["agents agent_in_archived"]);
}
