//! Retiring mail that nobody will read: it is saved to a file, and then counted as read.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use reconcilers::names::WorkspaceId;
use reconcilers::plan::change::Reap;
use rusqlite::{Connection, params};

use super::ack::raise_file;
use super::positions::Positions;
use super::unread;
use crate::adapters::anti_hall::db::record;
use crate::adapters::anti_hall::files::read_bytes;
use crate::adapters::anti_hall::registry::descriptor::Descriptor;
use crate::adapters::anti_hall::registry::rows;
use crate::adapters::anti_hall::{UnreadMail, Writer, now_ms};
use crate::sys::crash_point;
use crate::sys::error::refuse;
use crate::sys::files::{Durability, write_atomic};
use crate::sys::sqlite::begin_writing;

impl Writer {
    /// Returns the file that holds the mail.
    pub fn reap(&self, Reap { id, rows, retire }: &Reap) -> Result<PathBuf> {
        let layout = &self.store.layout;
        let lock = self.lock(id)?;
        self.write(|db| {
            if unread::total(db, id)? != *rows || (!retire && rows::get(db, id)?.is_some()) {
                return Err(refuse(format!("{id} has just got mail or a reader"), "plan again"));
            }
            let count = unread::row_count(db, &Positions::load(db, layout)?, id)?;
            self.save(db, id, &unread::last_rows(db, id, count)?)?;
            crash_point("reap:saved");
            raise_positions(db, id, *rows)
        })?;
        crash_point("reap:raised");
        // Every project's cursor files are in one folder.
        let described = Descriptor::read(&layout.descriptors().file(id))?;
        if described.is_none_or(|it| *retire || it.belongs_to(&self.store.key, None)) {
            raise_file(&layout.cursors().file(id), *rows)?;
        }
        drop(lock);
        if *retire {
            self.archive(id, UnreadMail::Keep)?;
        }
        Ok(layout.reaped(id))
    }

    /// Adds to what an earlier reap saved, and reads the file back.
    fn save(&self, db: &Connection, id: &WorkspaceId, unread: &[i64]) -> Result<()> {
        let path = self.store.layout.reaped(id);
        let mut lines = read_bytes(&path)?.unwrap_or_default();
        if lines.last().is_some_and(|last| *last != b'\n') {
            lines.push(b'\n');
        }
        let now = Timestamp::now();
        let start = format!(r#"{{"partitionId":"{id}","reapedAt":"{now:.3}","message":{{"#);
        let mut records = record::Records::new(db)?;
        for &row in unread {
            lines.extend(start.as_bytes());
            records.write_fields(row, &mut lines)?;
            lines.extend(b"}}\n");
        }
        write_atomic(&path, &lines, Durability::Synced)?;
        ensure!(read_bytes(&path)? == Some(lines), "{} does not read back", path.display());
        Ok(())
    }
}

/// A reader that was retired stays so.
fn raise_positions(db: &Connection, id: &WorkspaceId, rows: u64) -> Result<()> {
    let transaction = begin_writing(db)?;
    for statement in [
        "INSERT OR IGNORE INTO reader_cursors (partition, ns, reader, value, updated_at)
         VALUES (?1, 'store', '#floor', ?2, ?3)",
        "UPDATE reader_cursors
         SET value = ?2, updated_at = ?3, retired_line = iif(value <= retired_line, ?2, retired_line)
         WHERE partition = ?1 AND ns = 'store' AND value < ?2",
        "INSERT INTO cursors (workspace_id, value, updated_at) VALUES (?1, ?2, ?3)
         ON CONFLICT DO UPDATE SET value = max(value, ?2), updated_at = ?3",
    ] {
        db.execute(statement, params![id.as_str(), rows as i64, now_ms()])?;
    }
    Ok(transaction.commit()?)
}
