//! Finding *twins*: the store's rows that hold the same message as a line of an inbox file.

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;

use super::message::legacy_hash;

/// The hash that a line states, and the rows that have it or the line's legacy hash.
pub fn twins_by_hash(
    db: &Connection,
    id: &WorkspaceId,
    index: u64,
    line: &str,
) -> Result<(Option<String>, Vec<i64>)> {
    let hash = serde_json::from_str(line).ok().map(|line: InboxLine| line.hash);
    let mut twins = Vec::new();
    for hash in hash.iter().chain([&legacy_hash(id, index, line)]) {
        twins.extend(row_with_hash(db, id, hash)?);
    }
    Ok((hash, twins))
}

/// The part of an inbox line that identifies its message.
#[derive(Deserialize)]
pub struct InboxLine {
    #[serde(rename = "_h")]
    pub hash: String,
}

pub fn row_with_hash(db: &Connection, id: &WorkspaceId, hash: &str) -> Result<Option<i64>> {
    let mut query =
        db.prepare_cached("SELECT id FROM messages WHERE hash = ? AND +workspace_id = ?")?;
    Ok(query.query_row([hash, id.as_str()], |row| row.get(0)).optional()?)
}
