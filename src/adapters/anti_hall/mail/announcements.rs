//! Reading broadcasts. A reader's position among them is a `seq`.

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use rusqlite::{OptionalExtension, params};

use super::aliases::Aliases;
use super::mailbox::{Message, Window};
use super::room::Room;
use crate::adapters::anti_hall::db::{Scope, database, schema};
use crate::adapters::anti_hall::{Store, Writer, now_ms};

/// The result of reading broadcasts.
pub struct Announcements {
    pub messages: Vec<Message>,
    pub position: i64,
    /// The position once these are read.
    pub reached: i64,
    pub filtered_out: usize,
    pub left: usize,
}

/// The broadcasts after `after`, else after the id's position, without heartbeats and what is for
/// rooms that the id was not in.
pub fn announcements(
    store: &Store,
    id: &WorkspaceId,
    after: Option<i64>,
    window: &Window,
    limit: usize,
) -> Result<Announcements> {
    let aliases = Aliases::load(&store.layout.sender_aliases());
    database::read(store, Scope::Mail, |db| {
        let own = "SELECT value FROM broadcast_cursors WHERE workspace_id = ?";
        let position = db.query_row(own, [id.as_str()], |row| row.get(0)).optional()?.unwrap_or(0);
        // Without `ts`, the index alone answers.
        let ts = if window.since_ms.is_some() { "CAST(ts AS INTEGER)" } else { "NULL" };
        let from = schema::announcements(db)?;
        let audience = schema::audience(db)?;
        let mut query = db.prepare(&format!(
            "SELECT id, {ts}, {audience} FROM {from} AND seq > ? ORDER BY seq"
        ))?;
        let rows = query.query_map([after.unwrap_or(position)], |row| {
            let is_shown = Room::of(row.get_ref(2)?).is_none_or(|room| room.has(id));
            Ok(is_shown.then_some((row.get(0)?, row.get(1)?)))
        })?;
        let mut rows: Vec<(i64, Option<i64>)> =
            rows.filter_map(Result::transpose).collect::<rusqlite::Result<_>>()?;
        let all = rows.len();
        rows.retain(|(_, ts)| window.admits(*ts));
        rows.drain(..window.tail.map_or(0, |tail| rows.len().saturating_sub(tail)));
        let taken = rows.iter().take(limit).map(|(row, _)| Message::stored(db, &aliases, *row));
        let messages = taken.collect::<Result<Vec<_>>>()?;

        let left = rows.len() - messages.len();
        let newest =
            format!("SELECT seq FROM {} ORDER BY id DESC LIMIT 1", schema::broadcasts(db)?);
        let head = db.query_row(&newest, [], |row| row.get(0)).optional()?.flatten();
        let last = messages.last().and_then(|message| message.seq);
        let reached = last.max(head.filter(|_| left == 0)).unwrap_or(0).max(position);
        Ok(Announcements { messages, position, reached, filtered_out: all - rows.len(), left })
    })
}

impl Writer {
    /// The position only rises.
    pub fn see_announcements(&self, id: &WorkspaceId, seq: i64) -> Result<()> {
        let raise =
            "INSERT INTO broadcast_cursors (workspace_id, value, updated_at) VALUES (?1, ?2, ?3)
                     ON CONFLICT DO UPDATE SET value = max(value, ?2), updated_at = ?3";
        self.write(|db| Ok(db.execute(raise, params![id.as_str(), seq, now_ms()]).map(drop)?))
    }
}
