//! What the hook remembers between an agent's turns. Plain files, so that it needs no SQLite.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::{Deserialize, Serialize};

use super::State;
use crate::sys::files::{Durability, read_json, write_atomic};
use crate::sys::remove;

/// For each workspace.
const SESSIONS_KEPT: usize = 8;

/// What the hook remembers of one session.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    session: String,
    /// By cause, how often a stop was refused since that cause was last seen cleared.
    pub blocks: BTreeMap<String, u8>,
    /// By topic, a digest of what the agent was last told, and when.
    pub told: BTreeMap<String, (String, i64)>,
}

impl State {
    pub fn memory(&self, id: &WorkspaceId, session: &str) -> Memory {
        let found = self.memories(id).into_iter().find(|memory| memory.session == session);
        found.unwrap_or_else(|| Memory { session: session.into(), ..Memory::default() })
    }

    pub fn save_memory(&self, id: &WorkspaceId, memory: Memory) -> Result<()> {
        let mut all = self.memories(id);
        all.retain(|other| other.session != memory.session);
        all.insert(0, memory);
        all.truncate(SESSIONS_KEPT);
        write_atomic(
            &self.turn_file("sessions", id),
            serde_json::to_vec(&all)?,
            Durability::Fleeting,
        )
    }

    /// When the Primary last answered `asker`, in milliseconds.
    pub fn last_reply(&self, asker: &WorkspaceId) -> Option<i64> {
        read_json(&self.turn_file("replies", asker)).ok()?
    }

    /// This file is there while a question of the agent's has no answer, which stops its clock.
    pub fn question_file(&self, asker: &WorkspaceId) -> PathBuf {
        self.turn_file("questions", asker)
    }

    pub fn note_question(&self, asker: &WorkspaceId, at: i64) -> Result<()> {
        write_atomic(&self.question_file(asker), at.to_string(), Durability::Fleeting)
    }

    pub fn note_reply(&self, asker: &WorkspaceId, at: i64) -> Result<()> {
        remove::file(&self.question_file(asker))?;
        if self.last_reply(asker) >= Some(at) {
            return Ok(());
        }
        write_atomic(&self.turn_file("replies", asker), at.to_string(), Durability::Fleeting)
    }

    /// A damaged file only makes the hook repeat itself.
    fn memories(&self, id: &WorkspaceId) -> Vec<Memory> {
        read_json(&self.turn_file("sessions", id)).ok().flatten().unwrap_or_default()
    }

    fn turn_file(&self, kind: &str, id: &WorkspaceId) -> PathBuf {
        self.folder.join(format!("{kind}/{id}.json"))
    }
}
