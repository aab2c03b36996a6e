//! hiveform's own memory of each workspace. These are stored formats: a new field needs a default.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::facts::{AgentProcess, Proof};
use crate::manifest::Argv;
use crate::names::{Branch, BuilderId, CommitId, GateName, TaskDigest, VariableName};

pub type Ledger = BTreeMap<Branch, Record>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub path: PathBuf,
    pub source: Option<Branch>,
    pub fork: Option<CommitId>,
    /// The newest commit that is known to be the branch's own work.
    pub own_work: Option<CommitId>,
    /// The digest of its prompt, which tells a new task under the same name from this one.
    pub task: Option<TaskDigest>,
    pub created_at: Option<Timestamp>,
    pub created_by: Option<ApplyId>,
    /// Present until every step of the create is done.
    pub creating: Option<Creating>,
    pub agent: Option<Argv>,
    /// The approved command that launched its agent.
    pub launch: Option<Argv>,
    /// For the next `start` only, after the agent's own.
    pub next_arguments: Vec<String>,
    /// How often its agent was recovered at this commit.
    pub recoveries: (Option<CommitId>, u8),
    /// `launch` was started, and was not seen to succeed.
    pub launch_in_doubt: bool,
    /// Why the last `start` could not run the agent. Under a launcher, nobody saw that.
    pub start_failure: Option<String>,
    pub process: Option<AgentProcess>,
    pub ports: BTreeMap<VariableName, u16>,
    pub checks: BTreeMap<GateName, Run>,
    pub land: Option<Run>,
    /// The latest archive. It stays after a restore, which is how a restore sticks.
    pub archived: Option<Retirement>,
    /// The tip at which it was finished, and the proof.
    pub finished: Option<(CommitId, Proof)>,
    /// hiveform moved its worktree to the trash.
    pub deleted: bool,
}

impl Record {
    /// Whether a create that is under way has done `step`.
    pub fn is_past(&self, step: Step) -> bool {
        self.creating.as_ref().is_some_and(|creating| creating.done.contains(&step))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Creating {
    /// Whether the local branch was there before.
    pub existing_branch: bool,
    /// The unusual start that was approved for it.
    pub from: Option<String>,
    pub done: BTreeSet<Step>,
    /// The last attempt ended in an error, and not in a crash.
    pub failed: bool,
}

/// The steps of a create that must not be repeated. The others are harmless to repeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Checkout,
    Run,
    /// A person started the agent before the create was complete.
    Agent,
}

/// One run of a check or of `land`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub head: CommitId,
    pub command: Argv,
    /// How it failed, if it did.
    pub failure: Option<String>,
    pub log: PathBuf,
    /// How many runs at this commit came before it.
    #[serde(default)]
    pub earlier_runs: u32,
    /// The branch gained work while it ran.
    #[serde(default)]
    pub overtaken: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retirement {
    pub head: Option<CommitId>,
    /// False from just before the first step until just after the last.
    pub complete: bool,
}

/// An apply's number in the project's history.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ApplyId(pub u32);

impl fmt::Display for ApplyId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrashId(pub u32);

/// A deleted worktree that can still be brought back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trashed {
    pub branch: Branch,
    pub path: PathBuf,
    /// The branch's tip, which the files and the index belong to.
    pub tip: Option<CommitId>,
    /// The app's workspace that it was.
    pub builder: Option<BuilderId>,
    pub at: Timestamp,
    /// The apply that deleted it.
    pub apply: ApplyId,
    pub bytes: u64,
    pub state: TrashState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrashState {
    Entering,
    Kept,
    Leaving,
    Emptying,
}
