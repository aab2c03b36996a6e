//! Unread direct mail. A pulled message sits both in the inbox file and in the store, and each
//! has its own position, so the two are counted as a union.

use std::collections::{HashMap, HashSet};
use std::iter;
use std::path::Path;

use anyhow::Result;
use reconcilers::names::{WorkspaceId, sha256_hex};
use rusqlite::{Connection, OptionalExtension};

use super::bookmark::Bookmark;
use super::message::IS_NOTICE;
use super::positions::Positions;
use super::twins::twins_by_hash;
use crate::adapters::anti_hall::files::each_line_from;
use crate::adapters::anti_hall::registry::rows::Registration;

/// A message row without its body.
pub struct Envelope {
    pub ts: i64,
    pub sender: Option<String>,
    pub is_notice: bool,
    pub is_question: bool,
    pub is_from_a_person: bool,
}

impl Envelope {
    pub fn of(db: &Connection, row: i64) -> Result<Self> {
        let mut query = db.prepare_cached(&format!(
            "SELECT CAST(ts AS INTEGER), sender, {IS_NOTICE}, needs_reply IS 1,
               (hash GLOB 'person:*') IS TRUE FROM messages WHERE id = ?"
        ))?;
        Ok(query.query_row([row], |it| {
            Ok(Self {
                ts: it.get(0)?,
                sender: it.get(1)?,
                is_notice: it.get(2)?,
                is_question: it.get(3)?,
                is_from_a_person: it.get(4)?,
            })
        })?)
    }
}

/// How many of a partition's last `count` rows are notices.
pub fn notices(db: &Connection, id: &WorkspaceId, count: u64) -> Result<u64> {
    last_rows(db, id, count)?
        .into_iter()
        .map(|row| Ok(u64::from(Envelope::of(db, row)?.is_notice)))
        .sum()
}

/// Lists the partitions by skipping through the index. The broadcast partition is left out, since
/// its name is not a valid id.
pub fn partitions(db: &Connection) -> Result<Vec<WorkspaceId>> {
    let mut next = db.prepare(
        "SELECT workspace_id FROM messages WHERE workspace_id > ? ORDER BY workspace_id LIMIT 1",
    )?;
    let mut ids = Vec::new();
    let mut partition = String::new();
    while let Some(found) = next.query_row([&partition], |row| row.get(0)).optional()? {
        partition = found;
        ids.extend(partition.parse());
    }
    Ok(ids)
}

/// The number of rows in a partition.
pub fn total(db: &Connection, id: &WorkspaceId) -> Result<u64> {
    let mut query = db.prepare_cached("SELECT count(*) FROM messages WHERE workspace_id = ?")?;
    Ok(query.query_row([id.as_str()], |row| row.get::<_, i64>(0))? as u64)
}

/// The last `count` rows of a partition, oldest first.
pub fn last_rows(db: &Connection, id: &WorkspaceId, count: u64) -> Result<Vec<i64>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    // anti-hall's index is in row order only within one value of `needs_reply`. Merging those
    // runs from their ends reads `count` entries, where a plain ORDER BY sorts the partition.
    let mut newest = db.prepare_cached(
        "SELECT id FROM messages WHERE workspace_id = ?1 AND needs_reply IS NULL
         UNION ALL SELECT id FROM messages WHERE workspace_id = ?1 AND needs_reply = 0
         UNION ALL SELECT id FROM messages WHERE workspace_id = ?1 AND needs_reply = 1
         UNION ALL SELECT id FROM messages WHERE workspace_id = ?1 AND needs_reply > 1
         UNION ALL SELECT id FROM messages WHERE workspace_id = ?1 AND needs_reply < 0
         ORDER BY 1 DESC",
    )?;
    let newest = newest.query_map([id.as_str()], |row| row.get(0))?.take(count as usize);
    let mut rows: Vec<_> = newest.collect::<rusqlite::Result<_>>()?;
    rows.reverse();
    Ok(rows)
}

/// How many rows are past the partition's position.
pub fn row_count(db: &Connection, positions: &Positions, id: &WorkspaceId) -> Result<u64> {
    Ok(total(db, id)?.saturating_sub(positions.in_store(id)?))
}

/// An inbox line, with the store rows that are the same message.
pub struct Line {
    pub index: u64,
    pub text: String,
    pub twins: Vec<i64>,
}

/// What is unread in both places.
pub struct Union {
    pub lines: Vec<Line>,
    /// The number of lines in the inbox, read or not.
    pub line_count: u64,
    pub rows_without_line: HashSet<i64>,
}

impl Union {
    /// Takes the lines from `position` on, and looks at none before `start`.
    pub fn new(
        db: &Connection,
        id: &WorkspaceId,
        (inbox, position): (Option<&Path>, u64),
        start: &Bookmark,
        unread_rows: &[i64],
    ) -> Result<Self> {
        let rows_without_line = unread_rows.iter().copied().collect();
        let mut union = Self { lines: Vec::new(), line_count: start.lines, rows_without_line };
        let Some(inbox) = inbox else { return Ok(union) };
        let first_unread = unread_rows.first().copied().unwrap_or(i64::MAX);
        let mut by_body = None;
        each_line_from(inbox, start.offset, |line, _| {
            let index = union.line_count;
            union.line_count += 1;
            if index < position {
                return Ok(());
            }
            let (hash, mut twins) = twins_by_hash(db, id, index, line)?;
            if twins.is_empty() && hash.is_none() {
                let by_body = match &mut by_body {
                    Some(loaded) => loaded,
                    none => none.insert(rows_by_body(db, unread_rows)?),
                };
                let mut same = by_body.get_mut(&sha256_hex(line));
                let mut oldest_first = iter::from_fn(|| same.as_mut()?.pop());
                twins.extend(oldest_first.find(|row| union.rows_without_line.contains(row)));
            }
            for twin in &twins {
                union.rows_without_line.remove(twin);
            }
            let read_in_store = !twins.is_empty() && twins.iter().all(|&row| row < first_unread);
            // A line counts as read if its row is read. That holds only for leading lines, because
            // a position cannot skip a line.
            if !union.lines.is_empty() || !read_in_store {
                union.lines.push(Line { index, text: line.to_owned(), twins });
            }
            Ok(())
        })?;
        Ok(union)
    }

    pub fn count(&self) -> u64 {
        (self.lines.len() + self.rows_without_line.len()) as u64
    }
}

/// Where a reader stands in an inbox file.
pub struct Inbox<'a> {
    pub path: &'a Path,
    /// The lines that are read.
    pub position: u64,
    /// No further on than `position`.
    pub start: Bookmark,
}

impl<'a> Inbox<'a> {
    pub fn of(
        positions: &Positions,
        (id, registration): (&WorkspaceId, &'a Registration),
        bookmark: Option<&Bookmark>,
    ) -> Result<Option<Self>> {
        let Some(path) = &registration.inbox_path else { return Ok(None) };
        let position = positions.in_inbox(id, registration.cursor_path.as_deref())?;
        Ok(Some(Self { path, position, start: Bookmark::usable(bookmark, path, position) }))
    }

    /// False only if the file's length shows that every line is read.
    pub fn may_have_unread(&self) -> bool {
        !self.path.metadata().is_ok_and(|file| file.is_file() && file.len() == self.start.offset)
    }

    /// Counts the partition's last `unread_rows` rows and the unread lines, each message once.
    pub fn count_with(&self, db: &Connection, id: &WorkspaceId, unread_rows: u64) -> Result<u64> {
        let rows = last_rows(db, id, unread_rows)?;
        Ok(Union::new(db, id, (Some(self.path), self.position), &self.start, &rows)?.count())
    }
}

/// A mailbox's unread messages, given how many of its rows are unread.
pub fn with_inbox(
    db: &Connection,
    positions: &Positions,
    mailbox: (&WorkspaceId, &Registration),
    bookmark: Option<&Bookmark>,
    unread_rows: u64,
) -> Result<u64> {
    let inbox = Inbox::of(positions, mailbox, bookmark)?.filter(Inbox::may_have_unread);
    inbox.map_or(Ok(unread_rows), |inbox| inbox.count_with(db, mailbox.0, unread_rows))
}

/// By the digest of their body, newest first.
fn rows_by_body(db: &Connection, rows: &[i64]) -> Result<HashMap<String, Vec<i64>>> {
    let mut query = db.prepare_cached("SELECT body FROM messages WHERE id = ?")?;
    let mut by_body: HashMap<_, Vec<_>> = HashMap::new();
    for &row in rows.iter().rev() {
        let digest = query.query_row([row], |it| Ok(it.get_ref(0)?.as_str().map(sha256_hex)))?;
        if let Ok(digest) = digest {
            by_body.entry(digest).or_default().push(row);
        }
    }
    Ok(by_body)
}
