//! The action that runs a review.

use std::path::PathBuf;

use serde::Serialize;

use crate::facts::{ChangeQuestion, Checks, Reviewed, Round};
use crate::manifest::policy::{Prompt, Reviewer};
use crate::manifest::{Interval, MemorySize};
use crate::names::{Branch, CommitId, FilePattern, WorkspaceId};

/// Has the reviewer judge a workspace's change. The reviewer outlives a crash, and the same action
/// then takes its verdict.
#[derive(Debug, Clone, Serialize)]
pub struct RunReview {
    /// The workspace.
    pub branch: Branch,
    /// Its worktree, which the reviewer never sees.
    pub path: PathBuf,
    /// The branch that its work lands on.
    pub source: Branch,
    /// Its tip.
    pub head: CommitId,
    /// `[gates.reviewer]`.
    pub reviewer: Reviewer,
    /// The checks that the reviewer may run.
    pub checks: Checks,
    /// `setup.run`, which comes first.
    pub run: Option<String>,
    /// How long the reviewer may take.
    pub timeout: Interval,
    /// The task's `memory_limit`.
    pub memory_limit: Option<MemorySize>,
    /// What the verdict will be bound to.
    #[serde(skip)]
    pub of: Reviewed,
    /// How the work is merged.
    #[serde(skip)]
    pub question: ChangeQuestion,
    /// The rounds that this one follows on, oldest first.
    #[serde(skip)]
    pub earlier: Vec<Round>,
    /// The task's title.
    #[serde(skip)]
    pub title: Option<String>,
    /// The task's text.
    #[serde(skip)]
    pub task: Option<Prompt>,
    /// The only files that the task may change.
    #[serde(skip)]
    pub scope: Option<Vec<FilePattern>>,
    /// What its agent said of the work.
    #[serde(skip)]
    pub summary: Option<String>,
    /// The protected and pinned files that it changes.
    #[serde(skip)]
    pub held: Vec<String>,
    /// The time of the `done` that asks for it, in milliseconds.
    #[serde(skip)]
    pub done_at: Option<i64>,
    /// The workspace's ids in the mesh.
    #[serde(skip)]
    pub ids: Vec<WorkspaceId>,
}
