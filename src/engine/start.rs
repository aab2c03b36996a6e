//! Replacing this process with a workspace's agent. Every agent that hiveform starts comes through
//! here.

use std::convert::Infallible;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{AgentProcess, Step};
use reconcilers::manifest::{Agent, Argv};
use reconcilers::resources::agent::session::Order;
use reconcilers::resources::workspace::Located;
use reconcilers::text::quoted;

use super::observe;
use crate::adapters::commands::{Identity, name_of};
use crate::adapters::project::child_id;
use crate::adapters::site::Site;
use crate::adapters::{env_file, hosts, tmux};
use crate::sys::error::refuse;
use crate::sys::lineage::running;

/// Inherited from a session that ran hiveform, these would tie the agent to it.
const OF_ANOTHER_SESSION: [&str; 5] = [
    "CLAUDECODE",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_ENTRYPOINT",
    "CODEX_THREAD_ID",
    "HIVEFORM_COMMIT",
];

/// Set for an agent that hiveform runs itself.
pub const IS_MANAGED: &str = "HIVEFORM_MANAGED";

/// One start of an agent.
pub struct Start<'a> {
    pub site: &'a Site,
    pub primary: &'a Path,
    pub workspace: &'a Located,
    /// For a workspace that has none on record.
    pub agent: Option<&'a Argv>,
    /// In place of the prompt that is still to be delivered.
    pub prompt: Option<&'a str>,
    /// It carries out the order that an apply has left.
    pub is_planned: bool,
}

impl Start<'_> {
    /// Returns only if that fails.
    pub fn run(&self) -> Result<Infallible> {
        let (site @ Site { state, .. }, Located { branch, worktree, source, ids, .. }) =
            (self.site, self.workspace);
        let (path, record) = (&worktree.path, state.record(branch)?.unwrap_or_default());
        // A commit in a worktree with no files yet would delete them all.
        if record.life.creating.is_some() && !record.life.is_past(Step::Checkout) {
            return Err(refuse(
                format!("`{branch}` is not checked out yet"),
                "finish its create with `hiveform apply --confirm`",
            ));
        }
        let agent = record
            .session
            .command
            .clone()
            .or(self.agent.cloned())
            .unwrap_or_else(|| Agent::default().0);
        let env_file = if self.is_planned {
            record.session.order().env_file.clone()
        } else {
            site.policy()?.setup.env_file
        };
        let variables = env_file::read(&site.home, self.primary, env_file.as_deref())?;
        let id = ids.first().cloned().unwrap_or_else(|| child_id(path));
        if ids.is_empty() {
            let mesh = site.mesh_writer()?;
            mesh.register(&id, path).and_then(|()| mesh.refresh_summary())?;
        }

        let (order, is_first) = self.claim(&agent)?;
        let waiting = if self.is_planned { None } else { state.take_prompt(branch)? };
        let prompt = order.prompt.as_deref().or(self.prompt).or(waiting.as_deref());
        let conversation = record.session.conversation.as_deref().filter(|_| self.is_planned);
        let identity = Identity {
            branch,
            path,
            source: source.as_ref(),
            primary: self.primary,
            id: Some(&id),
            ports: record.ports,
            variables,
        };
        let mut process = identity
            .process(agent.program())
            .env("DEVSWARM_AI_AGENT", name_of(&agent))
            .without_env(&[IS_MANAGED]);
        if self.is_planned {
            process = process
                .without_env(&OF_ANOTHER_SESSION)
                .without_env(&tmux::OWN_VARIABLES)
                .forgetting_secrets()
                .env(IS_MANAGED, "1");
        }
        let error = match hosts::arguments(site, &agent, &order, conversation, prompt) {
            Ok(arguments) => process.args(arguments).replace_self(),
            Err(error) => error,
        };

        waiting.iter().try_for_each(|prompt| state.set_prompt(branch, Some(prompt)))?;
        state.update(branch, path, |record| {
            record.session.fail(record.life.creating.is_none().then(|| format!("{error:#}")));
            if let Some(creating) = record.life.creating.as_mut().filter(|_| is_first) {
                creating.done.remove(&Step::Agent);
            }
        })?;
        Err(refuse(
            format!("{error:#}"),
            "install it, or set `agent` in the manifest and apply that; the prompt is kept",
        ))
    }

    /// Records this process as the workspace's agent, unless it has one. Returns the order that was
    /// left for it, and whether the workspace's create is still unfinished.
    fn claim(&self, agent: &Argv) -> Result<(Order, bool)> {
        let (Located { branch, worktree, .. }, pid) = (self.workspace, std::process::id());
        let started = running(pid)
            .and_then(|own| Timestamp::from_millisecond(own.started_ms).ok())
            .unwrap_or_else(Timestamp::now);
        let mut claimed =
            Err(refuse(format!("`{branch}` has no start on order"), "hiveform apply --confirm"));
        self.site.state.update(branch, &worktree.path, |record| {
            let launch = record.session.order().launch;
            let is_there = |other: &&AgentProcess| match other.launch {
                Some(_) => {
                    observe::remains(other, &worktree.path).is_ok_and(|left| !left.is_empty())
                }
                None => observe::runs(other),
            };
            if let Some(other) = record.session.process().filter(is_there) {
                let hint = format!(
                    "`hiveform attach {0}` opens it, and `hiveform recover {0}` replaces it",
                    quoted(branch)
                );
                claimed = Err(refuse(
                    format!("`{branch}` has an agent already: {} (pid {})", other.name, other.pid),
                    hint,
                ));
            } else if launch.is_some() || !self.is_planned {
                let order = record.session.start(AgentProcess {
                    pid,
                    started,
                    name: name_of(agent),
                    launch: launch.filter(|_| self.is_planned),
                });
                let is_first = record
                    .life
                    .creating
                    .as_mut()
                    .is_some_and(|creating| creating.done.insert(Step::Agent));
                claimed = Ok((
                    if launch.is_some() == self.is_planned { order } else { Order::default() },
                    is_first,
                ));
            }
        })?;
        claimed
    }
}
