//! What is observed of agents, of their hosts and of their mail.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::agent_state::Ending;
use crate::manifest::{AgentCommand, Argv, HookHost, Host};
use crate::names::{AgentId, WorkspaceId};

/// What a host can do. Each driver has one.
#[derive(Debug, PartialEq)]
pub struct HostAbilities {
    /// Its program's usual name.
    pub name: &'static str,
    /// The manifest's word for it.
    pub host: Host,
    /// Whether it keeps a conversation with a model, and takes a grant. Any other program is busy
    /// while it runs, and has a task even with no prompt.
    pub converses: bool,
    /// Whether it runs commands that the grant does not name in a sandbox.
    pub has_sandbox: bool,
    /// The hooks that a person must review before it can start in a terminal.
    pub reviews_hooks: Option<HookHost>,
    /// How a person logs in.
    pub login: &'static str,
}

/// Gives the abilities of the host that runs a command.
pub type Hosts = fn(&AgentCommand) -> &'static HostAbilities;

/// Which agent to look at.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct AgentQuestion {
    /// Under this its owners publish its state. None if it never had one.
    pub id: Option<AgentId>,
    /// Its worktree.
    pub path: PathBuf,
    /// Its ids in the mesh, whose signs of life are wanted.
    pub ids: Vec<WorkspaceId>,
    /// With no owner, a process of this name in the worktree is taken for the agent.
    pub stranger: Option<String>,
    /// With no owner, this host's own files are read.
    pub observed: Option<Observed>,
}

/// How to read the files of an agent that has no owner.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Observed {
    /// What tells its host.
    pub command: AgentCommand,
    /// A conversation from before this time belongs to another task.
    pub since: Option<Timestamp>,
    /// Whether to read all of the conversation, to count its tokens.
    pub counts_tokens: bool,
}

/// The processes in a worktree that may be an agent which hiveform did not start.
#[derive(Debug, Clone, Default)]
pub struct Strangers {
    /// The conversation that the workspace's agent had.
    pub conversation: Option<String>,
    /// Those whose command line names that conversation.
    pub named: Vec<u32>,
    /// All that run the agent's program.
    pub alike: Vec<u32>,
}

/// A provider's refusal of a command, which holds back every agent that would run it. This is a
/// stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProviderRefusal {
    /// The command that was refused.
    pub command: Argv,
    /// The name of its host.
    pub host: String,
    /// When it was refused.
    pub at: Timestamp,
    /// Why.
    pub cause: RefusalCause,
}

/// Why a provider refuses.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalCause {
    /// For rate or usage.
    Limit {
        /// When to try again.
        until: Timestamp,
        /// How many tries in a row were refused.
        times: u32,
    },
    /// For its login, with this message.
    Login(String),
}

impl ProviderRefusal {
    /// Whether it holds for this command of this host. A limit may be one model's, so it holds only
    /// for the same arguments.
    pub fn concerns(&self, command: &Argv, host: &str) -> bool {
        match self.cause {
            RefusalCause::Limit { .. } => self.command == *command,
            RefusalCause::Login(_) => {
                self.host == host && self.command.program() == command.program()
            }
        }
    }
}

impl RefusalCause {
    /// The refusal that a turn's `ending` means, after an `earlier` one of the same command.
    pub fn of(ending: &Ending, earlier: Option<&Self>, now: Timestamp) -> Option<Self> {
        let stated = match ending {
            Ending::LoginRefused(message) => return Some(Self::Login(message.clone())),
            Ending::Limited(stated) => *stated,
            _ => return None,
        };
        let times = match earlier {
            // Agents that were refused together count as one try.
            Some(Self::Limit { until, times }) => times + u32::from(*until <= now),
            _ => 1,
        };
        Some(Self::Limit { until: end_of_limit(stated, times, now), times })
    }
}

/// When to try again after a refusal `at`. Unless the provider has `stated` a later time, the pause
/// doubles from 10 seconds to about 20 minutes.
pub(crate) fn end_of_limit(stated: Option<Timestamp>, times: u32, at: Timestamp) -> Timestamp {
    let pause = SignedDuration::from_secs(5 << times.clamp(1, 8));
    let paused = at.checked_add(pause).unwrap_or(at);
    stated.map_or(paused, |stated| stated.max(paused))
}

/// What a person must trust before a host can start.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trust {
    /// Nothing more.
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
    /// The same, from the Primary, where a person or an agent may have written it.
    pub newest_from_primary: Option<i64>,
    /// The same, from a person.
    pub newest_from_person: Option<i64>,
    /// Its last question to the Primary, if that has no answer yet.
    pub question: Option<String>,
    /// When it asked that, in milliseconds.
    pub asked_at: i64,
}
