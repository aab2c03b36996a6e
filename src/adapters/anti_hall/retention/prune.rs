//! Archive first, prune second, a batch at a time so that senders get their turn.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::Write;
use std::thread;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use reconcilers::facts::Amount;
use reconcilers::names::Month;
use reconcilers::plan::change::Prune;
use rusqlite::Connection;

use super::archive::{self, Appender};
use super::guards::Partition;
use super::survey::{self, Candidate, Pruning, Survey};
use crate::adapters::anti_hall::db::{Scope, database, record};
use crate::adapters::anti_hall::files::write_json;
use crate::adapters::anti_hall::mail::positions::Positions;
use crate::adapters::anti_hall::{Store, Writer, retention};
use crate::sys::files::Durability;
use crate::sys::interrupt::interrupted;
use crate::sys::parallel::cores;
use crate::sys::sqlite::begin_writing;
use crate::sys::{crash_point, progress, remove};

/// A batch ends at this many bytes of rows. It bounds the memory, and how long a sender waits.
const BATCH_BYTES: u64 = 2 << 20;
/// About what a row takes beside its body.
const ROW_BYTES: u64 = 300;
/// Batches that are compressed ahead of the one that is being pruned.
const MOST_AHEAD: usize = 4;
/// A store whose result is no larger than this is compacted in memory, which saves writing it
/// twice.
const COMPACT_IN_MEMORY: u64 = 32 << 20;
/// The fastest level whose archive is at most a fifth larger than with `gzip -6`.
const LEVEL: Compression = Compression::new(4);

impl Writer {
    /// Prunes, and returns how much was removed.
    pub fn prune(&self, prune: &Prune) -> Result<Amount> {
        let store = &self.store;
        let mut lock = retention::lock_retention(store)?;
        // A store that cannot be written is found out before anything is archived.
        self.write(|db| {
            Ok(db.execute_batch(
                "BEGIN IMMEDIATE; UPDATE messages SET body = NULL WHERE 0; ROLLBACK",
            )?)
        })?;
        let Survey { found, partitions, chosen } = survey::survey(store, &prune.question())?;
        let pruning = Pruning { overflow_row: found.bounds.overflow_row };
        write_json(&store.layout.pruning(), &pruning, Durability::Synced)?;
        crash_point("prune:begun");
        let task = progress::counting("pruning bodies", chosen.len());
        let mut files = BTreeMap::new();
        let mut pruned = Amount::default();
        thread::scope(|scope| -> Result<()> {
            let mut packing =
                batches(&chosen).map(|batch| (batch, scope.spawn(|| pack(store, batch, prune))));
            let mut ahead: VecDeque<_> = packing.by_ref().take(cores().min(MOST_AHEAD)).collect();
            while let Some((batch, members)) = ahead.pop_front() {
                ensure!(!interrupted(), "interrupted after {pruned}");
                let members = members.join().expect("no worker panics")?;
                ahead.extend(packing.next());
                // A process that took the lock may have pruned these rows already. Archiving their
                // empty bodies would hide the real ones from a restore.
                ensure!(lock.renew()?, "another process took the retention lock after {pruned}");
                for (month, member) in members {
                    let file = match files.entry(archive::month_file(store, &month)) {
                        Entry::Occupied(open) => open.into_mut(),
                        Entry::Vacant(new) => {
                            let file = Appender::open(new.key().clone())?;
                            new.insert(file)
                        }
                    };
                    file.append(&member)?;
                    crash_point("prune:archived");
                }
                pruned += self.clear(batch, &partitions)?;
                task.advance(batch.len());
                crash_point("prune:cleared");
            }
            Ok(())
        })?;
        drop(task);
        if prune.compact {
            let _task = progress::task("compacting the store");
            let left = found.size.saturating_sub(found.free + pruned.bytes);
            self.write(|db| compact(db, left))
                .with_context(|| format!("pruned {pruned}, but could not compact the store"))?;
            crash_point("prune:compacted");
        }
        remove::file(&store.layout.pruning())?;
        Ok(pruned)
    }

    /// Removes the bodies of a batch. It skips a partition whose slowest reader has moved back
    /// since the survey.
    fn clear(&self, batch: &[Candidate], partitions: &[Partition]) -> Result<Amount> {
        self.write(|db| {
            let transaction = begin_writing(db)?;
            let positions = Positions::load(db, &self.store.layout)?;
            let mut spared = BTreeSet::new();
            for place in batch.iter().map(|it| it.partition).collect::<BTreeSet<_>>() {
                if let Some((id, read)) = &partitions[place as usize].read
                    && positions.of_slowest_reader(db, id)? < *read
                {
                    spared.insert(place);
                }
            }
            let mut update = db.prepare_cached("UPDATE messages SET body = NULL WHERE id = ?")?;
            let mut cleared = Amount::default();
            for candidate in batch.iter().filter(|it| !spared.contains(&it.partition)) {
                update.execute([candidate.row])?;
                cleared += Amount::one(candidate.bytes.into());
            }
            crash_point("prune:uncommitted");
            transaction.commit()?;
            Ok(cleared)
        })
    }
}

/// Gives the free space back. Truncating the write-ahead log blocks senders while it waits for
/// readers, so it waits only briefly. The last connection to close truncates it anyway.
fn compact(db: &Connection, bytes_left: u64) -> Result<()> {
    if bytes_left <= COMPACT_IN_MEMORY {
        db.execute_batch("PRAGMA temp_store = MEMORY")?;
    }
    db.execute_batch("VACUUM")?;
    let patience: u32 = db.pragma_query_value(None, "busy_timeout", |row| row.get(0))?;
    Ok(db.execute_batch(&format!(
        "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = {patience}"
    ))?)
}

fn batches(mut rest: &[Candidate]) -> impl Iterator<Item = &[Candidate]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let has_room = |it: &&Candidate| {
            let had_room = bytes < BATCH_BYTES;
            bytes += u64::from(it.bytes) + ROW_BYTES;
            had_room
        };
        let length = rest.iter().take_while(has_room).count();
        rest.split_off(..length).filter(|batch| !batch.is_empty())
    })
}

/// One gzip member for each month that the batch has rows of.
fn pack(store: &Store, batch: &[Candidate], prune: &Prune) -> Result<Vec<(Month, Vec<u8>)>> {
    let mut months = BTreeMap::<_, Vec<u8>>::new();
    if prune.archive {
        let ending = format!(",\"archivedAt\":{}}}\n", prune.at.as_millisecond());
        database::read(store, Scope::Mail, |db| {
            let mut records = record::Records::new(db)?;
            for candidate in batch {
                let lines = months.entry(Month::of(candidate.ts)).or_default();
                lines.push(b'{');
                records.write_fields(candidate.row, lines)?;
                lines.extend(ending.as_bytes());
            }
            Ok(())
        })?;
    }
    let members = months.into_iter().map(|(month, lines)| {
        let mut member = GzEncoder::new(Vec::new(), LEVEL);
        member.write_all(&lines)?;
        Ok((month, member.finish()?))
    });
    members.collect()
}
