//! The summary's view of one workspace's direct mail.

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use rusqlite::Connection;
use serde::Serialize;

use super::backlog::Waiting;
use super::cache::SummaryCache;
use super::on_disk::OnDisk;
use crate::adapters::anti_hall::Urgency;

/// The counts of one workspace's direct mail.
#[derive(Default, Serialize)]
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

impl Mail {
    /// One mailbox's unreadable file is flagged, and does not hide the others' mail.
    pub fn new(
        db: &Connection,
        cache: &mut SummaryCache,
        id: &WorkspaceId,
        OnDisk { position, inbox, .. }: &OnDisk,
    ) -> Result<Self> {
        let total = cache.totals.get(id.as_str()).copied().unwrap_or(0);
        let cursor = *position.as_ref().unwrap_or(&0);
        let rows = total.saturating_sub(cursor);
        let known = cache.waiting.remove(id).filter(|known| known.from == cursor);
        let mut waiting =
            known.unwrap_or(Waiting { from: cursor, to: cursor, ..Waiting::default() });
        cache.since_saved.rows_read += waiting.extend(db, id, total)?;
        if rows > 0 {
            cache.waiting.insert(id.clone(), waiting.clone());
        }
        let union = match inbox {
            Ok(Some(inbox)) => inbox.count_with(db, id, rows).ok(),
            Ok(None) => Some(rows),
            Err(_) => None,
        };
        let (Waiting { oldest, urgency, requests, .. }, unread) = (waiting, union.unwrap_or(rows));
        Ok(Self {
            total,
            cursor,
            unread,
            direct_unread: unread,
            oldest_direct_unread_ts: oldest.as_ref().map(|oldest| oldest.0),
            oldest_direct_unread_sender: oldest.and_then(|oldest| oldest.1),
            urgency_max: urgency,
            archive_requested: requests > 0,
            archive_request_only_unread: requests > 0 && requests == rows,
            unread_unknown: position.is_err() || union.is_none(),
        })
    }

    pub fn unread_rows(&self) -> u64 {
        self.total.saturating_sub(self.cursor)
    }
}
