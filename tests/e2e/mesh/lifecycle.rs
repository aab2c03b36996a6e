//! `spawn`, `archive`, `unarchive` and `merge`, where git is the provider.

use serde_json::json;

use super::{Swarm, has};
use crate::rig::{read, write};

#[test]
fn spawn_obeys_the_recorded_setup_and_never_the_manifest() {
    let swarm = Swarm::of(&[]);
    let setup = "project.max_active = 1\nsetup.run = 'echo recorded > made'";
    let rig = &swarm.rig;
    rig.manifest(setup);
    rig.apply();
    let policy = read(&rig.home_file("policy.json"));
    rig.manifest("setup.run = 'echo edited > made'\n[workspaces.other]");
    let line = "spawn feat/api -p '# The API\nin detail'";
    let spawned = swarm.run_with("shop", line, &[("HIVEFORM_AUTOMATION", "1")]).exits(0).json();
    let path = rig.worktree("feat/api");
    has(
        &spawned,
        json!({"created": true, "registered": true, "titled": true, "worktreePath": path}),
    );
    assert_eq!(read(&path.join("made")), "recorded\n");
    assert!(read(&rig.home_file("policy.json")) == policy && !rig.worktree("other").exists());
    swarm.run("shop", "roster").says("The API");
    swarm.run("shop", "history 2").exits(0).says("workspace.feat/api");
    swarm.run("shop", "spawn feat/api").exits(2).says("exists already");
    has(
        &swarm.run("shop", "spawn ui").exits(2).json(),
        json!({"reason": "blocked", "code": "max_active"}),
    );
}

#[test]
fn spawn_needs_no_manifest_but_refuses_a_child_and_bad_input() {
    let swarm = Swarm::of(&["api"]);
    swarm.refused("api", "spawn ui", "child-cannot-spawn");
    for line in ["spawn 'a b'", "spawn ui --bogus", "spawn ui -a ''"] {
        swarm.refused("shop", line, "usage");
    }
    swarm.run("shop", "spawn ui -s api").exits(2).says("child_as_source");
    swarm.rig.crash_at("create:added", &["spawn", "ui"]);
    let spawned = swarm.ok("shop", "spawn ui");
    swarm.run("shop", "send --to ui --message hi").exits(0).says(spawned["id"].as_str().unwrap());
    assert!(swarm.rig.worktree("ui").join("README.md").exists());
}

#[test]
fn archive_keeps_files_and_mail_and_takes_every_id_of_the_worktree() {
    let swarm = Swarm::of(&["api-one", "api-two"]);
    swarm.ok("api-one", "register twin --worktree . --session api-one");
    swarm.ok("shop", "send --to api-one --message kept");
    write(&swarm.folder("api-one").join("draft"), "unsaved");
    assert_eq!(swarm.refused("shop", "archive api", "ambiguous")["candidates"][2], "api-two");
    swarm.refused("shop", "archive main", "primary-checkout");
    swarm.refused("api-two", "archive api-one", "not-own-workspace");
    swarm.refused("shop", "archive ''", "unregistered-workspace");

    swarm.rig.crash_at("archive:registry", &["archive", "api-o"]);
    has(&swarm.ok("shop", "archive api-o"), json!({"id": "api-one", "descriptorArchived": true}));
    has(&swarm.ok("shop", "archive api-one"), json!({"descriptorArchived": false}));
    assert_eq!(swarm.column("SELECT id FROM registry WHERE id NOT LIKE 'primary-%'"), ["api-two"]);
    swarm.run("shop", "spawn api-one").exits(2).says("unarchive api-one");

    has(&swarm.ok("shop", "unarchive twin"), json!({"descriptorRestored": true}));
    has(&swarm.ok("shop", "unarchive twin"), json!({"descriptorRestored": false}));
    has(&swarm.ok("api-one", "inbox count api-one"), json!({"unread": 1}));
    assert_eq!(read(&swarm.folder("api-one").join("draft")), "unsaved");
}

#[test]
fn archive_respects_protection_that_the_manifest_has_dropped_and_other_projects() {
    let swarm = Swarm::of(&["api"]);
    swarm.rig.manifest("[workspaces.api]\nprotect = true");
    swarm.rig.apply();
    swarm.rig.manifest("[workspaces.api]");
    has(&swarm.run("shop", "archive api").exits(2).json(), json!({"code": "protected"}));
    swarm.rig.git(&swarm.rig.root, &["init", "-q", "blog"]);
    for line in ["archive api", "unarchive api", "inbox pull api"] {
        swarm.refused("blog", line, "project-context-mismatch");
    }
    has(&swarm.ok("api", "inbox pull"), json!({"imported": 0, "nativeCount": null}));
}

#[test]
fn merge_lands_committed_work_and_never_leaves_the_primary_in_a_merge() {
    let swarm = Swarm::of(&["api", "ui"]);
    let rig = &swarm.rig;
    let primary = &swarm.rig.repo;
    rig.commit(&swarm.folder("api"), "same.txt", "api\n");
    rig.commit(&swarm.folder("ui"), "same.txt", "ui\n");
    let before = rig.commit(primary, "own.txt", "main\n");
    swarm.refused("shop", "merge", "primary-checkout");
    swarm.run("api", "merge --squash").exits(2).says("usage");

    write(&primary.join("own.txt"), "edited\n");
    swarm.run("api", "merge").exits(2).says("own.txt");
    rig.git(primary, &["restore", "own.txt"]);
    rig.program("pre-merge-commit", "exit 1");
    rig.git(primary, &["config", "core.hooksPath", rig.root.join("bin").to_str().unwrap()]);
    swarm.run("api", "merge").exits(2);
    rig.git(primary, &["config", "--unset", "core.hooksPath"]);
    assert_eq!(rig.git(primary, &["rev-parse", "HEAD"]), before);

    write(&swarm.folder("api").join("draft"), "");
    let merged = swarm.ok("api", "merge");
    has(&merged, json!({"merged": true, "warning": "not committed, so not merged: draft"}));
    has(&swarm.run("ui", "merge").exits(2).json()["checkMerge"], json!({"hasConflicts": true}));
    assert_eq!(read(&primary.join("same.txt")), "api\n");
    assert_eq!(rig.git(primary, &["status", "--porcelain"]), "");
    let told = swarm.column("SELECT urgency FROM messages ORDER BY id");
    assert_eq!(told, ["high", "high", "normal", "high"]);
}
