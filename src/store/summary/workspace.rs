//! One workspace's entry in the summary.

use std::path::Path;

use anyhow::Result;
use reconcilers::names::{CommitId, GateName, WorkspaceId};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Sources;
use super::broadcasts::Backlog;
use super::questions::Questions;
use crate::store::files::read_hint;
use crate::store::gates::Gate;
use crate::store::registry::Registration;
use crate::store::{MERGED_VERIFIED, Readiness, Urgency, unread};

pub const ARCHIVE_REQUEST: &str = "[[ANTIHALL_ARCHIVE_REQUEST]]";

#[derive(Serialize)]
pub struct Workspace<'a> {
    pub id: &'a WorkspaceId,
    #[serde(flatten)]
    pub registration: &'a Registration,
    #[serde(flatten)]
    pub mail: Mail,
    #[serde(flatten)]
    pub backlog: Backlog,
    pub working_on: Option<String>,
    #[serde(flatten)]
    pub gates: Gates,
    #[serde(flatten)]
    pub questions: Questions,
    #[serde(flatten)]
    push: Option<Push>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mail {
    total: u64,
    cursor: u64,
    unread: u64,
    pub direct_unread: u64,
    oldest_direct_unread_ts: Option<i64>,
    oldest_direct_unread_sender: Option<String>,
    pub urgency_max: Option<Urgency>,
    #[serde(rename = "archive_requested")]
    pub archive_requested: bool,
    #[serde(rename = "archive_request_only_unread")]
    archive_request_only_unread: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unread_unknown: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gates {
    #[serde(flatten)]
    pub readiness: Readiness,
    #[serde(skip_serializing_if = "Option::is_none")]
    merged_verified: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    merged_verified_head: Option<CommitId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    done_head: Option<CommitId>,
}

/// What a child's hook adds to its heartbeat.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Push {
    no_upstream: bool,
    unpushed: Option<u64>,
}

/// A registered worktree that is gone while mail waits for it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stale<'a> {
    pub id: &'a WorkspaceId,
    worktree_path: &'a Path,
    unread: u64,
}

impl<'a> Workspace<'a> {
    pub(super) fn new(
        sources: &Sources,
        (id, registration): (&'a WorkspaceId, &'a Registration),
        backlog: Backlog,
    ) -> Result<Self> {
        let Sources { db, store, required, tally, .. } = sources;
        let mut body = db.prepare_cached("SELECT coalesce(body, '') FROM messages WHERE id = ?")?;
        let heartbeat = tally.heartbeats.get(id.as_str());
        let gates = sources.gates.get(id.as_str()).map_or(&[][..], Vec::as_slice);
        let asked = tally.questions.get(id.as_str()).map_or(&[][..], Vec::as_slice);
        Ok(Self {
            id,
            registration,
            mail: Mail::new(sources, id, registration)?,
            backlog,
            working_on: heartbeat.map(|row| body.query_row([row], |it| it.get(0))).transpose()?,
            gates: Gates::new(
                gates,
                required.judge(gates, registration.worktree_path.as_deref(), None),
            ),
            questions: sources.senders.questions((id, registration), asked),
            push: read_hint(&store.layout.heartbeat(id)),
        })
    }

    pub fn stale(&self) -> Option<Stale<'a>> {
        let unread = self.mail.total.saturating_sub(self.mail.cursor);
        let worktree_path = self.registration.worktree_path.as_deref()?;
        let stale = unread > 0 && matches!(worktree_path.try_exists(), Ok(false));
        stale.then_some(Stale { id: self.id, worktree_path, unread })
    }
}

impl Mail {
    /// One mailbox's unreadable file is flagged, and does not hide the others' mail.
    fn new(sources: &Sources, id: &WorkspaceId, registration: &Registration) -> Result<Self> {
        let Sources { db, tally, positions, .. } = sources;
        let total = tally.totals.get(id.as_str()).copied().unwrap_or(0);
        let position = positions.in_store(id).ok();
        let cursor = position.unwrap_or(0);
        let rows = unread::last_rows(db, id, total.saturating_sub(cursor))?;
        let bookmark = tally.bookmarks.get(id);
        let union = unread::with_inbox(db, positions, (id, registration), bookmark, &rows).ok();
        let unread = union.unwrap_or(rows.len() as u64);
        let mut is_request = db.prepare_cached(
            "SELECT 1 FROM messages WHERE id = ? AND mtype = 'direct' AND instr(body, ?)",
        )?;
        let mut requests = 0;
        for envelope in &rows {
            requests += usize::from(is_request.exists(params![envelope.row, ARCHIVE_REQUEST])?);
        }
        let oldest = rows.iter().min_by_key(|row| row.ts);
        Ok(Self {
            total,
            cursor,
            unread,
            direct_unread: unread,
            oldest_direct_unread_ts: oldest.map(|row| row.ts),
            oldest_direct_unread_sender: oldest.and_then(|row| row.sender.clone()),
            urgency_max: rows.iter().filter_map(|row| row.urgency).max(),
            archive_requested: requests > 0,
            archive_request_only_unread: requests > 0 && requests == rows.len(),
            unread_unknown: position.is_none() || union.is_none(),
        })
    }
}

impl Gates {
    fn new(gates: &[Gate], readiness: Readiness) -> Self {
        let find = |name: &str| gates.iter().find(|gate| gate.name.as_str() == name);
        let holding = |name: &GateName| find(name.as_str()).filter(|gate| gate.set);
        let verified = find(MERGED_VERIFIED);
        Self {
            readiness,
            merged_verified: verified.map(|gate| gate.set),
            merged_verified_head: verified.and_then(|gate| gate.commit.clone()),
            done_head: holding(&GateName::done()).and_then(|gate| gate.commit.clone()),
        }
    }
}
