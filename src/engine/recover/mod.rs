//! Starting again an agent that a `launch` command, a person or the app has started.

mod restart;
mod stop;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use reconcilers::facts::{App, Record};
use reconcilers::manifest::HookHost;
use reconcilers::resources::agent::session::Order;
use reconcilers::resources::workspace::Located;
use reconcilers::status::liveness::Verdict;
use reconcilers::text::quoted;

use crate::adapters::anti_hall::presence::{liveness, transcript};
use crate::adapters::hosts::codex;
use crate::adapters::site::Site;
use crate::sys::error::refuse;
use crate::sys::progress;

const MOST_AT_ONE_COMMIT: u8 = 3;
const CLAUDE: &str = "claude";

/// One run of `recover`.
pub struct Recovery<'a> {
    pub site: &'a Site,
    pub primary: &'a Path,
    pub app: Option<&'a App>,
    pub workspace: &'a Located,
    /// The workspace's prompt, for an agent that has no conversation to resume.
    pub task: Option<&'a str>,
    pub grace: Duration,
    /// The caller's additions to the agent's command line.
    pub arguments: &'a [String],
}

/// What is on record about the agent.
struct Known {
    record: Record,
    /// A conversation that can be resumed.
    session: Option<String>,
}

impl Recovery<'_> {
    /// Every refusal that can be foreseen comes before the first signal.
    pub fn run(&self) -> Result<()> {
        let Site { state, store, .. } = self.site;
        let Located { branch, worktree, ids, .. } = self.workspace;
        let _alone = state.try_lock_workspace(branch)?.ok_or_else(|| {
            let cause = format!("`{branch}` is busy with a setup, check, land or recovery");
            refuse(cause, "try again when that has ended")
        })?;
        let _task = progress::task(format!("recovering {branch}"));
        let record = state.record(branch)?.unwrap_or_default();
        let (agent, created) = (record.session.command.clone(), record.life.created_at);
        let known = Known {
            record,
            session: match agent.as_ref().and_then(HookHost::running) {
                Some(HookHost::Codex) => {
                    codex::conversation(&self.site.home, &worktree.path, created)?
                }
                _ => transcript::claude_session(store, &worktree.path, ids)?,
            },
        };
        let count = known.record.session.restarts_at(worktree.head.as_ref());
        if count >= MOST_AT_ONE_COMMIT {
            let cause = format!("`{branch}` was recovered {count} times with no commit since");
            return Err(self.leave_to_a_person(cause, "find out why it stops"));
        }
        let way = self.way_to_start(&known)?;
        let running = self.only_process(&known)?;
        if running.is_none() {
            self.require_exited(&known)?;
        }

        state.update(branch, &worktree.path, |record| {
            record.session.count_restart(worktree.head.as_ref())
        })?;
        if let Some(process) = running {
            self.stop(&known, &process)?;
            progress::say(format!("Stopped {} (pid {}).", process.name, process.pid));
        }
        let started = self.start(&known, &way).context("its agent did not start");
        if started.is_err() {
            // The extra arguments are dropped, since they may grant permissions that a later
            // `start` must not inherit.
            state.update(branch, &worktree.path, |record| {
                record.session.prepare(Order::default())
            })?;
        }
        progress::say(started?);
        ids.iter().try_for_each(|id| liveness::set_verdict(store, id, &Verdict::default()))
    }

    fn leave_to_a_person(&self, cause: String, first: &str) -> anyhow::Error {
        let by_hand = match self.app {
            Some(_) => "start it in DevSwarm".into(),
            None => format!("run `hiveform start {}`", quoted(&self.workspace.branch)),
        };
        refuse(cause, format!("{first}, then {by_hand}"))
    }
}
