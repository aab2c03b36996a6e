//! What the DevSwarm app says about the project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Fact;
use crate::names::{Branch, WorkspaceId};

/// One repository in the app's database.
#[derive(Debug, Clone, PartialEq)]
pub struct App {
    pub repository: String,
    /// The row of the main checkout.
    pub primary: Option<WorkspaceId>,
    /// Every other row. Several may share a branch or a path.
    pub builders: Vec<Builder>,
    /// The columns that this release of the app does not have, as `table.column`.
    pub lacking: BTreeSet<String>,
}

impl App {
    /// The app's workspace at `path` that is not archived.
    pub fn open_at(&self, path: &Path) -> Option<&Builder> {
        self.builders.iter().find(|builder| builder.path == path && !builder.is_archived())
    }
}

/// A workspace of the app. A deleted one has no row.
#[derive(Debug, Clone, PartialEq)]
pub struct Builder {
    pub id: WorkspaceId,
    pub branch: Option<Branch>,
    pub source: Option<Branch>,
    /// With symlinks resolved, where it exists.
    pub path: PathBuf,
    pub state: BuilderState,
    pub label: Fact<Option<String>>,
    /// When its tab last became the active one.
    pub selected_at: Fact<Option<Timestamp>>,
    pub archived_at: Option<Timestamp>,
    /// The workspace that it reports to.
    pub parent: Option<WorkspaceId>,
    pub pull_request: Option<PullRequest>,
    pub open_terminals: usize,
    /// How many of its open terminals the app shows as resumable.
    pub resumable_terminals: usize,
}

/// The state of a workspace in the app.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BuilderState {
    Open,
    /// Its tab is closed. It is still listed, and can be archived.
    Closed,
    Archived,
}

impl Builder {
    /// Whether the app has archived it.
    pub fn is_archived(&self) -> bool {
        self.state == BuilderState::Archived
    }
}

/// A pull request that the app knows of. It is only shown, and never counts as proof of a merge.
#[derive(Debug, Clone, PartialEq)]
pub struct PullRequest {
    pub number: String,
    /// In lower case.
    pub state: String,
    pub url: String,
    /// False if only the branch name ties it to the workspace, so it may be an earlier one's.
    pub linked: bool,
}

/// A row of `hivecontrol workspace list all`.
#[derive(Debug, Clone, PartialEq)]
pub struct Listed {
    pub id: String,
    pub repository: String,
    pub path: Option<PathBuf>,
    /// Whether it is archived. None if this release of the app does not say.
    pub archived: Option<bool>,
}

/// What the installed `hivecontrol` can do.
#[derive(Debug, Clone, PartialEq)]
pub struct Abilities {
    pub version: String,
    pub archive: bool,
    pub delete: bool,
}
