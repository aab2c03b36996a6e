//! The one step that is ever taken for a stuck agent: nudge it, or tell the Primary.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::manifest::Argv;
use reconcilers::manifest::policy::Policy;
use reconcilers::names::WorkspaceId;
use reconcilers::status::liveness::{Step, Verdict};

use super::Notices;
use crate::adapters::anti_hall::presence::liveness;
use crate::adapters::commands::unattended_process;
use crate::adapters::site::Site;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

/// An agent that may need a nudge.
pub struct Agent<'a> {
    pub site: &'a Site,
    pub policy: &'a Policy,
    pub notices: &'a Notices<'a>,
    pub id: &'a WorkspaceId,
    pub worktree: &'a Path,
}

impl Agent<'_> {
    /// One nudge or the escalation. Without `may_run`, none of the agent's own commands is run.
    pub fn step(&self, mut verdict: Verdict, may_run: bool) -> Result<Step> {
        let store = &self.site.store;
        let id = self.id;
        let commands =
            may_run.then(|| liveness::commands(store, id)).transpose()?.unwrap_or_default();
        let step = verdict.step(commands.nudge.is_some(), &self.policy.liveness, Timestamp::now());
        let command = match step {
            Step::Nudge { .. } => commands.nudge,
            // Mail first: an escalation is final, and its hash makes a repeat harmless.
            Step::Escalate => self.tell_primary(&verdict).map(|()| commands.escalate)?,
        };
        liveness::set_verdict(store, id, &verdict)?;
        command.iter().try_for_each(|command| self.run(command))?;
        Ok(step)
    }

    fn run(&self, command: &Argv) -> Result<()> {
        unattended_process(command, self.worktree).timeout(COMMAND_TIMEOUT).stdout().map(drop)
    }

    pub(super) fn tell_primary(&self, verdict: &Verdict) -> Result<()> {
        let Self { id, worktree, .. } = self;
        let since = verdict.stale_since.map_or("x".into(), |ms| ms.to_string());
        let body = format!(
            "hiveform: {id} seems stuck and needs a look. Its worktree is {}. Nothing was stopped.",
            worktree.display()
        );
        self.notices.send(&format!("escalate:{id}:{since}"), &body)
    }
}
