//! What the summary needs from all of history, kept so that only new rows are read.
//!
//! Rows are never deleted or reordered, and only their bodies change. The file is a cache: it is
//! rebuilt when it is missing, damaged or about another database.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::questions::Asked;
use crate::store::bookmark::Bookmark;
use crate::store::files::{read_hint, write_json};
use crate::store::layout::Layout;
use crate::store::positions::Positions;
use crate::store::{registry, unread};
use crate::sys::files::Durability;

const FORMAT: u32 = 1;
/// Reading this many rows again costs about as much as saving.
const SAVE_EVERY: u64 = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    format: u32,
    last_row: i64,
    last_row_mark: Option<String>,
    /// Rows by partition.
    pub totals: BTreeMap<String, u64>,
    /// By recipient, one entry for each sender.
    pub questions: BTreeMap<String, Vec<Asked>>,
    /// The row of each sender's last heartbeat.
    pub heartbeats: BTreeMap<String, i64>,
    /// How far each inbox file was read.
    pub bookmarks: BTreeMap<WorkspaceId, Bookmark>,
}

impl Tally {
    /// Up to date, and saved if that spares the next call enough.
    pub fn load(db: &Connection, layout: &Layout) -> Result<Self> {
        let path = &layout.tally();
        let mut tally = Self::saved(db, path)?.unwrap_or_default();
        if tally.catch_up(db)? >= SAVE_EVERY {
            (tally.format, tally.last_row_mark) = (FORMAT, mark(db, tally.last_row)?);
            tally.bookmarks = tally.bookmarks_now(db, &Positions::load(db, layout)?)?;
            write_json(path, &tally, Durability::Unsynced)?;
        }
        Ok(tally)
    }

    /// An inbox that cannot be read gets none, and is reported where it is counted.
    fn bookmarks_now(
        &self,
        db: &Connection,
        positions: &Positions,
    ) -> Result<BTreeMap<WorkspaceId, Bookmark>> {
        let bookmarks = registry::all(db)?.into_iter().filter_map(|(id, row)| {
            let inbox = row.inbox_path.as_deref()?;
            let position = positions.in_inbox(&id, row.cursor_path.as_deref()).ok()?;
            let earlier = Bookmark::usable(self.bookmarks.get(&id), inbox, position);
            let bookmark = earlier.advanced(db, (&id, inbox), position).ok()??;
            Some((id, bookmark))
        });
        Ok(bookmarks.collect())
    }

    /// As it was saved, if that was for this database.
    pub fn saved(db: &Connection, path: &Path) -> Result<Option<Self>> {
        match read_hint::<Self>(path).filter(|it| it.format == FORMAT) {
            Some(it) if it.last_row_mark == mark(db, it.last_row)? => Ok(Some(it)),
            _ => Ok(None),
        }
    }

    /// Returns how many rows were new.
    pub fn catch_up(&mut self, db: &Connection) -> Result<u64> {
        let mut query = db.prepare_cached(
            "SELECT id, workspace_id, sender, CAST(ts AS INTEGER), seq,
                    needs_reply IS 1 AND mtype IS 'direct',
                    is_heartbeat IS 1 AND workspace_id = '*mesh-broadcast*'
             FROM messages WHERE id > ? ORDER BY id",
        )?;
        let (mut rows, mut count) = (query.query([self.last_row])?, 0);
        while let Some(row) = rows.next()? {
            count += 1;
            self.last_row = row.get(0)?;
            *self.totals.entry(row.get(1)?).or_default() += 1;
            let Some(sender) = row.get(2)? else { continue };
            if row.get(5)? {
                let asked = Asked::once(sender, row.get(3)?, row.get(4)?);
                asked.add_to(self.questions.entry(row.get(1)?).or_default());
            } else if row.get(6)? {
                self.heartbeats.insert(sender, self.last_row);
            }
        }
        Ok(count)
    }
}

/// The size of each partition: from the tally where there is one, else by counting.
pub struct Totals(Option<Tally>);

impl Totals {
    pub fn load(db: &Connection, path: &Path) -> Result<Self> {
        let mut tally = Tally::saved(db, path)?;
        tally.as_mut().map(|tally| tally.catch_up(db)).transpose()?;
        Ok(Self(tally))
    }

    pub fn bookmark(&self, id: &WorkspaceId) -> Option<&Bookmark> {
        self.0.as_ref()?.bookmarks.get(id)
    }

    pub fn of(&self, db: &Connection, id: &WorkspaceId) -> Result<u64> {
        match &self.0 {
            Some(tally) => Ok(tally.totals.get(id.as_str()).copied().unwrap_or(0)),
            None => unread::total(db, id),
        }
    }
}

/// Tells this row from the one with the same number in another database.
fn mark(db: &Connection, row: i64) -> Result<Option<String>> {
    let sql = "SELECT concat_ws(' ', workspace_id, ts, hash) FROM messages WHERE id = ?";
    Ok(db.query_row(sql, [row], |row| row.get(0)).optional()?)
}
