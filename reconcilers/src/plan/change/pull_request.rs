//! Changes to a pull request, other than the steps of a landing.

use std::path::PathBuf;

use serde::Serialize;

use crate::facts::pull_request::view::News;
use crate::names::{Branch, CommitId, RemoteName, WorkspaceId};

/// The workspace whose pull request is meant, and where its work goes.
#[derive(Debug, Clone, Serialize)]
pub struct PullRequestOf {
    /// The workspace's branch.
    pub branch: Branch,
    /// Its folder.
    pub path: PathBuf,
    /// The branch that its work lands on.
    pub source: Branch,
    /// The remote that it is pushed to.
    pub remote: RemoteName,
}

/// Closes a pull request whose work is called off, if it is still open.
#[derive(Debug, Clone, Serialize)]
pub struct ClosePullRequest {
    /// Whose it is.
    #[serde(flatten)]
    pub of: PullRequestOf,
    /// Its address, unless a crash has hidden it.
    pub url: Option<String>,
}

/// Keeps the forge from merging a pull request by itself, and mails its news. Each part is safe to
/// repeat.
#[derive(Debug, Clone, Serialize)]
pub struct UpdatePullRequest {
    /// Whose it is.
    #[serde(flatten)]
    pub of: PullRequestOf,
    /// Its address.
    pub url: String,
    /// Whether to turn its auto-merge off.
    #[serde(skip)]
    pub disarm: bool,
    /// Whether to take it out of the merge queue.
    #[serde(skip)]
    pub dequeue: bool,
    /// What to mail.
    #[serde(skip)]
    pub news: Vec<News>,
    /// The workspace's ids in the mesh.
    #[serde(skip)]
    pub ids: Vec<WorkspaceId>,
}

/// What a landing by pull request does once the checks have passed.
#[derive(Debug, Clone, PartialEq)]
pub enum PullStep {
    /// It pushes the work, and opens or updates the pull request.
    Publish,
    /// It merges the pull request at this commit.
    Merge(CommitId),
}
