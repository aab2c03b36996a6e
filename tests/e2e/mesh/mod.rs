//! The agents' verbs.

mod anti_hall;
mod inbox;
mod incidents;
mod lifecycle;
mod send;
mod session;
mod status;
mod sweep;
mod views;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::rig::{Rig, Run, read, write};

/// A project whose children are registered under their own names.
struct Swarm {
    rig: Rig,
}

impl Swarm {
    fn of(children: &[&str]) -> Self {
        let swarm = Self { rig: Rig::without_remote("shop", &[]) };
        for name in children {
            swarm.add_worktree(name);
            swarm.ok(name, &format!("register {name} --worktree . --session session-{name}"));
        }
        swarm
    }

    fn add_worktree(&self, name: &str) {
        let add = ["worktree", "add", "-q", "-b", name, &format!("../{name}")];
        self.rig.git(&self.rig.repo, &add);
    }

    /// The worktree of that name; `shop` is the Primary.
    fn folder(&self, name: &str) -> PathBuf {
        self.rig.root.join(name)
    }

    fn run_with(&self, who: &str, line: &str, variables: &[(&str, &str)]) -> Run {
        let words = shlex::split(line).unwrap();
        let mut command = self.rig.hiveform_command(&[]);
        command.args(words).current_dir(self.folder(who)).envs(variables.iter().copied());
        self.rig.run(&mut command)
    }

    fn run(&self, who: &str, line: &str) -> Run {
        self.run_with(who, line, &[])
    }

    #[track_caller]
    fn ok(&self, who: &str, line: &str) -> Value {
        let answer = self.run(who, line).exits(0).json();
        assert_eq!(answer["ok"], true);
        answer
    }

    /// Also holds that the refusal wrote nothing.
    #[track_caller]
    fn refused(&self, who: &str, line: &str, reason: &str) -> Value {
        let mut answer = Value::Null;
        self.rig.assert_writes_nothing(|| answer = self.run(who, line).exits(2).json());
        has(&answer, json!({"ok": false, "reason": reason}));
        answer
    }

    #[track_caller]
    fn unread(&self, who: &str) -> u64 {
        self.ok(who, "inbox count")["unread"].as_u64().unwrap()
    }

    /// Runs a read's `ackCommand`.
    #[track_caller]
    fn ack(&self, who: &str, taken: &Value) -> Value {
        self.ok(who, taken["ackCommand"].as_str().unwrap().strip_prefix("hiveform ").unwrap())
    }

    /// Reads and acknowledges, and returns the texts.
    #[track_caller]
    fn drain(&self, who: &str) -> Vec<String> {
        let taken = self.ok(who, "inbox read-primary");
        self.ack(who, &taken);
        texts(&taken)
    }

    fn file(&self, path: &str) -> PathBuf {
        self.rig.home.join(".anti-hall/devswarm").join(path)
    }

    fn summary(&self) -> Value {
        let path = self.file(&format!("summaries/{}.json", self.rig.mesh().key));
        serde_json::from_str(&read(&path)).unwrap()
    }

    fn column(&self, sql: &str) -> Vec<String> {
        let db = self.rig.mesh().db;
        let mut query = db.prepare(sql).unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }
}

fn texts(answer: &Value) -> Vec<String> {
    let messages = answer["messages"].as_array().unwrap_or_else(|| panic!("{answer}"));
    messages.iter().map(|message| message["text"].as_str().unwrap().to_owned()).collect()
}

/// Every key of `expected` has that value in `answer`.
#[track_caller]
pub fn has(answer: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(answer.get(key), Some(value), "{key} in {answer}");
    }
}

#[test]
fn help_groups_the_commands_and_bulk_verbs_name_their_equivalent() {
    let swarm = Swarm::of(&[]);
    let help = swarm.run("shop", "--help").exits(0).stdout;
    let order = ["Every day:", "  plan ", "  apply ", "For agents:", "  send ", "Options:"];
    assert!(order.map(|text| help.find(text).unwrap()).is_sorted(), "{help}");
    swarm.run("shop", "send --help").exits(0).says("--to-primary");
    swarm.run("shop", "help send").exits(0).says("--to-primary");
    swarm.run("shop", "plan --bogus send").exits(1);
    for verb in ["reap-stale --yes", "reconcile-active", "prune-archived", "-C . retention run"] {
        let answer = swarm.refused("shop", verb, "use-plan");
        assert!(answer["command"].as_str().unwrap().starts_with("hiveform plan "));
    }
}
