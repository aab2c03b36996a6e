//! Moving the source to the very commit that was checked.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use reconcilers::facts::{Landing, Proof, ProofKind, Record, Run};
use reconcilers::manifest::LandMethod;
use reconcilers::names::CommitId;
use reconcilers::plan::change::Land;
use reconcilers::resources::queue::run::Pushed;

use super::{MergeResult, Queue, pushed_as, source_tip};
use crate::adapters::git::{history, landing, worktree};
use crate::adapters::state::Status;
use crate::sys::crash_point;

/// A remote may refuse a push once and take the next.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

impl Queue<'_> {
    pub(super) fn push(
        &mut self,
        base: &MergeResult,
        results: &[(usize, MergeResult)],
    ) -> Result<Pushed> {
        let (job, tip) = (&self.jobs[results[0].0], &results[results.len() - 1].1.tip);
        // The landings are recorded before the push. After a crash, the source then shows which of
        // them went through.
        let before = [base].into_iter().chain(results.iter().map(|(_, result)| result));
        job.site.state.update_each(results.iter().zip(before).map(|((entry, result), onto)| {
            let land = self.work[*entry].land;
            (&land.branch, &*land.path, move |record: &mut Record| {
                note_landing(record, land, &onto.tip.commit, &result.tip.commit)
            })
        }))?;
        crash_point("queue:recorded");
        job.step("pushing");
        let mut pauses = PAUSES.iter().filter(|_| !self.was_refused);
        while let Err(said) = self.move_source(&base.tip.commit, &tip.commit)? {
            // The push may have succeeded although its answer was lost.
            if self.has_moved(base)? {
                let now = source_tip(job, self.work[0].land)?;
                if history::is_ancestor(&job.site.project.common_dir, &tip.commit, &now)? {
                    break;
                }
                return Ok(Pushed::Overtaken);
            }
            let Some(pause) = pauses.next() else {
                self.was_refused = true;
                return Ok(Pushed::Refused(said));
            };
            thread::sleep(*pause);
        }
        crash_point("queue:pushed");
        // A push moves the remote-tracking ref only where the remote's refspec covers it.
        if source_tip(job, self.work[0].land)? == base.tip.commit {
            job.executor.fetch()?;
        }
        let flaky = self
            .verdicts
            .failures
            .get(&tip.tree)
            .map(|it| format!("; flaky: {}, then passed", it.message()));
        let landed = |(entry, result): &(usize, MergeResult)| {
            let (source, commit) = (&self.work[*entry].land.source, result.tip.commit.short());
            (
                *entry,
                Status::Done.because(format!(
                    "landed on {source} as {commit}{}",
                    flaky.as_deref().unwrap_or_default()
                )),
            )
        };
        let ended = Vec::from_iter(results.iter().map(landed));
        self.end(ended).map(|()| Pushed::Done)
    }

    /// The inner error says why it stays where it is.
    fn move_source(&self, from: &CommitId, to: &CommitId) -> Result<Result<(), String>> {
        let (job, Land { source, remote, .. }) = (&self.jobs[0], self.work[0].land);
        match remote {
            Some(remote) => {
                landing::push(job.executor.primary, (remote, source), Some(from), to, &job.keepers)
            }
            None if source_tip(job, self.work[0].land)? != *from => Ok(Err("it has moved".into())),
            None => Ok(worktree::fast_forward(job.executor.primary, source, to, &job.keepers)
                .map_err(|it| format!("{it:#}"))),
        }
    }
}

fn note_landing(record: &mut Record, land: &Land, onto: &CommitId, commit: &CommitId) {
    let kind = match pushed_as(land) {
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
    record.add_landing(landing, land.since.as_ref());
    note_passed(record, land);
}

/// Records that its checks passed. They ran on the merge result, which satisfies its gates.
pub(super) fn note_passed(record: &mut Record, land: &Land) {
    record.setback = None;
    let passed = |check| Run::after(None, &land.head, check, None, Default::default());
    record.checks.extend(land.checks.iter().map(|(gate, check)| (gate.clone(), passed(check))));
}
