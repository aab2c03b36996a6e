//! An agent's state: as its owner publishes it, or else as its host's files and processes show it.

use std::cell::LazyCell;
use std::path::Path;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use reconcilers::facts::agent_state::{Ending, Phase, Runner};
use reconcilers::facts::{AgentQuestion, AgentState, Strangers};
use reconcilers::manifest::AgentCommand;
use reconcilers::names::WorkspaceId;

use crate::adapters::anti_hall::presence::activity;
use crate::adapters::hosts;
use crate::adapters::site::Site;
use crate::sys::occupants::{Occupant, Occupants};
use crate::sys::process::Census;

/// Observes agents. It lists the machine's processes at most once, and only if it must.
pub struct Observer<'a> {
    site: &'a Site,
    occupants: LazyCell<Result<Occupants>>,
    census: LazyCell<Result<Census>>,
}

impl<'a> Observer<'a> {
    pub fn new(site: &'a Site) -> Self {
        Self {
            site,
            occupants: LazyCell::new(Occupants::scan),
            census: LazyCell::new(Census::take),
        }
    }

    pub fn agent(&self, question: &AgentQuestion) -> Result<AgentState> {
        let mut state = self.published(question)?;
        if let (Runner::Nobody, Some(name)) = (state.runner, &question.stranger)
            && listed(&self.occupants)?.include(&question.path, name)
        {
            state.runner = Runner::Stranger;
        }
        let is_unowned = state.runner == Runner::Stranger || state.command.is_none();
        if let Some(observed) = question.observed.as_ref().filter(|_| is_unowned) {
            let seen =
                hosts::driver(&observed.command).observe(self.site, &question.path, observed)?;
            let host = hosts::abilities(&observed.command).name.into();
            state = AgentState { runner: state.runner, host, ..seen };
        }
        if state.runner == Runner::Stranger && matches!(state.phase, Phase::Unknown | Phase::Exited)
        {
            state.phase = Phase::Busy;
        }
        if !question.ids.is_empty() {
            let signs = activity::signs(&self.site.store, &question.path, &question.ids)?;
            state.signs.heartbeat = signs.heartbeat;
            state.signs.transcript = state.signs.transcript.max(signs.transcript);
        }
        Ok(state)
    }

    fn published(&self, question: &AgentQuestion) -> Result<AgentState> {
        let Some(id) = &question.id else { return Ok(AgentState::default()) };
        let folder = self.site.state.agent_folder(id);
        let mut published = folder.published()?;
        let is_over = |phase: &Phase| matches!(phase, Phase::Exited | Phase::Unknown);
        if !is_over(&published.state.phase) {
            if folder.has_owner()? {
                published.state.runner = Runner::Owner;
            } else {
                // The owner may have ended since its state was read.
                published = folder.published()?;
            }
        }
        let mut state = published.state;
        if state.runner == Runner::Nobody && !is_over(&state.phase) {
            let census = listed(&self.census)?;
            let left = published.owner.map(|it| census.members(&it.mark)).unwrap_or_default();
            if state.is_among(&left) {
                state.runner = Runner::Orphans;
            }
            state.exit(Ending::Killed, state.since.unwrap_or_else(Timestamp::now));
        }
        state.signs.transcript = state.last_record;
        Ok(state)
    }
}

fn listed<T>(list: &Result<T>) -> Result<&T> {
    list.as_ref().map_err(|error| anyhow!("{error:#}"))
}

/// The processes in a worktree that run an agent's program, and those of them that hold its
/// conversation.
pub fn strangers(
    site: &Site,
    command: &AgentCommand,
    worktree: &Path,
    ids: &[WorkspaceId],
) -> Result<Strangers> {
    let driver = hosts::driver(command);
    let conversation = driver.find_conversation(site, worktree, ids)?;
    let name = command.argv.name();
    let is_alike = |it: &&Occupant| it.is_named(name) || it.arguments_of(name).is_some();
    let is_named = |it: &&Occupant| {
        it.folder == worktree
            && conversation.as_ref().is_some_and(|id| driver.holds_conversation(it, id))
    };
    let all = Occupants::with_commands()?;
    Ok(Strangers {
        named: all.within(worktree).filter(is_named).map(|it| it.pid).collect(),
        alike: all.within(worktree).filter(is_alike).map(|it| it.pid).collect(),
        conversation,
    })
}
