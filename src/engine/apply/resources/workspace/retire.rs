//! Archiving and restoring.

use anyhow::Result;
use reconcilers::facts::{Retirement, TrashState};
use reconcilers::plan::change::{Archive, Restore};

use crate::adapters::anti_hall::UnreadMail;
use crate::adapters::{git, trash};
use crate::engine::apply::Job;
use crate::sys::crash_point;

impl Job<'_> {
    pub fn archive(&self, archive: &Archive) -> Result<String> {
        let Archive { branch, path, head, finished, .. } = archive;
        let record = |complete| {
            self.site.state.update(branch, path, |record| {
                record.archived = Some(Retirement { head: head.clone(), complete });
                if let Some((tip, _)) = finished {
                    (record.own_work, record.finished) = (Some(tip.clone()), finished.clone());
                }
            })
        };
        record(false)?;
        crash_point("archive:recorded");
        // Mail that has come since the plan means that it is not finished after all.
        let unread = if finished.is_some() { UnreadMail::Refuse } else { UnreadMail::Keep };
        let ids = self.registered(&archive.ids, path)?;
        self.executor.mesh.write(|mesh| ids.iter().try_for_each(|id| mesh.archive(id, unread)))?;
        crash_point("archive:stored");
        let provider = self.provider(archive.builder.is_some());
        if let Err(error) = provider.and_then(|provider| provider.archive(archive)) {
            // It is still open, so mail must reach it.
            self.mesh(|mesh| ids.iter().try_for_each(|id| mesh.restore(id)))?;
            self.site.state.update(branch, path, |record| record.archived = None)?;
            return Err(error);
        }
        crash_point("archive:provided");
        record(true)?;
        Ok(String::new())
    }

    pub fn restore(&self, restore: &Restore) -> Result<String> {
        let (Restore { branch, path, .. }, state) = (restore, &self.site.state);
        if let Some(id) = restore.from_trash {
            let entry = state.mark_in_trash(id, TrashState::Leaving)?;
            let alone = self.executor.changing_worktrees();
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
                let head = git::history::head(path).ok();
                state.update(branch, path, |record| {
                    record.archived = Some(Retirement { head, complete: true })
                })?;
            }
            crash_point("restore:recorded");
            self.mesh(|mesh| restore.ids.iter().try_for_each(|id| mesh.restore(id)))?;
            crash_point("restore:reopened");
            state.update(branch, path, |record| _ = record.archived.take_if(|it| !it.complete))?;
        }
        crash_point("restore:stored");
        restore.from_trash.map(|id| state.drop_from_trash(id)).transpose()?;
        Ok(String::new())
    }
}
