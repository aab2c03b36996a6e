//! Finding the one process that is the agent, and ending it. Any doubt is a refusal.

use std::time::Duration;

use anyhow::Result;
use reconcilers::text::list;

use super::{CLAUDE, Known, Recovery};
use crate::adapters::commands::name_of;
use crate::sys::error::refuse;
use crate::sys::lineage::{ancestors, still_runs};
use crate::sys::occupants::{Occupant, Occupants};
use crate::sys::parallel::comes_true;
use crate::sys::signal::{self, Signal};

const AFTER_KILL: Duration = Duration::from_secs(5);

impl Recovery<'_> {
    pub(super) fn only_process(&self, known: &Known) -> Result<Option<Occupant>> {
        let (branch, path) = (&self.workspace.branch, &self.workspace.worktree.path);
        let was_started = |it: &Occupant| known.live_pid() == Some(it.pid);
        let has_session = |it: &Occupant| {
            it.folder == *path && known.session.as_ref().is_some_and(|id| runs_session(it, id))
        };
        let all = Occupants::with_commands()?;
        let fitting: Vec<_> =
            all.within(path).filter(|it| was_started(it) || has_session(it)).collect();
        match fitting[..] {
            [] => Ok(None),
            [only] if ancestors(std::process::id()).any(|pid| pid == only.pid) => Err(refuse(
                format!("this command runs under the agent of `{branch}`"),
                "run it from the Primary",
            )),
            [only] => Ok(Some(only.clone())),
            _ => Err(refuse(
                format!("several processes fit the agent of `{branch}`: {}", pids(fitting)),
                "end all but one yourself, and try again",
            )),
        }
    }

    /// When no process matches, refuses unless the agent is known to have ended. Otherwise a second
    /// agent might be started.
    pub(super) fn require_exited(&self, known: &Known) -> Result<()> {
        if let Some(pid) = known.live_pid() {
            let branch = &self.workspace.branch;
            let cause =
                format!("the agent of `{branch}` still runs outside its worktree: pid {pid}");
            return Err(refuse(cause, "end that yourself, and try again"));
        }
        let cause = format!("no process is known to be the agent of `{}`", self.workspace.branch);
        if self.app.is_some() {
            return Err(self.leave_to_a_person(cause, "end it if it runs"));
        }
        let name = known.record.session.command.as_ref().map_or(CLAUDE.into(), name_of);
        let all = Occupants::with_commands()?;
        let is_alike = |it: &&Occupant| it.is_named(&name) || it.arguments_of(&name).is_some();
        match pids(all.within(&self.workspace.worktree.path).filter(is_alike)).as_str() {
            "" => Ok(()),
            pids => Err(refuse(
                format!("{cause}, but `{name}` runs in its worktree: {pids}"),
                "end that yourself, and try again",
            )),
        }
    }

    pub(super) fn stop(&self, known: &Known, process: &Occupant) -> Result<()> {
        let runs = |it: &Occupant| still_runs(it.pid, it.started_ms);
        let followers = self.followers(process)?;
        for (signal, patience) in [(Signal::TERM, self.grace), (Signal::KILL, AFTER_KILL)] {
            if self.only_process(known)?.as_ref() == Some(process) {
                signal::send(process.pid, signal)?;
            } else if runs(process) {
                let cause = format!("pid {} has changed, so it is left running", process.pid);
                return Err(refuse(cause, "see what it is now, and try again"));
            } else {
                for same in self.followers(process)?.iter().filter(|it| followers.contains(it)) {
                    signal::send(same.pid, signal)?;
                }
            }
            if comes_true(patience, || Ok(!runs(process) && !followers.iter().any(runs)))? {
                return Ok(());
            }
        }
        let left = pids([process].into_iter().chain(&followers).filter(|it| runs(it)));
        let cause = format!("{left} still runs, so no second agent is started");
        Err(refuse(cause, "end that yourself, and try again"))
    }

    /// The others of its group in the worktree, or its descendants among them if it does not lead
    /// that group. Behind a wrapper, one of these is the real agent.
    fn followers(&self, &Occupant { pid, .. }: &Occupant) -> Result<Vec<Occupant>> {
        let all = Occupants::with_commands()?;
        let descends =
            |other| signal::share_group(pid, other) && ancestors(other).any(|it| it == pid);
        let follows =
            |it: &&Occupant| it.pid != pid && (signal::leads(pid, it.pid) || descends(it.pid));
        Ok(all.within(&self.workspace.worktree.path).filter(follows).cloned().collect())
    }
}

impl Known {
    /// The process that `hiveform start` became, wherever it is now.
    fn live_pid(&self) -> Option<u32> {
        let own = self.record.session.process()?;
        still_runs(own.pid, own.started.as_millisecond()).then_some(own.pid)
    }
}

fn runs_session(process: &Occupant, session: &str) -> bool {
    let words = process.arguments_of(CLAUDE).unwrap_or_default();
    // A fork resumes a session under another id.
    let is_fork = words.iter().any(|word| word == "--fork-session");
    let flags: &[_] = if is_fork { &["--session-id"] } else { &["--session-id", "--resume", "-r"] };
    flags.iter().any(|flag| {
        words.windows(2).any(|pair| pair[0] == *flag && pair[1] == session)
            || words.contains(&format!("{flag}={session}"))
    })
}

fn pids<'a>(processes: impl IntoIterator<Item = &'a Occupant>) -> String {
    list(processes.into_iter().map(|it| format!("pid {}", it.pid)))
}
