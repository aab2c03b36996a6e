//! A workspace's agent: what the ledger remembers of it, and what shows that it is at work.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::manifest::Argv;
use crate::names::CommitId;

/// The agent of one workspace. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// The approved program, with its arguments.
    pub command: Option<Argv>,
    /// The approved command that starts it in the background.
    pub launch: Option<Argv>,
    state: SessionState,
    /// For the next start only, after the agent's own.
    next_arguments: Vec<String>,
    /// How often it was started again at this commit.
    restarts: (Option<CommitId>, u8),
}

/// How the last attempt to start an agent went.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    /// No attempt is known.
    #[default]
    Unstarted,
    /// `launch` was started, and was not seen to succeed.
    Launching,
    /// The program could not be run, for this reason. Under a launcher, nobody saw that.
    Failed(String),
    /// It became this process.
    Started(AgentProcess),
}

impl Session {
    /// An agent that is still to be started.
    pub fn of(command: Argv) -> Self {
        Self { command: Some(command), ..Self::default() }
    }

    /// How the last attempt to start it went.
    pub fn state(&self) -> &SessionState {
        &self.state
    }

    /// The process that it last became, which may have ended.
    pub fn process(&self) -> Option<&AgentProcess> {
        match &self.state {
            SessionState::Started(process) => Some(process),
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

    /// Notes the agent's process, and gives the arguments that were left for this start.
    pub fn start(&mut self, process: AgentProcess) -> Vec<String> {
        self.state = SessionState::Started(process);
        std::mem::take(&mut self.next_arguments)
    }

    /// Notes that the program could not be run. With no cause, that is no finding.
    pub fn fail(&mut self, cause: Option<String>) {
        self.state = cause.map_or(SessionState::Unstarted, SessionState::Failed);
    }

    /// How often it was started again since `head` was committed.
    pub fn restarts_at(&self, head: Option<&CommitId>) -> u8 {
        if self.restarts.0.as_ref() == head { self.restarts.1 } else { 0 }
    }

    /// Counts one more restart at `head`.
    pub fn count_restart(&mut self, head: Option<&CommitId>) {
        self.restarts = (head.cloned(), self.restarts_at(head).saturating_add(1));
    }

    /// Leaves arguments for the next start alone.
    pub fn prepare(&mut self, arguments: Vec<String>) {
        self.next_arguments = arguments;
    }
}

/// The process that `hiveform start` became. Its start time tells it from a later user of the pid.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AgentProcess {
    /// Its process id.
    pub pid: u32,
    /// When it began.
    pub started: Timestamp,
    /// The file name of the agent's program.
    pub name: String,
}

/// The signs of an agent's life, over all of its ids.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct AgentSigns {
    /// Its last heartbeat.
    pub heartbeat: Option<Timestamp>,
    /// When its host last wrote to a transcript.
    pub transcript: Option<Timestamp>,
    /// Its recorded process has ended, and no other of that name runs in the worktree.
    pub has_exited: bool,
}
