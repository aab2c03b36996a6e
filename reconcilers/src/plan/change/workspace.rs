//! Changes to a workspace.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize, Serializer};

use crate::names::{
    Branch, BuilderId, CommitId, GateName, InnerPath, RemoteName, TaskDigest, VariableName,
    WorkspaceId, sha256_hex,
};

use super::PullStep;
use crate::facts::{Approval, ChangeQuestion, Checks, Proof, TrashId};
use crate::landing_rules::{Candidate, Objection};
use crate::manifest::policy::{Prompt, is_first_attempt};
use crate::manifest::{Argv, Interval, LandWith};

/// Creates a workspace. After a crash, the same create is planned again and resumes from the steps
/// in the ledger.
#[derive(Debug, Clone, Serialize)]
pub struct Create {
    pub branch: Branch,
    /// Whether the DevSwarm app makes it. The app chooses the path, which is then empty.
    pub in_app: bool,
    pub path: PathBuf,
    pub source: Branch,
    pub remote: Option<RemoteName>,
    pub existing_branch: bool,
    /// The starting point, if it is neither the source nor the local branch. It is part of the
    /// approval, so that a fetch cannot change it unseen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    pub title: Option<String>,
    pub agent: Argv,
    #[serde(serialize_with = "as_digest")]
    pub prompt: Option<Prompt>,
    /// The manifest's `attempt`.
    #[serde(skip_serializing_if = "is_first_attempt")]
    pub attempt: u32,
    /// Whether it starts the task afresh, in place of work that there was.
    #[serde(skip)]
    pub is_new_attempt: bool,
    /// The worktree of that work. Its files are committed, and it goes to the trash whole.
    #[serde(skip)]
    pub replaces: Option<Delete>,
    pub include: Vec<PathBuf>,
    pub ports: Vec<VariableName>,
    pub run: Option<String>,
    pub timeout: Interval,
    pub launch: Option<Argv>,
    /// hiveform runs its agent, which is an action of its own.
    #[serde(skip)]
    pub is_managed: bool,
    /// The exact commit to start from. It is not part of the approval, because an apply fetches
    /// first.
    #[serde(skip)]
    pub start: Start,

    /// Notes about the starting point that might surprise a person.
    #[serde(skip)]
    pub remarks: Vec<String>,
    /// The ids of earlier workspaces at this path, whose mail and gates it must not inherit.
    #[serde(skip)]
    pub earlier_ids: Vec<WorkspaceId>,
}

/// Serialises a prompt as its digest, since prompts are long and plans are shared.
fn as_digest<S: Serializer>(prompt: &Option<Prompt>, serializer: S) -> Result<S::Ok, S::Error> {
    prompt.as_ref().map(|prompt| format!("sha256:{}", sha256_hex(&*prompt.0))).serialize(serializer)
}

/// Carries a workspace's records over to its new branch or path. The ledger is written last, so
/// after a crash the same move is planned again.
#[derive(Debug, Clone, Serialize)]
pub struct Move {
    pub branch: Branch,
    pub path: PathBuf,
    pub old_branch: Option<Branch>,
    pub old_path: PathBuf,
    /// Whether `renamed_from` asks for it, so that git's branch may still have to be renamed.
    pub is_declared: bool,
    #[serde(skip)]
    pub ids: Vec<WorkspaceId>,
}

/// Where the worktree's first commit comes from.
#[derive(Debug, Clone, PartialEq)]
pub enum Start {
    /// A new branch.
    Fork {
        commit: CommitId,
        /// The name of the branch that is at that commit.
        from: String,
        base: ForkBase,
        /// The name under which the branch of an earlier attempt is kept.
        sets_aside: Option<Branch>,
    },
    LocalBranch {
        own_work: Option<CommitId>,
    },
    RemoteBranch {
        remote: RemoteName,
        tip: CommitId,
        own_work: Option<CommitId>,
    },
    /// An earlier attempt added the worktree.
    Resume,
}

/// What a new branch builds on.
#[derive(Debug, Clone, PartialEq)]
pub enum ForkBase {
    /// A copy of its source.
    Source,
    /// The workspace that it is stacked on.
    Parent,
    /// That workspace, whose change this is, merged with the source.
    ParentAndSource(Box<ChangeQuestion>),
}

/// Brings an open workspace in line with the manifest. Each part is safe to repeat.
#[derive(Debug, Clone, Serialize)]
pub struct Update {
    pub branch: Branch,
    pub path: PathBuf,
    pub builder: Option<BuilderId>,
    pub title: Option<Retitle>,
    pub source: Option<NewSource>,
    pub agent: Option<Argv>,
    /// A new prompt. Its agent is told, and `done` and approvals are taken back.
    #[serde(serialize_with = "as_digest", skip_serializing_if = "Option::is_none")]
    pub prompt: Option<Prompt>,
    pub include: Vec<PathBuf>,
    /// Whether an interrupted copy has left files behind. Every update removes them.
    #[serde(skip)]
    pub copy_cut_short: bool,
    pub ports: Vec<VariableName>,
    #[serde(skip)]
    pub ids: Vec<WorkspaceId>,
}

/// A workspace's title, before and after.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retitle {
    pub from: Option<String>,
    pub to: Option<String>,
}

/// The branch that the app records as a workspace's base. No commit moves.
#[derive(Debug, Clone, Serialize)]
pub struct NewSource {
    pub from: Option<Branch>,
    pub to: Branch,
}

/// Runs a workspace's checks. A check that a crash interrupted has no result, and runs again.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub branch: Branch,
    pub path: PathBuf,
    pub source: Branch,
    pub head: CommitId,
    pub checks: BTreeMap<GateName, Argv>,
    /// The same commands with their placeholders unfilled, which is how the ledger identifies them.
    #[serde(skip)]
    pub as_written: Checks,
    /// The time of the `done` that asks for it.
    #[serde(skip)]
    pub answers: Option<i64>,
    pub timeout: Interval,
    /// Whether HEAD is the branch's own work. The ledger records this, since a reflog expires and a
    /// merged branch's history does not show it.
    #[serde(skip)]
    pub head_is_own_work: bool,
    #[serde(skip)]
    pub ids: Vec<WorkspaceId>,
}

/// Lands a workspace's work. An apply fetches first, so a land that a crash interrupted runs again
/// only if it did not merge.
#[derive(Debug, Clone, Serialize)]
pub struct Land {
    pub branch: Branch,
    pub path: PathBuf,
    pub source: Branch,
    pub remote: Option<RemoteName>,
    pub head: CommitId,
    pub command: LandWith,
    pub timeout: Interval,
    /// What must pass on the merge result.
    #[serde(skip_serializing_if = "Checks::is_empty")]
    pub checks: Checks,
    /// What must pass on the merge result that first holds its work.
    #[serde(skip_serializing_if = "Checks::is_empty")]
    pub own_checks: Checks,
    /// `setup.run`, which comes before the checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    #[serde(skip)]
    pub ids: Vec<WorkspaceId>,
    #[serde(skip)]
    pub title: Option<String>,
    #[serde(skip)]
    pub task: TaskDigest,
    /// The manifest's `attempt` for this work.
    #[serde(skip)]
    pub attempt: u32,
    /// The task's landings, newest first, if this takes them back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reverts: Vec<CommitId>,
    /// The time of the `done` that asks for it, which is its place in the queue.
    #[serde(skip)]
    pub answers: Option<i64>,
    /// The task's text, for a pull request.
    #[serde(skip)]
    pub prompt: Option<Prompt>,
    /// What its agent said of the work.
    #[serde(skip)]
    pub summary: Option<String>,
    /// The HEAD that it last landed at.
    #[serde(skip)]
    pub since: Option<CommitId>,
    /// What is merged, and how the result is judged.
    #[serde(skip)]
    pub candidate: Candidate,
    /// What stands against it. If anything does, it is sent back.
    #[serde(skip)]
    pub objections: Vec<Objection>,
    /// The workspaces that must land before it.
    #[serde(skip)]
    pub waits_for: Vec<Branch>,
    /// Whether it may land only as the change that a person approved.
    #[serde(skip)]
    pub needs_approval: bool,
    /// The only change that it may land as, if there is a reviewer.
    #[serde(skip)]
    pub reviewed: Option<Approval>,
    /// Whether its own agent has asked for it with `hiveform merge`, and waits for the answer.
    #[serde(skip)]
    pub is_requested: bool,
    /// Whether the DevSwarm app runs `command`.
    #[serde(skip)]
    pub in_app: bool,
    /// Whether it was already tried alone on this failing base, and did not fix it.
    #[serde(skip)]
    pub is_held: bool,
    /// Present if it lands by a pull request.
    #[serde(skip)]
    pub pull_step: Option<PullStep>,
}

impl Land {
    /// The project's checks, and then the task's own.
    pub fn all_checks(&self) -> impl Iterator<Item = (&GateName, &Argv)> {
        self.checks.iter().chain(&self.own_checks)
    }
}

/// Archives a workspace. It is planned again until its last step is done, and every step is safe to
/// repeat.
#[derive(Debug, Clone, Serialize)]
pub struct Archive {
    pub branch: Branch,
    pub path: PathBuf,
    /// The tip and its proof, when it is archived for being finished.
    pub finished: Option<(CommitId, Proof)>,
    pub builder: Option<BuilderId>,
    /// `setup.teardown`. Like `run`, it is repeated if a crash cuts it short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub teardown: Option<String>,
    #[serde(skip)]
    pub head: Option<CommitId>,
    #[serde(skip)]
    pub ids: Vec<WorkspaceId>,
}

/// Brings a workspace back from the archive, the trash or both.
#[derive(Debug, Clone, Serialize)]
pub struct Restore {
    pub branch: Branch,
    pub path: PathBuf,
    /// Brings the worktree back from the trash.
    pub from_trash: Option<TrashId>,
    /// Puts it back on the roster.
    pub reopen: bool,
    /// Whether the restore keeps it from being archived again at this commit.
    #[serde(skip)]
    pub sticks: bool,
    #[serde(skip)]
    pub ids: Vec<WorkspaceId>,
}

/// Moves a worktree to the trash. Its branch stays.
#[derive(Debug, Clone, Serialize)]
pub struct Delete {
    pub branch: Branch,
    pub path: PathBuf,
    pub tip: Option<CommitId>,
    pub builder: Option<BuilderId>,
    pub disposable: Vec<InnerPath>,
    /// The trash entry of an earlier attempt that a crash cut short.
    #[serde(skip)]
    pub resumes: Option<TrashId>,
    /// What the trash will hold.
    #[serde(skip)]
    pub bytes: u64,
}

/// Deletes a worktree's disposable paths for good.
#[derive(Debug, Clone, Serialize)]
pub struct ClearCaches {
    /// The worktree.
    pub path: PathBuf,
    /// `project.disposable`.
    pub disposable: Vec<InnerPath>,
}
