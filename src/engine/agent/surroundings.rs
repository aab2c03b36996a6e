//! What an agent's process is given: its variables, and the files that it may read.

use std::path::PathBuf;

use super::{IS_MANAGED, Order};
use crate::adapters::commands::Identity;
use crate::adapters::site::Site;
use crate::adapters::state::AgentFolder;
use crate::adapters::{env_file, hosts, tmux};
use crate::sys::files::real_path;
use crate::sys::process::Process;

/// Nobody is at an agent's terminal to close an editor or a pager, or to type a password.
const NO_QUESTIONS: [(&str, &str); 5] = [
    ("GIT_EDITOR", "true"),
    ("GIT_MERGE_AUTOEDIT", "no"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PAGER", "cat"),
];

/// What hiveform's own messages point an agent to: its logs, those of the queue, and a long prompt.
pub fn readable(site: &Site, folder: &AgentFolder, order: &Order) -> Vec<PathBuf> {
    let logs = order.log.parent().map(ToOwned::to_owned);
    let others = [site.state.queue_folder().join("logs"), hosts::prompt_file(folder.path())];
    logs.into_iter().chain(others).map(|path| real_path(&path)).collect()
}

/// The agent's program with its variables.
pub fn process_of(order: &Order, variables: env_file::Variables) -> Process {
    let place = &order.workplace;
    let identity = Identity {
        branch: &place.branch,
        path: &place.path,
        source: place.source.as_ref(),
        primary: &place.primary,
        id: place.id.as_ref(),
        ports: place.ports.clone(),
        variables,
    };
    let argv = &order.command.argv;
    let mut process = identity.process(argv.program()).env("DEVSWARM_AI_AGENT", argv.name());
    process = process.forgetting_secrets().without_env(&[IS_MANAGED]);
    if let Some(repository) = &place.app_repository {
        process = process.env("DEVSWARM_REPO_ID", repository);
    }
    if order.launch.is_none() {
        return process;
    }
    // Inherited from whatever ran hiveform, these would tie the agent to that.
    for traces in hosts::traces() {
        process = process.without_env(traces.session_variables);
    }
    let instructions = order.turn.message.instructions.as_deref().unwrap_or_default();
    (process.without_env(&tmux::OWN_VARIABLES).without_env(&["HIVEFORM_COMMIT"]))
        .envs(NO_QUESTIONS.map(|(name, value)| (name.into(), value.into())))
        .env("HIVEFORM_INSTRUCTIONS", instructions)
        .env(IS_MANAGED, "1")
}
