//! How the sweep notices an agent that is stuck, silent or gone.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{EVERYTHING, approve, primary_mail};
use crate::rig::{Rig, read, wait_until, write};

/// A workspace that has mail, a nudge command, and an agent that last wrote 20 minutes ago.
fn stuck(supervisor: &str) -> (Rig, String) {
    let rig = Rig::new();
    let path = rig.worktree("a");
    rig.git(&rig.repo, &["worktree", "add", "-qb", "a", path.to_str().unwrap()]);
    let manifest = "liveness = { nudge_window = '0', nudge_cooldown = '0' }\n\
                    workspaces.a = { title = 'A' }";
    rig.manifest(manifest);
    rig.apply();
    approve(&rig, supervisor, manifest);
    let mesh = rig.mesh();
    let id = rig.id("a");
    let mut descriptor: Value = serde_json::from_str(&read(&mesh.descriptor(&id))).unwrap();
    descriptor["nudgeCommand"] = json!(["sh", "-c", "echo nudge >> ~/calls"]);
    descriptor["escalateCommand"] = json!(["sh", "-c", "echo escalate >> ~/calls"]);
    write(&mesh.descriptor(&id), &descriptor.to_string());
    mesh.send("someone", &id, "hello");
    rig.transcript("a", 20);
    (rig, id)
}

fn verdict_after_sweep(rig: &Rig, id: &str) -> Value {
    rig.sweep();
    serde_json::from_str(&read(&rig.mesh().folder.join(format!("liveness/{id}.json")))).unwrap()
}

#[test]
fn a_stale_agent_is_nudged_twice_and_then_escalated_once() {
    let (rig, id) = stuck("unattended = ['nudge']");
    let statuses = [(); 4].map(|()| verdict_after_sweep(&rig, &id)["status"].clone());
    assert_eq!(statuses, ["nudged", "nudged", "escalated", "escalated"]);
    assert_eq!(read(&rig.home.join("calls")), "nudge\nnudge\nescalate\n");
    assert_eq!(primary_mail(&rig, "seems stuck"), 1);

    rig.mesh().read_all(&id);
    assert_eq!(verdict_after_sweep(&rig, &id)["status"], "alive");
}

#[test]
fn without_approval_no_command_of_an_agents_is_run() {
    let (rig, id) = stuck("");
    let verdict = verdict_after_sweep(&rig, &id);
    assert_eq!([&verdict["status"], &verdict["notDraining"]], [&json!("escalated"), &json!(true)]);
    assert!(!rig.home.join("calls").exists());
    assert_eq!(primary_mail(&rig, "seems stuck"), 1);
}

#[test]
fn a_quiet_sweep_rewrites_no_verdict_and_asks_no_other_scheduler() {
    let (rig, id) = stuck(EVERYTHING);
    rig.program("crontab", "touch ~/asked");
    let settled = [(); 3].map(|()| verdict_after_sweep(&rig, &id));
    fs::remove_file(rig.home.join("asked")).unwrap();

    assert_eq!(verdict_after_sweep(&rig, &id), settled[2]);
    assert!(!rig.home.join("asked").exists());
}

#[test]
fn the_summary_shows_an_escalation_at_once() {
    let (rig, _) = stuck("");
    rig.sweep();
    let mesh = rig.mesh();
    let summary = read(&mesh.folder.join(format!("summaries/{}.json", mesh.key)));
    let summary: Value = serde_json::from_str(&summary).unwrap();
    let primary = mesh.registered().into_iter().find(|id| id.starts_with("primary-")).unwrap();
    assert_eq!(summary["workspaces"][primary]["unread"], 1);
}

#[test]
fn liveness_is_left_to_a_sweeping_anti_hall_and_the_summary_is_repaired() {
    let (rig, id) = stuck("unattended = ['nudge']");
    let mesh = rig.mesh();
    let lock = json!({"pid": std::process::id(), "ts": jiff::Timestamp::now().as_millisecond()});
    write(&mesh.folder.join("locks/sweep.lock"), &lock.to_string());
    let summary = mesh.folder.join(format!("summaries/{}.json", mesh.key));
    write(&summary, "{torn");

    rig.sweep();

    assert!(!mesh.folder.join("liveness").exists());
    let summary: Value = serde_json::from_str(&read(&summary)).unwrap();
    assert_eq!(summary["workspaces"][&id]["unread"], 1);
}

#[test]
fn a_silent_agent_is_unhealthy_until_it_is_done() {
    let (rig, _) = stuck("");
    let is_silent = || rig.outline().contains(&"workspace.a unhealthy agent_silent".into());
    assert!(!is_silent());
    rig.transcript("a", 40);
    assert!(is_silent());
    rig.set_gates("a", &["done"]);
    assert!(!is_silent());
}

#[test]
fn an_agent_that_exits_early_is_unhealthy() {
    let rig = Rig::new();
    rig.program("agent", "touch ~/began; read line");
    rig.manifest("workspaces.a.agent = 'agent'");
    rig.apply();
    let mut agent = rig.hiveform_command(&["start", "a"]).stdin(Stdio::piped()).spawn().unwrap();
    wait_until("the agent begins", || rig.home.join("began").exists());
    rig.assert_converged();

    agent.wait().unwrap();
    assert_eq!(rig.outline(), ["workspace.a unhealthy agent_exited"]);

    let mut by_hand = rig.command(rig.root.join("bin/agent"), &rig.worktree("a"));
    let mut by_hand = by_hand.stdin(Stdio::piped()).spawn().unwrap();
    wait_until("one started by hand counts", || rig.outline().is_empty());
    by_hand.wait().unwrap();
}

#[test]
fn liveness_is_left_to_anti_halls_timer() {
    let (rig, id) = stuck("");
    let loaded = rig.run_anti_halls_timer();
    rig.sweep();
    assert!(!rig.mesh().folder.join("liveness").exists());

    fs::remove_file(loaded).unwrap();
    assert_eq!(verdict_after_sweep(&rig, &id)["status"], "escalated");
}

#[test]
fn the_nudge_verb_takes_the_same_steps() {
    let (rig, id) = stuck("");
    let results = [(); 4].map(|()| rig.hiveform(&["nudge", &id]).exits(0).json()["result"].take());
    assert_eq!(results[1], json!({"action": "nudged", "attempt": 2}));
    assert_eq!(results[2], json!({"action": "escalate", "reason": "poke-exhausted"}));
    assert_eq!(primary_mail(&rig, "seems stuck"), 1);
    rig.hiveform(&["nudge", "nobody"]).exits(2).says("unregistered-workspace");
}
