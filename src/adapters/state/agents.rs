//! The state's files for agents: their output, their wake messages, and the variables that they
//! take from the applying shell.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use reconcilers::names::{Branch, WorkspaceId};

use super::State;
use crate::sys::files::{Durability, read_json, write_atomic};

impl State {
    pub fn agent_log(&self, branch: &Branch) -> PathBuf {
        self.log_file(branch, "agent")
    }

    /// The text that a waiting hook hands to an idle session.
    pub fn wake_file(&self, id: &WorkspaceId) -> PathBuf {
        self.folder.join("wakes").join(format!("{id}.text"))
    }

    pub fn shell_file(&self) -> PathBuf {
        self.folder.join("shell.json")
    }

    /// The variables of the shell that last applied.
    pub fn shell(&self) -> BTreeMap<String, String> {
        read_json(&self.shell_file()).ok().flatten().unwrap_or_default()
    }

    /// Records this shell's variables for the timer, if they have changed.
    pub fn note_shell(&self, now: BTreeMap<String, String>) -> Result<()> {
        if now == self.shell() {
            Ok(())
        } else {
            write_atomic(&self.shell_file(), serde_json::to_vec(&now)?, Durability::Unsynced)
        }
    }
}
