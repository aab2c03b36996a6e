//! `supervise --watch` and `--until-done`.

use rustix::process::Signal;

use super::{Rig, Swarm};
use crate::rig::{wait_until, wait_until_ended, write};

const NIGHT: &str = "units.scheduler = 'none'\nunits.supervisor = { every = '1h', unattended = ['create', 'check', 'land', 'archive'] }";
const UNTIL_DONE: &[&str] = &["supervise", "--until-done"];

#[test]
fn a_watch_acts_on_done_without_waiting_for_its_next_sweep() {
    let swarm = Swarm::new("'squash'", NIGHT, &["a", "b"]);
    assert!(!swarm.home.join(".config").exists());
    let watch = swarm.spawn(&mut swarm.hiveform_command(&["supervise", "--watch"]));
    wait_until("it has swept", || swarm.hiveform(&["drift", "--last"]).code == Some(0));

    swarm.finish("a", "a");
    wait_until("a has landed", || swarm.landed() == ["a"]);
    swarm.finish("b", "red");
    wait_until("b is reported", || swarm.swept_items() == ["workspace.b:check_failed"]);

    watch.signal(Signal::TERM);
    watch.wait().exits(0).says("workspace.a:land: done");
}

/// A `caffeinate` that notes its arguments and its pid, and lasts as long as the process it is given.
fn note_caffeinate(rig: &Rig) {
    let script = "echo $$ > ~/pid; mv ~/pid ~/caffeinate; echo $1 $2 >> ~/held
        while kill -0 $3; do sleep 0.1; done";
    rig.program("caffeinate", script);
}

#[test]
fn a_watch_keeps_the_machine_awake_only_while_it_has_work() {
    let swarm = Swarm::new("'squash'", NIGHT, &["a"]);
    note_caffeinate(&swarm);
    let watch = swarm.spawn(&mut swarm.hiveform_command(&["supervise", "--watch"]));
    wait_until("it has swept", || swarm.hiveform(&["drift", "--last"]).code == Some(0));
    assert_eq!(swarm.noted("held"), [""; 0]);

    write(&swarm.home.join("meanwhile"), "until [ -s ~/held ]; do sleep 0.01; done");
    swarm.finish("a", "a");
    wait_until("a has landed", || swarm.landed() == ["a"]);
    assert_eq!(swarm.noted("held")[0], "-i -w");
    wait_until_ended(&swarm.home.join("caffeinate"));

    watch.signal(Signal::TERM);
    watch.wait().exits(0);
}

#[test]
fn the_machine_stays_awake_while_an_agent_works_and_no_job_runs() {
    let swarm = Swarm::new("'squash'", NIGHT, &["a"]);
    note_caffeinate(&swarm);
    swarm.program("claude", "touch ~/working; exec sleep 60");
    let agent = swarm.spawn(&mut swarm.hiveform_command(&["start", "a"]));
    wait_until("the agent works", || swarm.home.join("working").exists());

    let night = swarm.spawn(&mut swarm.hiveform_command(UNTIL_DONE));
    wait_until("the machine is held awake", || swarm.noted("held") == ["-i -w"]);

    drop(agent);
    night.wait().exits(2).says("exited");
    assert_eq!(swarm.noted("held"), ["-i -w"]);
    wait_until_ended(&swarm.home.join("caffeinate"));
}

#[test]
fn under_systemd_too_done_does_not_wait_for_the_timer() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    rig.manifest(&format!(
        "gates = {{ land = 'squash', required = ['done'] }}\nworkspaces.a = {{}}\n{}",
        NIGHT.replace("none", "systemd")
    ));
    machine.apply();
    wait_until("it has swept", || rig.hiveform(&["drift", "--last"]).code != Some(1));
    rig.commit(&rig.worktree("a"), "a", "a");
    rig.hiveform_in(&rig.worktree("a"), &["done"]).exits(0);
    wait_until("it has landed", || {
        rig.git(&rig.root.join("origin.git"), &["log", "-1", "--format=%s"]) == "Write a"
    });
}

/// Its task is the name of the file that it commits. It mends a file named `red` when told.
fn with_agents(tasks: &str) -> Swarm {
    let rig = Rig::new();
    let agent = r#"echo $HIVEFORM_BRANCH > $1; git add .; git commit -qm Work; hiveform done
[ $1 = red ] || exit 0
until hiveform inbox read-primary --ack-after-print | grep -q 'red is here'; do sleep 0.1; done
git mv red green; git commit -qm Mend; hiveform done"#;
    rig.program("claude", agent);
    rig.program("background", "hiveform start $1 > /dev/null 2>&1 &");
    let swarm = Swarm::on(
        rig,
        "'squash'",
        &format!("{NIGHT}\nproject.max_active = 2\nsetup.launch = ['background', '{{branch}}']"),
        &[],
    );
    swarm.declare(tasks);
    swarm.confirm().says("3 done");
    swarm
}

#[test]
fn until_done_ends_with_0_once_the_graph_has_landed() {
    let swarm = with_agents(
        "[workspaces]\na.prompt = 'a'\nb.prompt = 'red'\nc = { prompt = 'c', after = ['a', 'b'] }\nd.prompt = 'd'",
    );
    swarm.hiveform(UNTIL_DONE).exits(0).says("Every task has landed");
    assert_eq!(swarm.landed(), ["a", "c", "d", "green"]);
    swarm.assert_base_was_green();
}

#[test]
fn until_done_ends_with_2_and_the_reasons() {
    let swarm = with_agents(
        "[workspaces]\na.prompt = 'a'\nb.prompt = 'a'\nc = { prompt = 'c', after = ['a', 'b'] }\nd = { prompt = 'd', paused = true }",
    );
    swarm
        .hiveform(UNTIL_DONE)
        .exits(2)
        .says("conflicts with origin/main")
        .says("workspace.c")
        .says("it is paused");
    assert_eq!(swarm.landed(), ["a"]);

    Swarm::new("'squash'", NIGHT, &["a"]).hiveform(UNTIL_DONE).exits(2).says("no agent is at work");
    Swarm::new("'squash'", "", &["a"])
        .hiveform(UNTIL_DONE)
        .exits(1)
        .says("lets the supervisor do nothing");
}

#[test]
fn until_done_waits_for_a_remote_that_is_away() {
    let swarm = Swarm::new("'squash'", NIGHT, &["a"]);
    swarm.finish("a", "a");
    swarm.script(&swarm.root, "mv origin.git away");
    let night = swarm.spawn(&mut swarm.hiveform_command(UNTIL_DONE));
    wait_until("it has noticed", || {
        swarm.hiveform(&["drift", "--last"]).stdout.contains("cannot fetch")
    });
    swarm.script(&swarm.root, "mv away origin.git");
    night.wait().exits(0);
}

#[test]
fn where_the_timer_lands_a_wait_that_nobody_will_end_is_drift() {
    let swarm = Swarm::new("'squash'", &format!("{NIGHT}\nliveness.idle = '0'"), &["a", "b"]);
    swarm.finish("b", "b");
    crate::rig::write(&swarm.worktree("b").join("forgotten"), "");
    assert_eq!(swarm.outline(), ["workspace.a unhealthy no_agent", "workspace.b unhealthy dirty"]);
}

#[test]
fn waiting_for_work_that_was_archived_unmerged_is_drift() {
    let swarm = Swarm::new("'squash'", NIGHT, &["a"]);
    swarm.declare("workspaces = { a = {}, b.after = ['a'] }");
    swarm.apply();
    swarm.commit(&swarm.worktree("a"), "a", "half");
    swarm.hiveform(&["archive", "a"]).exits(0);
    assert_eq!(swarm.outline(), ["workspace.b blocked after"]);
    swarm.script(&swarm.repo, "git worktree remove ../shop.worktrees/a");
    assert_eq!(swarm.outline(), ["workspace.b blocked after"]);
}

#[test]
fn waiting_for_paused_work_is_drift_unless_the_waiter_is_paused_too() {
    let swarm = Swarm::new("'squash'", NIGHT, &["a"]);
    swarm.declare(
        "workspaces = { a.paused = true, b.after = ['a'], c = { after = ['a'], paused = true } }",
    );
    swarm.confirm();
    let findings =
        ["workspace.b blocked after", "workspace.a waiting paused", "workspace.c waiting after"];
    assert_eq!(swarm.outline(), findings);
}

#[test]
fn an_active_workspace_that_another_waits_for_needs_an_agent() {
    let swarm = Swarm::new("'squash'", &format!("{NIGHT}\nliveness.idle = '0'"), &[]);
    swarm.declare("workspaces = { a.state = 'active', b.after = ['a'], c.state = 'active' }");
    swarm.confirm();
    assert_eq!(swarm.outline(), ["workspace.a unhealthy no_agent", "workspace.b waiting after"]);
}
