//! Changes to the mesh store and its ids.

use std::path::PathBuf;

use serde::Serialize;

use crate::names::{Branch, CommitId, WorkspaceId};

/// Builds a database beside the journal, which stays, and switches to it with one rename.
#[derive(Debug, Clone, Serialize)]
pub struct Migrate {}

/// Rewrites the summary file from the store.
#[derive(Debug, Clone, Serialize)]
pub struct RefreshSummary {}

/// Saves the unread rows to a file, and then counts them as read. The rows stay.
#[derive(Debug, Clone, Serialize)]
pub struct Reap {
    pub id: WorkspaceId,
    /// The partition's length, so that mail that came after the plan is not reaped unseen.
    pub rows: u64,
    /// Whether it is on the roster, and is archived afterwards.
    pub retire: bool,
}

/// Repairs the records of one id. Every repair is safe to repeat.
#[derive(Debug, Clone, Serialize)]
pub struct Repair {
    pub id: WorkspaceId,
    pub remedy: Remedy,
}

/// How to repair an id whose records disagree.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// Archives it, unless it has unread mail.
    Retire,
    /// Makes its row and its descriptor agree that it is open.
    Register,
}

/// Makes the registry agree with the DevSwarm app. It changes nothing in the app or in git, keeps
/// all mail, and is safe to repeat.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Align {
    pub enrol: Vec<Enrol>,
    /// Ids whose workspace the app has archived or deleted.
    pub retire: Vec<WorkspaceId>,
}

/// A workspace that is open in the app, and has no open id.
#[derive(Debug, Clone, Serialize)]
pub struct Enrol {
    pub branch: Branch,
    pub path: PathBuf,
    pub ids: Vec<WorkspaceId>,
    /// Its commit, if a person has restored it in the app.
    #[serde(skip)]
    pub restored_at: Option<CommitId>,
}
