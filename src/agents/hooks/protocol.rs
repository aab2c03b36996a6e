//! What Claude Code and Codex send, and the answers that both understand.

use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::adapters::hosts::HookDialect;

const LONGEST_EVENT: u64 = 16 << 20;
const LONGEST_PATH: usize = 4096;

/// One hook event, as the host sends it.
#[derive(Deserialize)]
pub struct Event {
    pub hook_event_name: String,
    #[serde(default = "working_directory")]
    pub cwd: PathBuf,
    /// Set only for a subagent. `agent_type` does not tell, since a main session may have one too.
    pub agent_id: Option<String>,
    #[serde(default)]
    pub tool_name: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub tool_input: ToolInput,
    pub prompt: Option<String>,
    pub session_id: Option<String>,
    transcript_path: Option<PathBuf>,
    turn_id: Option<String>,
    /// Whether the turn runs on because a stop was refused.
    #[serde(default)]
    pub stop_hook_active: bool,

    /// The project that the calling entry was installed for.
    #[serde(skip)]
    pub installed_for: Option<String>,
}

/// The arguments that some rule reads.
#[derive(Default, Deserialize)]
pub struct ToolInput {
    pub command: Option<String>,
    pub file_path: Option<String>,
    pub path: Option<String>,
    pub to: Option<String>,
}

/// Reads the input, or gives an empty one if it has another shape, since other tools may use the
/// same names for anything.
fn or_empty<'de, D: Deserializer<'de>>(input: D) -> Result<ToolInput, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(input)?.get()).unwrap_or_default())
}

fn working_directory() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

impl Event {
    pub fn read(installed_for: Option<&str>) -> Result<Self> {
        let mut bytes = Vec::with_capacity(4096);
        io::stdin().take(LONGEST_EVENT + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= LONGEST_EVENT, "the event is over the limit of 16 MiB");
        let event: Self = serde_json::from_slice(&bytes).context("stdin is not a hook event")?;
        ensure!(event.cwd.as_os_str().len() <= LONGEST_PATH, "its `cwd` is too long for a path");
        Ok(Self { installed_for: installed_for.map(Into::into), ..event })
    }

    pub fn dialect(&self) -> HookDialect {
        HookDialect::of_event(self.transcript_path.as_deref(), self.turn_id.is_some())
    }
}

/// What the hook tells the host.
pub enum Answer {
    /// Keeps a tool from running, and tells the agent why.
    Deny(String),
    /// Text for the agent to read.
    Context(String),
    /// Refuses a stop, and tells the agent why.
    KeepWorking(String),
    /// Allows a stop explicitly, which Codex may expect.
    Proceed,
}

impl Answer {
    /// Codex rejects keys that it does not know.
    pub fn to_json(&self, event: &Event) -> Value {
        match self {
            Self::Deny(reason) => json!({"hookSpecificOutput": {
                "hookEventName": event.hook_event_name,
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }}),
            Self::Context(text) => json!({"hookSpecificOutput": {
                "hookEventName": event.hook_event_name,
                "additionalContext": text,
            }}),
            Self::KeepWorking(reason) => json!({"decision": "block", "reason": reason}),
            Self::Proceed => json!({}),
        }
    }
}
