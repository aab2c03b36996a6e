//! What is inside a worktree.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Work that exists only in one worktree, or something else that stands in the way of deleting it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Obstacle {
    pub class: ObstacleClass,
    /// The file, commit, operation, process or lock reason.
    pub name: String,
}

/// The kinds of [`Obstacle`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObstacleClass {
    /// A tracked file that is edited, staged, deleted or in conflict.
    Modified,
    Untracked,
    /// An edit that `assume-unchanged` or `skip-worktree` hides from `git status`.
    HiddenEdit,
    /// A paused rebase, merge, cherry-pick, revert, `am` or bisect.
    Operation,
    /// A commit that only this worktree's HEAD or its own refs reach.
    DetachedCommit,
    NestedRepository,
    Submodule,
    /// The worktree is locked with `git worktree lock`.
    Locked,
    /// A process is using the worktree.
    Process,
}

/// What a worktree holds, as far as deleting it is concerned.
#[derive(Debug, Clone, PartialEq, Default, Deserialize)]
#[serde(default)]
pub struct Contents {
    pub obstacles: Vec<Obstacle>,
    /// The total size of the worktree's files.
    pub bytes: u64,
    /// The part of `bytes` that is disposable, and so is freed at once.
    pub disposable_bytes: u64,
    /// Ignored files and folders that the trash would keep.
    pub ignored: Vec<PathBuf>,
}
