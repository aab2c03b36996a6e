//! The supervisor's part of the store: verdicts, and notices to the Primary.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reconcilers::manifest::Argv;
use reconcilers::names::WorkspaceId;
use reconcilers::status::liveness::Verdict;

use crate::adapters::anti_hall::files::{read_hint, write_json};
use crate::adapters::anti_hall::lock::{self, StealAfter};
use crate::adapters::anti_hall::registry::descriptor::Descriptor;
use crate::adapters::anti_hall::registry::rows;
use crate::adapters::anti_hall::{Store, Writer, now_ms};
use crate::sys::files::{Durability, modified};
use crate::sys::redact::redact;

const SWEEP: StealAfter = StealAfter {
    dead: Duration::ZERO,
    unknown: Duration::from_mins(5),
    live: Duration::from_mins(5),
};

/// A summary is trusted only this long, because inbox and cursor files can change without touching
/// the database.
const SUMMARY_LIFE: SignedDuration = SignedDuration::from_mins(5);

/// The commands that an agent registered for waking it, and for calling a person.
#[derive(Default)]
pub struct Commands {
    pub nudge: Option<Argv>,
    pub escalate: Option<Argv>,
}

/// Whether the summary is recent, and nothing was committed to the database after it.
pub fn summary_is_current(store: &Store) -> Result<bool> {
    let database = store.layout.database();
    let log = store.layout.write_ahead_log();
    // A reader creates an empty write-ahead log, so only a non-empty one means a write.
    let logged = log.metadata().is_ok_and(|log| log.len() > 0).then(|| modified(&log));
    let changed = modified(&database)?.max(logged.transpose()?.flatten());
    Ok(modified(&store.layout.summary())?.is_some_and(|made| {
        Some(made) >= changed && Timestamp::now().duration_since(made).abs() < SUMMARY_LIFE
    }))
}

pub fn anti_hall_is_sweeping(store: &Store) -> Result<bool> {
    lock::is_held(&store.layout.sweep_lock(), &SWEEP)
}

/// The stored verdict. None also for one that anti-hall's recovery wrote, which a sweep judges
/// afresh.
pub fn verdict(store: &Store, id: &WorkspaceId) -> Option<Verdict> {
    read_hint(&store.layout.verdict(id))
}

pub fn set_verdict(store: &Store, id: &WorkspaceId, verdict: &Verdict) -> Result<()> {
    write_json(&store.layout.verdict(id), verdict, Durability::Unsynced)
}

/// The nudge and escalate commands in the id's descriptor.
pub fn commands(store: &Store, id: &WorkspaceId) -> Result<Commands> {
    let Some(mut found) = Descriptor::read(&store.layout.descriptors().file(id))? else {
        return Ok(Commands::default());
    };
    let argv = |value| serde_json::from_value(value).ok();
    Ok(Commands {
        nudge: found.registration.nudge_command.and_then(argv),
        escalate: found.others.remove("escalateCommand").and_then(argv),
    })
}

impl Writer {
    /// Sends the Primary mail with no sender, once for each `hash`. The Primary is registered if it
    /// has never been.
    pub fn tell_primary(&self, checkout: &Path, hash: &str, body: &str) -> Result<()> {
        let primary = &self.store.primary;
        if self.write(|db| Ok(rows::get(db, primary)?))?.is_none() {
            self.register(primary, checkout)?;
        }
        let insert = "INSERT OR IGNORE INTO messages (workspace_id, ts, hash, body)
                      VALUES (?, ?, ?, ?)";
        let _lock = self.lock(primary)?;
        self.write(|db| {
            Ok(db.execute(insert, (primary.as_str(), now_ms(), hash, redact(body))).map(drop)?)
        })
    }
}
