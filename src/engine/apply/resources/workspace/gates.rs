//! Running checks and `land`.

use std::io;
use std::path::Path;

use anyhow::{Result, ensure};
use reconcilers::facts::Run;
use reconcilers::manifest::{Argv, Interval};
use reconcilers::names::{CommitId, WorkspaceId, sha256_hex};
use reconcilers::plan::change::{Check, Land};
use reconcilers::text::some_of;

use super::commands;
use crate::adapters::anti_hall::{Letter, Purpose, Urgency};
use crate::adapters::commands::{Identity, Ran};
use crate::adapters::git;
use crate::engine::apply::Job;
use crate::sys::crash_point;
use crate::sys::interrupt::interrupted;

const AGAIN: &str = "it runs again at a new commit, or with --retry";

pub fn check(job: &Job, check: &Check) -> Result<String> {
    let Check { branch, path, head, .. } = check;
    let id = &job.registered(&check.ids, path)?[0];
    let identity = commands::identity(job, branch, path, &check.source, id)?;
    if check.head_is_own_work {
        job.site.state.update(branch, path, |record| record.own_work = Some(head.clone()))?;
    }
    let mut passed = Ok(format!("passed at {}", head.short()));
    for (gate, command) in &check.checks {
        let mut ran =
            run_command(job, &identity, head, &format!("check-{gate}"), command, check.timeout)?;
        let what = format!("the check `{gate}`");
        let earlier = job.site.state.record(branch)?.and_then(|mut it| it.checks.remove(gate));
        let result = |ran: &Ran| {
            Run::after(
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
            job.site.state.update(branch, path, |it| _ = it.checks.insert(gate.clone(), run))?;
            return ran.or_refuse(&what, AGAIN).and(passed);
        }
        let changed = changed_files(job, path)?;
        ran.failure = ran.failure.or(changed.clone());
        crash_point("check:ran");
        let (holds, gates) = (ran.failure.is_none(), [gate.clone()]);
        let (set, clear) = if holds { (&gates[..], &[][..]) } else { (&[][..], &gates[..]) };
        job.mesh(|mesh| mesh.set_gates(id, set, clear, Some(head), None))?;
        crash_point("check:marked");
        let run = result(&ran);
        mail_failure(job, id, &what, &run, &ran)?;
        crash_point("check:mailed");
        job.site.state.update(branch, path, |it| _ = it.checks.insert(gate.clone(), run))?;
        passed = passed.and_then(|note| ran.or_refuse(&what, AGAIN).map(|()| note));
        if changed.is_some() {
            break;
        }
    }
    passed
}

pub fn land(job: &Job, land: &Land) -> Result<String> {
    let Land { branch, path, head, command, .. } = land;
    let id = &job.registered(&land.ids, path)?[0];
    // A land may delete the branch, and then only the ledger knows what was merged.
    let record = job.site.state.update(branch, path, |it| it.own_work = Some(head.clone()))?;
    let source =
        land.remote.as_ref().map_or(land.source.local_ref(), |it| land.source.remote_ref(it));
    let base = job.site.project.refs()?.commit(&source)?;
    let ran = run_command(
        job,
        &commands::identity(job, branch, path, &land.source, id)?,
        head,
        "land",
        command,
        land.timeout,
    )?;
    crash_point("land:ran");
    let fetched = job.executor.fetch();
    let run = Run {
        overtaken: has_gained_work(job, land, base)?,
        ..Run::after(record.land.as_ref(), head, command, ran.failure.clone(), ran.log.clone())
    };
    crash_point("land:fetched");
    // `gh pr merge --delete-branch` can merge, and then fail to tidy up.
    let harmless = ran.failure.as_ref().filter(|_| job.has_had_its_effect());
    if harmless.is_none() {
        mail_failure(job, id, "`land`", &run, &ran)?;
    }
    job.site.state.update(branch, path, |record| record.land = Some(run))?;
    match harmless {
        Some(how) => Ok(format!("merged, though `land` failed ({how}); see {}", ran.log.display())),
        None => ran.or_refuse("`land`", AGAIN).and(fetched).map(|()| String::new()),
    }
}

/// Whether the branch now holds more than was checked. A rebase onto the source adds nothing.
fn has_gained_work(
    job: &Job,
    Land { branch, head, .. }: &Land,
    base: Option<CommitId>,
) -> Result<bool> {
    let primary = job.executor.primary;
    let Some(tip) = job.site.project.refs()?.commit(&branch.local_ref())?.filter(|tip| tip != head)
    else {
        return Ok(false);
    };
    let Some(base) = base else { return Ok(true) };
    let merged = |commit| git::worktree::merged_tree(primary, base.as_str(), commit);
    Ok(merged(head)?.is_none_or(|checked| merged(&tip).ok().flatten() != Some(checked)))
}

/// A program that cannot be started has failed like any other, so that it is not retried forever.
fn run_command(
    job: &Job,
    identity: &Identity,
    commit: &CommitId,
    name: &str,
    command: &Argv,
    timeout: Interval,
) -> Result<Ran> {
    let _busy = job.lock_workspace(identity.branch)?;
    let process = identity
        .process(command.program())
        .args(command.args())
        .env("HIVEFORM_COMMIT", commit.as_str());
    commands::run_logged(job, identity.branch, name, process, timeout).or_else(|error| {
        ensure!(error.is::<io::Error>() && !interrupted(), error);
        Ok(Ran {
            failure: Some(format!("{error:#}")),
            log: job.site.state.log_file(identity.branch, name),
        })
    })
}

fn changed_files(job: &Job, worktree: &Path) -> Result<Option<String>> {
    let work = git::status::uncommitted(&job.site.project.common_dir, worktree)?;
    let files = some_of(work.iter().map(|obstacle| &obstacle.name), 5);
    Ok((!work.is_empty()).then(|| format!("the worktree changed while it ran ({files})")))
}

/// Each run is mailed once, although a crash may make it run again.
fn mail_failure(job: &Job, to: &WorkspaceId, what: &str, run: &Run, ran: &Ran) -> Result<()> {
    let Run { head, command, earlier_runs, .. } = run;
    let Some(failure) = &ran.failure else { return Ok(()) };
    let body = format!(
        "hiveform: {what} failed at {}: {failure}{}\nFull output: {}\nCommit a fix, then run `hiveform done` again.",
        head.short(),
        ran.last_lines(),
        ran.log.display()
    );
    let key = sha256_hex(format!("{to} {what} {head} {command} {earlier_runs}"));
    let letter = Letter {
        from: &job.site.project.primary_id(),
        to: Some(to),
        purpose: Purpose::Once(format!("failure:{key}")),
        urgency: Urgency::High,
        body: &body,
        reader: None,
    };
    job.mesh(|mesh| mesh.post(&letter).map(drop))
}
