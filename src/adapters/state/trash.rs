//! The index of the trash.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::{TrashId, TrashState, Trashed};
use rusqlite::Connection;

use super::{State, from_json, to_json};
use crate::adapters::trash::TrashEntry;

pub(super) fn relocate(
    db: &Connection,
    common_dir: &Path,
    now_at: impl Fn(&Path) -> PathBuf,
) -> Result<()> {
    let mut query = db.prepare("SELECT id, item, entry FROM trash")?;
    let rows = query
        .query_and_then([], |row| Ok((row.get(0)?, from_json(row, 1)?, from_json(row, 2)?)))?;
    for (id, mut item, mut entry) in rows.collect::<Result<Vec<(u32, Trashed, TrashEntry)>>>()? {
        item.path = now_at(&item.path);
        (entry.worktree, entry.common_dir) = (item.path.clone(), common_dir.to_owned());
        db.execute(
            "UPDATE trash SET item = ?, entry = ? WHERE id = ?",
            (to_json(&item)?, to_json(&entry)?, id),
        )?;
    }
    Ok(())
}

impl State {
    pub fn trash(&self) -> Result<Vec<(TrashId, Trashed)>> {
        self.trash_where("1")
    }

    /// The entries whose move has not finished. An index has just these.
    pub fn moving_trash(&self) -> Result<Vec<(TrashId, Trashed)>> {
        self.trash_where(r#"instr(item, '"state":"kept"') = 0"#)
    }

    fn trash_where(&self, condition: &str) -> Result<Vec<(TrashId, Trashed)>> {
        self.read(|db| {
            let mut query =
                db.prepare(&format!("SELECT id, item FROM trash WHERE {condition} ORDER BY id"))?;
            query
                .query_and_then([], |row| Ok((TrashId(row.get(0)?), from_json(row, 1)?)))?
                .collect()
        })
    }

    pub fn add_to_trash(&self, item: &Trashed, entry: &TrashEntry) -> Result<TrashId> {
        let insert = "INSERT INTO trash (item, entry) VALUES (?, ?) RETURNING id";
        let values = (to_json(item)?, to_json(entry)?);
        self.write(|db| Ok(TrashId(db.query_row(insert, values, |row| row.get(0))?)))
    }

    /// Says which move is about to start or has just ended, and returns where the entry's parts are.
    pub fn mark_in_trash(&self, id: TrashId, state: TrashState) -> Result<TrashEntry> {
        let update = "UPDATE trash SET item = json_set(item, '$.state', json(?)) WHERE id = ? RETURNING entry";
        self.write(|db| {
            db.query_row_and_then(update, (to_json(&state)?, id.0), |row| from_json(row, 0))
        })
    }

    /// Ends a delete. It belongs to the apply that completed it, and dates from then.
    pub fn keep_in_trash(&self, id: TrashId, item: &Trashed) -> Result<()> {
        let update = "UPDATE trash SET item = ? WHERE id = ?";
        let values = (to_json(item)?, id.0);
        self.write(|db| Ok(db.execute(update, values).map(drop)?))
    }

    pub fn drop_from_trash(&self, id: TrashId) -> Result<()> {
        self.write(|db| Ok(db.execute("DELETE FROM trash WHERE id = ?", [id.0]).map(drop)?))
    }
}
