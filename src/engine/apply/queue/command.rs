//! Landing by a command: the user's, or the DevSwarm app's.

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use reconcilers::facts::{ChangeQuestion, Run};
use reconcilers::manifest::Argv;
use reconcilers::plan::Plan;
use reconcilers::plan::change::Land;
use reconcilers::plan::code::Code;

use super::entry::Entry;
use super::{Tools, source_tip};
use crate::adapters::devswarm::{Answer, Hivecontrol};
use crate::adapters::git::landing::Tip;
use crate::adapters::git::{change, history};
use crate::engine::apply::resources::workspace::{commands, gates};
use crate::sys::crash_point;
use crate::sys::redact::redact;

/// `base` is the source's tip before the command, and `checked` the merge result on it.
pub fn run(
    tools: &Tools,
    entry: &Entry,
    command: &Argv,
    base: &Tip,
    checked: &Tip,
) -> Result<String> {
    let Entry { job, land, .. } = entry;
    let Land { branch, path, head, .. } = land;
    let id = &job.registered(&land.ids, path)?[0];
    // A land may delete the branch, and then only the ledger knows what was merged.
    let record = job.site.state.update(branch, path, |record| {
        record.work.claim(head);
        record.results.lift_setback();
    })?;
    let identity = commands::identity(job, branch, path, &land.source, id)?;
    let process = identity.on_commit(command, head);
    let ran = gates::run_command(job, identity.branch, "land", process, land.timeout)?;
    crash_point("land:ran");
    let fetched = job.executor.fetch();
    let run = Run {
        overtaken: has_gained_work(tools, entry, base, checked)?,
        answers: land.answers,
        ended: Some(Timestamp::now()),
        ..Run::after(
            record.results.land.as_ref(),
            head,
            command,
            ran.failure.clone(),
            ran.log.clone(),
        )
    };
    crash_point("land:fetched");
    // `gh pr merge --delete-branch` can merge, and then fail to tidy up.
    let harmless = ran.failure.as_ref().filter(|_| job.has_had_its_effect());
    if harmless.is_none() {
        gates::mail_failure(job, id, "`land`", &run, &ran)?;
    }
    job.site.state.update(branch, path, |record| record.results.note_land(run))?;
    match harmless {
        Some(how) => Ok(format!("merged, though `land` failed ({how}); see {}", ran.log.display())),
        None => {
            ran.or_refuse("`land`", gates::AGAIN).and(fetched)?;
            let waits = |plan: Plan| plan.findings.iter().any(|it| it.code == Code::LandUnproven);
            let is_queued = job.executor.plan_afresh(&job.action.address).is_ok_and(waits);
            Ok(if is_queued {
                "`land` ran, and its merge has not arrived yet".into()
            } else {
                String::new()
            })
        }
    }
}

/// Whether the branch now holds more than was checked. A rebase onto the source adds nothing.
fn has_gained_work(tools: &Tools, entry: &Entry, base: &Tip, checked: &Tip) -> Result<bool> {
    let land = &entry.land;
    let tip = entry.job.site.project.refs()?.commit(&land.branch.local_ref())?;
    let Some(head) = tip.filter(|tip| *tip != land.head) else { return Ok(false) };
    let question =
        ChangeQuestion { source: base.commit.clone(), head, ..land.candidate.question.clone() };
    let merged =
        change::changes(tools.sandbox, &[&question]).remove(0).map_err(|it| anyhow!(it.0))?;
    Ok(!merged.change.conflicts.is_empty() || merged.after(tools.sandbox)? != checked.tree)
}

/// Has the DevSwarm app merge it, and returns what the app said. Whether it did is read from git.
pub fn run_in_app(entry: &Entry, command: &Argv) -> Result<String> {
    let Entry { job, land, .. } = entry;
    let app =
        job.executor.facts.afresh()?.app.map_err(|it| anyhow!(it.0))?.context("there is no app")?;
    let builder = app.open_at(&land.path).map(|it| &it.id);
    let control = Hivecontrol::new(&job.site.home, &app, builder, &land.path)?;
    let words = Vec::from_iter(command.args().iter().map(String::as_str));
    let answer = Answer::of(control.verb(&words, land.timeout.to_std()).kept_by(&job.keepers));
    let said = answer.and_then(Answer::succeeded).map(|it| redact(&it.stdout));
    let tip = source_tip(entry)?;
    if history::is_ancestor(&job.site.project.common_dir, &land.head, &tip)? {
        return Ok(said.unwrap_or_default());
    }
    said?;
    bail!("{} does not hold {} after the merge", land.source, land.head.short())
}
