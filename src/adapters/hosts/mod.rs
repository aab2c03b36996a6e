//! The agent hosts. Each has a [`Driver`], and nothing outside this module tells them apart.

mod acp;
mod claude;
mod codex;
mod driver;
mod events;
mod permissions;
mod program;
mod records;
pub mod settings;
mod words;

use std::path::{Path, PathBuf};

use reconcilers::facts::HostAbilities;
use reconcilers::manifest::{AgentCommand, HookHost};

pub use claude::{hook as claude_hook, sessions as claude_sessions};
pub use driver::{Conversation, Driver, Link, Start, Traces, Waking, prompt_file};
pub use events::{EventKind, HookDialect};
pub use permissions::Permissions;

use crate::sys::env::variable;
use crate::sys::files::real_path;

/// Every driver. The last one for each `host` of the manifest takes what the others do not recognise.
const DRIVERS: [&dyn Driver; 6] = [
    &claude::ClaudeCode,
    &codex::Codex,
    &acp::Acp(&acp::gemini::Gemini),
    &acp::Acp(&acp::opencode::OpenCode),
    &acp::Acp(&acp::AnyAgent),
    &program::Program,
];

/// The driver of a command. With a `host`, the program may stand behind a wrapper.
pub fn driver(AgentCommand { argv, host }: &AgentCommand) -> &'static dyn Driver {
    let words = argv.words();
    let places = if host.is_some() { words.len() } else { 1 };
    let mut fitting =
        DRIVERS.into_iter().filter(|it| host.is_none_or(|host| host == it.abilities().host));
    let recognised = fitting.clone().find(|it| (0..places).any(|at| it.recognises(&words[at..])));
    recognised.or(fitting.next_back()).expect("each host has a driver")
}

/// For the planner.
pub fn abilities(command: &AgentCommand) -> &'static HostAbilities {
    driver(command).abilities()
}

/// The usual names of the hosts' programs, the best known first.
pub fn names() -> impl Iterator<Item = &'static str> {
    let has_program = |it: &&dyn Driver| it.recognises(&[it.abilities().name.into()]);
    DRIVERS.into_iter().filter(has_program).map(|it| it.abilities().name)
}

/// What all the hosts leave around themselves.
pub fn traces() -> impl Iterator<Item = &'static Traces> {
    DRIVERS.into_iter().map(Driver::traces)
}

/// The name of the host whose agent has started this process, if one has.
pub fn calling() -> Option<&'static str> {
    let has_started = |it: &&dyn Driver| {
        it.traces().session_variables.first().is_some_and(|name| variable(name).is_some())
    };
    DRIVERS.into_iter().find(has_started).map(|it| it.abilities().name)
}

/// Whether a path in a worktree is one that a host keeps for itself, and so is nobody's work.
pub fn is_local_file(path: &str) -> bool {
    let is_it = |own: &&str| path == *own || own.ends_with('/') && path.starts_with(own);
    traces().flat_map(|it| it.local_files).any(is_it)
}

/// The folders of a worktree that may hold such files.
pub fn local_folders() -> impl Iterator<Item = &'static str> {
    traces().filter_map(|it| it.local_files.first()?.split('/').next())
}

/// Whether a host has made this worktree for a side job of one of its sessions.
pub fn is_own_worktree(home: &Path, path: &Path) -> bool {
    path.parent().is_some_and(|it| it.ends_with(".claude/worktrees"))
        || path.starts_with(folder(home, HookHost::Codex).join("worktrees"))
}

/// The folder that the host's own variable names, if it is set.
fn moved_folder(host: HookHost) -> Option<PathBuf> {
    let traces = match host {
        HookHost::Claude => claude::ClaudeCode.traces(),
        HookHost::Codex => codex::Codex.traces(),
    };
    std::path::absolute(variable(traces.folder_variables[0])?).ok().map(|folder| real_path(&folder))
}

fn folder(home: &Path, host: HookHost) -> PathBuf {
    moved_folder(host).unwrap_or_else(|| home.join(format!(".{host}")))
}

#[cfg(test)]
mod tests {
    use reconcilers::manifest::{Argv, Host};

    use super::*;

    #[test]
    fn a_command_gets_its_driver_by_name_or_by_host() {
        for (words, host, name) in [
            ("/opt/bin/claude -p", None, "claude"),
            ("timeout 1h claude", None, "program"),
            ("timeout 1h claude", Some(Host::Claude), "claude"),
            ("claude", Some(Host::Program), "program"),
            ("./wrapper", Some(Host::Codex), "codex"),
            ("gemini -m pro", None, "gemini"),
            ("gemini --yolo -p", None, "program"),
            ("opencode", None, "opencode"),
            ("opencode run", None, "program"),
            ("nice opencode acp", Some(Host::Acp), "opencode"),
            ("qwen --acp", None, "acp"),
            ("codex-acp", None, "acp"),
            ("./own", Some(Host::Acp), "acp"),
        ] {
            let argv = Argv::of(&Vec::from_iter(words.split(' '))).unwrap();
            assert_eq!(abilities(&AgentCommand { argv, host }).name, name, "{words}");
        }
        assert_eq!(Vec::from_iter(names()), ["claude", "codex", "gemini", "opencode"]);
    }
}
