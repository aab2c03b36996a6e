//! Acknowledging mail. Each reader has a read position, and the *floor* is the position that all
//! readers have reached. Neither ever moves back.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::positions::{Positions, read_cursor};
use super::reader::{self, Reader, has_ended};
use crate::adapters::anti_hall::registry::descriptor;
use crate::adapters::anti_hall::{Registration, Writer, now_ms};
use crate::adapters::project::Project;
use crate::sys::crash_point;
use crate::sys::files::{Durability, real_path, write_atomic};
use crate::sys::sqlite::begin_writing;

const FLOOR: &str = "#floor";

/// Moves one position to `target`, a count from the start.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "k", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Step {
    #[serde(rename = "own")]
    Rows { partition: WorkspaceId, target: u64 },
    /// Of the inbox file.
    #[serde(rename = "nd")]
    Lines { partition: WorkspaceId, target: u64, inbox_path: PathBuf, cursor_path: Option<PathBuf> },
    /// A kind of step that this release does not know. It is skipped, so its mail is delivered
    /// again.
    #[serde(other)]
    Unknown,
}

/// What a position counts.
#[derive(Clone, Copy, PartialEq)]
enum Space {
    Rows,
    Lines,
}

impl Space {
    const BOTH: [Self; 2] = [Self::Rows, Self::Lines];

    /// As the column `ns` has it.
    fn as_str(self) -> &'static str {
        match self {
            Self::Rows => "store",
            Self::Lines => "nd",
        }
    }
}

/// The readers' positions in one partition.
struct Cursors<'a> {
    db: &'a Connection,
    partition: &'a WorkspaceId,
    space: Space,
}

impl Writer {
    /// Takes all steps or none. Returns false if a caller with no session cannot reach its target,
    /// because a live session has not read that far.
    pub fn acknowledge(&self, steps: &[Step], reader: Option<&Reader>) -> Result<bool> {
        let layout = &self.store.layout;
        self.write(|db| {
            let transaction = begin_writing(db)?;
            let mut reached = true;
            let mut files = Vec::new();
            for step in steps {
                let (partition, space, target) = match step {
                    Step::Rows { partition, target } => (partition, Space::Rows, *target),
                    Step::Lines { partition, target, .. } => (partition, Space::Lines, *target),
                    Step::Unknown => continue,
                };
                let registration = descriptor::registration(&self.store, db, partition)?;
                self.import(db, partition, &registration)?;
                let floor = Cursors { db, partition, space }.advance(reader, target)?;
                reached &= reader.is_some() || floor >= target;
                // anti-hall 0.75 knows only the `cursors` table and these files.
                let of_rows = layout.cursors().file(partition);
                if space == Space::Rows {
                    db.execute(
                        "INSERT INTO cursors (workspace_id, value, updated_at) VALUES (?1, ?2, ?3)
                         ON CONFLICT DO UPDATE SET value = ?2, updated_at = ?3 WHERE value < ?2",
                        params![partition.as_str(), floor as i64, now_ms()],
                    )?;
                    files.push((of_rows, floor));
                } else if let Some(file) = registration.cursor_path.filter(|it| *it != of_rows) {
                    files.push((file, floor));
                }
            }
            crash_point("ack:begun");
            transaction.commit()?;
            crash_point("ack:committed");
            // Holding the database's lock keeps a slower writer from overwriting a file with a
            // lower position.
            let _exclusive = begin_writing(db)?;
            files.iter().try_for_each(|(file, floor)| raise_file(file, *floor))?;
            Ok(reached)
        })
    }

    /// Marks the first `count` messages of a mailbox as read, for each of its readers.
    pub fn acknowledge_for_all(&self, id: &WorkspaceId, count: u64) -> Result<()> {
        self.write(|db| {
            let transaction = begin_writing(db)?;
            self.import(db, id, &descriptor::registration(&self.store, db, id)?)?;
            let cursors = Cursors { db, partition: id, space: Space::Rows };
            cursors.unretired()?.iter().try_for_each(|(reader, _)| cursors.raise(reader, count))?;
            Ok(transaction.commit()?)
        })?;
        self.acknowledge(&[Step::Rows { partition: id.clone(), target: count }], None).map(drop)
    }

    /// From now on, mail that this reader has not read stays unread for it.
    pub fn declare(&self, id: &WorkspaceId, reader: &Reader) -> Result<()> {
        self.write(|db| {
            let transaction = begin_writing(db)?;
            self.import(db, id, &descriptor::registration(&self.store, db, id)?)?;
            for space in Space::BOTH {
                Cursors { db, partition: id, space }.advance(Some(reader), 0)?;
            }
            Ok(transaction.commit()?)
        })
    }

    /// Raises a mailbox's floors to the positions in anti-hall's older formats. The first time, the
    /// sessions that work in the mailbox start there too.
    fn import(&self, db: &Connection, id: &WorkspaceId, own: &Registration) -> Result<()> {
        let positions = Positions::load(db, &self.store.layout)?;
        for space in Space::BOTH {
            let cursors = Cursors { db, partition: id, space };
            let is_first = cursors.get(FLOOR)?.is_none();
            let floor = match (space, &own.inbox_path) {
                (Space::Rows, _) => positions.in_store(id)?,
                (_, Some(_)) => positions.in_inbox(id, own.cursor_path.as_deref())?,
                (_, None) => 0,
            };
            cursors.raise(FLOOR, floor)?;
            if !is_first {
                continue;
            }
            let worktree = own.worktree_path.as_deref().map(real_path);
            for session in reader::live_sessions(&self.store)? {
                let project = session.cwd.as_deref().and_then(|cwd| Project::containing(cwd).ok());
                if project.is_some_and(|project| Some(project.top) == worktree) {
                    cursors.raise(&session.key(), floor)?;
                }
            }
        }
        Ok(())
    }
}

impl Cursors<'_> {
    /// Returns the floor, which follows the slowest reader that has not ended.
    fn advance(&self, reader: Option<&Reader>, target: u64) -> Result<u64> {
        let floor = self.get(FLOOR)?.unwrap_or(0);
        let own = reader.map(Reader::key);
        if let Some(own) = &own {
            self.raise(own, self.get(own)?.unwrap_or(floor).max(target))?;
        }
        let mut slowest = None;
        for (reader, value) in self.unretired()? {
            if Some(&reader) != own.as_ref() && has_ended(&reader) {
                self.db.execute(
                    "UPDATE reader_cursors SET retired_line = value
                     WHERE partition = ? AND ns = ? AND reader = ?",
                    [self.partition.as_str(), self.space.as_str(), &reader],
                )?;
            } else {
                slowest = Some(slowest.unwrap_or(value).min(value));
            }
        }
        let floor = slowest.unwrap_or(target).max(floor);
        self.raise(FLOOR, floor).map(|()| floor)
    }

    fn get(&self, reader: &str) -> Result<Option<u64>> {
        let sql = "SELECT value FROM reader_cursors WHERE partition = ? AND ns = ? AND reader = ?";
        let key = [self.partition.as_str(), self.space.as_str(), reader];
        Ok(self.db.query_row(sql, key, |row| row.get::<_, i64>(0)).optional()?.map(|it| it as u64))
    }

    fn raise(&self, reader: &str, value: u64) -> Result<()> {
        self.db.execute(
            "INSERT INTO reader_cursors (partition, ns, reader, value, updated_at)
             VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET value = max(value, ?4), retired_line = NULL, updated_at = ?5",
            params![self.partition.as_str(), self.space.as_str(), reader, value as i64, now_ms()],
        )?;
        Ok(())
    }

    fn unretired(&self) -> Result<Vec<(String, u64)>> {
        let mut query = self.db.prepare_cached(
            "SELECT reader, value FROM reader_cursors
             WHERE partition = ? AND ns = ? AND reader != ? AND (value <= retired_line) IS NOT 1",
        )?;
        let rows = query
            .query_map([self.partition.as_str(), self.space.as_str(), FLOOR], |row| {
                Ok((row.get(0)?, row.get::<_, i64>(1)? as u64))
            })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }
}

/// Raises a cursor file to `value`, and never lowers it.
pub fn raise_file(path: &Path, value: u64) -> Result<()> {
    if read_cursor(path)? < value {
        write_atomic(path, value.to_string(), Durability::Unsynced)?;
    }
    Ok(())
}
