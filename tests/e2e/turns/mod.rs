//! The hook through an agent's turns, and the ways in which mail wakes an agent.

mod child;
mod primary;
mod wake;

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::rig::{Rig, Run, read, turn_event, write};

const START: &str = "SessionStart";
const PROMPT: &str = "UserPromptSubmit";
const TOOL: &str = "PostToolUse";
const STOP: &str = "Stop";

/// A session of an agent host in one worktree.
#[derive(Clone)]
struct Agent<'a> {
    rig: &'a Rig,
    folder: PathBuf,
    /// Added to each event.
    fields: Value,
    variables: Vec<(&'a str, &'a str)>,
}

fn swarm(manifest: &str) -> Rig {
    let rig = Rig::new();
    rig.manifest(manifest);
    rig.apply();
    rig
}

fn minutes_ago(minutes: i64) -> i64 {
    Timestamp::now().as_millisecond() - minutes * 60_000
}

impl<'a> Agent<'a> {
    /// `main` is the Primary.
    fn claude(rig: &'a Rig, branch: &str) -> Self {
        let folder = if branch == "main" { rig.repo.clone() } else { rig.worktree(branch) };
        Self { rig, folder, fields: json!({"session_id": branch.repeat(2)}), variables: Vec::new() }
    }

    fn codex(rig: &'a Rig, branch: &str) -> Self {
        Self::claude(rig, branch).with("transcript_path", json!("/x/rollout-1.jsonl"))
    }

    fn with(&self, field: &str, value: Value) -> Self {
        let mut agent = self.clone();
        agent.fields[field] = value;
        agent
    }

    fn fire(&self, name: &str) -> Run {
        let mut event = turn_event(&self.folder, name);
        event.as_object_mut().unwrap().extend(self.fields.as_object().unwrap().clone());
        self.rig.run(self.rig.hook_command(event).envs(self.variables.clone())).exits(0)
    }

    /// The context, or the reason to keep working. The hook must not have failed.
    #[track_caller]
    fn told(&self, name: &str) -> String {
        let run = self.fire(name);
        assert_eq!(run.stderr, "");
        if matches!(run.stdout.trim(), "" | "{}") {
            return String::new();
        }
        let answer = run.json();
        let (text, expected) = if name == STOP {
            (&answer["reason"], json!({"decision": "block", "reason": answer["reason"]}))
        } else {
            let text = &answer["hookSpecificOutput"]["additionalContext"];
            (
                text,
                json!({"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}),
            )
        };
        assert_eq!(answer, expected);
        text.as_str().unwrap().into()
    }

    #[track_caller]
    fn hears(&self, name: &str, parts: &[&str]) -> String {
        let text = self.told(name);
        assert!(parts.iter().all(|part| text.contains(part)), "not {parts:?} in {text:?}");
        text
    }

    #[track_caller]
    fn hears_nothing(&self, name: &str) {
        assert_eq!(self.told(name), "");
    }

    /// How many stops in a row are refused.
    fn blocks(&self) -> usize {
        (0..9).take_while(|_| !self.told(STOP).is_empty()).count()
    }

    #[track_caller]
    fn run(&self, line: &str) -> Run {
        let mut command = self.rig.hiveform_command(&[]);
        command.args(shlex::split(line).unwrap()).envs(self.variables.clone());
        self.rig.run(command.current_dir(&self.folder)).exits(0)
    }

    fn read_mail(&self) {
        self.run("inbox read-primary --ack-after-print");
    }

    fn id(&self) -> String {
        self.run("wake-directive").json()["id"].as_str().unwrap().into()
    }

    /// The workspace's file in a folder of the mesh.
    fn file(&self, folder: &str) -> PathBuf {
        self.rig.mesh().folder.join(format!("{folder}/{}.json", self.id()))
    }

    fn json(&self, folder: &str) -> Value {
        serde_json::from_str(&read(&self.file(folder))).unwrap()
    }
}

#[test]
fn nothing_is_said_or_written_outside_a_swarm_in_a_subagent_or_when_switched_off() {
    let silent = |agent: Agent| {
        let all = || [START, PROMPT, TOOL, STOP].map(|it| assert_eq!(agent.fire(it).stdout, ""));
        agent.rig.assert_writes_nothing(|| _ = all());
    };
    silent(Agent::codex(&Rig::new(), "main"));
    let rig = swarm("[workspaces.a]");
    let child = Agent::claude(&rig, "a");
    let primary = rig.repo.to_str().unwrap();
    silent(child.with("agent_id", json!("sub")));
    silent(Agent { variables: vec![("DISABLE_ANTIHALL_DEVSWARM", "1")], ..child.clone() });
    silent(Agent { variables: vec![("CLAUDE_PROJECT_DIR", primary)], ..child.clone() });
    Agent::claude(&rig, "main").run(&format!("send --to {} --message hi", child.id()));
    rig.manifest(
        "hooks.disable = ['role', 'parent_inbox', 'parent_gate', 'child_turn', 'child_drain', 'child_gate']
         [workspaces.a]",
    );
    rig.apply();
    silent(child);
    silent(Agent::claude(&rig, "main"));
}

#[test]
fn its_own_failures_allow_and_a_damaged_summary_is_made_again() {
    let rig = swarm("[workspaces.a]");
    let child = Agent::claude(&rig, "a");
    let mesh = rig.mesh();
    write(&mesh.folder.join(format!("summaries/{}.json", mesh.key)), "{");
    assert_eq!(child.fire(STOP).says("allows").stdout, "");
    child.hears_nothing(PROMPT);
    let counters = rig.home_file("policy.json").with_file_name("sessions");
    write(&counters, "a file in the way");
    assert_eq!(child.fire(STOP).says("allows").stdout, "");
    std::fs::remove_file(counters).unwrap();
    child.hears(STOP, &["Report before you stop"]);
}

#[test]
fn a_registered_session_needs_neither_git_nor_the_database() {
    let rig = swarm("[workspaces.a]");
    let child = Agent::claude(&rig, "a");
    let primary = Agent::claude(&rig, "main");
    for agent in [&child, &primary] {
        agent.told(START);
    }
    child.run("done");
    rig.commit(&child.folder, "more", "work");
    primary.run(&format!("send --to {} --message hi", child.id()));
    write(&rig.home_file("devswarm.db"), "no database");
    rig.intercept_git("echo ran >> ~/git");
    for name in [TOOL, PROMPT, STOP] {
        child.hears(name, &["1 unread"]);
    }
    for name in [PROMPT, STOP] {
        primary.hears(name, &["1 unread"]);
    }
    primary.hears_nothing(TOOL);
    assert_eq!(rig.noted("git"), [""; 0]);
}
