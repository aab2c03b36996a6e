//! The trash: a deleted worktree's files and admin folder, kept whole until it is emptied.
//!
//! Both are moved by rename, so a file written meanwhile goes along, and a failure loses nothing.
//! Each function reads its progress from the disk: after a crash, call it again.

mod bin;
mod keep;
mod mirror;
mod restore;
#[cfg(test)]
mod tests;

pub use bin::NEARBY_BIN;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use reconcilers::names::InnerPath;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use bin::{Id, Part};
pub use keep::{give_branches_back, take_branches};
use mirror::Mirror;
pub use restore::take_back;

use super::git::admin;
use super::git::contents::Survey;
use super::git::status::Checkout;
use crate::sys::error::refuse;
use crate::sys::files::{exists, list, real_path, size};
use crate::sys::{crash_point, remove};

/// One worktree's place in the trash. Store it before calling [`put`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TrashEntry {
    pub worktree: PathBuf,
    id: Id,
    trash_dir: PathBuf,
    pub common_dir: PathBuf,
    admin_name: PathBuf,
    /// When git made the admin folder. It tells this worktree from a later one at the same path.
    registered: SystemTime,
    /// False if the directory was already gone.
    has_files: bool,
}

impl TrashEntry {
    /// The size of what the trash holds now.
    pub fn bytes(&self) -> Result<u64> {
        let parts = [self.files().find()?, self.admin().find()?];
        parts.into_iter().flatten().flat_map(WalkDir::new).map(|entry| size(&entry?)).sum()
    }

    /// Whether [`put`] has completed, and the entry is still in the trash.
    pub fn is_whole(&self) -> Result<bool> {
        // After a crash, a `git worktree prune` may have done the last step in its own way.
        Ok(self.admin().find()?.is_some()
            || self.files().find()?.is_some() && self.live_admin()?.is_none())
    }

    /// Where the worktree's files are, while they are in the trash.
    pub fn location(&self) -> Result<Option<PathBuf>> {
        self.files().find()
    }

    fn files(&self) -> Part {
        Part::files(&self.id, &self.trash_dir, &self.worktree)
    }

    fn admin(&self) -> Part {
        Part::admin(&self.id, &self.trash_dir, &self.common_dir)
    }

    /// This worktree's admin folder, while git has it.
    fn live_admin(&self) -> Result<Option<PathBuf>> {
        match admin::pointing_to(&self.common_dir, &self.worktree)? {
            Some(admin) if registered(&admin)? == self.registered => Ok(Some(admin)),
            _ => Ok(None),
        }
    }
}

/// When the worktree was registered. git writes `commondir` only once, and a rename keeps its time.
fn registered(admin: &Path) -> Result<SystemTime> {
    let file = admin.join("commondir");
    let time = file.metadata().and_then(|found| found.modified());
    time.with_context(|| format!("cannot read {}", file.display()))
}

/// Names a place in the trash for a linked worktree. Writes nothing.
pub fn reserve(trash_dir: &Path, common_dir: &Path, worktree: &Path) -> Result<TrashEntry> {
    let admin = admin::of_linked(common_dir, worktree)?;
    Ok(TrashEntry {
        worktree: real_path(worktree),
        id: Id::fresh(),
        trash_dir: real_path(trash_dir),
        common_dir: real_path(common_dir),
        admin_name: admin.file_name().context("an admin folder has a name")?.into(),
        registered: registered(&admin)?,
        has_files: exists(worktree)?,
    })
}

/// Names a place in the trash for branches, which have no files. Writes nothing.
pub fn reserve_for_branches(trash_dir: &Path, common_dir: &Path) -> TrashEntry {
    TrashEntry {
        worktree: real_path(common_dir),
        id: Id::fresh(),
        trash_dir: real_path(trash_dir),
        common_dir: real_path(common_dir),
        admin_name: PathBuf::new(),
        registered: SystemTime::UNIX_EPOCH,
        has_files: false,
    }
}

/// Moves the files, deletes what is disposable among them, and moves the admin folder last. Until
/// then git sees a registered worktree whose directory is gone.
pub fn put(entry: &TrashEntry, disposable: &[InnerPath]) -> Result<()> {
    let shown = entry.worktree.display();
    let Some(admin) = entry.live_admin()? else {
        ensure!(entry.is_whole()?, "{shown} is no longer the worktree that was to be deleted");
        return Ok(());
    };
    if admin::lock_reason(&admin)?.is_some() {
        return Err(refuse(format!("{shown} is locked"), "unlock it with `git worktree unlock`"));
    }
    let must_move = entry.files().find()?.is_none() && exists(&entry.worktree)?;
    if must_move {
        ensure!(entry.has_files, "{shown} was gone, and has come back");
        ensure!(admin::of_linked(&entry.common_dir, &entry.worktree)? == admin, "{shown} changed");
    }
    keep::hold(entry, &admin)?;
    crash_point("trash:held");
    if must_move {
        entry.files().move_in(&entry.worktree)?;
    }
    crash_point("trash:files-moved");
    if let Some(files) = entry.files().find()? {
        dispose(Checkout { git_dir: &admin, top: &files }, disposable);
    }
    crash_point("trash:disposed");
    entry.admin().move_in(&admin)?;
    crash_point("trash:admin-moved");
    Ok(())
}

/// Keeps what [`put`] would have, while another program does the `removal`. The worktree is left as
/// it is, so a refusal or a crash takes nothing from it.
pub fn copy_for(
    entry: &TrashEntry,
    disposable: &[InnerPath],
    removal: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if entry.is_whole()? {
        return removal();
    }
    let admin =
        entry.live_admin()?.context("it is no longer the worktree that was to be deleted")?;
    keep::hold(entry, &admin)?;
    let copy_files = || {
        let survey = Survey::of(Checkout { git_dir: &admin, top: &entry.worktree }, disposable)?;
        Mirror::new(&entry.worktree, &entry.files(), survey.disposable.into_keys().collect())
    };
    let mirror = entry.has_files.then(copy_files).transpose()?;
    crash_point("trash:files-copied");
    entry.admin().copy_in(&admin, |_| true)?;
    crash_point("delete:copied");
    match mirror {
        Some(mirror) => mirror.follow(removal),
        None => removal(),
    }
}

/// What cannot be judged or deleted, such as a container's files, stays in the trash.
pub fn dispose(checkout: Checkout, disposable: &[InnerPath]) {
    if !disposable.is_empty()
        && let Ok(survey) = Survey::of(checkout, disposable)
    {
        for path in survey.disposable.keys() {
            let _ = remove::tree(&checkout.top.join(path));
        }
    }
}

/// Deletes for good what the trash holds of this entry.
pub fn empty(entry: &TrashEntry) -> Result<()> {
    // The parts are hidden before they are deleted, so that a half-deleted one is never restored as
    // if it were whole.
    let condemned = [entry.files().condemn()?, entry.admin().condemn()?];
    crash_point("trash:condemned");
    condemned.iter().flatten().try_for_each(|folder| remove::tree(folder))?;
    crash_point("trash:emptied");
    keep::release(entry)
}

/// Moves all but `.git` out of a half-finished checkout into a fresh folder in the trash.
pub fn sweep_aside(trash_dir: &Path, worktree: &Path) -> Result<Option<PathBuf>> {
    ensure!(!worktree.is_symlink(), "{} is a symlink, not a worktree", worktree.display());
    let mut paths = list(worktree)?;
    paths.retain(|path| !path.ends_with(".git"));
    let Some((first, rest)) = paths.split_first() else { return Ok(None) };
    let part = Part::files(&Id::fresh(), &real_path(trash_dir), &real_path(worktree));
    part.gather(first, rest).map(Some)
}
