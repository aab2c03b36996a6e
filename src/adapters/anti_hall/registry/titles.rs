//! The name under which the roster shows a workspace.

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::{Deserialize, Serialize};

use crate::adapters::anti_hall::files::write_json;
use crate::adapters::anti_hall::{Store, Writer, now_ms};
use crate::sys::files::{Durability, read_json};
use crate::sys::remove;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Title {
    name: Option<String>,
    #[serde(skip_deserializing)]
    updated_at: i64,
}

pub fn title(store: &Store, id: &WorkspaceId) -> Result<Option<String>> {
    let title = read_json::<Title>(&store.layout.title(id))?;
    Ok(title.and_then(|title| title.name).filter(|name| !name.is_empty()))
}

impl Writer {
    pub fn set_title(&self, id: &WorkspaceId, title: Option<&str>) -> Result<()> {
        let path = self.store.layout.title(id);
        let Some(title) = title else { return remove::file(&path) };
        let title = Title { name: Some(title.to_owned()), updated_at: now_ms() };
        write_json(&path, &title, Durability::Unsynced)
    }
}
