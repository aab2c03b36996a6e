//! The `gates` table: an append-only log in which the last row for a name wins.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use reconcilers::names::{CommitId, GateName, WorkspaceId};
use rusqlite::{Connection, params};

use super::readiness::{Gate, MERGED_VERIFIED, Readiness};
use crate::adapters::anti_hall::{Writer, now_ms};
use crate::sys::redact::redact;
use crate::sys::sqlite::begin_writing;

/// The gates of each id that `is_wanted` as they stand, in the order in which they first appeared.
pub fn current(
    db: &Connection,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<HashMap<String, Vec<Gate>>> {
    replay(db, "", is_wanted)
}

/// The same for registered ids only, which spares reading the gates of every past workspace.
pub fn of_registered(db: &Connection) -> Result<HashMap<String, Vec<Gate>>> {
    replay(db, "WHERE workspace_id IN (SELECT id FROM registry)", |_| true)
}

fn replay(
    db: &Connection,
    filter: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<HashMap<String, Vec<Gate>>> {
    let mut all: HashMap<String, Vec<Gate>> = HashMap::new();
    let mut query = db.prepare(&format!(
        "SELECT workspace_id, gate_name, value IS 1, set_by, CAST(set_at AS INTEGER) FROM gates {filter} ORDER BY id"
    ))?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        if row.get_ref(0)?.as_str().is_ok_and(|id| !is_wanted(id)) {
            continue;
        }
        let Ok(name) = row.get::<_, String>(1)?.try_into() else { continue };
        let by: Option<String> = row.get(3)?;
        let commit = by.and_then(|by| by.rsplit_once('@')?.1.parse().ok());
        let gate = Gate { name, set: row.get(2)?, commit, at: row.get(4)? };
        let gates = all.entry(row.get(0)?).or_default();
        match gates.iter_mut().find(|earlier| earlier.name == gate.name) {
            Some(earlier) => *earlier = gate,
            None => gates.push(gate),
        }
    }
    Ok(all)
}

impl Writer {
    pub fn readiness(
        &self,
        id: &WorkspaceId,
        worktree: Option<&Path>,
        head: Option<&CommitId>,
    ) -> Result<Readiness> {
        let gates = self.write(of_registered)?.remove(id.as_str()).unwrap_or_default();
        Ok(self.required_gates.judge(
            &gates,
            self.required_gates.refs(&self.store).as_ref().zip(worktree),
            head,
        ))
    }

    /// Sets and clears together or not at all. Each row is stamped `<by>@<at>`.
    pub fn set_gates(
        &self,
        id: &WorkspaceId,
        set: &[GateName],
        clear: &[GateName],
        at: Option<&CommitId>,
        by: Option<&str>,
    ) -> Result<()> {
        let by = by.map(redact);
        let by = by.as_deref();
        self.write(|db| {
            let transaction = begin_writing(db)?;
            let changes = set.iter().map(|name| (name, true));
            for (name, value) in changes.chain(clear.iter().map(|name| (name, false))) {
                // anti-hall ties these two gates to a commit only if the setter has one of its own
                // names.
                let by = match name.as_str() {
                    MERGED_VERIFIED => "devswarm-merged",
                    "done" => by.unwrap_or("devswarm-done"),
                    _ => by.unwrap_or("hiveform"),
                };
                let stamp = at.map_or_else(|| by.to_owned(), |commit| format!("{by}@{commit}"));
                transaction.execute(
                    "INSERT INTO gates (workspace_id, gate_name, value, set_at, set_by)
                     VALUES (?, ?, ?, ?, ?)",
                    params![id.as_str(), name.as_str(), value, now_ms(), stamp],
                )?;
            }
            Ok(transaction.commit()?)
        })
    }
}
