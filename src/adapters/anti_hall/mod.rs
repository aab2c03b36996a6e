//! The mesh store: one project's part of `~/.anti-hall/devswarm`, in anti-hall's formats.
//!
//! [`Store`] reads and creates nothing; every change goes through a [`Writer`]. Other programs
//! use the same files at the same time, so nothing here assumes that it is the only writer.

pub mod db;
mod files;
mod layout;
mod lock;
pub mod mail;
pub mod presence;
pub mod queue;
pub mod registry;
pub mod retention;
mod settings;
pub mod summary;
pub mod switches;
#[cfg(test)]
mod tests;
pub mod writer;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{OnceLock, Weak};

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::names::{RepoKey, WorkspaceId};

use db::database;
pub use db::database::SharedReader;
use layout::Layout;
pub use layout::is_mail;
pub use lock::{Busy, Lock};
pub use mail::ack::Step;
pub use mail::message::{BODY_LIMIT, Letter, Posted, Purpose, Urgency, check_size};
pub use mail::reader::Reader;
pub use queue::consumer::IngestPulse;
pub use registry::descriptor::{Descriptor, registered_worktree};
pub use registry::lifecycle::{Archived, UnreadMail};
pub use registry::readiness::{MERGED_VERIFIED, Readiness, RequiredGates};
pub use registry::rows::{Registration, Registry, are_family};
pub use settings::Settings;
pub use writer::Writer;

use super::project::Project;

/// Read access to one project's mesh store.
#[derive(Debug, Clone)]
pub struct Store {
    layout: Layout,
    key: RepoKey,
    primary: WorkspaceId,
    common_dir: PathBuf,
    settings: OnceLock<Settings>,
    parked: Weak<database::Parked>,
}

impl Store {
    pub fn new(home: &Path, project: &Project) -> Self {
        Self {
            layout: Layout::new(home, &project.key),
            key: project.key.clone(),
            primary: project.primary_id(),
            common_dir: project.common_dir.clone(),
            settings: OnceLock::new(),
            parked: Weak::new(),
        }
    }

    /// The files and folders that say where workspaces stand.
    pub fn sources(&self) -> [PathBuf; 4] {
        let layout = &self.layout;
        [layout.database(), layout.journal(), layout.descriptors().0, layout.markers().0]
    }

    /// The folder that holds the files of every project's mesh.
    pub fn root(&self) -> &Path {
        self.layout.root()
    }

    /// The file that every change to the mesh rewrites.
    pub fn summary_file(&self) -> PathBuf {
        self.layout.summary()
    }

    /// The same store, whose summary lists these partitions as held too.
    pub fn holding(&self, held: &BTreeSet<WorkspaceId>) -> Self {
        let mut settings = self.settings().clone();
        settings.held.extend(held.iter().cloned());
        Self { settings: settings.into(), ..self.clone() }
    }

    pub fn settings_file(&self) -> PathBuf {
        self.layout.settings()
    }

    /// Held while `settings.json` is read, changed and written.
    pub fn lock_settings(&self) -> Result<impl Drop> {
        let path = self.layout.settings().with_added_extension("lock");
        lock::Lock::acquire(&path, &lock::SETTINGS, std::time::Duration::from_secs(2))
    }

    pub fn settings(&self) -> &Settings {
        self.settings.get_or_init(|| Settings::load(&self.layout.settings()))
    }
}

/// The store keeps every time in milliseconds since the epoch.
pub fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}
