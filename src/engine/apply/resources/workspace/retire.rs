//! Archiving and restoring.

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{FailedTeardown, Retirement, TrashState};
use reconcilers::names::WorkspaceId;
use reconcilers::plan::change::{Archive, Restore};

use super::{commands, provider};
use crate::adapters::anti_hall::UnreadMail;
use crate::adapters::commands::Ran;
use crate::adapters::{git, trash};
use crate::engine::apply::Job;
use crate::sys::crash_point;

pub fn archive(job: &Job, archive: &Archive) -> Result<String> {
    let Archive { branch, path, head, finished, .. } = archive;
    let record = |complete, failed_teardown| {
        job.site.state.update(branch, path, |record| {
            record.life.archive(Retirement {
                failed_teardown,
                ..Retirement::new(head.clone(), complete, Timestamp::now())
            });
            if let Some((tip, proof)) = finished {
                record.work.finish(tip, proof);
            }
        })
    };
    record(false, None)?;
    crash_point("archive:recorded");
    // Mail that has come since the plan means that it is not finished after all.
    let unread = if finished.is_some() { UnreadMail::Refuse } else { UnreadMail::Keep };
    let ids = job.registered(&archive.ids, path)?;
    job.executor.mesh.write(|mesh| ids.iter().try_for_each(|id| mesh.archive(id, unread)))?;
    crash_point("archive:stored");
    let provider = provider::provider(job, archive.builder.is_some());
    if let Err(error) = provider.and_then(|provider| provider.archive(archive)) {
        // It is still open, so mail must reach it.
        job.mesh(|mesh| ids.iter().try_for_each(|id| mesh.restore(id)))?;
        job.site.state.update(branch, path, |record| record.life.abandon_archive())?;
        return Err(error);
    }
    crash_point("archive:provided");
    let failed = tear_down(job, archive, &ids[0])?;
    let note = failed
        .as_ref()
        .map(|it| format!("warning: `teardown` failed ({}); see {}", it.failure, it.log.display()));
    record(true, failed)?;
    Ok(note.unwrap_or_default())
}

fn tear_down(job: &Job, archive: &Archive, id: &WorkspaceId) -> Result<Option<FailedTeardown>> {
    let Archive { branch, path, teardown: Some(script), .. } = archive else { return Ok(None) };
    let source = job.site.state.record(branch)?.and_then(|record| record.work.source);
    let identity = commands::identity(job, branch, path, source.as_ref().unwrap_or(branch), id)?;
    let log = job.site.state.log_file(branch, "teardown");
    let timeout = job.executor.planner.desired.policy.setup.timeout();
    let Ran { failure, log } =
        commands::attempt(job, "teardown", log, identity.setup(script), timeout)?;
    crash_point("archive:torn-down");
    Ok(failure.map(|failure| FailedTeardown { script: script.clone(), failure, log }))
}

pub fn restore(job: &Job, restore: &Restore) -> Result<String> {
    let (Restore { branch, path, .. }, state) = (restore, &job.site.state);
    if let Some(id) = restore.from_trash {
        let repository = job.executor.facts.shared()?.repository;
        let entry = state.mark_in_trash(id, TrashState::Leaving)?;
        let alone = job.executor.changing_worktrees()?;
        if let Err(error) = trash::take_back(&entry, &repository) {
            if entry.is_whole()? {
                state.mark_in_trash(id, TrashState::Kept)?;
            }
            return Err(error);
        }
        drop(alone);
        crash_point("restore:taken-back");
        state.update(branch, path, |record| record.life.undelete())?;
    }
    if restore.reopen {
        if restore.sticks {
            // The commit is recorded, so that the workspace is not archived again at it, whichever
            // tool archived it before.
            let head = git::history::head(&job.site.project.common_dir, path).ok();
            state.update(branch, path, |record| record.life.restore(head, Timestamp::now()))?;
        }
        crash_point("restore:recorded");
        job.mesh(|mesh| restore.ids.iter().try_for_each(|id| mesh.restore(id)))?;
        crash_point("restore:reopened");
        state.update(branch, path, |record| record.life.abandon_archive())?;
    }
    crash_point("restore:stored");
    restore.from_trash.map(|id| state.drop_from_trash(id)).transpose()?;
    Ok(String::new())
}
