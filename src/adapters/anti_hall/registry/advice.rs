//! What a person has asked the Primary's hooks to keep quiet about.

use std::collections::BTreeSet;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::Deserialize;
use serde_json::json;

use crate::adapters::anti_hall::files::write_json;
use crate::adapters::anti_hall::{Store, now_ms};
use crate::adapters::settings_file;
use crate::sys::files::{Durability, exists};
use crate::sys::remove;

/// The children that a person has told the Primary's stop gate to overlook.
pub fn overlooked(store: &Store) -> BTreeSet<WorkspaceId> {
    let ignored = settings_file::read(&store.layout.ignored()).unwrap_or_default();
    BTreeSet::deserialize(&ignored["ids"]).unwrap_or_default()
}

pub fn mutes_archive_advice(store: &Store, id: &WorkspaceId) -> bool {
    store.layout.archive_ignore(id).exists()
}

/// Mutes the advice to archive an id, or lifts that. Returns whether it was muted.
pub fn mute_archive_advice(store: &Store, id: &WorkspaceId, mute: bool) -> Result<bool> {
    let path = store.layout.archive_ignore(id);
    let was_muted = exists(&path)?;
    match mute {
        true => write_json(&path, &json!({"id": id, "ignoredAt": now_ms()}), Durability::Unsynced),
        false => remove::file(&path),
    }?;
    Ok(was_muted)
}
