//! `init`, `adopt`, `validate` and `completions`, and the manifest as people save it.

use std::fs;

use crate::rig::{Rig, read, write};

fn add_worktree(rig: &Rig, branch: &str, folder: &str) {
    rig.git(&rig.repo, &["worktree", "add", "-qb", branch, &format!("../{folder}")]);
}

#[test]
fn init_leaves_no_drift_and_never_overwrites() {
    let rig = Rig::new();
    rig.hiveform(&["plan"]).exits(1).says("hiveform init");
    add_worktree(&rig, "feat/a", "one");
    add_worktree(&rig, "it's", "two");
    rig.git(&rig.repo, &["worktree", "add", "-q", "--detach", "../three"]);

    rig.hiveform_in(&rig.root.join("one"), &["init"]).exits(0).says("with 2 workspaces");

    rig.assert_converged();
    rig.assert_writes_nothing(|| _ = rig.hiveform(&["init"]).exits(1).says("already exists"));
}

#[test]
fn init_suggests_pinning_the_tests() {
    for (layout, tests) in [("mkdir test", "test/"), ("touch go.mod", "*_test.go")] {
        let rig = Rig::new();
        rig.script(&rig.repo, layout);
        rig.hiveform(&["init"]).exits(0).says(&format!("pinned = [\"{tests}\"]"));
    }
}

#[test]
fn init_repeats_the_recorded_policy() {
    let rig = Rig::new();
    rig.manifest(
        "gates = { required = ['done', 'ci'], checks.ci = ['make', 'a \"b\"'], land = ['true'], timeout = '5m' }
         archive.idle = '2h'
         project = { base = 'main', remote = false }
         setup = { run = 'true', ports = ['WEB'], timeout = '1m' }
         defaults = { agent = 'gemini', source = 'main' }
         workspaces.a = { protect = true, gates = ['done'], title = 'A', agent = 'codex' }
         workspaces.old = { state = 'active', gates = ['ci'] }",
    );
    rig.apply();
    let path = rig.repo.join("hiveform.toml");
    write(&path, &read(&path).replace("active", "archived"));
    rig.apply();
    fs::remove_file(path).unwrap();

    rig.hiveform(&["init"]).exits(0);

    rig.assert_converged();
}

#[test]
fn the_commented_examples_that_init_writes_are_valid() {
    let rig = Rig::new();
    rig.hiveform(&["init"]).exits(0);
    let path = rig.repo.join("hiveform.toml");
    let is_example = |rest: &&str| rest.starts_with('[') || rest.split(' ').nth(1) == Some("=");
    let text = read(&path);
    let lines: Vec<_> = text
        .lines()
        .map(|line| line.strip_prefix("# ").filter(is_example).unwrap_or(line))
        .collect();
    write(&path, &lines.join("\n"));
    rig.hiveform(&["validate"]).exits(0).says("is valid");
}

#[test]
fn adopt_keeps_the_files_comments_and_layout() {
    let rig = Rig::new();
    add_worktree(&rig, "feat/a", "one");
    let path = rig.repo.join("hiveform.toml");
    for (before, after) in [
        ("version   = 1 # why", "version   = 1 # why\n\n[workspaces.\"feat/a\"]\n"),
        ("# Ours\r\nversion = 1\r\n", "# Ours\r\nversion = 1\r\n\r\n[workspaces.\"feat/a\"]\r\n"),
        (
            "version = 1\nworkspaces = {} # none\n",
            "version = 1\nworkspaces = { \"feat/a\" = {} } # none\n",
        ),
    ] {
        write(&path, before);
        assert_eq!(rig.outline(), ["workspace.feat/a unmanaged undeclared"]);
        rig.hiveform(&["adopt", "feat/a", "feat/b"]).exits(1).says("did you mean `feat/a`?");
        rig.hiveform(&["adopt", "feat/a"]).exits(0);
        rig.hiveform(&["adopt", "feat/a"]).exits(0).says("already declared");
        assert_eq!(read(&path), after);
        rig.assert_converged();
    }
}

#[test]
fn adopt_keeps_the_agent_that_was_approved() {
    let rig = Rig::new();
    rig.manifest("workspaces.a.agent = 'codex'");
    rig.apply();
    rig.manifest("defaults.agent = 'gemini'");
    rig.hiveform(&["adopt", "a"]).exits(0);
    assert_eq!(rig.outline(), ["policy:update"]);
}

#[test]
fn an_adopted_workspace_that_vanishes_is_not_made_again() {
    let rig = Rig::new();
    add_worktree(&rig, "a", "one");
    rig.hiveform(&["init"]).exits(0);
    rig.git(&rig.repo, &["worktree", "remove", "../one"]);
    assert_eq!(rig.outline(), ["workspace.a unhealthy vanished"]);
}

#[test]
fn a_manifest_is_read_or_refused_by_its_cause() {
    let rig = Rig::new();
    let workspaces = |count| (0..count).map(|n| format!("[workspaces.w{n}]\n")).collect::<String>();
    let text = |rest: &str| format!("version = 1\n{rest}").into_bytes();
    for (bytes, code, said) in [
        ("\u{feff}version = 1\r\n[workspaces.a]\r\n".into(), 0, "is valid, with 1 workspace."),
        (text(&workspaces(5000)), 0, "with 5000 workspaces"),
        (text(&workspaces(5001)), 1, "over the limit of 5000 workspaces"),
        (
            text(&format!("workspaces.a.prompt = '{}'", "x".repeat(128 << 10))),
            1,
            "over the limit of 128 KiB",
        ),
        (b"\xff\xfev\0e\0".to_vec(), 1, "save it as UTF-8"),
        (text("project.base = “main”"), 1, "straight quotes"),
        ("```toml\nversion = 1\n```".into(), 1, "Markdown fence"),
        (Vec::new(), 1, "version = 1"),
    ] {
        fs::write(rig.root.join("other.toml"), bytes).unwrap();
        rig.hiveform_in(&rig.root, &["validate", "--manifest", "other.toml"])
            .exits(code)
            .says(said);
    }
}

#[test]
fn completions_name_the_commands_and_misuse_exits_with_1() {
    let rig = Rig::new();
    for shell in ["bash", "zsh", "fish"] {
        rig.hiveform_in(&rig.home, &["completions", shell]).exits(0).says("detailed-exitcode");
    }
    rig.hiveform(&["paln"]).exits(1).says("plan");
    rig.hiveform(&["--help"]).exits(0);
}
