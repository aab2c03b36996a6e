//! A message row as JSON, with its columns as they are stored.

use std::io::Write;

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

const COLUMNS: &str = "SELECT id, workspace_id, ts, hash, body, sender, recipient, mtype, urgency,
                              is_heartbeat, needs_reply, orig_hash, instance_nonce, seq
                       FROM messages WHERE id = ?";

/// Writes `"id":1,"workspace_id":...`, for the caller to put in braces.
pub fn write_fields(db: &Connection, row: i64, out: &mut Vec<u8>) -> Result<()> {
    let mut query = db.prepare_cached(COLUMNS)?;
    let mut rows = query.query([row])?;
    let row = rows.next()?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
    for column in 0..row.as_ref().column_count() {
        out.extend(if column == 0 { &b"\""[..] } else { b",\"" });
        out.extend(row.as_ref().column_name(column)?.as_bytes());
        out.extend(b"\":");
        match row.get_ref(column)? {
            ValueRef::Null => out.write_all(b"null")?,
            ValueRef::Integer(number) => serde_json::to_writer(&mut *out, &number)?,
            ValueRef::Real(number) => serde_json::to_writer(&mut *out, &number)?,
            ValueRef::Text(text) | ValueRef::Blob(text) => {
                serde_json::to_writer(&mut *out, &String::from_utf8_lossy(text))?;
            }
        }
    }
    Ok(())
}
