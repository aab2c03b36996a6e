//! Landing by a command of the user's.

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::Run;
use reconcilers::manifest::Argv;
use reconcilers::names::CommitId;
use reconcilers::plan::Plan;
use reconcilers::plan::change::Land;
use reconcilers::plan::code::Code;

use crate::adapters::git::landing;
use crate::engine::apply::job::Job;
use crate::engine::apply::resources::workspace::{commands, gates};
use crate::sys::crash_point;

/// `base` is the source's tip before the command.
pub fn run(job: &Job, land: &Land, command: &Argv, base: &CommitId) -> Result<String> {
    let Land { branch, path, head, .. } = land;
    let id = &job.registered(&land.ids, path)?[0];
    // A land may delete the branch, and then only the ledger knows what was merged.
    let record = job
        .site
        .state
        .update(branch, path, |it| (it.own_work, it.setback) = (Some(head.clone()), None))?;
    let identity = commands::identity(job, branch, path, &land.source, id)?;
    let process = identity.on_commit(command, head);
    let ran = gates::run_command(job, identity.branch, "land", process, land.timeout)?;
    crash_point("land:ran");
    let fetched = job.executor.fetch();
    let run = Run {
        overtaken: has_gained_work(job, land, base)?,
        answers: land.answers,
        ended: Some(Timestamp::now()),
        ..Run::after(record.land.as_ref(), head, command, ran.failure.clone(), ran.log.clone())
    };
    crash_point("land:fetched");
    // `gh pr merge --delete-branch` can merge, and then fail to tidy up.
    let harmless = ran.failure.as_ref().filter(|_| job.has_had_its_effect());
    if harmless.is_none() {
        gates::mail_failure(job, id, "`land`", &run, &ran)?;
    }
    job.site.state.update(branch, path, |record| record.land = Some(run))?;
    match harmless {
        Some(how) => Ok(format!("merged, though `land` failed ({how}); see {}", ran.log.display())),
        None => {
            ran.or_refuse("`land`", gates::AGAIN).and(fetched)?;
            let waits = |plan: Plan| plan.findings.iter().any(|it| it.code == Code::LandUnproven);
            let is_queued = job.executor.plan_afresh(&job.action.address, false).is_ok_and(waits);
            Ok(if is_queued {
                "`land` ran, and its merge has not arrived yet".into()
            } else {
                String::new()
            })
        }
    }
}

/// Whether the branch now holds more than was checked. A rebase onto the source adds nothing.
fn has_gained_work(job: &Job, Land { branch, head, .. }: &Land, base: &CommitId) -> Result<bool> {
    let Some(tip) = job.site.project.refs()?.commit(&branch.local_ref())?.filter(|tip| tip != head)
    else {
        return Ok(false);
    };
    let merged = |commit| landing::merge(job.executor.primary, base, commit);
    let checked = merged(head)?;
    Ok(checked.is_err() || merged(&tip)? != checked)
}
