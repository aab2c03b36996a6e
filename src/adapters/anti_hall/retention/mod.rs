//! Moving message bodies to the monthly archives and back. No row is ever deleted, since positions
//! count rows and hashes stop replays.

mod archive;
mod guards;
mod holds;
mod prune;
mod restore;
mod survey;

use std::time::Duration;

use anyhow::Result;

use super::Store;
use super::lock::{Lock, StealAfter};

const RULES: StealAfter = StealAfter {
    dead: Duration::ZERO,
    unknown: Duration::from_mins(10),
    live: Duration::from_mins(10),
};

impl Store {
    /// Guards every project's archives and holds, against anti-hall too.
    fn lock_retention(&self) -> Result<Lock> {
        Lock::acquire(&self.layout.retention_lock(), &RULES, Duration::from_secs(10))
    }
}
