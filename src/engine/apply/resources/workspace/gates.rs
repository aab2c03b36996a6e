//! Running checks in a workspace's own worktree.

use std::path::Path;

use anyhow::Result;
use reconcilers::facts::Run;
use reconcilers::manifest::Interval;
use reconcilers::names::{Branch, WorkspaceId};
use reconcilers::plan::change::Check;
use reconcilers::text::some_of;

use super::commands;
use crate::adapters::commands::Ran;
use crate::adapters::git;
use crate::engine::apply::Job;
use crate::sys::crash_point;
use crate::sys::process::Process;
use crate::sys::redact::redact;

/// The hint for running a failed command again.
pub const AGAIN: &str = "a new `hiveform done`, or --retry, runs it again";

pub fn check(job: &Job, check: &Check) -> Result<String> {
    let Check { branch, path, head, .. } = check;
    let id = &job.registered(&check.ids, path)?[0];
    let identity = commands::identity(job, branch, path, &check.source, id)?;
    if check.head_is_own_work {
        job.site.state.update(branch, path, |record| record.work.claim(head))?;
    }
    let mut passed = Ok(format!("passed at {}", head.short()));
    for (gate, command) in &check.checks {
        let process = identity.on_commit(command, head).leaving_nothing();
        let mut ran = run_command(job, branch, &format!("check-{gate}"), process, check.timeout)?;
        let what = format!("the check `{gate}`");
        let earlier =
            job.site.state.record(branch)?.and_then(|mut it| it.results.checks.remove(gate));
        let result = |ran: &Ran| Run {
            answers: check.answers,
            ..Run::after(
                earlier.as_ref(),
                head,
                &check.as_written[gate],
                ran.failure.clone(),
                ran.log.clone(),
            )
        };
        let now = git::history::head(&job.site.project.common_dir, path)?;
        if now != *head {
            let run = result(&ran).overtaken_at(&now, earlier.as_ref());
            ran.failure = run.failure.clone();
            if run.head == now {
                mail_failure(job, id, &what, &run, &ran)?;
            }
            job.site.state.update(branch, path, |it| it.results.note_check(gate, run))?;
            return ran.or_refuse(&what, AGAIN).and(passed);
        }
        let changed = changed_files(job, path)?;
        ran.failure = ran.failure.or(changed.clone());
        crash_point("check:ran");
        let holds = ran.failure.is_none();
        let gates = [gate.clone()];
        let (set, clear) = if holds { (&gates[..], &[][..]) } else { (&[][..], &gates[..]) };
        job.mesh(|mesh| mesh.set_gates(id, set, clear, Some(head), None))?;
        crash_point("check:marked");
        let run = result(&ran);
        mail_failure(job, id, &what, &run, &ran)?;
        crash_point("check:mailed");
        job.site.state.update(branch, path, |it| it.results.note_check(gate, run))?;
        passed = passed.and_then(|note| ran.or_refuse(&what, AGAIN).map(|()| note));
        if changed.is_some() {
            break;
        }
    }
    passed
}

pub fn run_command(
    job: &Job,
    branch: &Branch,
    name: &str,
    process: Process,
    timeout: Interval,
) -> Result<Ran> {
    let _busy = job.lock_workspace(branch)?;
    let log = job.site.state.log_file(branch, name);
    commands::attempt(job, name, log, process, timeout)
}

fn changed_files(job: &Job, worktree: &Path) -> Result<Option<String>> {
    let work = git::status::uncommitted(&job.site.project.common_dir, worktree)?;
    let files = some_of(work.iter().map(|obstacle| &obstacle.name), 5);
    Ok((!work.is_empty()).then(|| format!("the worktree changed while it ran ({files})")))
}

/// Each run is mailed once, although a crash may make it run again.
pub fn mail_failure(job: &Job, to: &WorkspaceId, what: &str, run: &Run, ran: &Ran) -> Result<()> {
    let Run { head, command, earlier_runs, .. } = run;
    let Some(failure) = &ran.failure else { return Ok(()) };
    let body = format!(
        "hiveform: {what} failed at {}: {failure}{}\nFull output: {}\nCommit a fix, then run `hiveform done` again.",
        head.short(),
        ran.last_lines(),
        ran.log.display()
    );
    job.notify(to, &format!("{what} {head} {command} {earlier_runs}"), &body)?;
    let reason = redact(&format!("{what} failed: {failure}"));
    let branch = job.action.address.branch();
    branch
        .into_iter()
        .try_for_each(|it| job.site.state.update_task(it, |task| task.send_back(reason.clone())))
}
