//! The `gates` table: an append-only log in which the last row for a name wins.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;
use reconcilers::manifest::policy::Policy;
use reconcilers::names::{Branch, CommitId, GateName, WorkspaceId};
use rusqlite::{Connection, params};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::adapters::anti_hall::{Store, Writer, now_ms};
use crate::adapters::git::refs::Refs;
use crate::sys::sqlite::begin_writing;

/// The gate that records what git made of a claim to be `merged`.
pub const MERGED_VERIFIED: &str = "merged_verified";

/// What anti-hall's `archive_ready` is worked out from. hiveform writes that field and never reads it.
#[derive(Clone, PartialEq)]
pub struct RequiredGates {
    pub usual: Vec<GateName>,
    own: BTreeMap<Branch, Vec<GateName>>,
}

impl From<Vec<GateName>> for RequiredGates {
    fn from(usual: Vec<GateName>) -> Self {
        Self { usual, own: BTreeMap::new() }
    }
}

impl From<Policy> for RequiredGates {
    fn from(policy: Policy) -> Self {
        Self { usual: policy.gates.required, own: policy.gates.workspaces }
    }
}

impl RequiredGates {
    /// The refs that [`Self::judge`] needs, which are none unless a branch has gates of its own.
    pub fn refs(&self, store: &Store) -> Option<Refs> {
        (!self.own.is_empty()).then(|| Refs::open(&store.common_dir).ok())?
    }

    /// With `head`, a gate that is stamped with another commit does not hold.
    pub fn judge(
        &self,
        gates: &[Gate],
        worktree: Option<(&Refs, &Path)>,
        head: Option<&CommitId>,
    ) -> Readiness {
        let own = worktree.and_then(|(refs, path)| self.own.get(&refs.branch_of(path)?));
        let find = |name: &str| gates.iter().find(|gate| gate.name.as_str() == name);
        let holds = |gate: &Gate| {
            gate.set && gate.commit.as_ref().zip(head).is_none_or(|(at, head)| at == head)
        };
        let passed = |name: &GateName| {
            find(name.as_str()).is_some_and(holds)
                && (*name != GateName::merged() || find(MERGED_VERIFIED).is_none_or(holds))
        };
        // With nothing required, anti-hall would otherwise archive a workspace just begun.
        let all_passed =
            |required: &[GateName]| !required.is_empty() && required.iter().all(passed);
        Readiness {
            gates: gates.iter().map(|gate| (gate.name.to_string(), gate.set.into())).collect(),
            archive_ready: !gates.is_empty() && all_passed(own.unwrap_or(&self.usual)),
        }
    }
}

#[derive(Serialize)]
pub struct Readiness {
    /// In the order in which they first appeared.
    pub gates: Map<String, Value>,
    pub archive_ready: bool,
}

pub struct Gate {
    pub name: GateName,
    pub set: bool,
    pub commit: Option<CommitId>,
}

/// Each id's gates as they stand, in the order in which they first appeared.
pub fn current(db: &Connection) -> Result<HashMap<String, Vec<Gate>>> {
    replay(db, "")
}

/// The same for registered ids only, which spares reading the gates of every past workspace.
pub fn of_registered(db: &Connection) -> Result<HashMap<String, Vec<Gate>>> {
    replay(db, "WHERE workspace_id IN (SELECT id FROM registry)")
}

fn replay(db: &Connection, filter: &str) -> Result<HashMap<String, Vec<Gate>>> {
    let mut all: HashMap<String, Vec<Gate>> = HashMap::new();
    let mut query = db.prepare(&format!(
        "SELECT workspace_id, gate_name, value IS 1, set_by FROM gates {filter} ORDER BY id"
    ))?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let Ok(name) = row.get::<_, String>(1)?.try_into() else { continue };
        let by: Option<String> = row.get(3)?;
        let commit = by.and_then(|by| by.rsplit_once('@')?.1.parse().ok());
        let gate = Gate { name, set: row.get(2)?, commit };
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
        self.write(|db| {
            let transaction = begin_writing(db)?;
            let changes = set.iter().map(|name| (name, true));
            for (name, value) in changes.chain(clear.iter().map(|name| (name, false))) {
                // anti-hall binds these two to a commit only under its own names.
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
