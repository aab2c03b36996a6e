//! The rules that keep a body in the store. They are judged while walking a partition from its
//! newest row back.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use anyhow::Result;
use reconcilers::facts::Protection;
use reconcilers::names::WorkspaceId;
use rusqlite::Connection;

use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::files::each_line;
use crate::adapters::anti_hall::mail::message::BROADCASTS;
use crate::adapters::anti_hall::mail::positions::Positions;
use crate::adapters::anti_hall::mail::unread;
use crate::adapters::anti_hall::registry::descriptor::{self, Descriptor};
use crate::adapters::anti_hall::registry::rows;

/// The summary shows 50 runs of equal broadcasts. One more is kept to show where the oldest begins.
const RECENT_RUNS: u32 = 51;

/// A row without its body.
pub struct Message<'a> {
    pub row: i64,
    pub sender: &'a [u8],
    pub bytes: u32,
    pub seq: Option<i64>,
    pub is_heartbeat: bool,
    pub needs_reply: bool,
}

/// The state of the walk through one partition.
pub struct Partition {
    pub name: String,
    /// A direct partition's id, and how many of its rows every reader has read.
    pub read: Option<(WorkspaceId, u64)>,
    /// How many of the rows still to come are unread.
    unread_ahead: u64,
    inbox: Lines,
    /// The rows passed so far, and those of them that are over a day old.
    pub newer: Newer,
    pub settled: Newer,
}

impl Partition {
    pub fn new(
        store: &Store,
        db: &Connection,
        positions: &Positions,
        name: String,
    ) -> Result<Self> {
        // A partition whose name is not a valid id has no reader, so all of its mail is unread.
        let mut read = None;
        let mut unread_ahead = u64::MAX;
        let mut inbox = Lines::default();
        if let Ok(id) = name.parse() {
            let position = positions.of_slowest_reader(db, &id)?;
            unread_ahead = unread::total(db, &id)?.saturating_sub(position);
            inbox = Lines::of_inbox(store, db, &id)?;
            read = Some((id, position));
        }
        let newer = || Newer { is_broadcast: name == BROADCASTS, ..Newer::default() };
        Ok(Self { newer: newer(), settled: newer(), name, read, unread_ahead, inbox })
    }

    /// Called once for each row.
    pub fn pass_unread(&mut self, message: &Message, broadcasts_read: i64) -> bool {
        if self.newer.is_broadcast {
            return !message.is_heartbeat && message.seq.is_none_or(|seq| seq > broadcasts_read);
        }
        let is_unread = self.unread_ahead > 0;
        self.unread_ahead -= u64::from(is_unread);
        is_unread
    }

    pub fn is_in_inbox(&self, db: &Connection, message: &Message) -> Result<bool> {
        let Lines { lengths, hashes, hasher } = &self.inbox;
        Ok(lengths.contains(&(message.bytes as usize))
            && hashes.contains(&hasher.hash_one(&*content(db, message)?.0)))
    }
}

/// The `seq` up to which every workspace has read the broadcasts. With none, nobody has.
pub fn broadcasts_read(db: &Connection) -> Result<i64> {
    let lowest = "SELECT min(CAST(value AS INTEGER)) FROM (
                    SELECT value FROM broadcast_cursors UNION ALL
                    SELECT 0 FROM registry WHERE id NOT IN (
                      SELECT workspace_id FROM broadcast_cursors WHERE workspace_id IS NOT NULL))";
    Ok(db.query_row(lowest, [], |row| row.get::<_, Option<i64>>(0))?.unwrap_or(0))
}

/// The protections that a row loses as newer ones arrive.
#[derive(Default)]
pub struct Newer {
    is_broadcast: bool,
    rows: u64,
    heartbeat_senders: HashSet<Vec<u8>>,
    runs: u32,
    run: Option<(Vec<u8>, Content)>,
}

impl Newer {
    /// Takes in the next older row, and returns what protects it, if anything does.
    pub fn pass(
        &mut self,
        db: &Connection,
        message: &Message,
        keep: u32,
    ) -> Result<Option<Protection>> {
        self.rows += 1;
        let in_summary = self.is_broadcast && self.pass_broadcast(db, message)?;
        let is_newest = self.rows <= u64::from(keep);
        Ok(is_newest.then_some(Protection::Newest).or(in_summary.then_some(Protection::InSummary)))
    }

    fn pass_broadcast(&mut self, db: &Connection, message: &Message) -> Result<bool> {
        if self.runs <= RECENT_RUNS {
            let run = Some((message.sender.to_vec(), content(db, message)?));
            self.runs += u32::from(run != self.run);
            self.run = run;
        }
        let is_last_heartbeat = message.is_heartbeat
            && !self.heartbeat_senders.contains(message.sender)
            && self.heartbeat_senders.insert(message.sender.to_vec());
        Ok(is_last_heartbeat || self.runs <= RECENT_RUNS)
    }
}

/// A body and its urgency.
type Content = (Vec<u8>, Option<String>);

fn content(db: &Connection, message: &Message) -> Result<Content> {
    let select = "SELECT CAST(coalesce(body, '') AS BLOB), urgency FROM messages WHERE id = ?";
    Ok(db.prepare_cached(select)?.query_row([message.row], |row| row.try_into())?)
}

/// The lines of an inbox, by their hashes: a collision only keeps a body that could have gone.
#[derive(Default)]
struct Lines {
    lengths: HashSet<usize>,
    hashes: HashSet<u64>,
    hasher: RandomState,
}

impl Lines {
    fn of_inbox(store: &Store, db: &Connection, id: &WorkspaceId) -> Result<Self> {
        let described = Descriptor::read(&store.layout.descriptors().file(id))?;
        let descriptors = described.into_iter().chain(descriptor::marker(store, id, None));
        let registrations = descriptors.map(|it| it.registration).chain(rows::get(db, id)?);
        let mut lines = Self::default();
        for inbox in registrations.filter_map(|it| it.inbox_path).collect::<HashSet<_>>() {
            each_line(&inbox, |line| {
                for form in [line, line.trim()] {
                    lines.lengths.insert(form.len());
                    lines.hashes.insert(lines.hasher.hash_one(form.as_bytes()));
                }
                Ok(())
            })?;
        }
        Ok(lines)
    }
}
