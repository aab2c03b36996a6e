//! Every layout of repository, and what else is already there when hiveform looks.

use std::path::Path;

use rusqlite::Connection;
use serde_json::json;

use crate::rig::{Rig, read, write};

/// Creates a workspace from `folder`, and finds it again from inside it.
#[track_caller]
fn assert_the_loop_runs(rig: &Rig, primary: &Path, folder: &Path, worktrees: &str) {
    write(&primary.join("hiveform.toml"), "version = 1\n[workspaces.'feat/é']");
    rig.hiveform_in(folder, &["apply", "--confirm"]).exits(0).says("2 done");
    let worktree = rig.root.join(worktrees).join("feat-é");
    assert_eq!(read(&worktree.join("README.md")), "# Shop\n");
    assert_eq!(rig.git(&worktree, &["status", "--porcelain", "--branch"]), "## feat/é");
    for folder in [folder, primary, &worktree] {
        rig.hiveform_in(folder, &["plan"]).exits(0).says("No changes.");
    }
}

#[test]
fn repositories_of_every_format_and_name_with_no_remote() {
    for (name, options) in [
        ("shop", &["--initial-branch=trunk"][..]),
        ("shop", &["--object-format=sha256"]),
        ("shop", &["--ref-format=reftable"]),
        ("my café (v2)", &[]),
    ] {
        if options == ["--ref-format=reftable"] && !Rig::has_reftable() {
            continue;
        }
        let rig = Rig::without_remote(name, options);
        assert_the_loop_runs(&rig, &rig.repo, &rig.repo, &format!("{name}.worktrees"));
    }
}

#[test]
fn from_a_subfolder_or_by_flag() {
    let rig = Rig::new();
    write(&rig.repo.join("build/deep/file"), "");
    assert_the_loop_runs(&rig, &rig.repo, &rig.repo.join("build/deep"), "shop.worktrees");
    rig.hiveform_in(&rig.home, &["plan", "-C", "../shop"]).exits(0).says("No changes.");
    rig.hiveform_in(&rig.home, &["plan"]).exits(1).says("is not inside a git repository");
}

#[test]
fn from_a_submodule() {
    let rig = Rig::new();
    let add =
        ["-c", "protocol.file.allow=always", "submodule", "add", "-q", "../origin.git", "lib"];
    rig.git(&rig.repo, &add);
    rig.commit(&rig.repo, "uses-lib.txt", "");
    assert_the_loop_runs(&rig, &rig.repo, &rig.repo.join("lib"), "shop.worktrees");
}

#[test]
fn a_bare_repository_with_worktrees() {
    let rig = Rig::new();
    rig.git(&rig.root, &["clone", "-q", "--bare", "origin.git", "hub.git"]);
    let bare = rig.root.join("hub.git");
    rig.git(&bare, &["worktree", "add", "-q", "-b", "first", "../a-first"]);
    rig.git(&bare, &["worktree", "add", "-q", "../z-main", "main"]);
    write(&rig.root.join("z-main/hiveform.toml"), "version = 1");
    rig.hiveform_in(&bare, &["plan"]).says("hiveform adopt first").says("1 unmanaged");
    rig.git(&bare, &["worktree", "remove", "../a-first"]);

    assert_the_loop_runs(&rig, &rig.root.join("z-main"), &bare, "hub.worktrees");
}

#[test]
fn a_bare_repository_inside_its_folder_of_worktrees() {
    let rig = Rig::new();
    let hub = rig.root.join("hub");
    rig.git(&rig.root, &["clone", "-q", "--bare", "origin.git", "hub/.bare"]);
    write(&hub.join(".git"), "gitdir: ./.bare\n");
    rig.git(&hub, &["worktree", "add", "-q", "main", "main"]);
    assert_the_loop_runs(&rig, &hub.join("main"), &hub, "hub/hub.worktrees");
}

#[test]
fn a_repository_with_no_commit_is_blocked() {
    let rig = Rig::new();
    rig.git(&rig.root, &["init", "-q", "empty"]);
    write(&rig.root.join("empty/hiveform.toml"), "version = 1\n[workspaces.a]");
    rig.hiveform(&["-C", "../empty", "apply", "--confirm"]).exits(2).says("that it has a commit");
}

/// macOS has no such paths.
#[cfg(target_os = "linux")]
#[test]
fn a_path_that_is_not_utf8_is_refused() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"caf\xe9");
    std::fs::rename(&rig.repo, rig.root.join(name)).unwrap();
    rig.hiveform_in(&rig.root.join(name), &["apply", "--confirm"]).exits(1).says("is not UTF-8");
}

#[test]
fn the_variables_that_a_git_hook_inherits_are_cleared() {
    let rig = Rig::new();
    rig.git(&rig.root, &["clone", "-q", "origin.git", "other"]);
    let other = rig.root.join("other");
    let index = std::fs::read(other.join(".git/index")).unwrap();
    rig.manifest("setup.run = 'git branch --show-current > \"$HOME/on\"'\n[workspaces.a]");
    let mut apply = rig.hiveform_command(&["apply", "--confirm"]);
    apply.env("GIT_DIR", other.join(".git")).env("GIT_WORK_TREE", &other);

    rig.run(apply.env("GIT_INDEX_FILE", other.join(".git/index"))).exits(0);

    assert_eq!(rig.noted("on"), ["a"]);
    assert_eq!(rig.git(&other, &["branch"]), "* main");
    assert_eq!(std::fs::read(other.join(".git/index")).unwrap(), index);
    assert_eq!(rig.git(&rig.worktree("a"), &["status", "--porcelain"]), "");
}

#[test]
fn a_workspace_in_the_middle_of_a_rebase_is_not_disturbed() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    let worktree = rig.worktree("a");
    rig.commit(&worktree, "README.md", "ours\n");
    rig.commit(&rig.repo, "README.md", "theirs\n");
    rig.run(rig.command("git", &worktree).args(["rebase", "main"])).exits(1);

    rig.assert_writes_nothing(|| assert_eq!(rig.outline(), ["workspace.a waiting detached"]));
}

#[test]
fn a_plan_starts_no_process_per_workspace() {
    let rig = Rig::new();
    write(&rig.repo.join(".env"), "");
    rig.intercept_git("echo \"$*\" >> \"$HOME/calls\"");
    let calls = [1, 6].map(|count| {
        let workspaces: String =
            (0..count).map(|n| format!("workspaces.w{n}.title = 'T'\n")).collect();
        rig.manifest(&format!("setup = {{ include = ['.env'], ports = ['WEB'] }}\n{workspaces}"));
        rig.apply();
        rig.commit(&rig.worktree(&format!("w{}", count - 1)), "work.txt", "work\n");
        write(&rig.home.join("calls"), "");
        rig.assert_converged();
        rig.noted("calls").len()
    });
    assert!(calls[0] > 0 && calls[0] == calls[1], "{calls:?}");
}

/// Files and rows as anti-hall writes them, in a store from before its later tables and columns.
#[test]
fn an_anti_hall_home_is_understood_as_it_stands() {
    let rig = Rig::new();
    rig.manifest("");
    let key = rig.plan()["project"]["key"].as_str().unwrap().to_owned();
    let mesh = rig.home.join(".anti-hall/devswarm");
    let settings = json!({"devswarm": {"requiredGates": "done,merged"}});
    write(&rig.home.join(".anti-hall/settings.json"), &settings.to_string());
    write(&mesh.join(format!("store/{key}/BACKEND")), "sqlite");
    let db = Connection::open(mesh.join(format!("store/{key}/devswarm.db"))).unwrap();
    db.execute_batch(
        "CREATE TABLE registry (id TEXT PRIMARY KEY, worktree_path, session_id, inbox_path, cursor_path, nudge_command, updated_at);
         CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace_id, ts, hash UNIQUE, body);
         CREATE TABLE cursors (workspace_id TEXT PRIMARY KEY, value, updated_at);
         CREATE TABLE gates (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace_id, gate_name, value, set_at, set_by);
         INSERT INTO gates VALUES (1, 'id-done', 'done', 1, 1, 'cli'), (2, 'id-mail', 'done', 1, 1, 'cli');
         INSERT INTO messages VALUES (1, 'id-mail', 1, 'h1', 'read'), (2, 'id-mail', 2, 'h2', 'unread');
         INSERT INTO cursors VALUES ('id-mail', 1, 1);",
    )
    .unwrap();
    for name in ["busy", "done", "mail", "old"] {
        let id = format!("id-{name}");
        let path = rig.root.join(name);
        rig.git(&rig.repo, &["worktree", "add", "-qb", name, path.to_str().unwrap()]);
        rig.commit(&path, name, "work\n");
        rig.git(&rig.repo, &["merge", "-q", "--no-ff", "--no-edit", name]);
        let descriptor = json!({"id": id, "worktreePath": path, "sessionId": "s", "ownerKey": key});
        let folder = if name == "old" { "archived" } else { "workspaces" };
        write(&mesh.join(format!("{folder}/{id}.json")), &descriptor.to_string());
        if name != "old" {
            let insert = "INSERT INTO registry (id, worktree_path, session_id) VALUES (?, ?, 's')";
            db.execute(insert, [&id, path.to_str().unwrap()]).unwrap();
        }
    }
    drop(db);
    write(&mesh.join("names/id-busy.json"), r#"{"name": "Checkout flow"}"#);
    rig.git(&rig.repo, &["push", "-q"]);

    rig.manifest("gates.required = ['done', 'merged']\nworkspaces = { done = {}, mail = {} }");
    rig.assert_writes_nothing(|| {
        let outline = [
            "workspace.done:archive",
            "store:update",
            "workspace.busy unmanaged undeclared",
            "workspace.mail waiting unread",
        ];
        assert_eq!(rig.outline()[1..], outline);
        rig.hiveform(&["explain", "mail"]).says("1 unread message to it").says("id-mail");
    });

    rig.hiveform(&["apply", "--confirm", "--target", "store"]).exits(0);
    std::fs::remove_file(rig.repo.join("hiveform.toml")).unwrap();
    rig.hiveform(&["init"]).exits(0).says("with 3 workspaces");
    let written = read(&rig.repo.join("hiveform.toml"));
    assert!(written.contains("title = \"Checkout flow\""), "{written}");
    assert!(written.contains("required = [\"done\", \"merged\"]"), "{written}");
    rig.hiveform(&["plan", "--detailed-exitcode"]).exits(0);
}
