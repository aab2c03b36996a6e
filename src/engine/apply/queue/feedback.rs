//! Telling an author why their work did not land, and what to do.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use reconcilers::facts::{Cause, FailingBase, RevertTry, Setback};
use reconcilers::landing_rules::Objection;
use reconcilers::plan::change::Land;
use reconcilers::resources::queue::refusal::names_a_file;
use reconcilers::resources::queue::run::{Fate, Landings};
use reconcilers::text::{quoted, some_of};

use super::entry::{Entry, Unfit};
use super::worktree::{Failure, Step};
use super::{MergeResult, Queue, hooks};
use crate::adapters::git::trailers;
use crate::adapters::state::{Outcome, Status};
use crate::sys::crash_point;
use crate::sys::files::create_private_folder;
use crate::sys::redact::redact;

/// Why work is sent back.
pub(super) struct SendBack {
    pub cause: Cause,
    /// One line.
    pub message: String,
    pub log: Option<PathBuf>,
    /// What its agent is to do. Without it, the agent gets no mail.
    pub advice: Option<String>,
}

impl Queue<'_> {
    pub(super) fn tell(
        &mut self,
        place: usize,
        base: &MergeResult,
        fate: Fate<MergeResult>,
    ) -> Result<Outcome> {
        let into = source_name(&self.entries[place].land);
        let send_back = match fate {
            Fate::Refused(said) if self.is_refused_for_its_work(place, base, &said)? => {
                let (first, rest) = said.split_once('\n').unwrap_or((&said, ""));
                SendBack {
                    cause: Cause::Refusal,
                    message: format!("{into} does not take it: {first}"),
                    log: None,
                    advice: Some(format!("\n{rest}\nMend that, and commit.")),
                }
            }
            Fate::Refused(said) => {
                let next = "nothing is lost, and it is tried again; for a protected branch, use `land = \"pull_request\"`";
                return Ok(
                    Status::Failed.because(format!("{into} cannot be moved: {said}\nnext: {next}"))
                );
            }
            // A fix of the source may have to change a test, and that is for a person to see.
            Fate::BaseFails if let Some(result) = self.held_for_pins(place, base)? => {
                self.note_failing_base(place, base)?;
                self.failed_check(place, base, &result)?
            }
            Fate::BaseFails => {
                let message = self.note_failing_base(place, base)?;
                let note = format!("{into} fails by itself: {message}");
                let cause = Cause::Base(base.tip.commit.clone());
                record(&self.entries[place], SendBack { cause, message, log: None, advice: None })?;
                return Ok(Status::Skipped.because(note));
            }
            Fate::Red(result) => self.failed_check(place, base, &result)?,
            Fate::Unfit => {
                if let Some(first) = self.awaited(place, base) {
                    return Ok(Status::Skipped
                        .because(format!("it holds the work of `{first}`, which has not landed")));
                }
                match self.placed(&base.tip, place)?.clone() {
                    Ok(_) => {
                        return Ok(Status::Skipped.because("it has changed since it was planned"));
                    }
                    Err(unfit) => match explain(&self.entries[place], base, unfit)? {
                        Ok(send_back) => send_back,
                        Err(outcome) => return Ok(outcome),
                    },
                }
            }
        };
        // A revert has no author to advise.
        let send_back = SendBack {
            advice: send_back.advice.filter(|_| self.entries[place].land.reverts.is_empty()),
            ..send_back
        };
        let told =
            format!("{}{}", send_back.message, send_back.advice.as_deref().unwrap_or_default());
        // Work that waits for a person, or has to follow its parent, has not failed.
        let status = match send_back.cause {
            Cause::Pinned | Cause::Parent => Status::Skipped,
            _ => Status::Failed,
        };
        record(&self.entries[place], send_back)?;
        Ok(status.because(told))
    }

    fn held_for_pins(&mut self, place: usize, base: &MergeResult) -> Result<Option<MergeResult>> {
        let result = self.merge(base, place)?;
        let failure = |result: &MergeResult| self.checks.failures.get(&self.checks.subject(result));
        Ok(result.filter(|it| failure(it).is_some_and(|failure| failure.is_with_pins)))
    }

    /// A refusal is about this work if it names one of its files, or comes from a hook that passes
    /// the base.
    fn is_refused_for_its_work(
        &mut self,
        place: usize,
        base: &MergeResult,
        said: &str,
    ) -> Result<bool> {
        if self.pusher.hook_refused {
            let entry = &self.entries[place];
            let from = Some(&base.tip.commit);
            return Ok(hooks::before_moving(
                &self.tools,
                entry,
                &entry.land.source,
                from,
                &base.tip,
            )?
            .is_none());
        }
        Ok(self
            .placed(&base.tip, place)?
            .as_ref()
            .is_ok_and(|it| names_a_file(said, &it.change.files)))
    }

    fn failed_check(
        &self,
        place: usize,
        base: &MergeResult,
        result: &MergeResult,
    ) -> Result<SendBack> {
        let entry @ Entry { job, land, .. } = &self.entries[place];
        let into = source_name(land);
        let failure = self.checks.failures.get(&self.checks.subject(result));
        let failure = failure.context("a red tree has a failure")?;
        let log = keep_log(failure, job.site.state.log_file(&land.branch, "merge-result"))?;
        if failure.is_with_pins {
            let files =
                result.pins.iter().filter(|(pin, _)| pin.is_cause).map(|(pin, _)| &pin.path);
            let message = format!(
                "it passes only with its own {}: with the source's, {}",
                some_of(files, 10),
                failure.message()
            );
            return Ok(SendBack { cause: Cause::Pinned, message, log: Some(log), advice: None });
        }
        let check = match &failure.step {
            Step::Submodules => {
                Some("git submodule update --init (its commit must be pushed)".into())
            }
            Step::Run => land.run.clone(),
            Step::Check(gate) => {
                land.all_checks().find(|it| it.0 == gate).map(|it| it.1.to_string())
            }
        };
        let advice = format!(
            "{}\nFull output: {}\nIt ran in a fresh checkout. To see it fail, run `git merge {}`, then: {}\n\
             If that passes for you, see `git status --ignored` for files that you have not committed.\nCommit a fix.",
            failure.ran.last_lines(),
            log.display(),
            quoted(&into),
            check.unwrap_or_default()
        );
        let beside = beside(entry, base, &[])?;
        let how = if land.reverts.is_empty() { "merged into" } else { "taken out of" };
        let message =
            format!("{} once {} is {how} {into}{beside}", failure.message(), land.head.short());
        Ok(SendBack { cause: Cause::Check, message, log: Some(log), advice: Some(advice) })
    }

    /// Returns what is wrong with it.
    fn note_failing_base(&mut self, place: usize, base: &MergeResult) -> Result<String> {
        let Entry { job, land, .. } = &self.entries[place];
        let state = &job.site.state;
        let commit = &base.tip.commit;
        let failure = self.checks.failures.get(&self.checks.subject(base));
        if let Some(failure) = failure.filter(|_| self.failing.as_ref() != Some(commit)) {
            let found = FailingBase {
                commit: commit.clone(),
                checks: land.checks.clone(),
                message: failure.message(),
                log: keep_log(failure, state.log_file(&land.source, "base"))?,
            };
            state.note_base(&land.source, Some(&found))?;
            self.failing = Some(commit.clone());
        }
        Ok(state.failing_bases()?.remove(&land.source).map(|it| it.message).unwrap_or_default())
    }
}

/// The inner error is the outcome of an entry that is not sent back.
fn explain(entry: &Entry, base: &MergeResult, unfit: Unfit) -> Result<Result<SendBack, Outcome>> {
    let land = &entry.land;
    let into = source_name(land);
    Ok(Ok(match unfit {
        Unfit::Error(error) => return Ok(Err(Status::Failed.because(error))),
        Unfit::Unapproved => {
            return Ok(Err(Status::Skipped.because(
                "it would now make another change than the one that was approved or reviewed",
            )));
        }
        Unfit::Objections(all) => {
            let message = match &all[..] {
                [Objection::Conflict(files)] => {
                    format!(
                        "it conflicts with {into}{} in {}",
                        beside(entry, base, files)?,
                        some_of(files, 20)
                    )
                }
                all => Objection::summary(all),
            };
            let base = land.candidate.parent().map_or(into, ToString::to_string);
            let mut advice = Vec::from_iter(all.iter().map(|it| format!("\n{}", it.advice(&base))));
            advice.dedup();
            let cause = if all.iter().all(Objection::needs_merge) {
                Cause::Conflict
            } else if matches!(all[..], [Objection::Behind { .. }]) {
                Cause::Parent
            } else {
                Cause::Objection
            };
            SendBack { cause, message, log: None, advice: Some(advice.concat()) }
        }
        Unfit::Message(ran) => {
            let said = ran.last_lines();
            let refused = ran.failure.unwrap_or_default();
            let is_squash =
                Entry::pushed_as(land) != Some(reconcilers::manifest::LandMethod::Rebase);
            match land.title_as_subject().filter(|_| is_squash) {
                Some(title) => SendBack {
                    cause: Cause::Title(title.into()),
                    message: format!(
                        "its commit message has the title {title:?}, and {refused}{said}"
                    ),
                    log: Some(ran.log),
                    advice: None,
                },
                None if !land.reverts.is_empty() => SendBack {
                    cause: Cause::Refusal,
                    message: format!("its message is that of `git revert`, and {refused}"),
                    log: Some(ran.log),
                    advice: None,
                },
                None => SendBack {
                    cause: Cause::Refusal,
                    message: format!("its commit message is made of yours, and {refused}"),
                    log: Some(ran.log),
                    advice: Some(format!("{said}\nReword your commits.")),
                },
            }
        }
        Unfit::Submodule(path, commit) => SendBack {
            cause: Cause::Refusal,
            message: format!(
                "the remote of the submodule {path} lacks its commit {}",
                &commit[..7]
            ),
            log: None,
            advice: Some("\nHave that commit pushed, or commit one that the remote has.".into()),
        },
    }))
}

/// The mail is sent before the setback is recorded, so a crash cannot lose it, and its key prevents
/// a duplicate. An agent that waits for `hiveform merge` has the answer already.
pub(super) fn record(Entry { job, land, .. }: &Entry, send_back: SendBack) -> Result<()> {
    let SendBack { cause, message, log, advice } = send_back;
    let Land { branch, path, head, answers, .. } = land;
    if land.is_requested {
        return Ok(());
    }
    let checks = land.all_checks().map(|(gate, it)| (gate.clone(), it.clone())).collect();
    if !land.reverts.is_empty() {
        let head = land.candidate.question.source.clone();
        let setback =
            Box::new(Setback { head, answers: None, checks, cause, message, log, count: 1 });
        return job
            .site
            .state
            .update_task(branch, |task| task.try_revert(RevertTry::SetBack(setback)));
    }
    let earlier = job.site.state.record(branch)?.and_then(|record| record.results.setback);
    // A revision below it is not its fault, unless it has been told of that one before.
    let is_news = cause == Cause::Parent && earlier.as_ref().is_none_or(|it| it.message != message);
    let earlier = earlier.map_or(0, |it| it.count);
    if let Some(advice) = &advice {
        let body = format!(
            "hiveform: your work did not land: {message}{advice} Then run `hiveform done` again.\n\
             If you cannot settle this, ask a person: hiveform send --to-primary --question --message TEXT"
        );
        let id = &job.registered(&land.ids, path)?[0];
        job.notify(id, &format!("{head} {answers:?} {earlier}"), &body)?;
    }
    crash_point("queue:mailed");
    let is_blamed = !is_news && !matches!(cause, Cause::Base(_) | Cause::Title(_) | Cause::Pinned);
    let count = earlier + u32::from(is_blamed);
    let setback =
        Setback { head: head.clone(), answers: *answers, checks, cause, message, log, count };
    let noted = job.site.state.update_with_task(branch, path, |record, task| {
        if is_blamed {
            task.send_back(redact(&setback.message));
        }
        record.results.set_back(setback);
    });
    noted.map(drop)
}

pub(super) fn source_name(Land { source, remote, .. }: &Land) -> String {
    remote.as_ref().map_or(source.to_string(), |remote| format!("{remote}/{source}"))
}

/// The workspaces whose work is in the base and not in this one's. With `files`, only those that
/// changed one of them.
fn beside(Entry { job, land, .. }: &Entry, base: &MergeResult, files: &[String]) -> Result<String> {
    let common_dir = &job.site.project.common_dir;
    let landed = trailers::landed_between(common_dir, &land.head, &base.tip.commit, files)?;
    let others = some_of(landed.iter().filter(|other| **other != land.branch), 20);
    Ok(if others.is_empty() { others } else { format!(" (beside {others})") })
}

/// Copies a failed check's log to `to`, since the queue's next run replaces its own logs.
fn keep_log(failure: &Failure, to: PathBuf) -> Result<PathBuf> {
    create_private_folder(to.parent().context("a log has a folder")?)?;
    fs::copy(&failure.ran.log, &to).with_context(|| format!("cannot write {}", to.display()))?;
    Ok(to)
}
