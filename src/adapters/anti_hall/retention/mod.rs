//! Moving message bodies to the monthly archives and back. No row is ever deleted, since positions
//! count rows and hashes stop replays.

pub mod archive;
mod guards;
mod holds;
mod prune;
pub mod restore;
pub mod survey;

use std::time::Duration;

use anyhow::Result;

use super::Store;
use super::lock::{Lock, StealAfter};

const RULES: StealAfter = StealAfter {
    dead: Duration::ZERO,
    unknown: Duration::from_mins(10),
    live: Duration::from_mins(10),
};

/// Guards every project's archives and holds, against anti-hall too.
fn lock_retention(store: &Store) -> Result<Lock> {
    Lock::acquire(&store.layout.retention_lock(), &RULES, Duration::from_secs(10))
}
