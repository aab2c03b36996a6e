//! The destructive actions. Each takes a [`Consent`], which only a person at a terminal can give.

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{TrashState, Trashed};
use reconcilers::trash::EmptyTrash;
use reconcilers::workspace::Delete;

use super::Consent;
use super::executor::Job;
use crate::provider::{Git, Provider};
use crate::sys::crash_point;
use crate::trash;

impl Job<'_> {
    pub fn delete(&self, delete: &Delete, _: &Consent) -> Result<String> {
        let (Delete { branch, path, .. }, state) = (delete, &self.site.state);
        let _alone = self.executor.changing_worktrees();
        let item = |state, bytes| Trashed {
            branch: branch.clone(),
            path: path.clone(),
            tip: delete.tip.clone(),
            at: Timestamp::now(),
            apply: self.executor.apply,
            bytes,
            state,
        };
        let id = match delete.resumes {
            Some(id) => id,
            None => state.add_to_trash(
                &item(TrashState::Entering, delete.bytes),
                &trash::reserve(&state.trash_folder(), &self.site.project.common_dir, path)?,
            )?,
        };
        let entry = state.mark_in_trash(id, TrashState::Entering)?;
        crash_point("delete:indexed");
        if let Err(error) = Git.discard(&entry, &delete.disposable) {
            // With nothing moved, the entry must not stand for a later worktree at this path.
            if entry.location()?.is_none() && !entry.is_whole()? {
                trash::empty(&entry).and_then(|()| state.drop_from_trash(id))?;
            }
            return Err(error);
        }
        state.update(branch, path, |record| (record.deleted, record.creating) = (true, None))?;
        crash_point("delete:recorded");
        state.keep_in_trash(id, &item(TrashState::Kept, entry.bytes().unwrap_or(delete.bytes)))?;
        Ok(format!("in the trash; `hiveform undo {}` brings it back", self.executor.apply))
    }

    pub fn empty_trash(&self, empty: &EmptyTrash, _: &Consent) -> Result<String> {
        for id in &empty.entries {
            trash::empty(&self.site.state.mark_in_trash(*id, TrashState::Emptying)?)?;
        }
        // Last, so that after a crash the plan is the one that was approved.
        empty.entries.iter().try_for_each(|id| self.site.state.drop_from_trash(*id))?;
        Ok(String::new())
    }
}
