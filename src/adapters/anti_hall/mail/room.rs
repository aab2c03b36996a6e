//! The rooms of anti-hall's engine. A message to one is a broadcast that only its members see.

use reconcilers::names::WorkspaceId;
use rusqlite::types::ValueRef;
use serde::Deserialize;

/// With its members at the time of the message.
#[derive(Deserialize)]
pub struct Room {
    members: Vec<String>,
}

impl Room {
    /// The room that an audience names, if any. Other audiences only say whom a broadcast wakes,
    /// and hide it from nobody.
    pub fn of(audience: ValueRef) -> Option<Self> {
        serde_json::from_str(audience.as_str().ok().filter(|text| text.starts_with('{'))?).ok()
    }

    pub fn has(&self, id: &WorkspaceId) -> bool {
        self.members.iter().any(|member| member == id.as_str())
    }
}
