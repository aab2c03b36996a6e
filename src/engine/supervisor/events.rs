//! What tells the supervisor that there may be something to do.

use std::path::Path;
use std::time::SystemTime;

use crate::adapters::site::Site;

/// What every `done`, message, approval, apply and turn changes. Polling these few is cheaper
/// than setting up a watch, and has no gap in which an event is missed.
#[derive(Default, PartialEq)]
pub struct Marks {
    files: Vec<Option<SystemTime>>,
    /// The supervisor's own writes to the ledger are no events, since its jobs tell it when they end.
    foreign_writes: Option<i64>,
}

impl Marks {
    pub fn take(site: &Site) -> Self {
        let written = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let files = [site.store.summary_file(), site.state.policy_file(), site.state.turns_file()];
        Self {
            files: files.iter().map(|path| written(path)).collect(),
            foreign_writes: site.state.foreign_writes().ok().flatten(),
        }
    }

    pub fn are_outdated(&self, site: &Site) -> bool {
        Self::take(site) != *self
    }
}
