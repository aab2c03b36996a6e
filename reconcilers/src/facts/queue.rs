//! What is remembered and observed of landing. What the ledger holds is a stored format.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Proof;
use crate::manifest::Argv;
use crate::names::{Branch, CommitId, GateName, ShortCommit, TaskDigest};

/// Checks by their gates, with their placeholders unfilled.
pub type Checks = BTreeMap<GateName, Argv>;

/// A commit that holds a workspace's work. It is recorded before the push, so it counts only while
/// that commit is in the source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Landing {
    /// The workspace's HEAD at the time.
    pub head: CommitId,
    /// The commit of the source, and how it came about.
    pub proof: Proof,
    /// The source's commit before it, if the queue pushed it.
    #[serde(default)]
    pub onto: Option<CommitId>,
    /// The value of `merged_as`, if a person declared this landing.
    #[serde(default)]
    pub merged_as: Option<ShortCommit>,
}

/// Why the queue rejected a workspace. It applies until there is a new commit, a new `done` or a
/// change of checks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setback {
    /// The commit that was tried.
    pub head: CommitId,
    /// The time of the `done` that asked for the try, in milliseconds.
    pub answers: Option<i64>,
    /// The checks at the time.
    pub checks: Checks,
    /// What kind of trouble it was.
    pub cause: Cause,
    /// The trouble in one line.
    pub message: String,
    /// Where the whole output is.
    pub log: Option<PathBuf>,
    /// How many tries in a row have failed, this one included.
    pub count: u32,
}

/// The kinds of [`Setback`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A check fails once its work is merged in.
    Check,
    /// Its work does not merge.
    Conflict,
    /// Something in its history or its change stands against it.
    Objection,
    /// The workspace that it is stacked on has been revised.
    Parent,
    /// The reviewer has failed it.
    Reviewer,
    /// It passes the checks only with its own version of files that say how they run.
    Pinned,
    /// A hook refuses the message that has this title in it.
    Title(String),
    /// The repository's hooks, or its remote, refuse this work and would take other work.
    Refusal,
    /// The source fails its checks at this commit, and this work does not fix it. The workspace is
    /// not to blame.
    Base(CommitId),
    /// The forge refuses to open or merge its pull request, or its branch there is somebody else's.
    Forge,
}

/// A source that fails a check by itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailingBase {
    /// The tip that was checked.
    pub commit: CommitId,
    /// The checks at the time.
    pub checks: Checks,
    /// Which one failed, and how.
    pub message: String,
    /// Where the whole output is.
    pub log: PathBuf,
}

/// Work that runs outside the apply lock, because it may take long.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LongJob {
    /// The queue of the whole project.
    Queue,
    /// The checks in one workspace's own worktree.
    Checks(Branch),
    /// The review of one workspace's change.
    Review(Branch),
    /// The scripts that set one workspace up or tear it down.
    Setup(Branch),
}

/// For each workspace that a source's history names in a trailer, its landings, newest first.
pub type Trailers = BTreeMap<Branch, Vec<Trailed>>;

/// A commit whose trailers name a task.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Trailed {
    /// The commit.
    pub commit: CommitId,
    /// The digest of the task's prompt.
    pub digest: TaskDigest,
    /// The task's `attempt`.
    pub attempt: u32,
    /// The commit that `git revert` has made of it, unless that was reverted in turn.
    pub reverted_by: Option<CommitId>,
}
