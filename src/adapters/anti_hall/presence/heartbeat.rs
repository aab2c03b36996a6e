//! Signs of life that an agent writes itself. They need no project.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::adapters::anti_hall::files::{read_hint, write_json};
use crate::adapters::anti_hall::layout::IdFolder;
use crate::adapters::anti_hall::lock::{self, Busy, Lock, StealAfter};
use crate::adapters::anti_hall::{Store, now_ms};
use crate::sys::files::Durability;
use crate::sys::redact::redact;

/// A watcher refreshes its lock, so an old lock is stale even if its process still runs.
const WATCHING: StealAfter = StealAfter {
    dead: Duration::ZERO,
    unknown: Duration::from_mins(2),
    live: Duration::from_mins(2),
};

/// What an agent says of itself.
#[derive(Default, Serialize)]
pub struct Report {
    pub progress_pct: Option<u8>,
    pub phase: Option<String>,
    pub wip: Vec<String>,
    pub blockers: Vec<String>,
    #[serde(rename = "sessionId")]
    pub session_id: Option<String>,
}

/// The content of a heartbeat file.
#[derive(Serialize)]
pub struct Heartbeat {
    id: WorkspaceId,
    ts: i64,
    state_ts: i64,
    source: &'static str,
    #[serde(flatten)]
    report: Report,
}

impl Heartbeat {
    fn new(id: &WorkspaceId, ts: i64, mut report: Report) -> Self {
        for text in report.phase.iter_mut().chain(&mut report.wip).chain(&mut report.blockers) {
            *text = redact(text);
        }
        Self { id: id.clone(), ts, state_ts: ts, source: "cli-heartbeat", report }
    }
}

/// Replaces the id's heartbeat, and resets its verdict to alive. The next sweep adds its mail.
pub fn beat(home: &Path, id: &WorkspaceId, report: Report) -> Result<Heartbeat> {
    let ts = now_ms();
    let heartbeat = Heartbeat::new(id, ts, report);
    write_json(&IdFolder::heartbeats(home).file(id), &heartbeat, Durability::Fleeting)?;
    let path = IdFolder::verdicts(home).file(id);
    let earlier: Value = read_hint(&path).unwrap_or_default();
    let verdict = json!({
        "status": "alive", "lastOutboundTs": ts, "staleSince": null, "nudgeAttempts": 0,
        "nudgedAt": null, "pending": earlier["pending"] == true,
        "notDraining": earlier["notDraining"] == true,
        "oldestUnreadAgeMs": earlier["oldestUnreadAgeMs"], "heartbeatTs": ts,
    });
    write_json(&path, &verdict, Durability::Unsynced)?;
    Ok(heartbeat)
}

/// Records that the id has looked at its mailbox, and moves only the time of its heartbeat.
pub fn tick(store: &Store, id: &WorkspaceId, unread: u64, known: bool) -> Result<()> {
    let ts = now_ms();
    let path = store.layout.heartbeat(id);
    let mark = json!({"ts": ts, "unreadTotal": unread, "meshGapWithheld": false, "known": known});
    write_json(&store.layout.tick(id), &mark, Durability::Fleeting)?;
    let mut earlier: Map<String, Value> = match read_hint(&path) {
        Some(earlier) => earlier,
        None => serde_json::from_value(json!(Heartbeat::new(id, 0, Report::default())))?,
    };
    // A tick shows that the agent is alive but not that it works, so the time of its last work is
    // kept.
    let worked = earlier.get("ts").cloned().unwrap_or_default();
    earlier.entry("worked_ts").or_insert(worked);
    earlier.extend(["ts", "state_ts"].map(|key| (key.into(), ts.into())));
    write_json(&path, &earlier, Durability::Unsynced)
}

/// A heartbeat that the hook writes. Unlike [`beat`], it carries no report from the agent.
pub fn beat_for_turn(store: &Store, id: &WorkspaceId, session: Option<&str>) -> Result<()> {
    let beat =
        json!({"ts": now_ms(), "source": "child-turn", "builderId": id, "sessionId": session});
    write_json(&store.layout.heartbeat(id), &beat, Durability::Fleeting)
}

/// None if the id has a watcher already.
pub fn start_watching(store: &Store, id: &WorkspaceId) -> Result<Option<Lock>> {
    match Lock::acquire(&store.layout.watcher_lock(id), &WATCHING, Duration::ZERO) {
        Err(error) if error.is::<Busy>() => Ok(None),
        taken => taken.map(Some),
    }
}

/// Whether a `wake-watch` is running for the id.
pub fn is_watched(store: &Store, id: &WorkspaceId) -> Result<bool> {
    lock::is_held(&store.layout.watcher_lock(id), &WATCHING)
}
