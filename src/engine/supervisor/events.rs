//! What tells the supervisor that there may be something to do.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::adapters::site::Site;

/// The modification times of the files that every `done`, message, approval, apply and turn changes.
/// Polling these few is cheaper than setting up a watch, and has no gap in which an event is
/// missed.
#[derive(Default, PartialEq)]
pub struct Marks(Vec<(PathBuf, Option<SystemTime>)>);

impl Marks {
    pub fn take(site: &Site) -> Self {
        let [database, policy] = site.state.sources();
        let mut log = database.clone().into_os_string();
        log.push("-wal");
        Self(
            [site.store.summary_file(), database, log.into(), policy, site.state.turns_file()]
                .map(|it| (it.clone(), written(&it)))
                .into(),
        )
    }

    pub fn are_outdated(&self) -> bool {
        self.0.iter().any(|(path, then)| written(path) != *then)
    }
}

/// When a file was last written. An empty file does not count, since a mere reader creates an empty
/// write-ahead log.
fn written(path: &Path) -> Option<SystemTime> {
    path.metadata().ok().filter(|file| file.len() > 0)?.modified().ok()
}
