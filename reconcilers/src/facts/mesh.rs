//! What the mesh store says about a project's workspaces.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

use crate::names::{BuilderId, CommitId, GateName, WorkspaceId};

/// One id of this project: a registry row, a descriptor, an archive marker, or several of them.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Member {
    pub id: WorkspaceId,
    /// With symlinks resolved, where it exists.
    pub worktree: PathBuf,
    pub membership: Membership,
    /// The gates that are set now.
    #[serde(default)]
    pub gates: Marks,
}

/// The gates that are set for one id.
pub type Marks = BTreeMap<GateName, GateMark>;

impl Member {
    /// Whether its id is one that the DevSwarm app gave out.
    pub(crate) fn is_from_app(&self) -> bool {
        self.id.as_str().parse::<BuilderId>().is_ok()
    }
}

/// Whether an id is on the roster or has been archived.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Membership {
    /// It is on the roster. An interrupted archive counts as open, so archiving again completes it.
    Open,
    Archived {
        at: Timestamp,
    },
}

/// The record that a gate was set.
#[derive(Debug, Clone, PartialEq, Eq, Default, Deserialize)]
pub struct GateMark {
    /// HEAD when the gate was set. anti-hall leaves it out for most gates.
    pub commit: Option<CommitId>,
    /// When it was set, in milliseconds.
    pub at: Option<i64>,
}

/// Which mailboxes to search for a workspace's unread mail. Mail that it sent may be in any.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mailboxes {
    /// Only its own mailboxes.
    Own,
    /// Every mailbox of the project.
    All,
}

/// A workspace's mail and signs of life, over all of its ids.
#[derive(Debug, Clone, PartialEq, Default, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// Direct messages to it from a person or an agent that are unread.
    pub unread_to: u64,
    /// Direct messages from it that the Primary or an open workspace has not read, not counting the
    /// notice of `done`. They are counted only with [`Mailboxes::All`].
    pub unread_from: u64,
    /// The newest sign of life that the mesh knows of.
    pub last_signal: Option<(Timestamp, Signal)>,
    /// The commits at which anti-hall archived it by itself.
    pub auto_archived_at: Vec<CommitId>,
}

/// The kinds of activity that show a workspace to be in use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Creation,
    Commit,
    Heartbeat,
    Transcript,
    InboundMessage,
}
