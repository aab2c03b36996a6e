//! Running checks and `land`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use reconcilers::change::{Check, Land};
use reconcilers::facts::Run;
use reconcilers::manifest::{Argv, Interval};
use reconcilers::names::{CommitId, GateName, WorkspaceId};
use reconcilers::text::some_of;

use crate::agent::{Identity, Ran};
use crate::apply::Job;
use crate::git;
use crate::store::Urgency;
use crate::sys::crash_point;
use crate::sys::interrupt::interrupted;

const AGAIN: &str = "it runs again at a new commit, or with --retry";
const MOVED: &str = "HEAD moved while it ran";

impl Job<'_> {
    pub fn check(&self, check: &Check) -> Result<String> {
        let Check { branch, path, head, .. } = check;
        let id = &self.registered(&check.ids, path)?[0];
        let identity = self.identity(branch, path, &check.source, id)?;
        if check.head_is_own_work {
            self.site.state.update(branch, path, |record| record.own_work = Some(head.clone()))?;
        }
        let mut passed = Ok(format!("passed at {}", head.short()));
        for (gate, command) in &check.checks {
            let mut ran =
                self.run_command(&identity, &format!("check-{gate}"), command, check.timeout)?;
            self.require_unmoved(check, gate, id, &ran)?;
            let changed = self.changed_files(path)?;
            ran.failure = ran.failure.or(changed.clone());
            crash_point("check:ran");
            let what = format!("the check `{gate}`");
            let (holds, gates) = (ran.failure.is_none(), [gate.clone()]);
            let (set, clear) = if holds { (&gates[..], &[][..]) } else { (&[][..], &gates[..]) };
            self.mesh(|mesh| mesh.set_gates(id, set, clear, Some(head), None))?;
            crash_point("check:marked");
            self.mail_failure(id, &what, head, &ran)?;
            self.site.state.update(branch, path, |record| {
                _ = record.checks.insert(gate.clone(), result(head, command, &ran))
            })?;
            passed = passed.and_then(|note| ran.or_refuse(&what, AGAIN).map(|()| note));
            if changed.is_some() {
                break;
            }
        }
        passed
    }

    /// Once, it may be the agent that moved HEAD. Twice in a row it is the check, which would then
    /// be due for ever, so it has failed at the commit that it made.
    fn require_unmoved(
        &self,
        check: &Check,
        gate: &GateName,
        id: &WorkspaceId,
        ran: &Ran,
    ) -> Result<()> {
        let (Check { branch, path, head, checks, .. }, state) = (check, &self.site.state);
        let now = git::history::head(path)?;
        if now == *head {
            return Ok(());
        }
        let last = state.record(branch)?.and_then(|mut record| record.checks.remove(gate)?.failure);
        let is_habit = last.is_some_and(|failure| failure.starts_with(MOVED));
        let failure = if is_habit {
            format!("{MOVED} again, and a check must not commit")
        } else {
            MOVED.into()
        };
        let (ran, what) =
            (Ran { failure: Some(failure), log: ran.log.clone() }, format!("the check `{gate}`"));
        if is_habit {
            self.mail_failure(id, &what, &now, &ran)?;
        }
        let run = result(if is_habit { &now } else { head }, &checks[gate], &ran);
        state.update(branch, path, |record| _ = record.checks.insert(gate.clone(), run))?;
        ran.or_refuse(&what, AGAIN)
    }

    pub fn land(&self, land: &Land) -> Result<String> {
        let Land { branch, path, head, command, .. } = land;
        let id = &self.registered(&land.ids, path)?[0];
        // A land may delete the branch, and then only the ledger knows what was merged.
        self.site.state.update(branch, path, |record| record.own_work = Some(head.clone()))?;
        let ran = self.run_command(
            &self.identity(branch, path, &land.source, id)?,
            "land",
            command,
            land.timeout,
        )?;
        crash_point("land:ran");
        let fetched = land.remote.as_ref().map_or(Ok(()), |remote| {
            let _steady = self.executor.changing_worktrees();
            git::worktree::fetch(self.executor.primary, remote, &BTreeSet::from([&land.source]))
        });
        crash_point("land:fetched");
        // `gh pr merge --delete-branch` can merge, and then fail to tidy up.
        let harmless = ran.failure.as_ref().filter(|_| self.has_had_its_effect());
        if harmless.is_none() {
            self.mail_failure(id, "`land`", head, &ran)?;
        }
        self.site
            .state
            .update(branch, path, |record| record.land = Some(result(head, command, &ran)))?;
        match harmless {
            Some(how) => {
                Ok(format!("merged, though `land` failed ({how}); see {}", ran.log.display()))
            }
            None => ran.or_refuse("`land`", AGAIN).and(fetched).map(|()| String::new()),
        }
    }

    /// A program that cannot be started has failed like any other, so that it is not retried forever.
    fn run_command(
        &self,
        identity: &Identity,
        name: &str,
        command: &Argv,
        timeout: Interval,
    ) -> Result<Ran> {
        let busy = self.lock_workspace(identity.branch)?;
        let process =
            identity.process(command.program()).args(command.args()).holding(busy.file())?;
        self.run_logged(identity.branch, name, process, timeout).or_else(|error| {
            ensure!(!interrupted(), error);
            Ok(Ran {
                failure: Some(format!("{error:#}")),
                log: self.site.state.log_file(identity.branch, name),
            })
        })
    }

    fn changed_files(&self, worktree: &Path) -> Result<Option<String>> {
        let work = git::status::uncommitted(&self.site.project.common_dir, worktree)?;
        let files = some_of(work.iter().map(|obstacle| &obstacle.name), 5);
        Ok((!work.is_empty()).then(|| format!("the worktree changed while it ran ({files})")))
    }

    fn mail_failure(&self, to: &WorkspaceId, what: &str, head: &CommitId, ran: &Ran) -> Result<()> {
        let Some(failure) = &ran.failure else { return Ok(()) };
        let body = format!(
            "hiveform: {what} failed at {}: {failure}{}\nFull output: {}\nCommit a fix, then run `hiveform done` again.",
            head.short(),
            ran.last_lines(),
            ran.log.display()
        );
        self.mesh(|mesh| {
            mesh.send_direct(&self.site.project.primary_id(), to, Urgency::High, &body).map(drop)
        })
    }
}

fn result(head: &CommitId, command: &Argv, ran: &Ran) -> Run {
    Run {
        head: head.clone(),
        command: command.clone(),
        failure: ran.failure.clone(),
        log: ran.log.clone(),
    }
}
