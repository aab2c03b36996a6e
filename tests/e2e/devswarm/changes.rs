//! Creating, updating, archiving and deleting through `hivecontrol`, with each of its traps.

use std::{fs, thread};

use serde_json::json;

use super::Swarm;
use crate::rig::{REPOSITORY, read, wait_until, write};

#[test]
fn every_release_creates_a_titled_workspace_and_prompts_it_once() {
    for version in ["2.3.3", "2.5.1", "2.5.3", "2.5.7"] {
        let swarm = Swarm::new(version);
        swarm.app.play("drops-title");
        swarm.declare("title = 'The $(API)'\nagent = 'codex'\nprompt = '- build it'");
        swarm.apply().says("2 done");

        assert_eq!(swarm.app.get("api", "label"), ["The $(API)"]);
        assert_eq!(swarm.mesh().registered(), swarm.app.get("api", "id"));
        assert_eq!(swarm.plan()["project"]["provider"], "devswarm");
        swarm.apply();
        swarm.assert_converged();
        assert_eq!(swarm.noted("agents"), ["api codex - build it"]);
    }
}

#[test]
fn every_call_is_the_primarys_whoever_runs_hiveform() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.declare("state = 'archived'\n[workspaces.ui]");
    let mut apply = swarm.hiveform_command(&["apply", "--confirm"]);
    apply.current_dir(swarm.worktree("api")).env("DEVSWARM_CLI_PORT", "1");
    for name in ["REPO_ID", "BUILDER_ID", "DEFAULT_BRANCH", "NOT_YET_ON_RECORD"] {
        apply.env(format!("DEVSWARM_{name}"), "inherited");
    }
    swarm.run(&mut apply).exits(0);

    let primary = &swarm.app.get("main", "id")[0];
    let identity = json!({"DEVSWARM_BUILDER_ID": primary, "DEVSWARM_CLI_PORT": "1", "DEVSWARM_REPO_ID": REPOSITORY});
    let calls = swarm.app.take_calls();
    assert!(calls.len() > 2);
    for call in calls {
        assert_eq!((&call["folder"], &call["identity"]), (&json!(swarm.repo), &identity));
    }
    assert_eq!(swarm.app.get("ui", "parentBuilderId"), [primary.as_str()]);
}

#[test]
fn a_stale_source_is_fast_forwarded_first_or_blocks() {
    for checked_out in ["main", "other"] {
        let swarm = Swarm::new("2.5.7");
        let newer = swarm.commit(&swarm.repo, "news.txt", "news\n");
        swarm.git(&swarm.repo, &["push", "-q"]);
        swarm.git(&swarm.repo, &["reset", "-q", "--hard", "HEAD~"]);
        swarm.git(&swarm.repo, &["checkout", "-qB", checked_out]);
        swarm.declare("");
        if checked_out == "main" {
            write(&swarm.repo.join("README.md"), "edited\n");
            swarm.confirm().exits(2).says("main is behind origin/main, and its checkout has edits");
            swarm.git(&swarm.repo, &["stash", "-q"]);
        }
        swarm.apply();
        assert_eq!(swarm.git(&swarm.repo, &["rev-parse", "main", "api"]), [&*newer; 2].join("\n"));
        assert_eq!(swarm.git(&swarm.repo, &["status", "--porcelain"]), "");
    }
}

#[test]
fn a_fast_forward_never_replaces_an_ignored_file() {
    let swarm = Swarm::new("2.5.7");
    write(&swarm.repo.join(".env"), "theirs\n");
    swarm.git(&swarm.repo, &["add", "-f", ".env"]);
    swarm.git(&swarm.repo, &["commit", "-qm", "Track it"]);
    swarm.git(&swarm.repo, &["push", "-q"]);
    swarm.git(&swarm.repo, &["reset", "-q", "--hard", "HEAD~"]);
    write(&swarm.repo.join(".env"), "mine\n");
    swarm.declare("");
    swarm.confirm().exits(1).says("cannot fast-forward main");
    assert_eq!(read(&swarm.repo.join(".env")), "mine\n");
}

#[test]
fn a_branch_that_only_the_remote_has_is_taken_up() {
    let swarm = Swarm::new("2.5.7");
    swarm.commit(&swarm.repo, "api.txt", "pushed\n");
    swarm.git(&swarm.repo, &["push", "-q", "origin", "HEAD:api"]);
    swarm.git(&swarm.repo, &["reset", "-q", "--hard", "HEAD~"]);
    swarm.declare("");
    swarm.apply();
    assert_eq!(read(&swarm.worktree("api").join("api.txt")), "pushed\n");
}

#[test]
fn the_database_says_how_a_create_went() {
    for (fault, code, said, then) in [
        ("closed", 1, "start DevSwarm", &["workspace.api:create"][..]),
        ("signed-out", 1, "sign in to DevSwarm", &["workspace.api:create"]),
        ("half-create", 1, "Request timed out", &["workspace.api blocked half_created"]),
        ("submodule", 1, "fatal: 'vendor' already exists", &[]),
        ("late-failure", 0, "2 done", &[]),
    ] {
        let swarm = Swarm::new("2.5.7");
        swarm.declare("");
        swarm.app.play(fault);
        swarm.confirm().exits(code).says(said);
        swarm.app.mend(fault);
        swarm.plans(then);
    }
}

#[test]
fn what_hivecontrol_would_misread_is_never_sent() {
    let swarm = Swarm::new("2.5.7");
    swarm.manifest("workspaces.a.title = '-p'\nworkspaces.b.agent = ['claude', '--fast']");
    swarm.plans(&["workspace.a blocked title", "workspace.b blocked agent"]);

    swarm.create_in_app(&swarm.app, "api");
    swarm.app.set("api", "id = 'primary-52efbb07'");
    swarm.manifest("workspaces.api.state = 'archived'");
    swarm.confirm().exits(2).says("it is no UUID");
    assert_eq!(swarm.calls_of("archive"), [""; 0]);
}

#[test]
fn title_and_source_follow_the_manifest_and_a_title_can_be_undone() {
    let swarm = Swarm::with_api("2.5.1");
    swarm.git(&swarm.repo, &["branch", "release"]);
    swarm.declare("title = 'New'\nsource = 'release'");
    swarm.app.play("no-effect");
    swarm.confirm().exits(1).says("succeeded, but the app shows no change");
    swarm.app.mend("no-effect");
    swarm.apply().says("source  = release");
    assert_eq!(swarm.app.get("api", "label || ' ' || sourceBranch"), ["New release"]);
    swarm.assert_converged();
    swarm.hiveform(&["undo", "--confirm"]).exits(0);
    assert_eq!(swarm.app.get("api", "label"), ["api"]);
}

#[test]
fn without_the_verbs_archive_and_delete_name_the_step_in_the_app() {
    for version in ["2.5.2", "2.5.3"] {
        let swarm = Swarm::with_api(version);
        swarm.app.play("no-retiring");
        swarm.finish_api();
        swarm.plans(&["workspace.api blocked in_the_app"]).says("archive it in the DevSwarm app");
        swarm.app.archive("api");
        swarm.apply();
        swarm.assert_converged();
        swarm.declare("state = 'absent'");
        swarm.plans(&["workspace.api blocked in_the_app"]).says("delete it in the DevSwarm app");
    }
}

#[test]
fn an_archive_is_tried_again_only_as_its_traps_allow() {
    for (fault, targets, code) in [
        ("unconfirmed-terminal", &["ID", "ID"][..], 0),
        ("archives-by-branch", &["ID", "api"], 0),
        ("no-effect", &["ID", "api"], 1),
        ("closed", &["ID"], 1),
    ] {
        let swarm = Swarm::with_api("2.5.7");
        let id = swarm.id("api");
        swarm.declare("state = 'archived'");
        swarm.app.play(fault);
        swarm.confirm().exits(code);
        assert_eq!(swarm.calls_of("archive").join(" ").replace(&id, "ID"), targets.join(" "));
        assert_eq!(swarm.app.get("api", "isActive"), [code.to_string()], "{fault}");
        assert_eq!(swarm.mesh().registered().len(), code as usize, "{fault}");
    }
}

#[test]
fn an_archive_never_goes_by_a_branch_that_two_rows_have() {
    let swarm = Swarm::with_api("2.5.7");
    crate::rig::add_row(&swarm.app.db, "another", "api", "main", &swarm.root.join("elsewhere"));
    crate::rig::add_row(&swarm.app.db, REPOSITORY, "api", "main", &swarm.root.join("lost"));
    swarm.declare("state = 'archived'");
    swarm.app.play("archives-by-branch");
    swarm.confirm().exits(1);
    assert_eq!(swarm.calls_of("archive"), [swarm.id("api")]);
}

#[test]
fn only_the_app_restores_and_that_sticks() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.finish_api();
    swarm.apply();
    swarm.hiveform(&["undo", "--confirm"]).exits(2).says("unarchive \"api\" in the DevSwarm app");
    swarm.declare("state = 'active'");
    swarm.plans(&["workspace.api blocked in_the_app"]);
    swarm.declare("");
    swarm.app.unarchive("api");
    swarm.apply();
    swarm.plans(&["workspace.api waiting restored"]);
    assert_eq!(swarm.mesh().registered(), [swarm.id("api")]);
}

#[test]
fn a_saved_delete_that_is_killed_once_the_app_has_deleted_still_finishes() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.declare("state = 'absent'");
    swarm.confirm().exits(2);
    let mut delete = swarm.save_plan(&["plan"]);
    assert_eq!(
        swarm.run_at_terminal(delete.env("HIVEFORM_CRASH_AT", "delete:discarded")).code,
        None
    );
    swarm.run_at_terminal(delete.env_remove("HIVEFORM_CRASH_AT")).exits(0);
    assert_eq!(swarm.calls_of("delete").len(), 1);
    swarm.assert_converged();
}

#[test]
fn ignored_files_are_in_the_trash_before_the_app_deletes() {
    for crash in [None, Some("trash:files-copied"), Some("delete:copied"), Some("delete:recorded")]
    {
        let swarm = Swarm::with_api("2.5.7");
        let api = swarm.worktree("api");
        write(&api.join("build/big"), "");
        swarm.manifest("project.disposable = ['build']\nworkspaces.api.state = 'absent'");
        write(&api.join(".env"), "SECRET=1\n");
        if let Some(point) = crash {
            let killed =
                swarm.run_at_terminal(swarm.save_plan(&["plan"]).env("HIVEFORM_CRASH_AT", point));
            assert_eq!(killed.code, None, "{killed}");
        }
        swarm.apply_destructive().exits(0);
        assert!(!api.exists() && swarm.app.get("api", "id").is_empty());
        swarm.assert_converged();

        swarm.hiveform(&["undo", "--confirm"]).exits(0).says("comes back as a plain git worktree");
        assert_eq!(read(&api.join(".env")), "SECRET=1\n", "{crash:?}");
        assert!(!api.join("build").exists());
        assert_eq!(swarm.git(&api, &["status", "--porcelain", "--branch"]), "## api");
    }
}

#[test]
fn ignored_files_that_are_written_while_the_app_deletes_are_in_the_trash_too() {
    let swarm = Swarm::with_api("2.5.7");
    let api = swarm.worktree("api");
    let trash = swarm.project_state().join("trash");
    write(&api.join(".env"), "OLD=1\n");
    swarm.declare("state = 'absent'");
    swarm.app.play("slow-delete");
    let begun = swarm.app.fault("deleting");
    let slow = swarm.app.fault("slow-delete");
    thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the app is asked to delete", || begun.exists());
            write(&api.join("build/env"), "NEW=1\n");
            fs::rename(api.join("build/env"), api.join(".env")).unwrap();
            write(&api.join("build/deep/late"), "late\n");
            wait_until("both are in the trash", || {
                fs::read_dir(&trash).unwrap().map(|entry| entry.unwrap().path()).any(|copy| {
                    copy.join("build/deep/late").exists() && read(&copy.join(".env")) == "NEW=1\n"
                })
            });
            fs::remove_file(slow).unwrap();
        });
        swarm.apply_destructive().exits(0);
    });
    assert!(!api.exists());
    swarm.hiveform(&["undo", "--confirm"]).exits(0);
    assert_eq!(read(&api.join(".env")) + &read(&api.join("build/deep/late")), "NEW=1\nlate\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_copy_on_another_filesystem_comes_back_even_through_a_crash() {
    let swarm = Swarm::with_api("2.5.7");
    let api = swarm.worktree("api");
    let far = tempfile::tempdir_in("/dev/shm").unwrap();
    let (state, moved) = (swarm.project_state(), far.path().join("state"));
    swarm.run(swarm.command("mv", &swarm.root).args([&state, &moved])).exits(0);
    std::os::unix::fs::symlink(&moved, &state).unwrap();
    write(&api.join(".env"), "SECRET=1\n");
    swarm.declare("state = 'absent'");
    swarm.apply_destructive().exits(0);

    swarm.crash_at("trash:admin-back", &["undo", "2", "--confirm"]);
    swarm.hiveform(&["undo", "2", "--confirm"]).exits(0);
    assert_eq!(read(&api.join(".env")), "SECRET=1\n");
    assert_eq!(swarm.git(&api, &["status", "--porcelain", "--branch"]), "## api");
    assert_eq!(fs::read_dir(moved.join("trash")).unwrap().count(), 1, "only the bin's mark");
}

#[test]
#[ignore = "waits out a limit of one minute"]
fn an_archive_that_takes_effect_and_then_times_out_is_done() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.declare("state = 'archived'");
    swarm.app.play("slow-archive");
    swarm.apply();
    assert_eq!(swarm.calls_of("archive").len(), 1);
    swarm.assert_converged();
}

#[test]
fn a_delete_that_the_app_does_not_do_fails_and_a_retry_saves_newer_files() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.declare("state = 'archived'");
    swarm.apply();
    swarm.declare("state = 'absent'");
    swarm.app.play("no-effect");
    swarm.apply_destructive().exits(1).says("the app shows no change");
    swarm.app.mend("no-effect");
    write(&swarm.worktree("api").join(".env"), "LATER=1\n");
    swarm.apply_destructive().exits(0);
    swarm.hiveform(&["undo", "--confirm"]).exits(0);
    assert_eq!(read(&swarm.worktree("api").join(".env")), "LATER=1\n");
}

#[test]
fn a_parent_is_not_deleted_before_its_children() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.create_in_app(&swarm.app, "child");
    swarm.app.set("child", "sourceBranch = 'api'");
    swarm.declare("state = 'absent'");
    swarm.confirm().exits(2).says("it is the parent of child");
    swarm.app.archive("child");
    swarm.plans(&["workspace.api:delete"]);
}
