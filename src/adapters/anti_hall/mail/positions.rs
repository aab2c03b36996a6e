//! How far each mailbox has been read. A position counts rows or lines from the start.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use rusqlite::Connection;
use serde_json::Value;

use crate::adapters::anti_hall::Reader;
use crate::adapters::anti_hall::files::{OpenFolder, read_bytes};
use crate::adapters::anti_hall::layout::Layout;

/// The floor of each mailbox: the position that all of its readers have reached.
pub struct Positions {
    store_floors: HashMap<String, u64>,
    inbox_floors: HashMap<String, u64>,
    /// The fallback for a missing floor: the `cursors` table and the files beside it.
    rows: HashMap<String, u64>,
    cursors: OpenFolder,
    files: HashSet<String>,
    /// By id, the older files, whose names go on after a `#`.
    older_files: HashMap<String, Vec<String>>,
}

impl Positions {
    pub fn load(db: &Connection, layout: &Layout) -> Result<Self> {
        // anti-hall 0.75 does not know floors, so what it acknowledges later shows only in the
        // `cursors` table.
        let store_floors = "SELECT partition, max(floor.value, coalesce(later.value, 0))
            FROM reader_cursors AS floor LEFT JOIN cursors AS later
              ON workspace_id = partition AND later.updated_at > nullif(floor.updated_at, 0)
            WHERE reader = '#floor' AND ns = 'store'";
        let inbox_floors =
            "SELECT partition, value FROM reader_cursors WHERE reader = '#floor' AND ns = 'nd'";
        let folder = layout.cursors();
        let (mut files, mut older_files) = (HashSet::new(), HashMap::<_, Vec<_>>::new());
        for stem in folder.stems()? {
            match stem.split_once('#') {
                Some((id, kind)) if kind == "base" || kind.starts_with("inst-") => {
                    older_files.entry(id.to_owned()).or_default().push(stem);
                }
                _ => _ = files.insert(stem),
            }
        }
        Ok(Self {
            store_floors: counts(db, store_floors)?,
            inbox_floors: counts(db, inbox_floors)?,
            rows: counts(db, "SELECT workspace_id, value FROM cursors")?,
            cursors: folder.open()?,
            files,
            older_files,
        })
    }

    /// As one reader sees them: its own position wherever it has one.
    pub fn of_reader(db: &Connection, layout: &Layout, reader: Option<&Reader>) -> Result<Self> {
        let mut positions = Self::load(db, layout)?;
        let Some(reader) = reader else { return Ok(positions) };
        let sql =
            "SELECT ns = 'store', partition, max(value, 0) FROM reader_cursors WHERE reader = ?";
        let mut query = db.prepare(sql)?;
        let mut rows = query.query([reader.key()])?;
        while let Some(row) = rows.next()? {
            let own =
                if row.get(0)? { &mut positions.store_floors } else { &mut positions.inbox_floors };
            own.insert(row.get(1)?, row.get::<_, i64>(2)? as u64);
        }
        Ok(positions)
    }

    /// The rows of the partition that are read.
    pub fn in_store(&self, id: &WorkspaceId) -> Result<u64> {
        if let Some(&floor) = self.store_floors.get(id.as_str()) {
            return Ok(floor);
        }
        self.legacy_floor(id)
    }

    /// Whether `total` rows are read, as far as that shows without opening a file.
    pub fn has_surely_read(&self, id: &str, total: u64) -> bool {
        let row = || self.rows.get(id).filter(|_| !self.older_files.contains_key(id));
        self.store_floors.get(id).or_else(row).is_some_and(|&read| read >= total)
    }

    /// How many rows everyone has read: the lowest of the floor, each reader that is not retired,
    /// and the older cursors that anti-hall 0.75 still uses.
    pub fn of_slowest_reader(&self, db: &Connection, id: &WorkspaceId) -> Result<u64> {
        let mut readers = db.prepare_cached(
            "SELECT min(value) FROM reader_cursors WHERE partition = ? AND ns = 'store'
               AND (retired_line IS NULL OR value > retired_line)",
        )?;
        let reader: Option<i64> = readers.query_row([id.as_str()], |row| row.get(0))?;
        let has_legacy = self.rows.contains_key(id.as_str())
            || self.files.contains(id.as_str())
            || self.older_files.contains_key(id.as_str());
        let legacy = has_legacy.then(|| self.legacy_floor(id)).transpose()?;
        let others = reader.map(|rows| rows.max(0) as u64).into_iter().chain(legacy);
        Ok(others.fold(self.in_store(id)?, u64::min))
    }

    fn legacy_floor(&self, id: &WorkspaceId) -> Result<u64> {
        let file = |stem: &str| anyhow::Ok(parse_cursor(&self.cursors.read(stem)?).unwrap_or(0));
        let older = self.older_files.get(id.as_str()).into_iter().flatten();
        let (base, instances): (Vec<_>, Vec<_>) = older.partition(|stem| stem.ends_with("#base"));
        let baseline = match base.first() {
            Some(base) => file(base)?,
            None => file(id.as_str())?.max(self.rows.get(id.as_str()).copied().unwrap_or(0)),
        };
        let instances = instances.into_iter().map(|stem| file(stem)).collect::<Result<Vec<_>>>()?;
        Ok(baseline.max(instances.into_iter().min().unwrap_or(0)))
    }

    /// The lines of the inbox that are read.
    pub fn in_inbox(&self, id: &WorkspaceId, cursor_file: Option<&Path>) -> Result<u64> {
        let floor = self.inbox_floors.get(id.as_str()).copied();
        // The Primary's cursor file counts store rows, so it cannot raise a floor of lines.
        let file =
            cursor_file.filter(|file| floor.is_none() || *file != self.cursors.folder.file(id));
        Ok(file.map_or(Ok(0), read_cursor)?.max(floor.unwrap_or(0)))
    }
}

/// Runs a query whose rows are a name and a count.
pub fn counts(db: &Connection, sql: &str) -> Result<HashMap<String, u64>> {
    let mut query = db.prepare(sql)?;
    let rows = query.query_map([], |row| Ok((row.get(0)?, row.get::<_, i64>(1)?.max(0) as u64)))?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

/// A missing or damaged cursor is 0, which can only make more mail count as unread.
pub fn read_cursor(path: &Path) -> Result<u64> {
    Ok(cursor_in(path)?.unwrap_or(0))
}

/// The position in a cursor file. None if the file is missing or damaged.
pub fn cursor_in(path: &Path) -> Result<Option<u64>> {
    Ok(read_bytes(path)?.as_deref().and_then(parse_cursor))
}

fn parse_cursor(bytes: &[u8]) -> Option<u64> {
    let value: Value = serde_json::from_slice(bytes).ok()?;
    value.as_u64().or(value["line"].as_u64())
}
