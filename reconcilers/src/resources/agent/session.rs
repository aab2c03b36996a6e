//! A workspace's agent: what the ledger remembers of it, and what shows that it is at work.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::facts::TokenCount;
use crate::manifest::Argv;
use crate::manifest::LaunchMethod;
use crate::names::CommitId;
use crate::plan::change::{Call, Grant};

/// The agent of one workspace. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// The approved program, with its arguments.
    pub command: Option<Argv>,
    /// The approved command that starts it in the background.
    pub launch: Option<Argv>,
    state: SessionState,
    /// Instructions that apply to the next start only.
    next: Order,
    /// hiveform runs it, whether or not the manifest declares its workspace.
    pub is_managed: bool,
    /// It was given a prompt when its workspace was made.
    pub has_task: bool,
    /// The conversation that hiveform began for it.
    pub conversation: Option<String>,
    /// Its last start or wake.
    pub prompted: Prompted,
    /// How often it was started again in all.
    pub restarts_in_all: u32,
    /// Its tokens, as far as they have been counted.
    pub tokens: TokenCount,
    /// A commit, and how often the agent was started again at that commit.
    restarts: (Option<CommitId>, u8),
}

/// How the next `hiveform start` is to run the agent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    /// More arguments, after the agent's own.
    pub arguments: Vec<String>,
    /// The conversation to go on with.
    pub resume: Option<String>,
    /// It gets no terminal.
    pub is_headless: bool,
    /// How hiveform runs it. This field and those below are set only if hiveform runs the agent
    /// itself.
    pub launch: Option<LaunchMethod>,
    /// What it may do unasked.
    pub grant: Option<Grant>,
    /// What it is told.
    pub prompt: Option<String>,
    /// The file that more of its variables come from.
    pub env_file: Option<String>,
}

/// A start or a wake of an agent that hiveform runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prompted {
    /// None if there never was one.
    pub at: Option<Timestamp>,
    /// It was a wake of a process that ran already.
    pub is_wake: bool,
    /// Whether the agent was given any text.
    pub has_text: bool,
    /// The row of the newest message that it has been told of.
    pub mail: Option<i64>,
    /// How long it had worked before.
    pub worked_seconds: i64,
    /// How many failed landings a person has seen before letting the agent go on. These no longer
    /// count against it.
    pub forgiven: u32,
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
    /// The program could not be run, for this reason. It is recorded because a launcher hides the
    /// error.
    Failed(String),
    /// It became this process.
    Started(AgentProcess),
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

    /// How the last attempt to start it went.
    pub fn state(&self) -> &SessionState {
        &self.state
    }

    /// The process that was last recorded for it, which may have ended.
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

    /// Notes the agent's process, and gives the order that was left for this start.
    pub fn start(&mut self, process: AgentProcess) -> Order {
        self.state = SessionState::Started(process);
        std::mem::take(&mut self.next)
    }

    /// What was left for the next start.
    pub fn order(&self) -> &Order {
        &self.next
    }

    /// Notes a start or a wake that is about to happen.
    pub fn note_call(&mut self, call: &Call, now: Timestamp, has_text: bool) {
        self.restarts_in_all += u32::from(
            call.restarts.1 > self.restarts_at(call.restarts.0.as_ref()) && !call.note.is_wake,
        );
        (self.restarts, self.prompted) =
            (call.restarts.clone(), Prompted { at: Some(now), has_text, ..call.note.clone() });
    }

    /// Notes that hiveform has stopped it. Its work up to now counts, and its restarts no longer do.
    pub fn note_stop(&mut self, now: Timestamp, worked_seconds: i64) {
        (self.state, self.restarts) = (SessionState::Unstarted, Default::default());
        (self.prompted.at, self.prompted.worked_seconds) = (Some(now), worked_seconds);
    }

    /// Notes that the program could not be run. Without a cause, the session reads as unstarted and
    /// no finding is reported.
    pub fn fail(&mut self, cause: Option<String>) {
        self.state = cause.map_or(SessionState::Unstarted, SessionState::Failed);
    }

    /// How often it was started again since `head` was committed.
    pub fn restarts_at(&self, head: Option<&CommitId>) -> u8 {
        if self.restarts.0.as_ref() == head { self.restarts.1 } else { 0 }
    }

    /// Gives it another program, which has not failed yet.
    pub fn replace_command(&mut self, command: Argv) {
        (self.command, self.restarts) = (Some(command), Default::default());
    }

    /// Counts one more restart at `head`.
    pub fn count_restart(&mut self, head: Option<&CommitId>) {
        self.restarts = (head.cloned(), self.restarts_at(head).saturating_add(1));
    }

    /// Stores an order that applies only to the next start.
    pub fn prepare(&mut self, order: Order) {
        self.next = order;
    }
}

/// The agent's process, which replaced `hiveform start`. Its start time distinguishes it from a
/// later process with the same pid.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AgentProcess {
    /// Its process id.
    pub pid: u32,
    /// When it began.
    pub started: Timestamp,
    /// The file name of the agent's program.
    pub name: String,
    /// How hiveform runs it. None if a person or a `launch` command started it.
    #[serde(default)]
    pub launch: Option<LaunchMethod>,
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
