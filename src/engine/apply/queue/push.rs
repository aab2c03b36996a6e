//! Moving the source to the very commit that was checked.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use reconcilers::facts::{Landing, Proof, ProofKind, Record, RevertTry, Task};
use reconcilers::manifest::LandMethod;
use reconcilers::names::CommitId;
use reconcilers::plan::change::Land;
use reconcilers::resources::queue::run::Pushed;

use super::entry::Entry;
use super::{MergeResult, Queue, has_moved, hooks, source_tip};
use crate::adapters::git::{history, landing, worktree};
use crate::adapters::state::Status;
use crate::sys::crash_point;

/// A remote may refuse a push once and take the next.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

/// What the pushes of one run have met.
#[derive(Default)]
pub struct Pusher {
    was_refused: bool,
    /// Whether it was the repository's own hook that refused the last one.
    pub hook_refused: bool,
}

impl Queue<'_> {
    pub(super) fn push(
        &mut self,
        base: &MergeResult,
        results: &[(usize, MergeResult)],
    ) -> Result<Pushed> {
        let first = &self.entries[results[0].0];
        let job = first.job;
        let last = &results[results.len() - 1].1;
        let (from, to) = (&base.tip.commit, &last.tip.commit);
        let refusal =
            hooks::before_moving(&self.tools, first, &first.land.source, Some(from), &last.tip)?;
        self.pusher.hook_refused = refusal.is_some();
        if let Some(ran) = refusal {
            return Ok(Pushed::Refused(
                ran.failure.clone().unwrap_or_default() + &ran.last_lines(),
            ));
        }
        // The landings are recorded before the push. After a crash, the source then shows which of
        // them went through.
        let before = [base].into_iter().chain(results.iter().map(|(_, result)| result));
        let landings = results.iter().zip(before).map(|((entry, result), onto)| {
            (&self.entries[*entry].land, &onto.tip.commit, &result.tip.commit)
        });
        let (work, reverts): (Vec<_>, Vec<_>) =
            landings.partition(|(land, ..)| land.reverts.is_empty());
        job.site.state.update_each(work.into_iter().map(|(land, onto, commit)| {
            (&land.branch, &*land.path, |record: &mut Record| {
                note_landing(record, land, onto, commit)
            })
        }))?;
        job.site.state.update_tasks(reverts.into_iter().map(|(land, _, commit)| {
            (&land.branch, |task: &mut Task| task.try_revert(RevertTry::Pushed(commit.clone())))
        }))?;
        crash_point("queue:recorded");
        job.step("pushing");
        let mut pauses =
            PAUSES.iter().filter(|_| !self.pusher.was_refused && first.land.remote.is_some());
        while let Err(said) = move_source(first, from, to)? {
            // The push may have succeeded although its answer was lost.
            if has_moved(first, from)? {
                if history::is_ancestor(&job.site.project.common_dir, to, &source_tip(first)?)? {
                    break;
                }
                return Ok(Pushed::Overtaken);
            }
            let Some(pause) = pauses.next() else {
                self.pusher.was_refused = true;
                return Ok(Pushed::Refused(said));
            };
            thread::sleep(*pause);
        }
        crash_point("queue:pushed");
        // A push moves the remote-tracking ref only where the remote's refspec covers it.
        if source_tip(first)? == *from {
            job.executor.fetch()?;
        }
        self.planned_on.insert(to.clone());
        let flaky = self.checks.failures.get(&self.checks.subject(last));
        let flaky =
            flaky.map(|it| format!("; flaky: {}, then passed", it.message())).unwrap_or_default();
        let mut ended = Vec::new();
        for (entry, result) in results {
            let land = &self.entries[*entry].land;
            self.landed.insert(land.branch.clone());
            let what = if land.reverts.is_empty() { "landed" } else { "reverted" };
            let note = format!("{what} on {} as {}{flaky}", land.source, result.tip.commit.short());
            ended.push((*entry, Status::Done.because(note)));
        }
        self.end(ended).map(|()| Pushed::Done)
    }
}

/// The inner error says why it stays where it is.
fn move_source(entry: &Entry, from: &CommitId, to: &CommitId) -> Result<Result<(), String>> {
    let Entry { job, land, .. } = entry;
    let primary = job.executor.primary;
    match &land.remote {
        Some(remote) => {
            landing::push(primary, (remote, &land.source), Some(from), to, &job.keepers)
        }
        None if source_tip(entry)? != *from => Ok(Err("it has moved".into())),
        None => Ok(worktree::fast_forward(primary, &land.source, to, &job.keepers)
            .map_err(|it| format!("{it:#}"))),
    }
}

fn note_landing(record: &mut Record, land: &Land, onto: &CommitId, commit: &CommitId) {
    let kind = match Entry::pushed_as(land) {
        Some(LandMethod::Merge) => ProofKind::Ancestry,
        Some(LandMethod::Rebase) => ProofKind::Rebase,
        _ => ProofKind::Squash,
    };
    let landing = Landing {
        head: land.head.clone(),
        proof: Proof { kind, commit: commit.clone() },
        onto: Some(onto.clone()),
        merged_as: None,
    };
    record.work.add_landing(landing, land.since.as_ref());
    note_passed(record, land);
}

/// Records that its gates hold at its HEAD: the checks ran on the merge result, and any approval is
/// of the change that it makes.
pub(super) fn note_passed(record: &mut Record, land: &Land) {
    record.results.pass(&land.head, &land.checks);
    record.results.pass(&land.head, &land.own_checks);
    if land.needs_approval {
        record.results.move_approvals(&land.head);
    }
}
