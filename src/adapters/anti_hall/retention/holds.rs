//! Rows that were restored, and that neither tool prunes again for a week.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use jiff::SignedDuration;
use reconcilers::names::Month;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::adapters::anti_hall::files::write_json;
use crate::adapters::anti_hall::{Store, now_ms};
use crate::sys::files::{Durability, read_json, reading};

const HELD_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The file is every project's, and anti-hall keeps more in it.
#[derive(Default, Serialize, Deserialize)]
struct StateFile {
    #[serde(default)]
    holds: Map<String, Value>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

/// A range of restored rows that may not be pruned for a time.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    min_id: i64,
    max_id: i64,
    until: i64,
    month: Option<String>,
}

impl Hold {
    pub fn covers(&self, row: i64) -> bool {
        (self.min_id..=self.max_id).contains(&row)
    }
}

/// Those that have not ended.
pub fn holds(store: &Store) -> Result<Vec<Hold>> {
    Ok(retention_state(store)?.1)
}

/// Protects restored rows from being pruned again for a week.
pub fn hold(store: &Store, rows: RangeInclusive<i64>, month: &Month) -> Result<()> {
    let (mut file, mut holds) = retention_state(store)?;
    holds.push(Hold {
        min_id: *rows.start(),
        max_id: *rows.end(),
        until: now_ms() + HELD_FOR.as_millis() as i64,
        month: Some(month.to_string()),
    });
    file.holds.insert(store.key.to_string(), serde_json::to_value(holds)?);
    write_json(&store.layout.retention_state(), &file, Durability::Synced)
}

fn retention_state(store: &Store) -> Result<(StateFile, Vec<Hold>)> {
    let path = store.layout.retention_state();
    let file: StateFile = read_json(&path)?.unwrap_or_default();
    let ours = file.holds.get(store.key.as_str()).map(Vec::<Hold>::deserialize).transpose();
    let mut holds = ours.with_context(reading(&path))?.unwrap_or_default();
    holds.retain(|hold| hold.until > now_ms());
    Ok((file, holds))
}
