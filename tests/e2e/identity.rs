//! A project and its workspaces keep what is theirs when they are moved or renamed, and every view
//! of a workspace gives the same answer.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::rig::{Rig, read, turn_event, write};

const MANIFEST: &str = "archive = { idle = '0', unfocused = '0' }
gates.required = ['done']
setup.ports = ['WEB']
[workspaces]
api = { protect = true, agent = ['echo'], prompt = 'Build it.' }
";

/// `api` is open, protected and has unread mail. `old` is finished and in the trash.
fn lived_in() -> (Rig, String) {
    let rig = Rig::new();
    rig.manifest(&format!("{MANIFEST}old = {{}}"));
    rig.apply();
    write(&rig.worktree("old").join(".env"), "KEPT=1\n");
    rig.manifest(&format!("{MANIFEST}old.state = 'absent'"));
    rig.apply_destructive().exits(0);
    rig.manifest(&format!("{MANIFEST}old = {{}}"));
    let id = rig.id("api");
    rig.hiveform(&["send", "--to", &id, "--message", "Unread"]).exits(0);
    rig.assert_converged();
    (rig, id)
}

fn ports(rig: &Rig, branch: &str) -> String {
    let explained = rig.hiveform(&["explain", branch]).exits(0).stdout;
    explained.lines().find(|line| line.contains("WEB=")).unwrap().to_owned()
}

#[track_caller]
fn assert_whole(rig: &Rig, branch: &str, worktree: &Path, id: &str) {
    let mail = rig.hiveform_in(worktree, &["inbox", "peek-primary"]).exits(0).json();
    assert_eq!((&mail["id"], &mail["messages"][0]["body"]), (&id.into(), &"Unread".into()));
    rig.hiveform(&["archive", branch]).exits(2).says("protect");
    rig.hiveform(&["start", branch]).exits(0).says("Build it.");
}

/// Kills an apply at each step of a move in turn, and lets the last one finish.
fn apply_with_kills(rig: &Rig, steps: &[&str]) {
    for step in steps {
        rig.crash_at(step, &["apply", "--confirm"]);
    }
    rig.hiveform(&["apply", "--confirm"]).says("1 done");
}

#[test]
fn a_repository_that_is_renamed_keeps_everything() {
    let (mut rig, id) = lived_in();
    let (api, old, port) = (rig.worktree("api"), rig.worktree("old"), ports(&rig, "api"));
    fs::rename(&rig.repo, rig.root.join("store")).unwrap();
    rig.repo = rig.root.join("store");

    assert_eq!(rig.outline(), ["project:move"]);
    rig.hiveform(&["doctor"]).says("was moved");
    rig.hiveform(&["spawn", "x"]).exits(2).says("was moved");
    rig.hiveform_in(&api, &["plan"]).exits(1).says("if that was moved");
    apply_with_kills(&rig, &["apply:journalled", "move:recorded", "move:repaired"]);

    rig.assert_converged();
    assert_eq!(ports(&rig, "api"), port);
    assert_whole(&rig, "api", &api, &id);
    rig.hiveform(&["undo", "2", "--confirm"]).exits(0);
    assert_eq!(read(&old.join(".env")), "KEPT=1\n");
    assert_eq!(rig.git(&old, &["status", "-sb"]), "## old");
}

#[test]
fn worktrees_that_move_with_the_repository_are_found() {
    let (mut rig, id) = lived_in();
    rig.script(&rig.root, "mkdir code; mv shop shop.worktrees code");
    rig.repo = rig.root.join("code/shop");

    rig.crash_at("apply:performed", &["apply", "--confirm"]);

    rig.assert_converged();
    assert_whole(&rig, "api", &rig.root.join("code/shop.worktrees/api"), &id);
    rig.hiveform(&["undo", "2", "--confirm"]).exits(0);
    assert_eq!(rig.git(&rig.root.join("code/shop.worktrees/old"), &["status", "-sb"]), "## old");
}

#[test]
fn a_new_clone_at_the_old_path_is_another_project() {
    let (mut rig, _) = lived_in();
    let key = rig.plan()["project"]["key"].clone();
    rig.script(
        &rig.root,
        "mv shop store; cd store; hiveform apply --confirm; cd ..; git clone -q origin.git shop",
    );

    rig.manifest("");
    assert_ne!(rig.plan()["project"]["key"], key);
    rig.hiveform(&["history"]).says("Nothing has been applied");
    rig.repo = rig.root.join("store");
    assert_eq!(rig.plan()["project"]["key"], key);
}

#[test]
fn a_copy_takes_nothing_from_the_original() {
    let (mut rig, id) = lived_in();
    rig.script(&rig.root, "cp -a shop copy");
    let api = rig.worktree("api");
    let original = std::mem::replace(&mut rig.repo, rig.root.join("copy"));

    rig.manifest("workspaces.api.state = 'absent'");
    assert_eq!(rig.outline(), ["project unhealthy foreign_worktrees"]);
    rig.hiveform(&["apply", "--confirm"]);
    rig.hiveform(&["history"]).says("Nothing has been applied");

    rig.repo = original;
    rig.assert_converged();
    assert_whole(&rig, "api", &api, &id);
}

#[test]
fn a_copy_takes_nothing_from_an_original_that_has_moved_since() {
    let (mut rig, _) = lived_in();
    rig.script(&rig.root, "cp -a shop copy; mv shop store");
    rig.repo = rig.root.join("store");
    rig.apply();

    rig.repo = rig.root.join("copy");
    assert!(!rig.outline().contains(&"project:move".into()));
    rig.hiveform(&["history"]).says("Nothing has been applied");
}

#[test]
fn a_backup_takes_nothing_unless_it_is_put_in_the_originals_place() {
    let (mut rig, id) = lived_in();
    let api = rig.worktree("api");
    rig.script(&rig.root, "cp -a shop backup; cp -a shop spare; mv shop store");
    let original = std::mem::replace(&mut rig.repo, rig.root.join("backup"));
    assert!(!rig.outline().contains(&"project:move".into()));
    rig.hiveform(&["history"]).says("Nothing has been applied");

    rig.repo = rig.root.join("store");
    assert_eq!(rig.outline(), ["project:move"]);

    rig.script(&rig.root, "rm -rf store; mv spare shop");
    rig.repo = original;
    rig.assert_converged();
    assert_whole(&rig, "api", &api, &id);
}

#[test]
fn the_mailbox_follows_a_worktree() {
    let (rig, id) = lived_in();
    let moved = rig.root.join("elsewhere");
    let port = ports(&rig, "api");
    rig.script(&rig.repo, "git worktree move ../shop.worktrees/api ../elsewhere");

    assert_eq!(rig.outline(), ["workspace.api:move"]);
    assert_eq!(rig.hiveform_in(&moved, &["inbox", "count"]).json()["id"], *id);
    apply_with_kills(&rig, &["apply:journalled", "move:followed"]);

    rig.assert_converged();
    assert_eq!(ports(&rig, "api"), port);
    assert_whole(&rig, "api", &moved, &id);
}

#[test]
fn the_record_follows_a_branch_that_is_renamed_while_its_worktree_moves() {
    let (rig, id) = lived_in();
    let port = ports(&rig, "api");
    rig.script(
        &rig.repo,
        "git branch -m api rest; git worktree move ../shop.worktrees/api ../rest",
    );

    assert_eq!(rig.outline(), ["workspace.rest:move"]);
    apply_with_kills(&rig, &["move:followed"]);

    assert_eq!(rig.outline(), ["workspace.rest waiting renamed"]);
    assert_eq!(ports(&rig, "rest"), port);
    assert_whole(&rig, "rest", &rig.root.join("rest"), &id);
}

#[test]
fn renamed_from_renames_the_branch_and_keeps_the_rest() {
    let (rig, id) = lived_in();
    let port = ports(&rig, "api");
    rig.manifest(&MANIFEST.replace("api = {", "rest = { renamed_from = 'api',"));

    rig.crash_at("move:followed", &["apply", "--confirm"]);
    rig.apply();

    rig.assert_converged();
    assert_eq!(rig.git(&rig.worktree("api"), &["branch", "--show-current"]), "rest");
    assert_eq!(ports(&rig, "rest"), port);
    assert_whole(&rig, "rest", &rig.worktree("api"), &id);
}

#[test]
fn a_new_task_under_an_old_name_has_a_mailbox_of_its_own() {
    let rig = Rig::new();
    rig.manifest("workspaces.fix.prompt = 'First'");
    rig.apply();
    rig.hiveform(&["send", "--to", &rig.id("fix"), "--message", "For the first"]).exits(0);
    rig.manifest("workspaces.fix = { prompt = 'First', state = 'absent' }");
    rig.apply_destructive().exits(0);

    rig.manifest("workspaces.fix.prompt = 'Second'");
    rig.apply();

    assert_eq!(rig.hiveform_in(&rig.worktree("fix"), &["inbox", "count"]).json()["unread"], 0);
    rig.assert_converged();
}

#[test]
fn the_primary_of_a_bare_layout_stays_the_primary_on_any_branch() {
    let mut rig = Rig::new();
    rig.script(&rig.root, "git clone -q --bare origin.git bare/.bare; git -C bare/.bare worktree add -q ../trunk main");
    rig.repo = rig.root.join("bare/trunk");
    rig.manifest("project = { unmanaged = 'until_done', remote = false }\ngates.required = []");
    rig.apply();

    rig.script(
        &rig.repo,
        "git switch -qc topic; git commit -q --allow-empty -m Work; git branch -f main",
    );

    rig.assert_converged();
    rig.hiveform(&["done"]).exits(2).says("this is the Primary");
}

#[test]
fn a_folder_that_git_forgot_and_a_commit_after_the_archive_are_findings() {
    let rig = Rig::new();
    rig.manifest("workspaces = { a = {}, b = {} }");
    rig.apply();
    rig.hiveform(&["archive", "b"]).exits(0);
    fs::remove_dir_all(rig.repo.join(".git/worktrees/a")).unwrap();
    rig.commit(&rig.worktree("b"), "late.txt", "late\n");

    for _ in 0..2 {
        assert_eq!(
            rig.outline(),
            ["workspace.a unhealthy forgotten", "workspace.b unhealthy work_in_archived"]
        );
        rig.hiveform(&["apply", "--confirm"]);
    }
}

#[test]
fn the_plan_the_roster_and_the_hook_agree() {
    let rig = Rig::new();
    rig.manifest("gates.checks.tests_passed = ['test', '-e', 'good']\n[workspaces.a]");
    rig.apply();
    let a = rig.worktree("a");
    let views = |gates: &str, word: &str| {
        let roster = rig.hiveform(&["roster"]).exits(0).stdout;
        assert!(roster.contains(gates), "{roster}");
        let mut event = turn_event(&rig.repo, "UserPromptSubmit");
        event["session_id"] = Value::from(word);
        rig.run(&mut rig.hook_command(&event)).says(&format!("{} {word}", rig.id("a")));
        roster
    };

    rig.commit(&a, "one", "");
    rig.hiveform_in(&a, &["done"]).exits(0);
    views("1/2", "done");
    rig.hiveform(&["apply", "--confirm"]).exits(1);
    assert!(!views("check-failed", "check-failed").contains("done"));
    rig.commit(&a, "good", "");
    rig.hiveform_in(&a, &["done"]).exits(0);
    rig.apply();
    views("2/2", "archive-ready");
    rig.commit(&a, "more", "");
    rig.hiveform(&["explain", "a"]).says("HEAD is now");
    assert!(!views("0/2", "idle").contains("done"));
}
