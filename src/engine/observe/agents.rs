//! What an agent is doing, from its process and from what its host publishes.

use std::path::Path;

use anyhow::Result;
use reconcilers::facts::{AgentProcess, AgentQuestion, Sighting};

use crate::adapters::hosts;
use crate::adapters::site::Site;
use crate::sys::files::modified;
use crate::sys::lineage::{self, still_runs};
use crate::sys::occupants::{Occupant, Occupants};
use crate::sys::signal;

/// Observes one agent.
pub fn sight<'a>(
    site: &Site,
    question: &AgentQuestion,
    occupants: impl FnOnce() -> Result<&'a Occupants>,
) -> Result<Sighting> {
    let is_running = question.process.as_ref().is_some_and(runs);
    let Some(host) = question.host else {
        let last_sign = modified(&site.state.agent_log(&question.branch))?;
        return Ok(Sighting { is_running, last_sign, ..Sighting::default() });
    };
    // A process that a killed wrapper left running is still hiveform's own, and not somebody else's
    // agent.
    let is_left_over = |it: &Occupant| {
        question
            .process
            .as_ref()
            .is_some_and(|own| own.launch.is_some() && signal::leads(own.pid, it.pid))
    };
    let is_other = |it: &Occupant| it.is_named(&host.to_string()) && !is_left_over(it);
    let has_other = !is_running && occupants()?.within(&question.path).any(is_other);
    Ok(Sighting { is_running, has_other, ..hosts::sight(site, host, question)? })
}

/// The agent's process, or else those of its group that are still in its worktree. Behind a wrapper
/// that was killed, one of those is the real agent.
pub fn remains(process: &AgentProcess, worktree: &Path) -> Result<Vec<u32>> {
    if runs(process) {
        return Ok(vec![process.pid]);
    } else if lineage::running(process.pid).is_some() || !signal::has_group(process.pid) {
        return Ok(Vec::new());
    }
    let occupants = Occupants::scan()?;
    Ok(occupants
        .within(worktree)
        .map(|it| it.pid)
        .filter(|pid| signal::leads(process.pid, *pid))
        .collect())
}

/// Whether the recorded process still runs.
pub fn runs(process: &AgentProcess) -> bool {
    still_runs(process.pid, process.started.as_millisecond())
}
