//! Saved plans, selections, the lock and the journal.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::rig::{Rig, outline, read, wait_until, write};

const APPLY_SAVED: &[&str] = &["apply", "plan.json", "--confirm"];

fn saved(manifest: &str) -> Rig {
    let rig = Rig::new();
    rig.manifest(manifest);
    rig.hiveform(&["plan", "--out", "plan.json"]).exits(0).says("apply plan.json --confirm");
    rig
}

#[test]
fn a_saved_plan_runs_only_what_it_holds_as_it_was_saved() {
    let rig = saved("workspaces = { same = {}, edited.prompt = 'One', dropped = {} }");
    rig.manifest("workspaces = { same = {}, edited.prompt = 'Two', added = {} }");

    let preview = rig.hiveform(&["apply", "plan.json", "--json"]).exits(2).json();
    assert_eq!(preview["results"][0]["id"], "workspace.edited:create");
    rig.hiveform(APPLY_SAVED).exits(2).says("`prompt` was").says("2 done, 2 skipped");

    assert_eq!(rig.outline(), ["workspace.edited:create", "workspace.added:create"]);
}

#[test]
fn a_saved_plan_is_never_taken_as_instructions() {
    let rig = saved("setup.run = 'true'\n[workspaces.a]");
    let file = rig.repo.join("plan.json");
    write(&file, &read(&file).replace("\"run\": \"true\"", "\"run\": \"touch ~/ran\""));

    rig.hiveform(APPLY_SAVED).exits(2).says("`run` was");

    assert!(!rig.home.join("ran").exists() && !rig.worktree("a").exists());
}

#[test]
fn a_skipped_action_takes_its_dependents_with_it() {
    let rig = Rig::new();
    rig.manifest("project.max_active = 1\n[workspaces.a]");
    rig.apply();
    let manifest = |a| {
        rig.manifest(&format!("project.max_active = 1\nworkspaces = {{ a = {{ {a} }}, b = {{}} }}"))
    };
    manifest("state = 'archived'");
    rig.hiveform(&["plan", "--out", "plan.json"]).exits(0);
    assert_eq!(outline(&rig.hiveform(&["plan", "--json", "--exclude", "a"]).json()), [""; 0]);
    assert_eq!(outline(&rig.hiveform(&["plan", "--json", "--target", "b"]).json()).len(), 2);
    manifest("state = 'archived', protect = true");

    rig.hiveform(APPLY_SAVED).exits(2).says("it is protected").says("2 skipped");
}

#[test]
fn a_saved_plan_survives_a_crash_a_newer_source_and_a_windows_editor() {
    let rig = saved("[workspaces.a]");
    let file = rig.repo.join("plan.json");
    write(&file, &format!("\u{feff}{}", read(&file).replace('\n', "\r\n")));
    rig.commit(&rig.repo, "newer.txt", "");
    rig.crash_at("create:added", APPLY_SAVED);

    rig.hiveform(APPLY_SAVED).says("resumed");

    assert!(rig.worktree("a").join("newer.txt").exists());
    rig.assert_converged();
}

#[test]
fn what_is_not_this_projects_plan_is_refused() {
    let rig = saved("[workspaces.a]");
    let file = rig.repo.join("plan.json");
    let plan = read(&rig.repo.join("plan.json"));
    for (text, said) in [
        (plan.replace("\"format\": 1", "\"format\": 2"), "a plan of format 2"),
        (plan.replace("\"key\": \"shop", "\"key\": \"other"), "was planned for other-"),
        (plan[..100].to_owned(), "is not a saved plan"),
    ] {
        write(&file, &text);
        rig.assert_writes_nothing(|| _ = rig.hiveform(APPLY_SAVED).exits(1).says(said));
    }
    std::fs::File::create(&file).unwrap().set_len((64 << 20) + 1).unwrap();
    rig.hiveform(APPLY_SAVED).exits(1).says("over the limit of 64");
    rig.hiveform(&["apply", "hiveform.toml"]).exits(1).says("--manifest");
    rig.hiveform(&["plan", "--out", "hiveform.toml"])
        .exits(1)
        .says("exists and is not a saved plan");
}

#[test]
fn target_and_exclude_narrow_the_work() {
    let rig = Rig::new();
    rig.manifest("workspaces = { 'feat/a' = {}, 'feat/b' = {}, fix = {} }");
    rig.hiveform(&["apply", "--confirm", "--exclude", "fxi"]).exits(1).says("did you mean `fix`?");
    rig.hiveform(&["plan", "--target", "feat/*"])
        .says("hiveform apply --target='feat/*' --confirm");

    rig.hiveform(&["apply", "--confirm", "--target", "feat/*", "--exclude", "workspace.feat/b"])
        .exits(0);

    assert_eq!(rig.outline(), ["policy:create", "workspace.feat/b:create", "workspace.fix:create"]);
    rig.hiveform(&["plan", "--detailed-exitcode"]).exits(2);
    rig.hiveform(&["plan", "--detailed-exitcode", "--target", "feat/a"]).exits(0);
}

const WAIT_FOR_GO: &str =
    "echo in >> ~/ran; until [ -e ~/go ] || [ ! -d \"$HOME\" ]; do sleep 0.02; done";

#[test]
fn a_setup_holds_up_no_other_apply_and_is_not_run_twice() {
    let rig = Rig::new();
    rig.program("prepare", WAIT_FOR_GO);
    let slow = "setup.run = '[ $HIVEFORM_BRANCH = b ] || prepare'\n[workspaces.a]";
    rig.manifest(slow);
    let first = rig.spawn(&mut rig.hiveform_command(&["apply", "--confirm"]));
    wait_until("the setup runs", || rig.noted("ran").len() == 1);

    rig.manifest(&format!("{slow}\n[workspaces.b]"));
    rig.apply().says("its setup is running");
    assert!(rig.worktree("b").exists());

    write(&rig.home.join("go"), "");
    first.wait().exits(0);
    assert_eq!(rig.noted("ran").len(), 1);
}

#[test]
fn actions_run_side_by_side_and_applies_one_at_a_time() {
    let rig = Rig::new();
    rig.program("prepare", WAIT_FOR_GO);
    rig.intercept_git("case \" $* \" in *' read-tree '*|*' reset '*) prepare;; esac");
    rig.manifest("workspaces = { a = {}, b = {} }");
    let apply = || rig.spawn(&mut rig.hiveform_command(&["apply", "--confirm"]));
    let first = apply();
    wait_until("both checkouts run", || rig.noted("ran").len() == 2);

    let mut second = apply();
    assert!(second.first_remark().contains("Waiting for another apply"));
    rig.hiveform(&["plan"]).exits(0);
    write(&rig.home.join("go"), "");

    first.wait().exits(0).says("3 done");
    second.wait().exits(0).says("No changes.");
    assert_eq!(rig.noted("ran").len(), 2);
}

#[test]
fn a_failure_stops_no_other_action_and_history_keeps_both() {
    let rig = Rig::new();
    rig.hiveform(&["history"]).exits(0).says("Nothing has been applied yet.");
    rig.manifest("setup.run = '[ $HIVEFORM_BRANCH = good ]'\nworkspaces = { bad = {}, good = {} }");
    rig.hiveform(&["apply", "--confirm"]).exits(1).says("2 done, 1 failed");
    rig.manifest("workspaces = { bad = {}, good = {} }");
    rig.apply();
    rig.apply().says("No changes.");

    let history = rig.hiveform(&["history", "--json"]).json();
    let ids: Vec<_> = history.as_array().unwrap().iter().map(|apply| &apply["id"]).collect();
    assert_eq!(json!(ids), json!([2, 1]));
    let steps = history[0]["steps"].as_array().unwrap();
    let actions: Vec<_> = steps.iter().map(|step| &step["action"]).collect();
    assert_eq!(actions, ["policy:update", "workspace.bad:create"]);
    rig.hiveform(&["history", "1"]).says("`run` failed");
    rig.hiveform(&["history", "3"]).exits(1).says("there is no apply 3");
}

#[test]
fn gates_act_from_the_manifest_only_once_they_are_applied() {
    let rig = Rig::new();
    rig.manifest("gates.required = ['done']\nworkspaces.a.gates = ['reviewed']");
    rig.apply();
    rig.manifest("gates.required = ['done']\nworkspaces.a.gates = ['signed']");

    rig.hiveform(&["plan"])
        .says("-gates.workspaces.a = [\"reviewed\"]")
        .says("+gates.workspaces.a = [\"signed\"]");
    assert!(read(&rig.home_file("policy.json")).contains("reviewed"));
    rig.apply();
    assert!(read(&rig.home_file("policy.json")).contains("signed"));
}

#[test]
fn the_state_is_private_and_follows_xdg_state_home() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.run(
        rig.hiveform_command(&["apply", "--confirm"]).env("XDG_STATE_HOME", rig.home.join("xdg")),
    )
    .exits(0);
    let folder = rig.home_file("state.db").with_file_name("");
    assert!(folder.starts_with(rig.home.join("xdg/hiveform")));
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}
