//! What is known of the unread rows of a partition and of the broadcasts, as the cache keeps it.

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::adapters::anti_hall::Urgency;
use crate::adapters::anti_hall::mail::room::Room;
use crate::adapters::anti_hall::mail::unread;

/// The marker in a message that asks a workspace to archive itself.
pub const ARCHIVE_REQUEST: &str = "[[ANTIHALL_ARCHIVE_REQUEST]]";

/// What a partition's rows from one count up to another hold. Unread rows never change.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Waiting {
    pub from: u64,
    pub to: u64,
    /// Its time and sender.
    pub oldest: Option<(i64, Option<String>)>,
    pub urgency: Option<Urgency>,
    pub requests: u64,
}

impl Waiting {
    /// Takes in the rest of the partition, and returns how many rows that was.
    pub fn extend(&mut self, db: &Connection, id: &WorkspaceId, total: u64) -> Result<u64> {
        let count = total.saturating_sub(self.to);
        for row in unread::last_rows(db, id, count)? {
            let mut query = db.prepare_cached(
                "SELECT CAST(ts AS INTEGER), sender, urgency,
                        (mtype = 'direct' AND instr(body, ?)) IS TRUE
                 FROM messages WHERE id = ?",
            )?;
            query.query_row(params![ARCHIVE_REQUEST, row], |row| {
                let ts = row.get(0)?;
                if self.oldest.as_ref().is_none_or(|oldest| ts < oldest.0) {
                    self.oldest = Some((ts, row.get(1)?));
                }
                self.urgency = self.urgency.max(Urgency::stored(row.get_ref(2)?));
                self.requests += u64::from(row.get::<_, bool>(3)?);
                Ok(())
            })?;
        }
        self.to += count;
        Ok(count)
    }
}

/// A broadcast that is no heartbeat.
pub struct Announcement {
    pub seq: i64,
    pub sender: Option<String>,
    pub urgency: Option<Urgency>,
    pub room: Option<Room>,
}

/// The announcements that one reader has not seen.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backlog {
    pub broadcast_unread: u64,
    pub broadcast_unread_from_others: u64,
    pub broadcast_urgency_max: Option<Urgency>,
}
