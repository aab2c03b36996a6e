//! The agent hosts, Claude Code and Codex: how each is run, what it publishes, and its settings.

mod claude;
pub mod codex;
mod events;
pub mod settings;
mod words;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reconcilers::facts::{AgentQuestion, Sighting, Trust};
use reconcilers::manifest::{Argv, HookHost};
use reconcilers::resources::agent::session::Order;
use serde::de::DeserializeOwned;

pub use events::EventKind;

use super::site::Site;
use crate::sys::env::variable;
use crate::sys::files::{if_found, read_tail, reading, real_path};

/// What each host sets for the commands that it runs.
pub const SIGNS: [(&str, HookHost); 2] =
    [("CLAUDECODE", HookHost::Claude), ("CODEX_THREAD_ID", HookHost::Codex)];

/// The folder that the host's own variable names, if it is set.
pub fn moved_folder(host: HookHost) -> Option<PathBuf> {
    let name = match host {
        HookHost::Claude => "CLAUDE_CONFIG_DIR",
        HookHost::Codex => "CODEX_HOME",
    };
    std::path::absolute(variable(name)?).ok().map(|folder| real_path(&folder))
}

fn folder(home: &Path, host: HookHost) -> PathBuf {
    moved_folder(host).unwrap_or_else(|| home.join(format!(".{host}")))
}

/// The agent's arguments for one start, with the `prompt` last. `conversation` is the id for a new
/// one, where the host takes that.
pub fn arguments(
    site: &Site,
    agent: &Argv,
    order: &Order,
    conversation: Option<&str>,
    prompt: Option<&str>,
) -> Result<Vec<String>> {
    let own = words::Words([agent.args(), &order.arguments].concat());
    let mut words = match HookHost::running(agent) {
        Some(HookHost::Claude) => claude::arguments(site, own, order, conversation)?,
        Some(HookHost::Codex) => codex::arguments(own, order),
        None => own,
    };
    if let Some(prompt) = prompt {
        let may_be_eaten =
            HookHost::running(agent).is_some() && (order.launch.is_some() || words.ends_in_list());
        words.0.extend((may_be_eaten || prompt.starts_with('-')).then(|| "--".into()));
        words.0.push(prompt.into());
    }
    Ok(words.0)
}

/// What the host has published of an agent. It leaves the processes to the caller.
pub fn sight(site: &Site, host: HookHost, question: &AgentQuestion) -> Result<Sighting> {
    match host {
        HookHost::Claude => claude::sight(site, question),
        HookHost::Codex => codex::sight(site, question),
    }
}

/// Whether a person has told the host to trust the repository. hiveform never does.
pub fn trust(home: &Path, host: HookHost, primary: &Path) -> Result<Trust> {
    match host {
        HookHost::Claude => {
            Ok(if claude::is_trusted(home, primary)? { Trust::Given } else { Trust::Missing })
        }
        HookHost::Codex => codex::trust(home, primary),
    }
}

/// Whether a path in a worktree is one that a host keeps for itself, and so is nobody's work.
pub fn is_local_setting(path: &str) -> bool {
    [".claude/settings.local.json", ".claude/scheduled_tasks.lock"].contains(&path)
        || path.starts_with(".claude/worktrees/")
}

/// Whether a host has made this worktree for a side job of one of its sessions.
pub fn is_own_worktree(home: &Path, path: &Path) -> bool {
    path.parent().is_some_and(|it| it.ends_with(".claude/worktrees"))
        || path.starts_with(folder(home, HookHost::Codex).join("worktrees"))
}

/// The last whole lines of a transcript, newest first.
fn last_entries<T: DeserializeOwned>(
    file: &Path,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<impl Iterator<Item = T>> {
    let tail =
        if_found(read_tail(file, 128 << 10)).with_context(reading(file))?.unwrap_or_default();
    let lines = Vec::from_iter(
        tail.lines().rev().filter(|line| is_wanted(line)).take(64).map(String::from),
    );
    Ok(lines.into_iter().filter_map(|line| serde_json::from_str(&line).ok()))
}
