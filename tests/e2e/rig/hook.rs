//! An agent host, calling the hook.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{Rig, Run};

impl Rig {
    /// `hiveform hook`, with `event` on its stdin.
    pub fn hook_command(&self, event: impl ToString) -> Command {
        with_stdin(self.hiveform_command(&["hook"]), event)
    }

    /// One of anti-hall's hooks, if `ANTI_HALL` names its checkout.
    pub fn anti_hall_hook(&self, folder: &Path, name: &str, event: &Value) -> Option<Command> {
        Some(with_stdin(self.anti_hall_script(folder, &format!("hooks/{name}.js"))?, event))
    }
}

pub(super) fn with_stdin(mut command: Command, event: impl ToString) -> Command {
    command.stdin(input(event));
    command
}

/// A file to read `text` from.
pub fn input(text: impl ToString) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.to_string().as_bytes()).and_then(|()| file.rewind()).unwrap();
    file
}

pub fn tool_event(cwd: &Path, tool: &str, input: Value) -> Value {
    json!({"session_id": "s1", "transcript_path": null, "cwd": cwd, "hook_event_name": "PreToolUse",
           "tool_name": tool, "tool_use_id": "t1", "tool_input": input})
}

/// An event of Claude Code's that is about no tool call to come.
pub fn turn_event(cwd: &Path, name: &str) -> Value {
    json!({"session_id": "s1", "transcript_path": "/x/s1.jsonl", "cwd": cwd, "hook_event_name": name})
}

pub fn bash_event(cwd: &Path, command: &str) -> Value {
    tool_event(cwd, "Bash", json!({"command": command}))
}

impl Run {
    /// The rule that denied, or `allow`. The hook must not have failed.
    #[track_caller]
    pub fn verdict(&self) -> String {
        assert_eq!((self.code, self.stderr.as_str()), (Some(0), ""));
        if self.stdout.is_empty() {
            return "allow".into();
        }
        let answer = &self.json()["hookSpecificOutput"];
        assert_eq!(answer["permissionDecision"], "deny");
        answer["permissionDecisionReason"]
            .as_str()
            .unwrap()
            .split(['(', ')'])
            .nth(1)
            .unwrap()
            .into()
    }
}
