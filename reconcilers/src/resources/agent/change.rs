//! Starting, waking and stopping an agent.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::session::Prompted;
use crate::facts::AgentProcess;
use crate::manifest::Argv;
use crate::manifest::policy::Prompt;
use crate::manifest::{Allowed, LaunchMethod};
use crate::names::{Branch, CommitId, WorkspaceId};

/// Starts a new process for an agent.
#[derive(Debug, Clone, Serialize)]
pub struct StartAgent {
    /// Its workspace.
    pub branch: Branch,
    /// Its worktree.
    pub path: PathBuf,
    /// The program, with the manifest's arguments.
    pub agent: Argv,
    /// How it runs.
    pub launch: LaunchMethod,
    /// What it may run without asking. None for a program that is not a known host.
    pub grant: Option<Grant>,
    /// The file that more of its variables come from.
    pub env_file: Option<String>,
    /// Whether this start serves as a wake, for a program that cannot be woken in any other way.
    #[serde(skip)]
    pub is_wake: bool,
    /// The earlier process. It is stopped first, with whatever it has left running.
    #[serde(skip)]
    pub replaces: Option<AgentProcess>,
    /// The conversation to go on with.
    #[serde(skip)]
    pub resume: Option<String>,
    /// The manifest's prompt.
    #[serde(skip)]
    pub task: Option<Prompt>,
    /// What a host's agent is told with its task.
    #[serde(skip)]
    pub role: String,
    /// Why it is started, and what the ledger notes of that.
    #[serde(skip)]
    pub call: Call,
}

/// Gives an idle host a new turn.
#[derive(Debug, Clone, Serialize)]
pub struct WakeAgent {
    /// Its workspace.
    pub branch: Branch,
    /// Its worktree.
    pub path: PathBuf,
    /// The program, with the manifest's arguments.
    pub agent: Argv,
    /// The conversation that gets the turn.
    #[serde(skip)]
    pub conversation: String,
    /// Why it is woken, and what the ledger notes of that.
    #[serde(skip)]
    pub call: Call,
}

/// Ends a process that hiveform started.
#[derive(Debug, Clone, Serialize)]
pub struct StopAgent {
    /// Its workspace.
    pub branch: Branch,
    /// Its worktree.
    pub path: PathBuf,
    /// The process.
    pub process: AgentProcess,
    /// How long it has worked in all.
    #[serde(skip)]
    pub worked_seconds: i64,
}

/// What a start or a wake asks of an agent.
#[derive(Debug, Clone, Default)]
pub struct Call {
    /// The reason that the agent is given. None at its first start.
    pub why: Option<String>,
    /// Its mailboxes. It is also told what is unread there.
    pub ids: Vec<WorkspaceId>,
    /// What the ledger is to hold afterwards.
    pub note: Prompted,
    /// The HEAD, and the number of restarts at that HEAD, counting this one.
    pub restarts: (Option<CommitId>, u8),
}

/// What an agent may do without asking, beside editing its worktree. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// The commands that it may run.
    pub commands: Vec<Allowed>,
    /// Whether anything else is refused without a dialog, because nobody is there to answer one.
    pub refuses_the_rest: bool,
}
