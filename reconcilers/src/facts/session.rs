//! What the ledger remembers of a workspace's agent: what was approved, and what it was asked.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::manifest::{Argv, Host};
use crate::names::{AgentId, TreeId, WorkspaceId};

/// How many messages of each mailbox an agent has been given.
pub type Delivered = BTreeMap<WorkspaceId, u64>;

/// The agent of one workspace. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// Under this its owners publish its state. It is given at the first start.
    pub id: Option<AgentId>,
    /// The approved program, with its arguments.
    pub command: Option<Argv>,
    /// The `host` that it was last started with.
    pub host: Option<Host>,
    /// The approved command that starts it in the background.
    pub launch: Option<Argv>,
    /// How the last `launch` or `hiveform start` went.
    pub state: SessionState,
    /// What `recover` has left for the `hiveform start` of a `launch` command.
    pub next: NextStart,
    /// hiveform runs it, whether or not the manifest declares its workspace.
    pub is_managed: bool,
    /// It was given a prompt when its workspace was made.
    pub has_task: bool,
    /// Its starts and wakes.
    #[serde(rename = "prompted")]
    pub tries: Tries,
    /// The mail that its last start or wake gave it.
    pub delivered: Delivered,
    /// How often it was started again in all.
    pub restarts_in_all: u32,
}

/// How the next `hiveform start` is to run the agent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NextStart {
    /// More arguments, after the agent's own.
    pub arguments: Vec<String>,
    /// The conversation to go on with.
    pub resume: Option<String>,
}

/// The starts and wakes that an agent has had, as far as they bear on the next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tries {
    /// The number of the last one.
    pub turn: u32,
    /// When that was. None if there never was one.
    pub at: Option<Timestamp>,
    /// The row of the newest message that it has been told of.
    pub mail: Option<i64>,
    /// How long it had worked before it had an owner.
    pub worked_seconds: i64,
    /// The entry of `fallback` that has taken over.
    pub fallback: Option<Argv>,
    /// The agents that have used up their restarts.
    pub given_up: Vec<Argv>,
    /// The tree of its HEAD at the last try.
    pub tree: Option<TreeId>,
    /// How many restarts it has had at that tree.
    pub without_progress: u8,
    /// How many restarts it has had since a person last asked for one.
    pub restarts: u32,
    /// How many tries followed a refusal by the provider or a stop by hiveform, since then.
    pub excused: u32,
    /// How many failed landings were seen before it was let go on. These no longer count.
    pub forgiven: u32,
    /// A question that it asked in plain words, at that tree.
    pub question: Option<String>,
    /// Whether the last try followed a stop at its `memory_limit`.
    pub follows_memory_limit: bool,
}

/// How the last attempt to start an agent by `launch` or `hiveform start` went.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    /// No attempt is known.
    #[default]
    Unstarted,
    /// `launch` was started, and was not seen to succeed.
    Launching,
    /// The program could not be run, for this reason. It is recorded because a launcher hides the
    /// error.
    Failed(String),
    /// It was started.
    Started {
        /// The file name of its program.
        name: String,
    },
}

impl Session {
    /// An agent that is still to be started.
    pub fn of(command: Argv) -> Self {
        Self { command: Some(command), ..Self::default() }
    }

    /// Notes whether it has a prompt, and whether hiveform is to run it.
    pub fn with_task(self, has_task: bool, is_managed: bool) -> Self {
        Self { has_task, is_managed, ..self }
    }

    /// The file name of the program that was last started.
    pub fn started(&self) -> Option<&str> {
        match &self.state {
            SessionState::Started { name } => Some(name),
            _ => None,
        }
    }

    /// Notes that `launch` is about to run.
    pub fn begin_launch(&mut self) {
        self.state = SessionState::Launching;
    }

    /// Notes that `launch` has ended. The agent may have started meanwhile.
    pub fn end_launch(&mut self) {
        if self.state == SessionState::Launching {
            self.state = SessionState::Unstarted;
        }
    }

    /// Gives it another program, which has not failed yet.
    pub fn replace_command(&mut self, command: Argv) {
        self.command = Some(command);
        self.host = None;
        self.tries.fallback = None;
        self.tries.forgive();
    }
}

impl Tries {
    /// Forgets the restarts of the agent that is at work.
    pub(crate) fn reset_restarts(&mut self) {
        self.without_progress = 0;
        self.restarts = 0;
        self.question = None;
        self.follows_memory_limit = false;
    }

    /// Forgets every count, as when a person asks for another try.
    pub(crate) fn forgive(&mut self) {
        self.reset_restarts();
        self.excused = 0;
        self.given_up.clear();
    }
}

/// The bound on tries that count as no restart.
pub const MOST_EXCUSED: u32 = 100;
