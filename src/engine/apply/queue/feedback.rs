//! Telling an author why their work did not land, and what to do.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use reconcilers::facts::{Cause, FailingBase, Setback};
use reconcilers::plan::change::Land;
use reconcilers::resources::queue::run::Fate;
use reconcilers::text::{quoted, some_of};

use super::checks::{Failure, Step};
use super::{MergeResult, Queue};
use crate::adapters::git::trailers;
use crate::adapters::state::{Outcome, Status};
use crate::engine::apply::job::Job;
use crate::sys::crash_point;
use crate::sys::files::create_private_folder;

impl Queue<'_> {
    pub(super) fn tell(
        &mut self,
        entry: usize,
        base: &MergeResult,
        fate: Fate<MergeResult>,
    ) -> Result<Outcome> {
        let (job, land) = (&self.jobs[entry], self.work[entry].land);
        let (into, head) = (source_name(land), land.head.short());
        let update = format!("git merge {}", quoted(&into));
        let (cause, message, log, advice) = match fate {
            Fate::Refused(said) => {
                let next = "nothing is lost, and it is tried again; for a protected branch, use `land = \"pull_request\"`";
                return Ok(
                    Status::Failed.because(format!("{into} cannot be moved: {said}\nnext: {next}"))
                );
            }
            Fate::BaseFails => {
                let message = self.note_failing_base(job, land, base)?;
                set_back(job, land, Cause::Base(base.tip.commit.clone()), &message, None, None)?;
                return Ok(Status::Skipped.because(format!("{into} fails by itself: {message}")));
            }
            Fate::Conflict => {
                let files = self.merges[&(base.tip.commit.clone(), entry)]
                    .clone()
                    .err()
                    .unwrap_or_default();
                let message = format!(
                    "it conflicts with {into}{} in {}",
                    beside(job, land, base)?,
                    some_of(files, 20)
                );
                (
                    Cause::Conflict,
                    message,
                    None,
                    format!("\nRun `{update}`, resolve the conflicts and commit."),
                )
            }
            Fate::Red(result) => {
                let failure = self
                    .verdicts
                    .failures
                    .get(&result.tip.tree)
                    .context("a red tree has a failure")?;
                let log = keep_log(failure, job.site.state.log_file(&land.branch, "merge-result"))?;
                let message = format!(
                    "{} once {head} is merged into {into}{}",
                    failure.message(),
                    beside(job, land, base)?
                );
                let check = match &failure.step {
                    Step::Submodules => {
                        Some("git submodule update --init (its commit must be pushed)".into())
                    }
                    Step::Run => land.run.clone(),
                    Step::Check(gate) => Some(land.checks[gate].to_string()),
                };
                let advice = format!(
                    "{}\nFull output: {}\nTo see it fail, run `{update}`, then: {}\nCommit a fix.",
                    failure.ran.last_lines(),
                    log.display(),
                    check.unwrap_or_default()
                );
                (Cause::Check, message, Some(log), advice)
            }
        };
        let body = format!(
            "hiveform: your work did not land: {message}{advice} Then run `hiveform done` again."
        );
        set_back(job, land, cause, &message, log, Some(&body))?;
        Ok(Status::Failed.because(format!("{message}{advice}")))
    }

    /// Returns what is wrong with it.
    fn note_failing_base(&mut self, job: &Job, land: &Land, base: &MergeResult) -> Result<String> {
        let (state, commit) = (&job.site.state, &base.tip.commit);
        if let Some(failure) = self
            .verdicts
            .failures
            .get(&base.tip.tree)
            .filter(|_| self.failing.as_ref() != Some(commit))
        {
            let log = keep_log(failure, state.log_file(&land.source, "base"))?;
            let found = FailingBase {
                commit: commit.clone(),
                checks: land.checks.clone(),
                message: failure.message(),
                log,
            };
            state.note_base(&land.source, Some(&found))?;
            self.failing = Some(commit.clone());
        }
        Ok(state.failing_bases()?.remove(&land.source).map(|it| it.message).unwrap_or_default())
    }
}

/// Rejects a workspace. The mail is sent before the setback is recorded, so a crash cannot lose it,
/// and its key prevents a duplicate.
pub(super) fn set_back(
    job: &Job,
    land: &Land,
    cause: Cause,
    message: &str,
    log: Option<PathBuf>,
    mail: Option<&str>,
) -> Result<()> {
    let Land { branch, path, head, answers, .. } = land;
    let earlier =
        job.site.state.record(branch)?.and_then(|record| record.setback).map_or(0, |it| it.count);
    if let Some(body) = mail {
        job.notify(
            &job.registered(&land.ids, path)?[0],
            &format!("{head} {answers:?} {earlier}"),
            body,
        )?;
    }
    crash_point("queue:mailed");
    let count = earlier + u32::from(!matches!(cause, Cause::Base(_)));
    let setback = Setback {
        head: head.clone(),
        answers: *answers,
        checks: land.checks.clone(),
        cause,
        message: message.into(),
        log,
        count,
    };
    job.site.state.update(branch, path, |record| record.setback = Some(setback)).map(drop)
}

pub(super) fn source_name(Land { source, remote, .. }: &Land) -> String {
    remote.as_ref().map_or(source.to_string(), |remote| format!("{remote}/{source}"))
}

/// The workspaces whose work is in the base and not in this one's.
fn beside(job: &Job, land: &Land, base: &MergeResult) -> Result<String> {
    let landed = trailers::read(&job.site.project.common_dir, &base.tip.commit, Some(&land.head))?;
    let others = some_of(landed.keys().filter(|other| **other != land.branch), 20);
    Ok(if others.is_empty() { others } else { format!(" (beside {others})") })
}

/// Copies a failed check's log to `to`, since the queue's next run replaces its own logs.
fn keep_log(failure: &Failure, to: PathBuf) -> Result<PathBuf> {
    create_private_folder(to.parent().context("a log has a folder")?)?;
    fs::copy(&failure.ran.log, &to).with_context(|| format!("cannot write {}", to.display()))?;
    Ok(to)
}
