//! How workspaces compare with their source, and with each other.

use schemars::JsonSchema;
use serde::Serialize;

use crate::names::CommitId;

/// A workspace's commits.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Work {
    /// The last of them.
    pub tip: CommitId,
    /// An earlier tip that has landed.
    pub since: Option<CommitId>,
    /// The commit that it was made from.
    pub fork: Option<CommitId>,
}

/// A workspace beside its source.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Comparison {
    /// How many of its commits are still to land.
    pub ahead: usize,
    /// How many commits of the source it lacks.
    pub behind: usize,
    /// The size of its work.
    pub diff: DiffSize,
}

/// The size of a diff.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct DiffSize {
    /// How many files it changes. A rename counts as two.
    pub files: usize,
    /// How many lines it adds.
    pub added: usize,
    /// How many lines it removes.
    pub removed: usize,
}

/// The files that conflict, each with the index of the other workspace. None stands for the source.
pub type Clashes = Vec<(Option<usize>, Vec<String>)>;
