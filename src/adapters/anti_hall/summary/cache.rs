//! What the summary needs from all of history, kept so that only new rows are read.
//!
//! Rows are never deleted or reordered, and only their bodies change. The file is a cache: it is
//! rebuilt when it is missing, damaged or about another database.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::backlog::{Announcement, Backlog, Waiting};
use super::questions::Asked;
use crate::adapters::anti_hall::Urgency;
use crate::adapters::anti_hall::db::schema;
use crate::adapters::anti_hall::files::{read_hint, write_json};
use crate::adapters::anti_hall::layout::Layout;
use crate::adapters::anti_hall::mail::bookmark::Bookmark;
use crate::adapters::anti_hall::mail::message::BROADCASTS;
use crate::adapters::anti_hall::mail::positions::Positions;
use crate::adapters::anti_hall::mail::room::Room;
use crate::adapters::anti_hall::mail::unread::{self, Inbox};
use crate::adapters::anti_hall::registry::rows;
use crate::sys::files::Durability;
use crate::sys::progress;

const FORMAT: u32 = 1;
/// The cache is saved after this many new rows, since rereading them costs about as much as saving.
const SAVE_EVERY: u64 = 100;

/// The content of the cache file.
#[derive(Default, Serialize, Deserialize)]
pub struct SummaryCache {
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
    /// The unread rows of each open workspace that has any.
    #[serde(default)]
    pub waiting: HashMap<WorkspaceId, Waiting>,
    /// Each reader's unread broadcasts, with the position that they were counted from.
    #[serde(default)]
    pub backlogs: HashMap<WorkspaceId, (i64, Backlog)>,
    #[serde(skip)]
    pub since_saved: SinceSaved,
}

/// What has been read since the cache was last saved.
#[derive(Default)]
pub struct SinceSaved {
    /// The last row that the saved cache covers.
    pub row: i64,
    pub announcements: Vec<Announcement>,
    /// How many rows the next call would be spared by saving now.
    pub rows_read: u64,
}

impl SummaryCache {
    /// Moves the bookmarks too, if enough has happened that it will be saved.
    pub fn load(db: &Connection, layout: &Layout) -> Result<Self> {
        let mut cache = Self::saved(db, &layout.summary_cache())?.unwrap_or_default();
        cache.catch_up(db)?;
        if cache.is_worth_saving() {
            cache.bookmarks = cache.bookmarks_now(db, &Positions::load(db, layout)?)?;
        }
        Ok(cache)
    }

    fn is_worth_saving(&self) -> bool {
        self.since_saved.rows_read >= SAVE_EVERY
    }

    /// Saves the cache. Call it only after making a summary, which brings the backlogs up to the
    /// last row.
    pub fn save(mut self, db: &Connection, path: &Path) -> Result<()> {
        if !self.is_worth_saving() {
            return Ok(());
        }
        (self.format, self.last_row_mark) = (FORMAT, mark(db, self.last_row)?);
        write_json(path, &self, Durability::Fleeting)
    }

    /// An inbox that cannot be read gets none, and is reported where it is counted.
    fn bookmarks_now(
        &self,
        db: &Connection,
        positions: &Positions,
    ) -> Result<BTreeMap<WorkspaceId, Bookmark>> {
        let bookmarks = rows::all(db)?.into_iter().filter_map(|(id, row)| {
            let inbox = Inbox::of(positions, (&id, &row), self.bookmarks.get(&id)).ok()??;
            let bookmark = inbox.start.advanced(db, (&id, inbox.path), inbox.position).ok()??;
            Some((id, bookmark))
        });
        Ok(bookmarks.collect())
    }

    /// As it was saved, if that was for this database.
    pub fn saved(db: &Connection, path: &Path) -> Result<Option<Self>> {
        let can_be = |it: &Self| it.totals.values().all(|&rows| rows <= it.last_row.unsigned_abs());
        match read_hint::<Self>(path).filter(|it| it.format == FORMAT && can_be(it)) {
            Some(mut it) if it.last_row_mark == mark(db, it.last_row)? => {
                it.since_saved.row = it.last_row;
                Ok(Some(it))
            }
            _ => Ok(None),
        }
    }

    /// Takes in the rows that were added after the cache's last one.
    pub fn catch_up(&mut self, db: &Connection) -> Result<()> {
        let mut query = db.prepare_cached(&format!(
            "SELECT id, workspace_id, sender, CAST(ts AS INTEGER), seq, urgency,
                    is_heartbeat IS 1, needs_reply IS 1 AND mtype IS 'direct', {}
             FROM messages WHERE id > ? ORDER BY id",
            schema::audience(db)?
        ))?;
        let _task = (self.last_row == 0).then(|| progress::task("counting the mail"));
        let mut rows = query.query([self.last_row])?;
        while let Some(row) = rows.next()? {
            self.since_saved.rows_read += 1;
            self.last_row = row.get(0)?;
            let partition = row.get_ref(1)?.as_str()?;
            *entry(&mut self.totals, partition) += 1;
            let sender = || row.get_ref_unwrap(2).as_str_or_null();
            if partition != BROADCASTS {
                if row.get(7)?
                    && let Some(sender) = sender()?
                {
                    let asked = Asked::once(sender.into(), row.get(3)?, row.get(4)?);
                    asked.add_to(entry(&mut self.questions, partition));
                }
            } else if row.get(6)? {
                if let Some(sender) = sender()? {
                    *entry(&mut self.heartbeats, sender) = self.last_row;
                }
            } else if let Some(seq) = row.get(4)? {
                let sender = row.get(2)?;
                let urgency = Urgency::stored(row.get_ref(5)?);
                let room = Room::of(row.get_ref(8)?);
                self.since_saved.announcements.push(Announcement { seq, sender, urgency, room });
            }
        }
        Ok(())
    }
}

/// Copies the key only when it is new.
fn entry<'m, T: Default>(map: &'m mut BTreeMap<String, T>, key: &str) -> &'m mut T {
    if !map.contains_key(key) {
        map.insert(key.into(), T::default());
    }
    map.get_mut(key).expect("it is there")
}

/// The size of each partition: from the cache where there is one, else by counting.
pub struct Totals(Option<SummaryCache>);

impl Totals {
    pub fn load(db: &Connection, path: &Path) -> Result<Self> {
        let mut cache = SummaryCache::saved(db, path)?;
        cache.as_mut().map(|cache| cache.catch_up(db)).transpose()?;
        Ok(Self(cache))
    }

    pub fn bookmark(&self, id: &WorkspaceId) -> Option<&Bookmark> {
        self.0.as_ref()?.bookmarks.get(id)
    }

    pub fn of(&self, db: &Connection, id: &WorkspaceId) -> Result<u64> {
        match &self.0 {
            Some(cache) => Ok(cache.totals.get(id.as_str()).copied().unwrap_or(0)),
            None => unread::total(db, id),
        }
    }
}

/// A fingerprint that tells this row from the row with the same number in another database.
fn mark(db: &Connection, row: i64) -> Result<Option<String>> {
    let sql = "SELECT concat_ws(' ', workspace_id, ts, hash) FROM messages WHERE id = ?";
    Ok(db.query_row(sql, [row], |row| row.get(0)).optional()?)
}
