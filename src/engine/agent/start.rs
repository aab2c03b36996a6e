//! `hiveform start`: this process becomes the owner of a workspace's agent, in a person's terminal.

use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Result;
use reconcilers::facts::agent_state::Phase;
use reconcilers::facts::{Delivered, NextStart, SessionState, Step};
use reconcilers::manifest::policy::Declared;
use reconcilers::manifest::{Agent, AgentCommand, Host};
use reconcilers::names::AgentId;
use reconcilers::resources::agent::message::Message;
use reconcilers::resources::workspace::Located;
use reconcilers::text::quoted;

use super::{Order, Turn, Workplace, control, owner};
use crate::adapters::project::child_id;
use crate::adapters::site::Site;
use crate::adapters::state::Held;
use crate::adapters::{env_file, hosts};
use crate::sys::error::refuse;

/// One start of an agent.
pub struct Start<'a> {
    pub site: &'a Site,
    pub primary: &'a Path,
    pub workspace: &'a Located,
    /// Its table in the manifest, if that was read.
    pub declared: Option<&'a Declared>,
    /// Whether to send the manifest's prompt, in place of the one that is still to be delivered.
    pub with_prompt: bool,
}

impl Start<'_> {
    /// Gives the agent's exit status.
    pub fn run(&self) -> Result<Option<ExitStatus>> {
        let Self { site, primary, declared, .. } = *self;
        let Located { branch, worktree, source, ids, .. } = self.workspace;
        let state = &site.state;
        let path = &worktree.path;
        let record = state.record(branch)?.unwrap_or_default();
        // A commit in a worktree with no files yet would delete them all.
        if record.life.creating.is_some() && !record.life.is_past(Step::Checkout) {
            return Err(refuse(
                format!("`{branch}` is not checked out yet"),
                "finish its create with `hiveform apply --confirm`",
            ));
        }
        let env_file = site.policy()?.setup.env_file;
        env_file::read(&site.home, primary, env_file.as_deref())?;
        let id = ids.first().cloned().unwrap_or_else(|| child_id(path));
        if ids.is_empty() {
            let mesh = site.mesh_writer()?;
            mesh.register(&id, path).and_then(|()| mesh.refresh_summary())?;
        }
        let mut agent = control::new_id();
        state.update(branch, path, |it| {
            agent = it.session.id.get_or_insert(agent.clone()).clone()
        })?;
        let alone = self.claim(&agent)?;

        let argv = record.session.command.or(declared.map(|it| it.agent.clone()));
        let argv = argv.unwrap_or_else(|| Agent::default().0);
        let host =
            declared.filter(|it| it.agent == argv).map_or(record.session.host, |it| it.rules.host);
        let mut next = NextStart::default();
        let mut is_first = false;
        let record = state.update(branch, path, |record| {
            record.session.state = SessionState::Started { name: argv.name().into() };
            next = std::mem::take(&mut record.session.next);
            is_first = record.life.creating.as_mut().is_some_and(|it| it.done.insert(Step::Agent));
        })?;
        let waiting = state.take_prompt(branch)?;
        let asked = declared.filter(|_| self.with_prompt).and_then(|it| it.prompt.as_ref());
        let prompt = asked.map(|it| it.0.to_string()).or(waiting.clone());
        let order = Order {
            command: for_a_person(AgentCommand { argv, host }),
            arguments: next.arguments,
            workplace: Workplace {
                branch: branch.clone(),
                path: path.clone(),
                source: source.clone(),
                primary: primary.to_owned(),
                id: Some(id),
                ports: record.ports,
                env_file,
                app_repository: None,
            },
            launch: None,
            has_terminal: true,
            grant: None,
            memory_limit: None,
            one_turn: None,
            resume: next.resume,
            turn: Turn {
                number: record.session.tries.turn,
                message: Message { news: prompt, ..Message::default() },
                delivered: Delivered::new(),
            },
            log: state.agent_log(branch),
        };
        // The owner stays for long, and must not keep the database open.
        state.close();
        let error = match owner::own(site, &state.agent_folder(&agent), alone, order) {
            Ok(status) => return Ok(status),
            Err(error) => error,
        };
        waiting.iter().try_for_each(|prompt| state.set_prompt(branch, Some(prompt)))?;
        state.update(branch, path, |record| {
            record.session.state = match record.life.creating {
                Some(_) => SessionState::Unstarted,
                None => SessionState::Failed(format!("{error:#}")),
            };
            if let Some(creating) = record.life.creating.as_mut().filter(|_| is_first) {
                creating.done.remove(&Step::Agent);
            }
        })?;
        let hint = "install it, or set `agent` in the manifest and apply that; the prompt is kept";
        Err(refuse(format!("{error:#}"), hint))
    }

    /// Makes this process the agent's owner, unless the agent still runs.
    fn claim(&self, agent: &AgentId) -> Result<Held> {
        let branch = &self.workspace.branch;
        let folder = self.site.state.agent_folder(agent);
        let alone = control::lock(&folder)?;
        let published = folder.published()?;
        let mut still_runs = false;
        if let Some(owner) = published.owner.filter(|_| published.state.phase != Phase::Exited) {
            still_runs = published.state.is_among(&owner.mark.members()?);
            if alone.is_some() && !still_runs {
                // Its owner was killed before it could end what the agent left behind.
                owner.mark.end(Duration::from_secs(1))?;
            }
        }
        alone.filter(|_| !still_runs).ok_or_else(|| {
            let name = published.state.command.as_ref().map(|it| it.name()).unwrap_or_default();
            let pid = published.state.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
            let hint = format!(
                "`hiveform attach {0}` opens it, and `hiveform recover {0}` replaces it",
                quoted(branch)
            );
            refuse(format!("`{branch}` has an agent already: {name}{pid}"), hint)
        })
    }
}

/// A person who starts an agent by hand wants its own terminal interface, so the protocol is spoken
/// only if the manifest asks for it.
fn for_a_person(command: AgentCommand) -> AgentCommand {
    let asks =
        command.host.is_some() || command.argv.words().iter().any(|word| word.ends_with("acp"));
    if hosts::abilities(&command).host == Host::Acp && !asks {
        return AgentCommand { host: Some(Host::Program), ..command };
    }
    command
}
