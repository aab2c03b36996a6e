//! hiveform's own memory of each workspace. These are stored formats: a new field needs a default.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::facts::Session;
use crate::facts::{Landing, Proof, Proposal, Review, Setback};
use crate::manifest::Argv;
use crate::names::{Branch, BuilderId, CommitId, GateName, TaskDigest, VariableName, WorkspaceId};

/// The record of each workspace, by its branch.
pub type Ledger = BTreeMap<Branch, Record>;

/// What hiveform remembers of one workspace.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The id that hiveform gave it. It stays when its branch or its path changes.
    pub key: Option<WorkspaceId>,
    /// The ids of earlier tasks that had the same branch and path.
    pub earlier_ids: Vec<WorkspaceId>,
    /// The branches that it has had before.
    pub former_names: Vec<Branch>,
    pub path: PathBuf,
    pub source: Option<Branch>,
    /// The sources that it has had before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_sources: Vec<Branch>,
    pub fork: Option<CommitId>,
    /// The newest commit that is known to be the branch's own work.
    pub own_work: Option<CommitId>,
    /// The digest of its prompt, which tells a new task under the same name from this one.
    pub task: Option<TaskDigest>,
    pub created_at: Option<Timestamp>,
    pub created_by: Option<ApplyId>,
    /// Present until every step of the create is done.
    pub creating: Option<Creating>,
    pub session: Session,
    pub ports: BTreeMap<VariableName, u16>,
    pub checks: BTreeMap<GateName, Run>,
    /// The last run of a `land` command.
    pub land: Option<Run>,
    /// Oldest first.
    pub landings: Vec<Landing>,
    pub setback: Option<Setback>,
    pub proposal: Option<Proposal>,
    /// The commit at which a person approved each manual gate.
    pub approvals: BTreeMap<GateName, CommitId>,
    /// The changes that a person has approved or rejected.
    pub review: Review,
    /// What its agent said with its last `done`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The latest archive. It is kept after a restore, so that the workspace is not archived again
    /// at the same commit.
    pub archived: Option<Retirement>,
    /// The tip at which it was finished, and the proof.
    pub finished: Option<(CommitId, Proof)>,
    /// hiveform moved its worktree to the trash.
    pub deleted: bool,
}

impl Record {
    /// Records a landing that is about to be pushed. Earlier ones are dropped, except those of the
    /// same HEAD, the one at `since`, and those that a person declared.
    pub fn add_landing(&mut self, landing: Landing, since: Option<&CommitId>) {
        self.landings.retain(|it| {
            it.head == landing.head || Some(&it.head) == since || it.merged_as.is_some()
        });
        self.own_work = Some(landing.head.clone());
        self.landings.push(landing);
        // Each refused push adds a landing, so the list needs a bound.
        if self.landings.len() > 8 {
            self.landings.remove(self.landings.len() - 4);
        }
    }
    /// Whether a create that is under way has done `step`.
    pub fn is_past(&self, step: Step) -> bool {
        self.creating.as_ref().is_some_and(|creating| creating.done.contains(&step))
    }
}

/// The progress of a create that has not finished.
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
    /// That error.
    pub cause: Option<String>,
}

/// The steps of a create that must not be repeated. The others are harmless to repeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The worktree's files were checked out.
    Checkout,
    /// `setup.run` succeeded.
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
    /// The time of the `done` that asked for it, in milliseconds. A later `done` asks for another
    /// run.
    #[serde(default)]
    pub answers: Option<i64>,
    #[serde(default)]
    pub ended: Option<Timestamp>,
}

impl Run {
    /// The run that follows `earlier`, the last one of the same check or `land`.
    pub fn after(
        earlier: Option<&Self>,
        head: &CommitId,
        command: &Argv,
        failure: Option<String>,
        log: PathBuf,
    ) -> Self {
        let earlier_runs =
            earlier.filter(|it| it.head == *head).map_or(0, |it| it.earlier_runs + 1);
        Self {
            head: head.clone(),
            command: command.clone(),
            failure,
            log,
            earlier_runs,
            overtaken: false,
            answers: None,
            ended: None,
        }
    }

    /// This run of a check, given that HEAD moved to `now` while it ran. The first time, the agent
    /// may just have committed. The second time in a row, the check itself must be committing and
    /// would run for ever, so it fails at `now`.
    pub fn overtaken_at(self, now: &CommitId, earlier: Option<&Self>) -> Self {
        let moved = "HEAD moved while it ran";
        let (head, failure) = match earlier.is_some_and(|it| it.overtaken) {
            true => (now, format!("{moved} again, and a check must not commit")),
            false => (&self.head, moved.into()),
        };
        Self {
            overtaken: true,
            answers: self.answers,
            ..Self::after(earlier, head, &self.command, Some(failure), self.log.clone())
        }
    }
}

/// The record of one archive of a workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retirement {
    pub head: Option<CommitId>,
    /// Whether the archive has finished. It is false from just before the first step until after
    /// the last.
    pub complete: bool,
    /// When this was recorded. An archive with a later time is a different one.
    pub at: Timestamp,
    /// Present if `setup.teardown` failed at this archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_teardown: Option<FailedTeardown>,
}

impl Retirement {
    /// A record that is made at the time `at`.
    pub fn new(head: Option<CommitId>, complete: bool, at: Timestamp) -> Self {
        Self { head, complete, at, failed_teardown: None }
    }
}

/// A run of `setup.teardown` that failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedTeardown {
    /// The script as it was then.
    pub script: String,
    /// How it failed.
    pub failure: String,
    /// Its output.
    pub log: PathBuf,
}

/// An apply's number in the project's history.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ApplyId(pub u32);

impl fmt::Display for ApplyId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The number of an entry in the trash.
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

/// How far a worktree's move into or out of the trash has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrashState {
    /// It is being moved into the trash.
    Entering,
    /// It is in the trash.
    Kept,
    /// It is being restored.
    Leaving,
    /// It is being deleted for good.
    Emptying,
}
