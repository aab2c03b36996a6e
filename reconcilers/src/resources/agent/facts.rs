//! What is observed of an agent that hiveform runs or wakes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

use crate::facts::AgentProcess;
use crate::manifest::HookHost;
use crate::names::Branch;

/// Which agent to look at.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct AgentQuestion {
    /// Its workspace.
    pub branch: Branch,
    /// Its worktree.
    pub path: PathBuf,
    /// Its host. None for a program that is not a known host.
    pub host: Option<HookHost>,
    /// The process that was last recorded for it.
    pub process: Option<AgentProcess>,
    /// The conversation that hiveform began for it.
    pub conversation: Option<String>,
    /// A conversation from before this time belongs to another task.
    pub since: Option<Timestamp>,
    /// The tokens that have been counted so far. None if they need not be counted.
    pub counted: Option<TokenCount>,
}

/// For each transcript, how many of its bytes have been read and the tokens in those.
pub type TokenCount = BTreeMap<String, (u64, u64)>;

/// What was found of an agent.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Sighting {
    /// Its recorded process runs.
    pub is_running: bool,
    /// Another process of a host runs in its worktree.
    pub has_other: bool,
    /// What its host says of it.
    pub turn: Turn,
    /// The conversation that its host can resume.
    pub conversation: Option<String>,
    /// Its last transcript entry. For a program with no transcript, its last output.
    pub last_sign: Option<Timestamp>,
    /// None for a program whose use of tokens is not known.
    pub tokens: Option<TokenCount>,
}

/// The state of a conversation's current turn.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    /// The host has published nothing.
    #[default]
    Unknown,
    /// The model or a tool is at work.
    Busy,
    /// It waits for the next prompt.
    Ended,
    /// It waits for a person at this dialog.
    Dialog(String),
    /// The provider has refused it for rate or usage.
    Refused {
        /// How many turns in a row were refused.
        times: u32,
        /// When the limit ends, if the provider has said.
        until: Option<Timestamp>,
    },
}

/// What a person has told a host to trust.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trust {
    /// The repository and every hook are trusted.
    Given,
    /// The repository is trusted, but a hook has not been reviewed.
    NotItsHooks,
    /// The repository is not trusted.
    Missing,
}

/// A workspace's own mailbox.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Inbox {
    /// The row of the newest unread message, hiveform's notices included.
    pub newest: Option<i64>,
    /// The same, from a person or an agent.
    pub newest_personal: Option<i64>,
    /// The same, from a person or the Primary's agent.
    pub newest_from_primary: Option<i64>,
    /// Its last question to the Primary, if that has no answer yet.
    pub question: Option<String>,
}
