//! The state's files for agents: their output, their wake messages, and the variables that they
//! take from the applying shell.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use reconcilers::names::{Branch, WorkspaceId};

use super::State;
use crate::adapters::hosts;
use crate::sys::env::variable;
use crate::sys::files::{Durability, read_json, write_atomic};

/// What the timer takes from the shell that last applied. None of these holds a credential.
const FROM_THE_SHELL: [&str; 14] = [
    "PATH",
    "SSH_AUTH_SOCK",
    "GNUPGHOME",
    "SHELL",
    "LANG",
    "LC_ALL",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "JAVA_HOME",
    "GOROOT",
    "GOPATH",
    "PYENV_ROOT",
    "ASDF_DATA_DIR",
    "XDG_CONFIG_HOME",
];

/// The variables that move the hosts' folders come from there too.
fn from_the_shell() -> impl Iterator<Item = &'static str> {
    FROM_THE_SHELL.into_iter().chain(hosts::traces().flat_map(|it| it.folder_variables).copied())
}

/// Whether the timer has this variable, from the shell or from its scheduler.
pub fn timer_has(name: &str) -> bool {
    from_the_shell().any(|it| it == name)
        || ["HOME", "LOGNAME", "USER", "XDG_STATE_HOME"].contains(&name)
}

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
    pub fn note_shell(&self) -> Result<()> {
        let now = BTreeMap::from_iter(
            from_the_shell().filter_map(|name| Some((name.to_string(), variable(name)?))),
        );
        if now == self.shell() {
            Ok(())
        } else {
            write_atomic(&self.shell_file(), serde_json::to_vec(&now)?, Durability::Unsynced)
        }
    }
}
