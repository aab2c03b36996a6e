//! The agent hosts, Claude Code and Codex: the events that they send, and their settings files.

mod events;
pub mod settings;

use std::path::PathBuf;

use reconcilers::manifest::Host;

pub use events::EventKind;

use crate::sys::env::variable;
use crate::sys::files::real_path;

/// The folder that the host's own variable names, if it is set.
pub fn moved_folder(host: Host) -> Option<PathBuf> {
    let name = match host {
        Host::Claude => "CLAUDE_CONFIG_DIR",
        Host::Codex => "CODEX_HOME",
    };
    std::path::absolute(variable(name)?).ok().map(|folder| real_path(&folder))
}
