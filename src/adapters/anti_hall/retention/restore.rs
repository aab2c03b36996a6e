//! Filling pruned rows from the archive.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use reconcilers::facts::{Amount, Extract, Restorable};
use reconcilers::names::Month;
use rusqlite::{Connection, params};
use serde::Deserialize;

use super::archive::{self, Members};
use super::holds;
use crate::adapters::anti_hall::db::{Scope, database};
use crate::adapters::anti_hall::{Store, Writer, retention};
use crate::sys::sqlite::begin_writing;
use crate::sys::{crash_point, progress};

/// Bodies are written once this many bytes of them wait, so that senders get their turn.
const BATCH_BYTES: usize = 2 << 20;

#[derive(Deserialize)]
struct Line {
    id: i64,
    workspace_id: String,
    hash: Option<String>,
    body: String,
    #[serde(rename = "archivedAt")]
    archived_at: Option<i64>,
}

/// One month's file, and which of its lines fill a row.
struct Source {
    members: Members,
    /// By row: the number of the last line that fits it, and the length of its body.
    fills: BTreeMap<i64, (u64, u64)>,
    may_have_lost_a_body: bool,
}

impl Source {
    fn read(store: &Store, db: &Connection, month: &Month, extract: &Extract) -> Result<Self> {
        let members = Members::of(&archive::month_file(store, month))?;
        // A store that was made anew has other messages under the same ids.
        let mut lacks_it = db.prepare_cached(
            "SELECT 1 FROM messages WHERE id = ? AND workspace_id = ? AND hash IS ? AND body IS NULL",
        )?;
        let wanted = extract.archived_at.map(|at| at.as_millisecond());
        let mut fills = BTreeMap::new();
        let mut number = 0;
        let mut has_bad_line = false;
        let mut of_other_prunes = BTreeSet::new();
        members.each_line(|text| {
            number += 1;
            match serde_json::from_slice::<Line>(text) {
                Ok(line) if wanted.is_some() && line.archived_at != wanted => {
                    of_other_prunes.insert(line.id);
                }
                Ok(Line { id, workspace_id, hash, body, .. }) => {
                    if lacks_it.exists(params![id, workspace_id, hash])? {
                        fills.insert(id, (number, body.len() as u64));
                    }
                }
                Err(_) => has_bad_line |= !text.trim_ascii().is_empty(),
            }
            Ok(())
        })?;
        let is_missing = |row| !fills.contains_key(row) && !of_other_prunes.contains(row);
        // A member that a crash cut short has its bodies still in the store. So damage matters only
        // if a pruned row has no line.
        let may_have_lost_a_body =
            (members.damaged || has_bad_line) && pruned_rows(db, month)?.iter().any(is_missing);
        Ok(Self { members, fills, may_have_lost_a_body })
    }

    fn amount(&self) -> Amount {
        self.fills.values().map(|(_, bytes)| Amount::one(*bytes)).sum()
    }
}

fn pruned_rows(db: &Connection, month: &Month) -> Result<Vec<i64>> {
    let mut query = db.prepare(
        "SELECT id FROM messages WHERE body IS NULL AND strftime('%Y-%m', ts / 1000, 'unixepoch') = ?",
    )?;
    Ok(query.query_map([month.to_string()], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// What each month of the extract could restore.
pub fn restorable(store: &Store, extract: &Extract) -> Result<BTreeMap<Month, Restorable>> {
    let restorable = |(month, source): (_, Source)| {
        (month, Restorable { amount: source.amount(), damaged: source.may_have_lost_a_body })
    };
    Ok(month_sources(store, extract)?.into_iter().map(restorable).collect())
}

fn month_sources(store: &Store, extract: &Extract) -> Result<Vec<(Month, Source)>> {
    let months = archive::archived_months(store)?.into_keys().filter(|month| extract.covers(month));
    database::read(store, Scope::Mail, |db| {
        months.map(|month| Ok((month.clone(), Source::read(store, db, &month, extract)?))).collect()
    })
}

impl Writer {
    /// Returns what came back. The archive keeps its lines.
    pub fn restore_bodies(&self, extract: &Extract) -> Result<Amount> {
        let _lock = retention::lock_retention(&self.store)?;
        let mut restored = Amount::default();
        for (month, source) in month_sources(&self.store, extract)? {
            let Source { members, fills, .. } = &source;
            let Some((first, last)) = fills.keys().next().zip(fills.keys().next_back()) else {
                continue;
            };
            holds::hold(&self.store, *first..=*last, &month)?;
            crash_point("bodies:held");
            let mut wanted: Vec<_> = fills.values().map(|(number, _)| *number).collect();
            wanted.sort_unstable();
            let task = progress::counting(format!("restoring the bodies of {month}"), wanted.len());
            let mut number = 0;
            let mut batch = Vec::new();
            let mut bytes = 0;
            members.each_line(|text| {
                number += 1;
                if wanted.binary_search(&number).is_ok() {
                    batch.push(serde_json::from_slice(text)?);
                    bytes += text.len();
                    task.advance(1);
                }
                if bytes >= BATCH_BYTES {
                    bytes = 0;
                    self.fill(std::mem::take(&mut batch))?;
                }
                Ok(())
            })?;
            self.fill(batch)?;
            restored += source.amount();
        }
        self.refresh_summary()?;
        Ok(restored)
    }

    fn fill(&self, lines: Vec<Line>) -> Result<()> {
        self.write(|db| {
            let transaction = begin_writing(db)?;
            let mut update =
                db.prepare_cached("UPDATE messages SET body = ? WHERE id = ? AND body IS NULL")?;
            for Line { id, body, .. } in lines {
                update.execute(params![body, id])?;
            }
            Ok(transaction.commit()?)
        })
    }
}
