//! `[hooks]`: installing the hook in the hosts' settings.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::rig::{Rig, bash_event, read, write};

const CLAUDE: &str = "hooks.agents = ['claude']";

fn settings(rig: &Rig) -> PathBuf {
    rig.home.join(".claude/settings.json")
}

fn json_in(file: &Path) -> Value {
    serde_json::from_str(&read(file)).unwrap()
}

fn commands(file: &Path) -> Vec<String> {
    let groups = json_in(file)["hooks"]["PreToolUse"].as_array().cloned().unwrap_or_default();
    let handlers = groups.iter().flat_map(|group| group["hooks"].as_array().unwrap());
    handlers.map(|handler| handler["command"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_new_workspaces_agent_is_guarded_from_its_launch_and_no_worktree_changes() {
    let rig = Rig::new();
    for tracked in [".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json"] {
        rig.commit(&rig.repo, tracked, "{}\n");
    }
    rig.program("launcher", "cat ~/.claude/settings.json ~/.codex/hooks.json > ~/seen");
    rig.manifest("hooks.agents = ['claude', 'Codex']\nsetup.launch = ['launcher']\n[workspaces.a]");
    rig.assert_writes_nothing(|| {
        let create = rig.plan()["actions"][3].clone();
        assert_eq!(create["after"], json!(["hooks.claude:create", "hooks.codex:create"]));
    });
    rig.apply().says("4 done");

    assert_eq!(read(&rig.home.join("seen")).matches(" hook --project ").count(), 11);
    assert_eq!(rig.outline(), ["hooks.codex waiting untrusted"]);
    for worktree in [rig.repo.clone(), rig.worktree("a")] {
        assert_eq!(rig.git(&worktree, &["status", "--porcelain"]), "");
        let words = shlex::split(&commands(&settings(&rig))[0]).unwrap();
        assert!(Path::new(&words[0]).is_file() && words[1] == "hook");
        let mut hook = rig.hook_command(bash_event(&worktree, "hiveform apply --confirm"));
        assert_eq!(rig.run(hook.args(&words[2..])).verdict(), "confirm");
    }
}

#[test]
fn other_entries_survive_installing_mending_and_removing() {
    let rig = Rig::new();
    let theirs = json!({"env": {"TOKEN": "s3cret"}, "hooks": {"Notification": [], "PreToolUse": [
        {"matcher": "Bash", "hooks": [{"type": "command", "command": "hiveform hook", "x": 1}]},
        {"hooks": [{"type": "command", "command": "hiveform hook --project other-123456"}]},
    ]}, "a": 1.5});
    let real = rig.home.join("dotfiles/claude.json");
    write(&real, &format!("\u{feff}{theirs:#}").replace('\n', "\r\n"));
    fs::create_dir(rig.home.join(".claude")).unwrap();
    symlink(&real, settings(&rig)).unwrap();
    rig.manifest(CLAUDE);
    assert!(!rig.hiveform(&["plan"]).says("PreToolUse Bash|Read").stdout.contains("s3cret"));
    rig.apply();
    rig.assert_converged();
    let installed = commands(&real);
    assert_eq!(installed.len(), 3);
    rig.hiveform(&["explain", "hooks.claude"]).exits(0).says(" hook --project ");

    let program = installed[2].split(" hook ").next().unwrap();
    write(&real, &read(&real).replace(program, "/gone/hiveform"));
    assert_eq!(rig.outline(), ["hooks.claude:update"]);
    rig.apply();
    assert_eq!(commands(&real), installed);

    rig.manifest("");
    assert_eq!(rig.outline(), ["policy:update", "hooks.claude:remove"]);
    rig.apply();
    assert_eq!(read(&real), format!("{theirs:#}\n"));
    assert!(settings(&rig).is_symlink());
    write(&real, "no longer looked at");
    rig.assert_converged();
}

#[test]
fn undo_takes_back_an_install_and_a_removal() {
    let rig = Rig::new();
    write(&settings(&rig), "");
    rig.manifest(CLAUDE);
    rig.apply();
    rig.hiveform(&["undo", "--confirm"]).exits(0);
    assert_eq!(json_in(&settings(&rig)), json!({}));
    rig.apply();
    let installed = read(&settings(&rig));
    rig.manifest("");
    rig.apply();
    rig.hiveform(&["undo", "--confirm"]).exits(0);
    assert_eq!(read(&settings(&rig)), installed);

    write(&settings(&rig), &installed.replace(": 10", ": 11"));
    rig.hiveform(&["undo", "3"]).says("have changed since");
}

#[test]
fn an_undo_that_is_killed_still_forgets_the_file() {
    let rig = Rig::new();
    rig.manifest(CLAUDE);
    rig.apply();
    rig.manifest("");
    rig.crash_at("hooks:written", &["undo", "--confirm"]);
    rig.hiveform(&["undo", "--confirm"]).exits(0);
    assert!(!rig.outline().contains(&"hooks.claude:remove".into()));
}

#[test]
fn a_saved_removal_finishes_after_a_kill_and_takes_no_entry_that_it_did_not_show() {
    let rig = Rig::new();
    rig.manifest(CLAUDE);
    rig.apply();
    rig.manifest("");
    rig.save_plan(&["plan"]);
    let apply = ["apply", "plan.json", "--confirm"];
    let installed = read(&settings(&rig));
    write(&settings(&rig), &installed.replace(": 10", ": 11"));
    rig.hiveform(&apply).exits(2).says("`edits` was");

    write(&settings(&rig), &installed);
    rig.crash_at("hooks:written", &apply);
    rig.hiveform(&apply).says("1 done");
    rig.assert_converged();
}

#[test]
fn a_crash_strands_no_entry() {
    let rig = Rig::new();
    rig.manifest(CLAUDE);
    rig.crash_at("hooks:written", &["apply", "--confirm"]);
    rig.manifest("");
    rig.crash_at("hooks:written", &["apply", "--confirm"]);
    rig.apply();
    rig.assert_converged();
    assert_eq!(json_in(&settings(&rig)), json!({}));
}

#[test]
fn settings_that_cannot_be_read_are_left_alone() {
    let rig = Rig::new();
    rig.manifest(CLAUDE);
    for (text, cause) in [("{\n// mine\n}", "comments"), (r#"{"hooks": []}"#, "a list for each")] {
        write(&settings(&rig), text);
        rig.hiveform(&["apply", "--confirm"]).exits(2).says(cause);
        assert_eq!(rig.outline(), ["hooks.claude unknown unreadable"]);
        assert_eq!(read(&settings(&rig)), text);
    }
    write(&settings(&rig), r#"{"disableAllHooks": true}"#);
    assert_eq!(rig.outline(), ["hooks.claude:create", "hooks.claude blocked hooks_disabled"]);
}

#[test]
fn codex_is_followed_to_its_home_and_its_trust_is_reported() {
    let rig = Rig::new();
    let home = rig.home.join("elsewhere");
    rig.manifest("hooks.agents = ['codex']");
    let mut apply = rig.hiveform_command(&["apply", "--confirm"]);
    rig.run(apply.env("CODEX_HOME", &home)).exits(0).says("/hooks");
    assert_eq!(rig.outline(), ["hooks.codex waiting untrusted"]);
    assert!(!rig.home.join(".codex").exists());

    let trust = |event| {
        let name = format!("{}/hooks.json:{event}:0:0", home.display());
        format!("[hooks.state.'{name}']\ntrusted_hash = 'sha256:0'\n")
    };
    let events = ["session_start", "user_prompt_submit", "pre_tool_use", "post_tool_use", "stop"];
    let trusted = events.map(trust).concat();
    write(&home.join("config.toml"), &trusted);
    rig.assert_converged();
    for off in ["enabled = false", "[features]\nhooks = false"] {
        write(&home.join("config.toml"), &format!("{trusted}{off}"));
        assert_eq!(rig.outline(), ["hooks.codex blocked hooks_disabled"]);
    }
}
