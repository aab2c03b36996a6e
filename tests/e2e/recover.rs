//! `recover`. Every process that it can find here is one that the test started in its own worktree.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;

use crate::rig::{Rig, Running, read, wait_until, write};

const SESSION: &str = "5b1e0c52-7f3a-4c1d-9e20-0123456789ab";

/// Stays up for as long as the rig does, and forks nothing that looks like itself for long.
const IDLE: &str = "echo $$ >> ~/up; while [ -d ~ ]; do sleep 0.2; done";

/// Notes its arguments. Started again, it ends at once, which spares the test `recover`'s watch.
fn agent(rig: &Rig, name: &str, first: &str) {
    let again =
        "[ -s ~/up ] && [ ! -e ~/more ] && { echo \"$@\" >> ~/again; cat >> ~/again; exit; }";
    rig.program(name, &format!("{again}\n{first}\n{IDLE}"));
}

fn up(rig: &Rig, program: &str, args: &[&str], folder: &Path) -> Running {
    let before = rig.noted("up").len();
    let running = rig.spawn(rig.command(program, folder).args(args).process_group(0));
    wait_until("it is up", || rig.noted("up").len() > before);
    running
}

fn started(first: &str) -> (Rig, Running) {
    let rig = Rig::new();
    agent(&rig, "worker", first);
    rig.manifest("workspaces.a = { agent = ['worker', '--own'], prompt = 'Build it.' }");
    rig.apply();
    let running = up(&rig, "hiveform", &["start", "a"], &rig.repo);
    (rig, running)
}

fn register_session(rig: &Rig, id: &str) {
    let worktree = rig.worktree("a");
    let path = worktree.to_str().unwrap();
    rig.hiveform_in(&worktree, &["register", id, "--worktree", path, "--session", SESSION])
        .exits(0);
    rig.transcript("a", 0);
    let transcript = rig.home_file("session.jsonl");
    fs::rename(&transcript, transcript.with_file_name(format!("{SESSION}.jsonl"))).unwrap();
}

#[test]
fn a_running_agent_is_stopped_and_started_with_its_task_and_only_the_flags_given() {
    let (rig, mut running) = started("");
    rig.program("bystander", IDLE);
    let mut bystander = up(&rig, "bystander", &[], &rig.worktree("a"));

    rig.hiveform(&["recover", &rig.id("a"), "--", "--extra"]).exits(0).says("Stopped worker");

    assert_eq!(running.ended().unwrap().signal(), Some(15));
    assert_eq!(bystander.ended(), None);
    let again = read(&rig.home.join("again"));
    assert!(again.starts_with("--own --extra You were interrupted"), "{again}");
    assert!(again.ends_with("Build it.\n"), "{again}");
    rig.hiveform(&["start", "a"]).exits(0);
    assert_eq!(rig.noted("again").last().unwrap(), "--own");
}

#[test]
fn an_agent_that_ignores_the_first_signal_is_killed() {
    let (rig, mut running) = started("trap '' TERM");
    rig.hiveform(&["recover", "a", "--grace", "200ms"]).exits(0);
    assert_eq!(running.ended().unwrap().signal(), Some(9));
}

#[test]
fn an_agent_that_leaves_its_worktree_is_stopped_all_the_same() {
    let (rig, mut running) = started("trap 'cd ~' TERM");
    rig.hiveform(&["recover", "a", "--grace", "500ms"]).exits(0);
    assert_eq!(
        (running.ended().unwrap().signal(), rig.noted("again").is_empty()),
        (Some(9), false)
    );
}

#[test]
fn a_hung_agent_does_not_outlive_its_wrapper_in_whatever_session() {
    let (rig, mut wrapper) = started(&format!("setsid sh -c 'trap \"\" TERM; {IDLE}'"));
    rig.hiveform(&["recover", "a", "--grace", "200ms"]).exits(0);
    assert_eq!(wrapper.ended().unwrap().signal(), Some(15));
    let hung = &rig.noted("up")[0];
    let state = rig.run(rig.command("ps", &rig.root).args(["-o", "stat=", "-p", hung])).stdout;
    assert_eq!(state, "");
}

#[test]
fn an_agent_cannot_recover_itself() {
    let (rig, mut running) = started("hiveform -C \"$HIVEFORM_PRIMARY\" recover a 2> ~/said");
    assert!(read(&rig.home.join("said")).contains("runs under the agent"));
    assert_eq!(running.ended(), None);
}

#[test]
fn the_primarys_agent_may_recover_a_child_and_its_sibling_may_not() {
    let (rig, mut running) = started("");
    rig.hiveform(&["spawn", "b"]).exits(0);
    let as_agent_in = |folder: &Path| {
        let mut recover = rig.hiveform_command(&["recover", "a"]);
        rig.run(recover.current_dir(folder).env("HIVEFORM_AUTOMATION", "1"))
    };
    as_agent_in(&rig.worktree("b")).exits(1).says("tell the Primary");
    assert_eq!(running.ended(), None);
    as_agent_in(&rig.repo).exits(0).says("Stopped worker");
    rig.hiveform_in(&rig.worktree("b"), &["recover", "a"]).exits(0);
}

#[test]
fn an_agent_that_exited_is_started_three_times_for_each_commit() {
    let (rig, running) = started("");
    drop(running);
    (0..3).for_each(|_| _ = rig.hiveform(&["recover", "a"]).exits(0));
    rig.hiveform(&["recover", "a"]).exits(1).says("3 times").says("hiveform start a");

    rig.commit(&rig.worktree("a"), "a.txt", "a\n");
    rig.program("worker", "echo 'not signed in'; exit 3");
    rig.hiveform(&["recover", "a"]).exits(1).says("did not start").says("not signed in");
}

#[test]
fn nothing_is_signalled_or_doubled_when_it_cannot_be_started_or_identified() {
    let (rig, mut running) = started("");
    fs::remove_file(rig.root.join("bin/worker")).unwrap();
    rig.hiveform(&["recover", "a"]).exits(1).says("cannot find `worker`");
    assert_eq!(running.ended(), None);
    drop(running);

    rig.program("worker", IDLE);
    let mut by_hand = up(&rig, "worker", &[], &rig.worktree("a"));
    rig.hiveform(&["recover", "a"]).exits(1).says("`worker` runs in its worktree");
    assert_eq!((by_hand.ended(), rig.noted("up").len()), (None, 2));

    rig.hiveform(&["recover", "b"]).exits(1).says("did you mean `a`?");
    rig.manifest("workspaces.a.state = 'archived'");
    rig.apply();
    rig.hiveform(&["recover", "a"]).exits(1).says("is archived");
}

#[test]
fn the_launch_is_the_approved_one_and_is_judged_by_its_agent() {
    let rig = Rig::new();
    rig.program("claude", "echo \"$@\" >> ~/arguments");
    rig.program("launcher", "\"$@\"");
    rig.manifest("setup.launch = ['launcher', 'hiveform', 'start', '{branch}']\n[workspaces.a]");
    rig.apply();
    register_session(&rig, &rig.id("a"));
    rig.manifest("setup.launch = ['unapproved']\n[workspaces.a]");

    rig.hiveform(&["recover", "a"]).exits(1).says("the agent ended at once");

    assert!(rig.noted("arguments")[1].starts_with(&format!("--resume {SESSION} You were")));
}

#[test]
fn in_the_app_exactly_one_claude_with_the_session_is_resumed() {
    let rig = Rig::new();
    let app = rig.install_app("2.5.7");
    let id = rig.create_in_app(&app, "a");
    let worktree = rig.worktree("a");
    agent(&rig, "claude", "");
    let recover = || rig.hiveform(&["recover", &id]);
    rig.hiveform(&["recover", "a"]).exits(1).says("no conversation to resume");
    register_session(&rig, &id);
    write(&rig.home.join("more"), "");
    let mut elsewhere = up(&rig, "claude", &["--resume", SESSION], &rig.repo);
    let mut other = up(&rig, "claude", &["--resume", "another"], &worktree);
    let mut fork = up(&rig, "claude", &["--resume", SESSION, "--fork-session"], &worktree);
    recover().exits(1).says("no process is known");

    let mut own = up(&rig, "claude", &["--session-id", SESSION], &worktree);
    let twin = up(&rig, "claude", &["--resume", SESSION], &worktree);
    recover().exits(1).says("several processes");
    assert_eq!(own.ended(), None);

    drop(twin);
    fs::remove_file(rig.home.join("more")).unwrap();
    recover().exits(0);
    assert!(own.ended().is_some() && elsewhere.ended().is_none() && other.ended().is_none());
    assert_eq!(fork.ended(), None);
    assert!(
        rig.noted("again")[0].starts_with(&format!("-p --resume {SESSION} You were interrupted"))
    );
}
