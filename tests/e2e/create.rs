//! Creating workspaces.

use crate::rig::{Rig, read, write};

#[test]
fn a_manifest_becomes_workspaces_and_the_next_plan_is_empty() {
    let rig = Rig::new();
    write(&rig.repo.join(".env"), "SECRET=1\n");
    rig.program("prepare", "echo \"$HIVEFORM_BRANCH\" > \"$HOME/prepared-$HIVEFORM_NAME\"");
    rig.manifest(
        r#"
        setup = { include = [".env"], run = "prepare" }
        [workspaces."feat/api"]
        [workspaces."feat/ui"]
        "#,
    );
    assert_eq!(
        rig.outline(),
        ["policy:create", "workspace.feat/api:create", "workspace.feat/ui:create"]
    );

    rig.apply().says("3 done");

    let api = rig.worktree("feat/api");
    assert_eq!(rig.git(&api, &["status", "--porcelain", "--branch"]), "## feat/api");
    assert_eq!(read(&api.join(".env")), "SECRET=1\n");
    assert_eq!(read(&rig.home.join("prepared-feat-ui")), "feat/ui\n");
    rig.assert_converged();
    rig.hiveform_in(&api, &["plan", "--detailed-exitcode"]).exits(0);
}

/// Pushes a commit to `branch` behind the Primary's back.
fn push_from_elsewhere(rig: &Rig, branch: &str) -> String {
    let other = rig.root.join("other");
    if !other.exists() {
        rig.git(&rig.root, &["clone", "-q", "origin.git", "other"]);
    }
    rig.git(&other, &["switch", "-qC", branch]);
    let commit = rig.commit(&other, &format!("{branch}.txt"), "theirs\n");
    rig.git(&other, &["push", "-q", "origin", branch]);
    commit
}

fn head(rig: &Rig, branch: &str) -> String {
    rig.git(&rig.worktree(branch), &["rev-parse", "HEAD"])
}

#[test]
fn it_starts_from_the_fresh_source_or_from_its_own_branch() {
    let rig = Rig::new();
    rig.git(&rig.repo, &["switch", "-qc", "local"]);
    let local = rig.commit(&rig.repo, "local.txt", "mine\n");
    rig.git(&rig.repo, &["switch", "-q", "main"]);
    let main = push_from_elsewhere(&rig, "main");
    let pushed = push_from_elsewhere(&rig, "pushed");
    rig.manifest("workspaces = { new = {}, local = {}, pushed = {} }");

    rig.apply();

    assert_eq!(["new", "local", "pushed"].map(|branch| head(&rig, branch)), [main, local, pushed]);
    let upstreams =
        ["branch", "--list", "--format=%(refname:short)>%(upstream:short)", "new", "pushed"];
    assert_eq!(rig.git(&rig.repo, &upstreams), "new>\npushed>origin/pushed");
    rig.assert_converged();
}

#[test]
fn only_fetch_makes_a_plan_see_the_remote() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.commit(&rig.repo, "ours.txt", "ours\n");
    push_from_elsewhere(&rig, "main");

    rig.hiveform(&["plan"]).says("= main at");
    rig.hiveform(&["plan", "--fetch"]).exits(0).says("main and origin/main have diverged");
}

#[test]
fn a_source_that_turns_out_to_have_diverged_creates_nothing() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.commit(&rig.repo, "ours.txt", "ours\n");
    push_from_elsewhere(&rig, "main");

    rig.hiveform(&["apply", "--confirm"]).exits(2).says("have diverged");
    assert!(!rig.worktree("a").exists());
}

#[test]
fn a_remote_out_of_reach_creates_nothing_and_says_what_to_do() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    std::fs::rename(rig.root.join("origin.git"), rig.root.join("moved.git")).unwrap();

    let run = rig.hiveform(&["apply", "--confirm"]).exits(1);
    run.says("cannot fetch from origin").says("remote = false");
    assert_eq!(rig.outline(), ["workspace.a:create"]);
}

#[test]
fn after_waits_for_the_merge_and_starts_from_it() {
    let rig = Rig::new();
    rig.manifest("workspaces = { api.after = ['schema'], schema = {} }");
    rig.apply();
    rig.commit(&rig.worktree("schema"), "schema.sql", "tables\n");
    assert_eq!(rig.outline(), ["workspace.api waiting after"]);
    rig.hiveform(&["plan", "--detailed-exitcode"]).exits(0);

    rig.git(&rig.repo, &["push", "-q", "origin", "schema:main"]);
    rig.apply();

    assert_eq!(read(&rig.worktree("api").join("schema.sql")), "tables\n");
}

#[test]
fn max_active_admits_the_next_as_one_is_archived() {
    let rig = Rig::new();
    rig.manifest("project.max_active = 1\nworkspaces = { a = {}, b = {} }");
    rig.apply();
    assert_eq!(rig.outline(), ["workspace.b waiting max_active"]);

    rig.manifest("project.max_active = 1\nworkspaces = { a.state = 'archived', b = {} }");
    assert_eq!(rig.plan()["actions"][1]["after"][0], "workspace.a:archive");
    rig.apply().says("2 done");
    rig.assert_converged();
}

#[test]
fn a_title_follows_the_manifest_even_through_a_restore() {
    let rig = Rig::new();
    for keys in [
        "title = 'One'",
        "title = ' Two '",
        "state = 'archived'",
        "state = 'active'\ntitle = 'Three'",
    ] {
        rig.manifest(&format!("[workspaces.a]\n{keys}"));
        rig.apply().says("done");
        rig.assert_converged();
    }
    rig.hiveform(&["explain", "a"]).says("Three");
}

#[test]
fn many_creates_at_once_do_not_race_on_gits_locks() {
    let rig = Rig::new();
    rig.git(&rig.repo, &["config", "branch.autoSetupMerge", "always"]);
    for n in 0..4 {
        rig.git(&rig.repo, &["push", "-q", "origin", &format!("main:refs/heads/w{n}")]);
    }
    rig.manifest(&(0..12).map(|n| format!("[workspaces.w{n}]\n")).collect::<String>());

    // The real race is narrow, so this holds it open.
    rig.intercept_git(
        r#"case "$1 $2" in 'worktree add' | 'config --local')
            mkdir "$HOME/lock" || exit; sleep 0.02; rmdir "$HOME/lock"
        esac"#,
    );

    rig.apply().says("13 done");

    assert_eq!(read(&rig.worktree("w11").join("README.md")), "# Shop\n");
    rig.assert_converged();
}

#[test]
fn a_folder_that_is_taken_is_left_alone() {
    let rig = Rig::new();
    rig.manifest("workspaces = { 'feat/a-b' = {}, c = {} }");
    write(&rig.worktree("c").join("mine.txt"), "mine");
    rig.hiveform(&["apply", "--confirm"]).exits(2).says("something else is at");
    assert_eq!(read(&rig.worktree("c").join("mine.txt")), "mine");

    rig.manifest("project.unmanaged = 'ignore'\n[workspaces.'feat-a/b']");
    assert_eq!(rig.outline(), ["workspace.feat-a/b blocked path_taken"]);
}

#[test]
fn worktrees_inside_the_primary_leave_it_clean() {
    let rig = Rig::new();
    rig.manifest("project.worktree_root = '.worktrees'\n[workspaces.a]");
    rig.apply();
    assert_eq!(rig.git(&rig.repo, &["status", "--porcelain"]), "");
    rig.hiveform_in(&rig.repo.join(".worktrees/a"), &["plan", "--detailed-exitcode"]).exits(0);
}

#[test]
fn a_half_created_worktree_that_is_no_longer_declared_is_reported() {
    let rig = Rig::new();
    let all = "project.unmanaged = 'until_done'\n";
    rig.manifest(&format!("{all}[workspaces.a]"));
    rig.crash_at("create:added", &["apply", "--confirm"]);
    rig.manifest(all);
    rig.hiveform(&["apply", "--confirm"]);
    assert_eq!(rig.outline(), ["workspace.a unhealthy half_created"]);

    rig.hiveform(&["adopt", "a"]).exits(0);
    rig.apply();
    rig.assert_converged();
}
