//! Maps a child's mesh id to its registered id. It is needed because anti-hall lists a question
//! only if its sender is a mesh id.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::adapters::anti_hall::files::read_hint;
use crate::adapters::anti_hall::{Writer, now_ms};
use crate::sys::files::{Durability, write_atomic};

/// The content of the file of sender aliases.
#[derive(Default, Deserialize)]
pub struct Aliases {
    aliases: HashMap<String, Alias>,
}

#[derive(Deserialize)]
struct Alias {
    to: WorkspaceId,
}

impl Aliases {
    pub fn load(path: &Path) -> Self {
        read_hint(path).unwrap_or_default()
    }

    pub fn get(&self, sender: &str) -> Option<&WorkspaceId> {
        self.aliases.get(sender).map(|alias| &alias.to)
    }
}

impl Writer {
    /// The file has no lock. An entry that a race drops is written again with the next question.
    pub fn alias(&self, mesh_id: &WorkspaceId, to: &WorkspaceId, worktree: &Path) -> Result<()> {
        let path = self.store.layout.sender_aliases();
        if Aliases::load(&path).get(mesh_id.as_str()) == Some(to) {
            return Ok(());
        }
        let found = read_hint::<Map<_, _>>(&path).map(Value::from);
        let mut file =
            found.filter(|it| it["aliases"].is_object()).unwrap_or(json!({"version": 1}));
        file["aliases"][mesh_id.as_str()] =
            json!({"to": to, "worktree": worktree.to_string_lossy(), "at": now_ms()});
        write_atomic(&path, serde_json::to_vec_pretty(&file)?, Durability::Unsynced)
    }
}
