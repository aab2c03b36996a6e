//! Starting, waking and stopping an agent.

use std::path::PathBuf;

use serde::Serialize;

use crate::facts::Tries;
use crate::facts::agent_state::Ending;
use crate::manifest::policy::Prompt;
use crate::manifest::{AgentCommand, Argv, Host, LaunchWith, MemorySize};
use crate::names::{AgentId, Branch, WorkspaceId};
use crate::plan::grant::Grant;

/// Starts an agent under a new owner, after ending any that it has.
#[derive(Debug, Clone, Serialize)]
pub struct StartAgent {
    /// Its workspace.
    pub branch: Branch,
    /// Its worktree.
    pub path: PathBuf,
    /// The program, with the manifest's arguments.
    pub agent: Argv,
    /// The manifest's `host` for it.
    pub host: Option<Host>,
    /// How it runs. With a command or with none, hiveform only starts it for `recover`.
    pub launch: Option<LaunchWith>,
    /// What it may run without asking. None for a program that takes no grant.
    pub grant: Option<Grant>,
    /// The agents that may take over from it.
    pub fallback: Vec<Argv>,
    /// How much memory its processes may take together.
    pub memory_limit: Option<MemorySize>,
    /// The file that more of its variables come from.
    pub env_file: Option<String>,
    /// The branch that its work lands on.
    #[serde(skip)]
    pub source: Option<Branch>,
    /// The DevSwarm app's id for the repository, if the workspace is the app's.
    #[serde(skip)]
    pub app_repository: Option<String>,
    /// The manifest's `agent`, also while another has taken over.
    #[serde(skip)]
    pub approved: AgentCommand,
    /// A process that hiveform did not start, and that `recover` replaces.
    #[serde(skip)]
    pub stranger: Option<u32>,
    /// The conversation to go on with.
    #[serde(skip)]
    pub resume: Option<String>,
    /// The manifest's prompt.
    #[serde(skip)]
    pub task: Option<Prompt>,
    /// How it is to finish and to ask.
    #[serde(skip)]
    pub instructions: String,
    /// What the start asks of it.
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
    /// How the turn reaches it.
    #[serde(skip)]
    pub route: WakeRoute,
    /// What the wake asks of it.
    #[serde(skip)]
    pub call: Call,
}

/// How a wake reaches an agent.
#[derive(Debug, Clone)]
pub enum WakeRoute {
    /// Through its owner.
    Owner(AgentId),
    /// Through this host, in this conversation, since it has no owner.
    Host(Option<Host>, String),
}

/// Ends an agent that hiveform started, with all that it started.
#[derive(Debug, Clone, Serialize)]
pub struct StopAgent {
    /// Its workspace.
    pub branch: Branch,
    /// Its worktree.
    pub path: PathBuf,
    /// The agent.
    #[serde(skip)]
    pub id: AgentId,
    /// What its state is to say of the turn that this ends.
    #[serde(skip)]
    pub ending: Ending,
}

/// What a start or a wake asks of an agent.
#[derive(Debug, Clone, Default)]
pub struct Call {
    /// The reason that the agent is given. None at its first start.
    pub why: Option<String>,
    /// Its mailboxes. It is also told what is unread there.
    pub ids: Vec<WorkspaceId>,
    /// A question that it asked in plain words, which a person's mail may answer.
    pub question: Option<String>,
    /// The last words of a conversation that it may not be able to resume.
    pub last_words: Option<String>,
    /// Whether it counts as a restart.
    pub is_restart: bool,
    /// What the ledger is to hold afterwards.
    pub tries: Tries,
}

impl StartAgent {
    /// The program that it starts.
    pub fn command(&self) -> AgentCommand {
        AgentCommand { argv: self.agent.clone(), host: self.host }
    }
}
