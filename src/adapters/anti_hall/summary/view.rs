//! What hooks, watchers and sweeps know of the mesh: the summary and a few small files, never SQLite.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use reconcilers::facts::{GateMark, Marks};
use reconcilers::names::{CommitId, WorkspaceId};
use serde::Deserialize;

use crate::adapters::anti_hall::files::read_hint;
use crate::adapters::anti_hall::{Registration, Registry, Store};
use crate::sys::files::read_json;

/// The summary, whoever wrote it.
#[derive(Default, Deserialize)]
pub struct SummaryView {
    pub workspaces: BTreeMap<WorkspaceId, WorkspaceSummary>,
    #[serde(default)]
    pub recent: Vec<Said>,
    #[serde(default)]
    pub orphans: Vec<Orphan>,
}

/// One workspace's entry, as it is read back from the summary.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkspaceSummary {
    pub worktree_path: Option<PathBuf>,
    pub session_id: Option<String>,
    pub inbox_path: Option<PathBuf>,
    pub total: u64,
    pub unread: u64,
    pub unread_unknown: bool,
    pub oldest_direct_unread_ts: Option<i64>,
    urgency_max: Option<String>,
    pub broadcast_unread_from_others: u64,
    #[serde(rename = "working_on")]
    pub working_on: Option<String>,
    gates: BTreeMap<String, bool>,
    done_head: Option<CommitId>,
    done_at: Option<i64>,
    gate_commits: BTreeMap<String, CommitId>,
    #[serde(rename = "archive_requested")]
    pub archive_requested: bool,
    #[serde(rename = "archive_request_only_unread")]
    pub archive_request_only_unread: bool,
    /// Each asker's latest, answered or not.
    pub pending_questions: Vec<Said>,
}

/// The sender and the time of a message.
#[derive(Deserialize)]
pub struct Said {
    pub from: Option<String>,
    pub ts: i64,
}

/// A mailbox with unread mail and no registered reader.
#[derive(Deserialize)]
pub struct Orphan {
    pub id: WorkspaceId,
}

/// What an agent's last `inbox tick` found.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ticked {
    pub ts: i64,
    pub unread_total: Option<u64>,
    #[serde(default)]
    pub known: bool,
}

impl SummaryView {
    /// Enough of each row to tell who is calling.
    pub fn rows(&self) -> Registry {
        let row = |entry: &WorkspaceSummary| Registration {
            worktree_path: entry.worktree_path.clone(),
            session_id: entry.session_id.clone(),
            ..Registration::default()
        };
        self.workspaces.iter().map(|(id, entry)| (id.clone(), row(entry))).collect()
    }

    /// Every entry that is not at the Primary's checkout.
    pub fn children(
        &self,
        primary: &WorkspaceId,
    ) -> impl Iterator<Item = (&WorkspaceId, &WorkspaceSummary)> + use<'_> {
        let checkout = self.workspaces.get(primary).map(|entry| &entry.worktree_path);
        self.workspaces.iter().filter(move |(_, entry)| Some(&entry.worktree_path) != checkout)
    }
}

impl WorkspaceSummary {
    pub fn is_urgent(&self) -> bool {
        matches!(self.urgency_max.as_deref(), Some("high" | "urgent"))
    }

    /// The gates that are set, each with its commit.
    pub fn marks(&self) -> Marks {
        let mark = |name: &String| {
            let commit =
                self.done_head.as_ref().filter(|_| name == "done").or(self.gate_commits.get(name));
            Some((name.parse().ok()?, GateMark { commit: commit.cloned(), at: self.done_at }))
        };
        self.gates
            .iter()
            .filter(|(_, is_set)| **is_set)
            .filter_map(|(name, _)| mark(name))
            .collect()
    }
}

/// None if no summary was ever written.
pub fn read(store: &Store) -> Result<Option<SummaryView>> {
    read_json(&store.layout.summary())
}

pub fn last_tick(store: &Store, id: &WorkspaceId) -> Option<Ticked> {
    read_hint(&store.layout.tick(id))
}
