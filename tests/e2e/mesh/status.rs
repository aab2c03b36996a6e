//! Registering, heartbeats and gates.

use super::*;

#[test]
fn register_merges_and_ensure_keeps() {
    let swarm = Swarm::of(&[]);
    swarm.add_worktree("api");
    swarm.refused("api", "register api --worktree .", "usage");
    let first =
        swarm.ok("shop", "register api --worktree ../api --session one --nudge tmux --nudge -t");
    assert_eq!(first["action"], "registered");
    has(
        &first["descriptor"],
        json!({
            "worktreePath": swarm.folder("api"), "sessionId": "one", "inboxPath": null,
            "nudgeCommand": ["tmux", "-t"], "repoId": null,
        }),
    );
    let kept = swarm.ok("api", "ensure api --session two");
    has(&kept, json!({"action": "exists", "descriptor": first["descriptor"]}));
    assert_eq!(swarm.ok("api", "register api --session two")["action"], "updated");
    has(
        &swarm.summary()["workspaces"]["api"],
        json!({"sessionId": "two", "nudgeCommand": ["tmux", "-t"]}),
    );

    let primary = swarm.ok("shop", "register-primary");
    assert_eq!(primary["descriptor"]["sessionId"], primary["id"]);
    assert_eq!(swarm.refused("api", "register-primary", "child-label-id")["resolvedTo"], "api");
}

#[test]
fn a_heartbeat_stands_even_when_its_summary_is_refused() {
    let swarm = Swarm::of(&["api", "ui"]);
    let beat = swarm.ok("api", "heartbeat api --progress 140 --wip a --wip b --summary parsing");
    has(
        &beat["heartbeat"],
        json!({"progress_pct": 100, "wip": ["a", "b"], "source": "cli-heartbeat"}),
    );
    has(&beat["meshBroadcast"], json!({"ok": true, "sent": true, "seq": 1}));
    for (who, reason) in [("ui", "ownership-mismatch"), ("home", "no-project")] {
        let beat = swarm.ok(who, &format!("heartbeat api --phase {who} --summary forged"));
        has(&beat["meshBroadcast"], json!({"ok": false, "reason": reason}));
        assert!(read(&swarm.file("heartbeats/api.json")).contains(&format!(r#""phase":"{who}""#)));
    }
    has(
        &swarm.summary()["workspaces"]["api"],
        json!({"working_on": "parsing", "broadcastUnread": 0}),
    );
    assert!(read(&swarm.file("liveness/api.json")).contains(r#""status":"alive""#));
    swarm.refused("api", "heartbeat api --summary x --urgency now", "usage");
}

#[test]
fn done_registers_a_plain_worktree_and_tells_the_primary_once_for_each_commit() {
    let swarm = Swarm::of(&[]);
    swarm.add_worktree("api");
    swarm.refused("shop", "done", "primary-checkout");
    swarm.refused("api", "done ui", "not-own-workspace");
    let head = swarm.rig.commit(&swarm.folder("api"), "api.txt", "one");
    let done = swarm.ok("api", "done --summary 'all green'");
    has(
        &done,
        json!({"gates": {"done": true}, "head": head, "messaged": true, "duplicate": false}),
    );
    has(&swarm.ok("api", "done"), json!({"id": done["id"], "duplicate": true}));
    let id = done["id"].as_str().unwrap();
    assert_eq!(swarm.summary()["workspaces"][id]["doneHead"], head);
    let body = format!("[[ANTIHALL_DONE]] {id} reports done at {}: all green", &head[..7]);
    assert_eq!(swarm.column("SELECT body FROM messages"), [body]);
    swarm.rig.commit(&swarm.folder("api"), "api.txt", "two");
    assert_eq!(swarm.ok("api", "done")["duplicate"], false);
}

#[test]
fn gates_obey_the_recorded_policy_and_git() {
    let swarm = Swarm::of(&["api", "ui"]);
    swarm.rig.manifest(
        r#"
        gates = { required = ["merged", "tested"], checks.tested = ["true"] }
        workspaces.api.gates = ["reviewed", "merged"]
        workspaces.ui = { state = "active" }
        "#,
    );
    swarm.rig.apply();
    swarm.refused("ui", "gate --set reviewed,tested", "gate-has-check");
    swarm.refused("ui", "gate --set merged_verified", "usage");
    assert_eq!(
        swarm.refused("ui", "gate nobody --set x", "unregistered-workspace")["tracked"],
        false
    );

    let head = swarm.rig.commit(&swarm.folder("api"), "api.txt", "one");
    let claimed = swarm.ok("shop", "gate api --set 'reviewed, merged'");
    has(&claimed, json!({"archive_ready": false, "head": head}));
    assert!(claimed["warning"].as_str().unwrap().ends_with("not merged into main"), "{claimed}");
    swarm.rig.git(&swarm.rig.repo, &["merge", "-q", "--no-ff", "api"]);
    assert_eq!(swarm.ok("api", "gate --set merged")["archive_ready"], true);
    has(
        &swarm.summary()["workspaces"]["api"],
        json!({"archive_ready": true, "mergedVerifiedHead": head}),
    );
    swarm.rig.commit(&swarm.folder("api"), "api.txt", "two");
    assert_eq!(swarm.ok("api", "gate --clear other")["archive_ready"], false);
}

#[test]
fn no_verb_brings_an_archived_workspace_back() {
    let swarm = Swarm::of(&["api"]);
    swarm.rig.manifest("workspaces.api.state = 'archived'");
    swarm.rig.apply();
    for line in ["done", "gate --set x", "heartbeat", "ensure api --worktree . --session s"] {
        swarm.refused("api", line, "archived");
    }
    swarm.refused("shop", "send --to api --message hi", "unregistered-recipient");
}
