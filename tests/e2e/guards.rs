//! `hiveform hook` and its guards.

use std::path::Path;

use serde_json::{Value, json};

use crate::rig::{Rig, bash_event, tool_event, write};

const DRAIN: &str = "hivecontrol workspace monitor";
const SEND: &str = "hivecontrol workspace message-parent hi";

/// A recorded policy, and one child on `a`.
fn swarm(manifest: &str) -> Rig {
    let rig = Rig::new();
    rig.manifest(&format!("{manifest}\n[workspaces.a]"));
    rig.apply();
    rig
}

#[track_caller]
fn verdict(rig: &Rig, event: &Value, variables: &[(&str, &str)]) -> String {
    rig.run(rig.hook_command(event).envs(variables.iter().copied())).verdict()
}

fn in_subagent(mut event: Value) -> Value {
    event["agent_id"] = "a1".into();
    event
}

fn arm_stash_guard(top: &Path) {
    write(&top.join(".anti-hall/protected-stashes"), "");
}

#[test]
fn every_case_gets_its_verdict() {
    let rig = swarm("");
    arm_stash_guard(&rig.repo);
    let mut group = ("", "");
    let mut wrong = Vec::new();
    let mut count = 0;
    let cases = include_str!("guards.txt").replace("\n  ", "\0");
    for line in cases.lines().skip(2).filter(|line| !line.is_empty()) {
        if let Some(header) = line.strip_prefix('[').filter(|rest| !rest.starts_with('[')) {
            group = header.trim_end_matches(']').split_once(' ').unwrap();
            continue;
        }
        let command = line.replace('\0', "\n");
        let event = match group.0 {
            "primary" => bash_event(&rig.repo, &command),
            "child" => bash_event(&rig.worktree("a"), &command),
            _ => in_subagent(bash_event(&rig.worktree("a"), &command)),
        };
        let got = verdict(&rig, &event, &[]);
        wrong.extend((got != group.1).then(|| format!("{got}, not {}: {command}", group.1)));
        count += 1;
    }
    assert!(count > 100 && wrong.is_empty(), "of {count}:\n{}", wrong.join("\n"));
}

#[test]
fn a_denial_names_the_workspaces_own_command_and_writes_nothing() {
    let rig = swarm("");
    let id = rig.id("a");
    let event = bash_event(&rig.worktree("a").join("src"), DRAIN);
    let reason = format!(
        "hiveform (native_read): This drains the app's queue, so the mesh loses that mail. \
         Use `hiveform inbox pull {id}`, then `hiveform inbox read {id}`."
    );
    rig.assert_writes_nothing(|| {
        let run = rig.run(rig.hook_command(&event).env("DEVSWARM_BUILDER_ID", "stale"));
        let answer = json!({"hookEventName": "PreToolUse", "permissionDecision": "deny",
                            "permissionDecisionReason": reason});
        assert_eq!(run.exits(0).json(), json!({"hookSpecificOutput": answer}));
    });
    let mut primary = rig.hook_command(bash_event(&rig.repo, DRAIN));
    rig.run(primary.env("DEVSWARM_SOURCE_BRANCH", "main")).says("inbox read-primary primary-");
}

#[test]
fn it_acts_in_a_swarm_only_and_the_kill_switch_silences_it() {
    let rig = Rig::new();
    let drain = bash_event(&rig.repo, DRAIN);
    let app = ("DEVSWARM_REPO_ID", "r1");
    let off = ("DISABLE_ANTIHALL_DEVSWARM", "1");
    assert_eq!(verdict(&rig, &drain, &[]), "allow");
    assert_eq!(verdict(&rig, &drain, &[("DEVSWARM_REPO_ID", " ")]), "allow");
    assert_eq!(verdict(&rig, &drain, &[app]), "native_read");
    assert_eq!(verdict(&rig, &bash_event(&rig.home, DRAIN), &[app]), "native_read");
    assert_eq!(verdict(&rig, &drain, &[app, ("ANTIHALL_DEVSWARM_SUPERVISOR", "off")]), "allow");
    assert_eq!(verdict(&rig, &drain, &[("ANTIHALL_DEVSWARM_SUPERVISOR", "on")]), "native_read");

    let settings = rig.home.join(".anti-hall/settings.json");
    write(&settings, r#"{"devswarm": {"supervisorMode": "off"}}"#);
    assert_eq!(verdict(&rig, &drain, &[app]), "allow");
    let auto = ("ANTIHALL_DEVSWARM_SUPERVISOR", "auto");
    assert_eq!(verdict(&rig, &drain, &[app, auto]), "native_read");
    write(&settings, r#"{"devswarm": {"supervisorMode": "on"}}"#);
    assert_eq!(verdict(&rig, &drain, &[]), "native_read");
    write(&settings, "{}");

    let mut pull = bash_event(&rig.repo, "hiveform inbox pull me");
    pull["agent_type"] = "reviewer".into();
    assert_eq!(verdict(&rig, &pull, &[app]), "allow");
    let pull = in_subagent(pull);
    assert_eq!(verdict(&rig, &pull, &[]), "subagent_mailbox");
    assert_eq!(verdict(&rig, &pull, &[("ANTIHALL_ALLOW_SUBAGENT_MAILBOX", "1")]), "allow");
    assert_eq!(verdict(&rig, &pull, &[off]), "allow");

    rig.manifest("[workspaces.a]");
    rig.apply();
    assert_eq!(verdict(&rig, &drain, &[]), "native_read");
    assert_eq!(verdict(&rig, &drain, &[app, off]), "allow");
    let mut foreign = rig.hook_command(&drain);
    assert_eq!(rig.run(foreign.args(["--project", "other-123456"])).verdict(), "allow");
}

#[test]
fn the_stash_guard_needs_arming_and_no_swarm() {
    let rig = Rig::new();
    let stash = bash_event(&rig.repo, "git stash pop");
    assert_eq!(verdict(&rig, &stash, &[("DEVSWARM_REPO_ID", "r1")]), "allow");
    assert_eq!(verdict(&rig, &stash, &[("ANTIHALL_STASH_GUARD", "1")]), "git_stash");
    arm_stash_guard(&rig.repo);
    assert_eq!(verdict(&rig, &stash, &[]), "git_stash");
}

#[test]
fn a_rule_is_disabled_by_the_recorded_policy_alone() {
    let rig = swarm("");
    let verdicts = || [DRAIN, SEND].map(|it| verdict(&rig, &bash_event(&rig.repo, it), &[]));
    rig.manifest("hooks.disable = ['native-send']\n[workspaces.a]");
    assert_eq!(verdicts(), ["native_read", "native_send"]);
    rig.apply();
    assert_eq!(verdicts(), ["native_read", "allow"]);
    rig.manifest("hooks.disable = ['native_sned']");
    rig.hiveform(&["validate"]).exits(1).says("native_send");
}

#[test]
fn skips_expire_and_all_spares_the_guards_against_loss() {
    let rig = swarm("");
    arm_stash_guard(&rig.repo);
    let with_skips = |skips: &str| {
        write(&rig.home.join(".anti-hall/skip.json"), skips);
        [DRAIN, SEND, "git stash", "hiveform apply --confirm"]
            .map(|command| verdict(&rig, &bash_event(&rig.repo, command), &[]))
    };
    let none = ["native_read", "native_send", "git_stash", "confirm"];
    assert_eq!(with_skips(r#"{"all": 9e12}"#), ["native_read", "allow", "git_stash", "confirm"]);
    assert_eq!(
        with_skips(r#"{"devswarm-read-guard": 9e12, "git-stash-guard": 9000000000000}"#),
        ["allow", "native_send", "allow", "confirm"]
    );
    assert_eq!(with_skips(r#"{"all": 1, "devswarm-read-guard": 1}"#), none);
    assert_eq!(with_skips("{"), none);
}

#[test]
fn other_tools_are_kept_from_mail_files_and_peers() {
    let rig = swarm("");
    let using = |tool, input| verdict(&rig, &tool_event(&rig.repo, tool, input), &[]);
    let mesh = rig.home.join(".anti-hall/devswarm");
    assert_eq!(using("Read", json!({"file_path": mesh.join("inbox/a.ndjson")})), "raw_read");
    assert_eq!(using("Grep", json!({"path": mesh.join("inbox")})), "raw_read");
    assert_eq!(using("Read", json!({"file_path": mesh.join("summaries/k.json")})), "allow");
    assert_eq!(using("Write", json!({"command": DRAIN})), "allow");

    let app = rig.home.join(".devswarm/repos/1/x");
    let sessions =
        [("child", &rig.worktree("a")), ("app", &app), ("here", &rig.repo), ("far", &rig.home)];
    for (pid, (name, cwd)) in sessions.into_iter().enumerate() {
        let file = rig.home.join(format!(".claude/sessions/{pid}.json"));
        write(&file, &json!({"pid": pid, "name": name, "cwd": cwd}).to_string());
    }
    write(&rig.home.join(".claude/sessions/0-damaged.json"), "{");
    for to in ["child", "child [3fa9]", "app"] {
        assert_eq!(using("SendMessage", json!({"to": to})), "peer_message", "{to}");
    }
    for to in ["main", "here", "far", "a1b2c3"] {
        assert_eq!(using("SendMessage", json!({"to": to})), "allow", "{to}");
    }
}

#[test]
fn before_a_policy_anti_halls_switches_hold() {
    let rig = Rig::new();
    let read = bash_event(&rig.repo, "cat ~/.anti-hall/devswarm/inbox/a.ndjson");
    assert_eq!(verdict(&rig, &read, &[("DEVSWARM_REPO_ID", "r1")]), "raw_read");
    write(&rig.home.join(".anti-hall/settings.json"), r#"{"devswarm": {"inboxReadGuard": false}}"#);
    assert_eq!(verdict(&rig, &read, &[("DEVSWARM_REPO_ID", "r1")]), "allow");
}

#[test]
fn a_command_is_judged_as_far_as_its_limits() {
    let rig = swarm("");
    let judge = |command: &str| {
        let run = rig.run(&mut rig.hook_command(bash_event(&rig.repo, command))).exits(0);
        assert_eq!(run.stderr, "");
        run.verdict()
    };
    let nested = |depth| format!("{}{DRAIN}{}", "$(".repeat(depth), ")".repeat(depth));
    assert_eq!([64, 65].map(|depth| judge(&nested(depth))), ["native_read", "allow"]);

    let too_deep = ["{ ", "( ", "((", "\"$(", "${a:-", "a=(", "<(", "sudo "];
    let too_much = [
        "a='eval $a; eval $a'; eval $a".to_owned(),
        format!("a={}; echo {}", "x".repeat(4096), "$a".repeat(5000)),
        format!("cd {}; {}", "x".repeat(3000), "a;".repeat(6000)),
        "cat <<E\n".repeat(3000),
    ];
    for excess in too_deep.map(|it| it.repeat(100_000)).into_iter().chain(too_much) {
        let verdicts = [format!("{DRAIN}\n{excess}"), format!("{excess}\n{DRAIN}")];
        assert_eq!(verdicts.map(|it| judge(&it)), ["native_read", "allow"], "{excess:.20}");
    }

    let long_folder = format!("cd {}; {}", "x".repeat(100_000), "a;".repeat(2000));
    for within_limits in [long_folder, "a=$a$a$a;".repeat(1000), "echo 99999999999>x".into()] {
        assert_eq!(judge(&format!("{within_limits}\n{DRAIN}")), "native_read");
    }
}

#[test]
fn its_own_failures_allow() {
    let rig = swarm("");
    let allows = |command: &mut std::process::Command| {
        let run = rig.run(command).exits(0);
        assert_eq!(run.stdout, "");
        run
    };
    let bash = |command: &str| rig.hook_command(bash_event(&rig.repo, command));
    for event in ["", "{", "[]", r#"{"hook_event_name": 1}"#] {
        allows(&mut rig.hook_command(event)).says("not a hook event");
    }
    allows(&mut rig.hook_command(r#"{"hook_event_name": "Unheard"}"#));
    allows(bash(DRAIN).arg("--no-such-flag")).says("--no-such-flag");
    allows(bash(DRAIN).arg("--project"));
    allows(&mut bash(&format!("{DRAIN} #{}", "x".repeat(16 << 20)))).says("16 MiB");
    allows(&mut bash(&format!("{}{DRAIN}", "echo hi;".repeat(150_000)))).says("1 MiB");

    let state = rig.home.join(".local/state/hiveform").join(rig.mesh().key);
    write(&state.join("policy.json"), r#"{"format": 99}"#);
    allows(&mut bash(DRAIN)).says("policy.json");
}
