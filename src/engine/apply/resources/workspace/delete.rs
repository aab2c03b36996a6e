//! Deleting a workspace, which moves its worktree to the trash.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use reconcilers::facts::{TrashState, Trashed};
use reconcilers::plan::change::{ClearCaches, Delete};

use super::provider;
use crate::adapters::git::status::Checkout;
use crate::adapters::git::worktree;
use crate::adapters::trash;
use crate::engine::apply::git::admin;
use crate::engine::apply::{Consent, Job};
use crate::sys::crash_point;
use crate::sys::files::exists;

pub fn delete(job: &Job, delete: &Delete, _: &Consent) -> Result<String> {
    move_to_trash(job, delete)?;
    let what = if delete.builder.is_some() { "its files" } else { "it" };
    Ok(format!("in the trash; `hiveform undo {}` brings {what} back", job.executor.apply))
}

/// Makes room for a new attempt. That needs no [`Consent`], since the branch gets all of the work
/// first, and no file is deleted.
pub(super) fn set_aside(job: &Job, delete: &Delete) -> Result<()> {
    let Delete { branch, path, .. } = delete;
    ensure!(delete.builder.is_none() && delete.disposable.is_empty(), "that would delete files");
    if delete.tip.is_some() && exists(path)? {
        let git_dir = admin::of_linked(&job.site.project.common_dir, path)?;
        worktree::commit_leftovers(&git_dir, path, branch)?;
    }
    crash_point("create:kept");
    move_to_trash(job, delete)
}

fn move_to_trash(job: &Job, delete: &Delete) -> Result<()> {
    let (Delete { branch, path, .. }, state) = (delete, &job.site.state);
    let _alone = job.executor.changing_worktrees()?;
    let item = |state, bytes| Trashed {
        branch: branch.clone(),
        path: path.clone(),
        tip: delete.tip.clone(),
        builder: delete.builder.clone(),
        at: Timestamp::now(),
        apply: job.executor.apply,
        bytes,
        state,
        branches: 0,
    };
    let provider = provider::provider(job, delete.builder.is_some())?;
    // If the worktree still exists, a whole entry is only a copy from an earlier attempt. It may
    // hold files that the app has removed since, so it is kept, and a new entry is made.
    let set_aside = |id| -> Result<bool> {
        let is_copy = state.mark_in_trash(id, TrashState::Entering)?.is_whole()? && exists(path)?;
        is_copy.then(|| state.mark_in_trash(id, TrashState::Kept)).transpose().map(|_| is_copy)
    };
    let id = match delete.resumes {
        Some(id) if !set_aside(id)? => id,
        _ => state.add_to_trash(
            &item(TrashState::Entering, delete.bytes),
            &trash::reserve(&state.trash_folder(), &job.site.project.common_dir, path)?,
        )?,
    };
    let entry = state.mark_in_trash(id, TrashState::Entering)?;
    crash_point("delete:indexed");
    if let Err(error) = provider.discard(&entry, delete) {
        // If nothing was moved, the entry is dropped, so that it is not mistaken for a later
        // worktree at this path.
        if entry.location()?.is_none() && !entry.is_whole()? {
            trash::empty(&entry).and_then(|()| state.drop_from_trash(id))?;
        } else {
            set_aside(id)?;
        }
        return Err(error);
    }
    crash_point("delete:discarded");
    state.update(branch, path, |record| record.life.delete())?;
    crash_point("delete:recorded");
    state.keep_in_trash(id, &item(TrashState::Kept, entry.bytes().unwrap_or(delete.bytes)))
}

pub fn clear_caches(
    job: &Job,
    ClearCaches { path, disposable }: &ClearCaches,
    _: &Consent,
) -> Result<String> {
    let git_dir = admin::of_linked(&job.site.project.common_dir, path)?;
    trash::dispose(Checkout { git_dir: &git_dir, top: path }, disposable);
    Ok(String::new())
}
