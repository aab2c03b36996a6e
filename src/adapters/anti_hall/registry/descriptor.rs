//! A workspace's descriptor. Archiving moves it to another folder, where it is the marker.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use reconcilers::names::{RepoKey, WorkspaceId};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::rows::{self, Registration};
use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::layout::IdFolder;
use crate::adapters::project::Project;
use crate::sys::files::{if_found, read_json, reading, real_path};

/// The JSON file that describes one registered id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    id: Option<String>,
    #[serde(flatten)]
    pub registration: Registration,
    #[serde(skip_serializing_if = "Option::is_none")]
    repo_key: Option<String>,
    /// The store that holds its registry row.
    #[serde(skip_serializing_if = "Option::is_none")]
    owner_key: Option<String>,
    /// Other programs' fields, which a rewrite keeps.
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

impl Descriptor {
    pub fn new(id: &WorkspaceId, key: &RepoKey, registration: Registration) -> Self {
        Self {
            id: Some(id.to_string()),
            registration,
            repo_key: Some(key.to_string()),
            owner_key: Some(key.to_string()),
            others: Map::from_iter([("repoId".into(), Value::Null)]),
        }
    }

    pub fn project(&self) -> Option<&str> {
        self.repo_key.as_deref().or(self.owner_key.as_deref())
    }

    pub fn read(path: &Path) -> Result<Option<Self>> {
        let mut found = read_json::<Self>(path)?;
        if let Some(Self { registration: it, .. }) = &mut found {
            it.session_id.take_if(|session| session.is_empty());
            for path in [&mut it.worktree_path, &mut it.inbox_path, &mut it.cursor_path] {
                path.take_if(|path| path.as_os_str().is_empty());
            }
        }
        Ok(found)
    }

    /// Whether the descriptor belongs to this project. Older descriptors have no project key. For
    /// those, the id's registry `row` decides, or else the worktree.
    pub fn belongs_to(&self, key: &RepoKey, row: Option<&Registration>) -> bool {
        if self.repo_key.is_some() || self.owner_key.is_some() {
            return [&self.repo_key, &self.owner_key]
                .into_iter()
                .flatten()
                .any(|k| k == key.as_str());
        }
        self.registration.worktree_path.as_deref().is_some_and(|worktree| {
            row.is_some_and(|row| row.worktree_path.as_deref() == Some(worktree))
                || Project::containing(worktree).is_ok_and(|project| project.key == *key)
        })
    }

    /// When this marker at `path` was made. Most markers state no time, but creating the hard link
    /// set the file's ctime. None if a restore has just removed it.
    pub fn archived_at(&self, path: &Path) -> Result<Option<Timestamp>> {
        let stated = self.others.get("archivedAt").and_then(|at| match at.as_i64() {
            Some(ms) => Timestamp::from_millisecond(ms).ok(),
            None => at.as_str()?.parse().ok(),
        });
        if stated.is_some() {
            return Ok(stated);
        }
        let file = if_found(path.metadata()).with_context(reading(path))?;
        Ok(file.map(|file| Timestamp::new(file.ctime(), file.ctime_nsec() as i32)).transpose()?)
    }

    /// Whether this marker is about `row`, and not about an earlier user of the same id.
    pub fn marks(&self, row: &Registration) -> bool {
        let own = &self.registration;
        let worktrees = own.worktree_path.as_deref().zip(row.worktree_path.as_deref());
        let sessions = own.session_id.as_ref().zip(row.session_id.as_ref());
        worktrees.is_none_or(|(a, b)| a == b || real_path(a) == real_path(b))
            && sessions.is_none_or(|(a, b)| a == b)
    }
}

/// Where an id works, whatever its project.
pub fn registered_worktree(home: &Path, id: &WorkspaceId) -> Result<Option<PathBuf>> {
    let descriptor = Descriptor::read(&IdFolder::descriptors(home).file(id))?;
    Ok(descriptor.and_then(|descriptor| descriptor.registration.worktree_path))
}

/// Whether the id is archived although it has a row. The row may be left over from the archive, or
/// be the first step of an unfinished restore.
pub fn has_archived(store: &Store, id: &WorkspaceId, row: &Registration) -> bool {
    marker(store, id, Some(row)).is_some_and(|marker| marker.marks(row))
        && !store.layout.descriptors().file(id).exists()
}

/// This project's marker for the id, if it can be read.
pub fn marker(store: &Store, id: &WorkspaceId, row: Option<&Registration>) -> Option<Descriptor> {
    let marker = Descriptor::read(&store.layout.markers().file(id)).ok()??;
    marker.belongs_to(&store.key, row).then_some(marker)
}

/// The id's registration, taken from its descriptor, or else its row, or else its marker.
pub fn registration(store: &Store, db: &Connection, id: &WorkspaceId) -> Result<Registration> {
    let row = rows::get(db, id)?;
    let ours = |path: PathBuf| -> Result<_> {
        let found = Descriptor::read(&path)?;
        let found = found.filter(|found| found.belongs_to(&store.key, row.as_ref()));
        Ok(found.map(|found| found.registration))
    };
    let described = ours(store.layout.descriptors().file(id))?;
    match described.filter(|it| it.inbox_path.is_some()).or_else(|| row.clone()) {
        Some(registration) => Ok(registration),
        None => Ok(ours(store.layout.markers().file(id))?.unwrap_or_default()),
    }
}
