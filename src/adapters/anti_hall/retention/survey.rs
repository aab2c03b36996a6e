//! Choosing the bodies to prune, in one pass over the rows that reads hardly any body.

use std::collections::HashMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reconcilers::facts::{Amount, Protection, Prunable, PruneQuestion, Share};
use reconcilers::manifest::Interval;
use reconcilers::manifest::desired::Bounds;
use reconcilers::names::Month;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::guards::{Message, Partition, broadcasts_read};
use super::holds;
use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::db::Scope;
use crate::adapters::anti_hall::db::database::{self, Backend, has_content};
use crate::adapters::anti_hall::files::read_hint;
use crate::adapters::anti_hall::mail::positions::Positions;

const DAY: i64 = SignedDuration::from_hours(24).as_millis() as i64;

/// A body that nothing but its age protects.
pub struct Candidate {
    pub row: i64,
    pub ts: i64,
    pub bytes: u32,
    /// Its place in [`Survey::partitions`].
    pub partition: u32,
}

/// The bodies that a prune would take, and the counts that the plan shows.
pub struct Survey {
    pub found: Prunable,
    pub partitions: Vec<Partition>,
    /// Oldest first.
    pub chosen: Vec<Candidate>,
}

/// A file that exists while a prune runs. The store's size does not shrink until it is compacted,
/// so a resumed prune reuses the first one's bound.
#[derive(Serialize, Deserialize)]
pub struct Pruning {
    pub overflow_row: i64,
}

/// None where there is no database to prune.
pub fn prunable(store: &Store, question: &PruneQuestion) -> Result<Option<Prunable>> {
    if Backend::of(&store.layout)? == Backend::Journal || !has_content(&store.layout.database())? {
        return Ok(None);
    }
    Ok(Some(survey(store, question)?.found))
}

pub fn survey(store: &Store, question: &PruneQuestion) -> Result<Survey> {
    let PruneQuestion { rules, within } = question;
    let unfinished: Option<Pruning> = read_hint(&store.layout.pruning());
    database::read(store, Scope::Mail, |db| {
        let number = |sql| db.query_row(sql, [], |row| row.get::<_, i64>(0));
        let mut bounds = Bounds {
            before: match rules.days {
                0 => Timestamp::MIN,
                days => Timestamp::now() - Interval::days(days).0,
            },
            last_row: number("SELECT coalesce(max(id), 0) FROM messages")?,
            broadcasts_read: broadcasts_read(db)?,
            ..Bounds::default()
        };
        if let Some(within) = within {
            bounds.before = bounds.before.min(within.before);
            bounds.last_row = bounds.last_row.min(within.last_row);
            bounds.broadcasts_read = bounds.broadcasts_read.min(within.broadcasts_read);
        }
        let page = number("PRAGMA page_size")?;
        let found = Prunable {
            size: (page * number("PRAGMA page_count")?) as u64,
            free: (page * number("PRAGMA freelist_count")?) as u64,
            unfinished: unfinished.is_some(),
            bounds,
            ..Prunable::default()
        };
        let mut survey = Survey { found, partitions: Vec::new(), chosen: Vec::new() };
        let shares = survey.scan(store, db, question)?;
        let caps =
            [within.as_ref().map(|it| it.overflow_row), unfinished.map(|it| it.overflow_row)];
        let overflow_row = rules.max_bytes.map_or(0, |limit| survey.overflow_row(limit));
        survey.found.bounds.overflow_row = caps.into_iter().flatten().fold(overflow_row, i64::min);
        survey.choose(shares);
        Ok(survey)
    })
}

impl Survey {
    /// Finds the candidates. Returns each partition's protected bodies.
    fn scan(
        &mut self,
        store: &Store,
        db: &Connection,
        question: &PruneQuestion,
    ) -> Result<Vec<Share>> {
        let keep = question.rules.keep_per_partition;
        let bounds = &self.found.bounds;
        let positions = Positions::load(db, &store.layout)?;
        let holds = holds::holds(store)?;
        let yesterday = Timestamp::now().as_millisecond() - DAY;
        let long_due = bounds.before.as_millisecond() - DAY;
        let mut query = db.prepare(
            "SELECT id, workspace_id, CAST(ts AS INTEGER),
                    iif(typeof(body) = 'text', octet_length(body), 0), sender, is_heartbeat,
                    needs_reply, seq
             FROM messages ORDER BY id DESC",
        )?;
        let mut rows = query.query([])?;
        let (mut places, mut shares) = (HashMap::<Vec<u8>, (usize, i64)>::new(), Vec::new());
        while let Some(row) = rows.next()? {
            let integer = |column| row.get_ref_unwrap(column).as_i64().ok();
            let text = |column| row.get_ref_unwrap(column).as_bytes().unwrap_or_default();
            let (place, last_approved) = match places.get(text(1)) {
                Some(known) => *known,
                None => {
                    let name = String::from_utf8_lossy(text(1)).into_owned();
                    let last_approved = question.within.as_ref().map_or(i64::MAX, |within| {
                        within.partitions.get(&name).map_or(0, |bound| bound.last_row)
                    });
                    self.partitions.push(Partition::new(store, db, &positions, name)?);
                    shares.push(Share::default());
                    *places.entry(text(1).to_vec()).or_insert((shares.len() - 1, last_approved))
                }
            };
            let partition = &mut self.partitions[place];
            let ts = integer(2).unwrap_or(i64::MAX);
            let message = Message {
                row: row.get(0)?,
                bytes: row.get(3)?,
                sender: text(4),
                is_heartbeat: integer(5) == Some(1),
                needs_reply: integer(6) == Some(1),
                seq: integer(7),
            };
            let is_unread = partition.pass_unread(&message, bounds.broadcasts_read);
            let mut recent = Some(Protection::NotInPlan);
            let mut was_recent_yesterday = true;
            if message.row <= bounds.last_row {
                recent = partition.newer.pass(db, &message, keep)?;
                was_recent_yesterday =
                    ts >= yesterday || partition.settled.pass(db, &message, keep)?.is_some();
            }
            let protection = match () {
                () if message.bytes == 0 => continue,
                () if is_unread => Protection::Unread,
                () if message.needs_reply => Protection::Question,
                () if let Some(recent) = recent => recent,
                () if partition.is_in_inbox(db, &message)? => Protection::InInbox,
                () if holds.iter().any(|hold| hold.covers(message.row)) => Protection::Restored,
                () if message.row > last_approved => Protection::NotInPlan,
                () => {
                    // A row that only just left the newest rows is not overdue. Otherwise every new
                    // message would trigger a prune.
                    self.found.overdue |= ts < long_due && !was_recent_yesterday;
                    let row = message.row;
                    let bytes = message.bytes;
                    let partition = place as u32;
                    self.chosen.push(Candidate { row, ts, bytes, partition });
                    continue;
                }
            };
            *shares[place].kept.entry(protection).or_default() += Amount::one(message.bytes.into());
        }
        self.chosen.reverse();
        Ok(shares)
    }

    /// The row up to which young bodies must go too. It aims a tenth below the limit, so that the
    /// next message does not cross it again.
    fn overflow_row(&self, limit: u64) -> i64 {
        let Prunable { size, free, bounds, .. } = &self.found;
        let is_old = |it: &&Candidate| it.ts < bounds.before.as_millisecond();
        let old: u64 = self.chosen.iter().filter(is_old).map(|it| u64::from(it.bytes)).sum();
        let mut left = size.saturating_sub(free + old);
        let mut row = 0;
        if left > limit {
            for young in self.chosen.iter().filter(|it| !is_old(it)) {
                if left > limit / 10 * 9 {
                    (left, row) = (left.saturating_sub(young.bytes.into()), young.row);
                }
            }
        }
        row
    }

    /// Drops the candidates that are too young, and counts the rest.
    fn choose(&mut self, mut shares: Vec<Share>) {
        let Self { found, partitions, chosen } = self;
        let before = found.bounds.before.as_millisecond();
        let mut last_rows = vec![0; shares.len()];
        chosen.retain(|it| {
            let place = it.partition as usize;
            let amount = Amount::one(it.bytes.into());
            let goes = it.ts < before || it.row <= found.bounds.overflow_row;
            if goes {
                shares[place].going += amount;
                last_rows[place] = it.row;
            } else {
                *shares[place].kept.entry(Protection::Young).or_default() += amount;
            }
            goes
        });
        for ((Partition { name, .. }, share), last_row) in
            partitions.iter().zip(shares).zip(last_rows)
        {
            if share.going.bodies > 0 {
                let bound = found.bounds.partitions.entry(name.clone()).or_default();
                (bound.last_row, bound.most_bodies) = (last_row, share.going.bodies);
            }
            found.partitions.insert(name.clone(), share);
        }
        let times = || chosen.iter().map(|it| it.ts);
        found.months = times().min().map(Month::of).zip(times().max().map(Month::of));
    }
}
