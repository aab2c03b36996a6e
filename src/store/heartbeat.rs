//! Signs of life that an agent or a daemon writes itself. An agent's need no project.

use std::path::Path;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::files::{read_hint, write_json};
use super::layout::IdFolder;
use super::{Store, now_ms};
use crate::sys::files::Durability;

const INGEST_FRESH_MS: i64 = 3 * 60_000;

/// What an agent says of itself.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub progress_pct: Option<u8>,
    pub phase: Option<String>,
    pub wip: Vec<String>,
    pub blockers: Vec<String>,
    #[serde(rename = "sessionId")]
    pub session_id: Option<String>,
}

#[derive(Serialize)]
pub struct Heartbeat {
    id: WorkspaceId,
    ts: i64,
    state_ts: i64,
    source: &'static str,
    #[serde(flatten)]
    report: Report,
}

/// Replaces the id's heartbeat, and resets its verdict to alive. The next sweep adds its mail.
pub fn beat(home: &Path, id: &WorkspaceId, report: Report) -> Result<Heartbeat> {
    let ts = now_ms();
    let heartbeat = Heartbeat { id: id.clone(), ts, state_ts: ts, source: "cli-heartbeat", report };
    write_json(&IdFolder::heartbeats(home).file(id), &heartbeat, Durability::Unsynced)?;
    let path = IdFolder::verdicts(home).file(id);
    let earlier: serde_json::Value = read_hint(&path).unwrap_or_default();
    let verdict = json!({
        "status": "alive", "lastOutboundTs": ts, "staleSince": null, "nudgeAttempts": 0,
        "nudgedAt": null, "pending": earlier["pending"] == true,
        "notDraining": earlier["notDraining"] == true,
        "oldestUnreadAgeMs": earlier["oldestUnreadAgeMs"], "heartbeatTs": ts,
    });
    write_json(&path, &verdict, Durability::Unsynced)?;
    Ok(heartbeat)
}

#[derive(Deserialize)]
struct Stamp {
    ts: i64,
}

impl Store {
    /// None if this project has never had an ingest daemon.
    pub fn ingest_is_fresh(&self) -> Option<bool> {
        let id = format!("ingest-{}", self.key).try_into().ok()?;
        let Stamp { ts } = read_hint(&self.layout.heartbeat(&id))?;
        Some(now_ms().saturating_sub(ts) <= INGEST_FRESH_MS)
    }
}
