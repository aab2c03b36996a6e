//! Archiving and restoring.

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{Retirement, TrashState};
use reconcilers::plan::change::{Archive, Restore};

use super::provider;
use crate::adapters::anti_hall::UnreadMail;
use crate::adapters::{git, trash};
use crate::engine::apply::Job;
use crate::sys::crash_point;

pub fn archive(job: &Job, archive: &Archive) -> Result<String> {
    let Archive { branch, path, head, finished, .. } = archive;
    let record = |complete| {
        job.site.state.update(branch, path, |record| {
            record.archived =
                Some(Retirement { head: head.clone(), complete, at: Timestamp::now() });
            if let Some((tip, _)) = finished {
                (record.own_work, record.finished) = (Some(tip.clone()), finished.clone());
            }
        })
    };
    record(false)?;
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
        job.site.state.update(branch, path, |record| record.archived = None)?;
        return Err(error);
    }
    crash_point("archive:provided");
    record(true)?;
    Ok(String::new())
}

pub fn restore(job: &Job, restore: &Restore) -> Result<String> {
    let (Restore { branch, path, .. }, state) = (restore, &job.site.state);
    if let Some(id) = restore.from_trash {
        let entry = state.mark_in_trash(id, TrashState::Leaving)?;
        let alone = job.executor.changing_worktrees()?;
        if let Err(error) = trash::take_back(&entry) {
            if entry.is_whole()? {
                state.mark_in_trash(id, TrashState::Kept)?;
            }
            return Err(error);
        }
        drop(alone);
        crash_point("restore:taken-back");
        state.update(branch, path, |record| record.deleted = false)?;
    }
    if restore.reopen {
        if restore.sticks {
            // Whoever archived it, it is not archived again at this commit.
            let head = git::history::head(&job.site.project.common_dir, path).ok();
            state.update(branch, path, |record| {
                record.archived = Some(Retirement { head, complete: true, at: Timestamp::now() })
            })?;
        }
        crash_point("restore:recorded");
        job.mesh(|mesh| restore.ids.iter().try_for_each(|id| mesh.restore(id)))?;
        crash_point("restore:reopened");
        state.update(branch, path, |record| _ = record.archived.take_if(|it| !it.complete))?;
    }
    crash_point("restore:stored");
    restore.from_trash.map(|id| state.drop_from_trash(id)).transpose()?;
    Ok(String::new())
}
