//! The lifecycle verbs and the roster, where the app is the provider.

use serde_json::json;

use super::Swarm;
use crate::mesh::has;

#[test]
fn spawn_has_the_app_create_it_once() {
    let swarm = Swarm::new("2.5.7");
    let spawn = ["spawn", "api", "-a", "codex", "-p", "- Build it"];
    swarm.app.play("signed-out");
    has(&swarm.hiveform(&spawn).exits(2).says("sign in").json(), json!({"created": false}));
    swarm.app.mend("signed-out");
    swarm.crash_at("create:added", &spawn);
    let spawned = swarm.hiveform(&spawn).exits(0).json();
    has(&spawned, json!({"id": swarm.app.get("api", "id")[0], "registered": true, "titled": true}));
    assert_eq!(swarm.noted("agents"), ["api codex - Build it"]);
    assert_eq!(swarm.app.get("api", "label"), ["Build it"]);
}

#[test]
fn archive_is_verified_in_the_app_and_unarchive_follows_it() {
    let swarm = Swarm::with_api("2.5.3");
    let id = swarm.id("api");
    swarm.app.play("no-effect");
    has(&swarm.hiveform(&["archive", &id]).exits(2).json(), json!({"descriptorArchived": false}));
    assert_eq!(swarm.mesh().registered(), [&*id]);
    swarm.app.mend("no-effect");
    let archived = swarm.hiveform(&["archive", &id[..8]]).exits(0).json();
    has(&archived["appArchive"], json!({"attempted": true, "verified": true}));
    swarm.hiveform(&["unarchive", &id]).exits(2).says("in the DevSwarm app");

    swarm.app.unarchive("api");
    has(&swarm.hiveform(&["unarchive", &id]).exits(0).json(), json!({"descriptorRestored": true}));
    assert_eq!(swarm.mesh().registered(), [&*id]);
    swarm.app.archive("api");
    has(&swarm.hiveform(&["archive", &id]).exits(0).json(), json!({"descriptorArchived": true}));
    assert!(swarm.mesh().registered().is_empty());
}

#[test]
fn merge_goes_through_the_app_and_git_says_whether_it_took() {
    let swarm = Swarm::with_api("2.5.7");
    let tip = swarm.commit(&swarm.worktree("api"), "api.txt", "one\n");
    swarm.app.play("no-effect");
    has(&swarm.in_api(&["merge"], 2), json!({"merged": false}));
    swarm.app.mend("no-effect");
    swarm.app.take_calls();
    let merged = swarm.in_api(&["merge", "--fast"], 0);
    has(&merged, json!({"merged": true, "checkMerge": {"isMergeable": true}}));
    let calls = ["workspace check-merge", "workspace merge-into-source --fast"];
    assert_eq!(swarm.app.take_commands(), calls);
    assert_eq!(swarm.git(&swarm.repo, &["rev-parse", "main"]), tip);
}

#[test]
fn the_roster_shows_what_only_the_app_knows() {
    let swarm = Swarm::with_api("2.5.7");
    let id = swarm.create_in_app(&swarm.app, "ui");
    swarm.app.archive("api");
    let roster = swarm.hiveform(&["roster", "--json"]).exits(0).json();
    has(&roster["workspaces"][0], json!({"branch": "api", "appArchived": true}));
    let native = json!({"id": id, "source": "native", "directUnread": null, "appArchived": false});
    has(&roster["workspaces"][1], native);
    has(&swarm.hiveform(&["archive", &id]).exits(0).json(), json!({"appOnly": true}));

    swarm.app.db.execute_batch("DROP TABLE builders").unwrap();
    swarm.hiveform(&["roster"]).exits(0).says("DevSwarm's workspaces are unknown");
}
