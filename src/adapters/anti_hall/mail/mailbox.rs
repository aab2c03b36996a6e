//! Reading a mailbox: a partition's rows and its inbox file. Nothing here moves a position.

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::names::WorkspaceId;
use rusqlite::Connection;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::aliases::Aliases;
use super::bookmark::Bookmark;
use super::positions::{Positions, cursor_in};
use super::unread::{self, Envelope, Inbox, Line, Union};
use crate::adapters::anti_hall::db::{Scope, database};
use crate::adapters::anti_hall::registry::descriptor;
use crate::adapters::anti_hall::summary::Totals;
use crate::adapters::anti_hall::{Reader, Registration, Step, Store};

/// A delivery ends once its bodies are this long. Its JSON takes up to twelve times as much.
const DELIVERY_BYTES: usize = 4 << 20;

/// A message as the inbox commands return it.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase", remote = "Self")]
pub struct Message {
    /// Its place in the partition, from 1. None for a broadcast, or a line that has no row.
    pub index: Option<u64>,
    pub seq: Option<i64>,
    pub ts: Option<i64>,
    pub hash: Option<String>,
    pub from: Option<String>,
    recipient: Option<String>,
    mtype: Option<String>,
    pub urgency: Option<String>,
    is_heartbeat: bool,
    pub needs_reply: bool,
    pub text: String,
}

/// Includes the other names that older releases of anti-hall use for the same fields.
impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Aliased<'a> {
            #[serde(flatten, with = "Message")]
            message: &'a Message,
            store_seq: Option<i64>,
            sender: &'a Option<String>,
            kind: &'a str,
            body: &'a str,
            body_length: usize,
        }
        let aliased = Aliased {
            message: self,
            store_seq: self.seq,
            sender: &self.from,
            kind: self.mtype.as_deref().unwrap_or("direct"),
            body: &self.text,
            body_length: self.text.len(),
        };
        aliased.serialize(serializer)
    }
}

impl Message {
    /// A pruned body reads as empty.
    pub fn stored(db: &Connection, aliases: &Aliases, row: i64) -> Result<Self> {
        let mut query = db.prepare_cached(
            "SELECT seq, CAST(ts AS INTEGER), hash, sender, recipient, mtype, urgency,
                    is_heartbeat IS 1, needs_reply IS 1, CAST(coalesce(body, '') AS BLOB)
             FROM messages WHERE id = ?",
        )?;
        Ok(query.query_row([row], |row| {
            let sender: Option<String> = row.get(3)?;
            let alias = sender.as_deref().and_then(|sender| aliases.get(sender));
            Ok(Self {
                index: None,
                seq: row.get(0)?,
                ts: row.get(1)?,
                hash: row.get(2)?,
                from: alias.map(ToString::to_string).or(sender),
                recipient: row.get(4)?,
                mtype: row.get(5)?,
                urgency: row.get(6)?,
                is_heartbeat: row.get(7)?,
                needs_reply: row.get(8)?,
                text: String::from_utf8_lossy(row.get_ref(9)?.as_bytes()?).into_owned(),
            })
        })?)
    }

    /// A line that is not a pulled message is its own text.
    fn pulled(line: &Line) -> Self {
        let fields: Value = serde_json::from_str(&line.text).unwrap_or_default();
        let text = |key: &str| fields[key].as_str().map(str::to_owned);
        let dated = || Some(text("createdAt")?.parse::<Timestamp>().ok()?.as_millisecond());
        Self {
            ts: fields["createdAt"].as_i64().or_else(dated),
            hash: text("_h"),
            from: text("sender").or_else(|| text("fromBranch")),
            text: text("message").unwrap_or_else(|| line.text.clone()),
            ..Self::default()
        }
    }
}

/// Where a reader stands in one mailbox. A message that is both a row and a line counts once.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub total: u64,
    pub unread: u64,
    pub rows_read: u64,
    pub rows_unread: u64,
    pub lines_read: u64,
    pub lines_unread: u64,
    /// Whether a file that the registration names is missing or damaged.
    pub in_doubt: bool,
}

/// The oldest unread mail, and the steps that acknowledge exactly that.
#[derive(Default)]
pub struct Delivery {
    pub messages: Vec<Message>,
    pub steps: Vec<Step>,
    pub left: u64,
}

/// One mailbox in one snapshot of the store.
pub struct Mailbox<'a> {
    db: &'a Connection,
    aliases: &'a Aliases,
    id: &'a WorkspaceId,
    registration: Registration,
    row_count: u64,
    rows: Vec<i64>,
    lines_read: u64,
    start: Bookmark,
    union: Union,
}

/// Calls `look` with the mailboxes of `ids`, all from one snapshot of the store.
pub fn with_mailboxes<T>(
    store: &Store,
    ids: &[WorkspaceId],
    reader: Option<&Reader>,
    look: impl FnOnce(&[Mailbox]) -> Result<T>,
) -> Result<T> {
    let aliases = &Aliases::load(&store.layout.sender_aliases());
    database::read(store, Scope::Mail, |db| {
        let positions = Positions::of_reader(db, &store.layout, reader)?;
        let totals = Totals::load(db, &store.layout.summary_cache())?;
        let open = |id| {
            let registration = descriptor::registration(store, db, id)?;
            let row_count = totals.of(db, id)?;
            let rows =
                unread::last_rows(db, id, row_count.saturating_sub(positions.in_store(id)?))?;
            let inbox = Inbox::of(&positions, (id, &registration), totals.bookmark(id))?;
            let (lines_read, start) = inbox.map(|it| (it.position, it.start)).unwrap_or_default();
            let inbox = registration.inbox_path.as_deref();
            let union = Union::new(db, id, (inbox, lines_read), &start, &rows)?;
            Ok(Mailbox { db, aliases, id, registration, row_count, rows, lines_read, start, union })
        };
        look(&ids.iter().map(open).collect::<Result<Vec<_>>>()?)
    })
}

pub fn database_path(store: &Store) -> std::path::PathBuf {
    store.layout.database()
}

impl Mailbox<'_> {
    pub fn counts(&self) -> Result<Counts> {
        let Registration { inbox_path, cursor_path, .. } = &self.registration;
        let has_cursor = cursor_path.as_deref().map(cursor_in).transpose()?.flatten().is_some();
        Ok(Counts {
            total: self.row_count + self.lines_without_row()?.len() as u64,
            unread: self.union.count(),
            rows_read: self.rows_read(),
            rows_unread: self.union.rows_without_line.len() as u64,
            lines_read: self.lines_read,
            lines_unread: self.union.lines.len() as u64,
            in_doubt: inbox_path.as_ref().is_some_and(|inbox| !inbox.exists() || !has_cursor),
        })
    }

    /// The unread lines as they are, and the unread rows that no such line repeats.
    pub fn unread_by_place(&self) -> Result<(Vec<String>, Vec<Message>)> {
        let rows = (self.rows_read() + 1..).zip(&self.rows);
        let rows = rows.filter(|(_, row)| self.union.rows_without_line.contains(row));
        let lines = self.union.lines.iter().map(|line| line.text.clone());
        Ok((lines.collect(), self.messages(rows)?))
    }

    /// The oldest unread mail, up to `limit`. Each position advances only to the first message that
    /// is left out.
    pub fn deliver(&self, limit: usize) -> Result<Delivery> {
        let mut messages = Vec::new();
        let mut bytes = 0;
        for row in (self.rows_read() + 1..).zip(&self.rows).take(limit) {
            if bytes < DELIVERY_BYTES {
                let message = self.message(row)?;
                bytes += message.text.len();
                messages.push(message);
            }
        }
        let (taken, left) = self.rows.split_at(messages.len());
        let from = |rows: &[i64]| rows.first().copied().unwrap_or(i64::MAX);
        let has_twin_in = |line: &Line, rows| line.twins.iter().any(|&row| row >= from(rows));
        let mut stop = None;
        let mut lines_left = 0;
        for line in &self.union.lines {
            let is_own = !has_twin_in(line, &self.rows);
            if is_own && stop.is_none() && messages.len() < limit && bytes < DELIVERY_BYTES {
                bytes += line.text.len();
                messages.push(Message::pulled(line));
            } else if is_own || has_twin_in(line, left) {
                stop.get_or_insert(line.index);
                lines_left += u64::from(is_own);
            }
        }
        let rows = self.row_step(self.rows_read() + taken.len() as u64);
        let steps = [rows].into_iter().chain(self.line_step(stop.unwrap_or(u64::MAX))).collect();
        Ok(Delivery { messages, steps, left: left.len() as u64 + lines_left })
    }

    /// The rows after `after` that are no older than `since`, then the lines that have no row.
    /// Returns the first `limit` of the last `tail`, and how many are left.
    pub fn history(&self, window: &Window, limit: usize) -> Result<(Vec<Message>, u64)> {
        let mut count = self.row_count.saturating_sub(window.after_index.unwrap_or(0));
        if let (Some(tail), None) = (window.tail, window.since_ms) {
            count = count.min(tail as u64);
        }
        let candidates = unread::last_rows(self.db, self.id, count)?;
        let mut rows = Vec::new();
        for (index, row) in (self.row_count - count + 1..).zip(&candidates) {
            if window.since_ms.is_none() || window.admits(Some(Envelope::of(self.db, *row)?.ts)) {
                rows.push((index, row));
            }
        }
        let mut lines: Vec<_> = self.lines_without_row()?.iter().map(Message::pulled).collect();
        lines.retain(|line| window.admits(line.ts));
        let all = rows.len() + lines.len();
        let skip = window.tail.map_or(0, |tail| all.saturating_sub(tail));
        let lines = lines.into_iter().skip(skip.saturating_sub(rows.len()));
        let mut messages = self.messages(rows.into_iter().skip(skip).take(limit))?;
        messages.extend(lines.take(limit - messages.len()));
        let left = all - skip - messages.len();
        Ok((messages, left as u64))
    }

    /// The step that acknowledges the rows up to `target`.
    pub fn row_step(&self, target: u64) -> Step {
        Step::Rows { partition: self.id.clone(), target: target.min(self.row_count) }
    }

    /// The step that acknowledges the inbox's lines up to `target`. None if there is no inbox file.
    pub fn line_step(&self, target: u64) -> Option<Step> {
        Some(Step::Lines {
            partition: self.id.clone(),
            target: target.min(self.union.line_count),
            inbox_path: self.registration.inbox_path.clone()?,
            cursor_path: self.registration.cursor_path.clone(),
        })
    }

    fn rows_read(&self) -> u64 {
        self.row_count - self.rows.len() as u64
    }

    fn lines_without_row(&self) -> Result<Vec<Line>> {
        let inbox = (self.registration.inbox_path.as_deref(), 0);
        let start = if self.start.has_rowless { &Bookmark::default() } else { &self.start };
        let all = Union::new(self.db, self.id, inbox, start, &self.rows)?.lines;
        Ok(all.into_iter().filter(|line| line.twins.is_empty()).collect())
    }

    fn messages<'e>(&self, rows: impl Iterator<Item = (u64, &'e i64)>) -> Result<Vec<Message>> {
        rows.map(|row| self.message(row)).collect()
    }

    fn message(&self, (index, &row): (u64, &i64)) -> Result<Message> {
        Ok(Message { index: Some(index), ..Message::stored(self.db, self.aliases, row)? })
    }
}

/// A part of history.
#[derive(Default, PartialEq)]
pub struct Window {
    pub after_index: Option<u64>,
    pub since_ms: Option<i64>,
    pub tail: Option<usize>,
}

impl Window {
    /// A message without a time is never hidden.
    pub fn admits(&self, ts: Option<i64>) -> bool {
        self.since_ms.zip(ts).is_none_or(|(since, ts)| ts >= since)
    }
}
