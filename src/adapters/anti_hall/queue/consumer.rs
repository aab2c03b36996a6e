//! Who may read a worktree's queue in the app: one process at a time, of hiveform or anti-hall.

use std::path::{Path, PathBuf};
use std::process;
use std::time::Duration;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::{Deserialize, Serialize};

use super::wal::Wal;
use crate::adapters::anti_hall::files::{read_hint, write_json};
use crate::adapters::anti_hall::lock::{self, Lock, StealAfter};
use crate::adapters::anti_hall::{Store, now_ms};
use crate::sys::files::{Durability, list};

const FRESH_MS: i64 = 3 * 60_000;
const FAILING_AFTER: u32 = 3;

const PULL: StealAfter =
    StealAfter { dead: Duration::ZERO, unknown: Duration::from_mins(1), live: Duration::MAX };

/// The ingest daemon's heartbeat.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IngestPulse {
    ts: i64,
    pid: u32,
    workspace_id: Option<WorkspaceId>,
    pub working_dir: Option<PathBuf>,
    pub started_at_ms: Option<i64>,
    pub last_monitor_ok_ms: Option<i64>,
    pub consecutive_monitor_failures: u32,
    pub last_monitor_error: Option<String>,
    pub stopped: bool,
}

impl IngestPulse {
    fn is_fresh(&self) -> bool {
        now_ms().saturating_sub(self.ts) <= FRESH_MS
    }

    /// What is wrong with the daemon, in one word. None if it is healthy.
    pub fn trouble(&self) -> Option<&'static str> {
        match () {
            () if self.stopped => Some("stopped"),
            () if !self.is_fresh() => Some("stale"),
            () => (self.consecutive_monitor_failures >= FAILING_AFTER).then_some("failing"),
        }
    }
}

/// None if this project has never had an ingest daemon.
pub fn ingest_pulse(store: &Store) -> Option<IngestPulse> {
    read_hint(&store.layout.ingest_heartbeat())
}

pub fn ingest_is_fresh(store: &Store) -> Option<bool> {
    Some(ingest_pulse(store)?.is_fresh())
}

pub fn beat_for_ingest(store: &Store, pulse: &mut IngestPulse) -> Result<()> {
    (pulse.ts, pulse.pid) = (now_ms(), process::id());
    pulse.workspace_id = Some(store.primary.clone());
    write_json(&store.layout.ingest_heartbeat(), pulse, Durability::Unsynced)
}

/// Fails with [`super::Busy`] while another process reads the id's queue.
pub fn lock_queue(store: &Store, id: &WorkspaceId) -> Result<Lock> {
    if *id != store.primary {
        return Lock::acquire(&queue_lock(store, id), &PULL, Duration::ZERO);
    }
    // A daemon renews both its lock and its heartbeat. If neither is fresh, a live pid has been
    // reused by another process.
    let silence = Duration::from_mins(15);
    let beats = ingest_is_fresh(store) == Some(true);
    let live = if beats { Duration::MAX } else { silence };
    let rules = StealAfter { dead: Duration::ZERO, unknown: silence, live };
    for older in [id.as_str().replace("primary", "ingest"), "ingest".into()] {
        let path = store.layout.lock(&older);
        if lock::is_held(&path, &rules)? {
            return Err(lock::busy(&path));
        }
    }
    Lock::acquire(&queue_lock(store, id), &rules, Duration::ZERO)
}

fn queue_lock(store: &Store, id: &WorkspaceId) -> PathBuf {
    let is_primary = *id == store.primary;
    let name =
        if is_primary { format!("ingest-project-{}", store.key) } else { format!("pull-{id}") };
    store.layout.lock(&name)
}

/// How many batches were read from the id's queue but are not in its mailbox, while no live reader
/// is delivering them.
pub fn stuck_batches(store: &Store, id: &WorkspaceId) -> Result<usize> {
    let wal = wal(store, id);
    let mut stuck = wal.unlogged()?;
    for wal in adopted_wals(store, id)?.iter().chain([&wal]) {
        stuck += wal.pending()?.len();
    }
    let is_failing =
        || *id == store.primary && ingest_pulse(store).is_some_and(|it| it.trouble().is_some());
    let is_in_hand = stuck > 0 && lock::is_held(&queue_lock(store, id), &PULL)? && !is_failing();
    Ok(if is_in_hand { 0 } else { stuck })
}

fn wal_name(store: &Store, id: &WorkspaceId) -> String {
    if *id == store.primary { format!("monitor-{}", store.key) } else { format!("pull-{id}") }
}

/// The write-ahead log for reads of the id's queue.
pub fn wal(store: &Store, id: &WorkspaceId) -> Wal {
    let name = wal_name(store, id);
    Wal::new(store.layout.wals().join(format!("{name}.ndjson")), store.layout.spills(&name))
}

/// The logs that anti-hall has moved to this id from an earlier one.
pub fn adopted_wals(store: &Store, id: &WorkspaceId) -> Result<Vec<Wal>> {
    let name = wal_name(store, id);
    let files = list(&store.layout.wals().join("adopted").join(&name))?;
    Ok(files.into_iter().map(|path| Wal::new(path, store.layout.spills(&name))).collect())
}

/// The logs of this worktree's earlier ids that still hold mail, each with its lock. One that
/// cannot be read or locked is skipped, and left for its own reader to report.
pub fn stranded_wals(
    store: &Store,
    own: &WorkspaceId,
    worktree: &Path,
) -> Result<Vec<(Wal, Lock)>> {
    let stranded = |path: PathBuf| {
        let id = path.file_name()?.to_str()?.strip_prefix("pull-")?.strip_suffix(".ndjson")?;
        let id: WorkspaceId = id.parse().ok().filter(|id| id != own && *id != store.primary)?;
        let wal = Some(wal(store, &id)).filter(|wal| wal.may_hold_mail().unwrap_or(false))?;
        let pending = wal.pending().ok().filter(|pending| !pending.is_empty())?;
        let is_ours = pending.iter().all(|it| it.worktree.as_deref() == Some(worktree));
        Some((wal, is_ours.then(|| lock_queue(store, &id).ok())??))
    };
    Ok(list(&store.layout.wals())?.into_iter().filter_map(stranded).collect())
}
