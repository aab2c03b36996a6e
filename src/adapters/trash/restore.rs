//! Brings a worktree back from the trash.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use reconcilers::facts::Repository;
use walkdir::WalkDir;

use super::{TrashEntry, keep};
use crate::adapters::git::admin;
use crate::sys::crash_point;
use crate::sys::error::refuse;
use crate::sys::files::{Durability, exists, read_text, real_path, write_atomic};

/// Undoes [`super::put`], from any point that either has reached. It overwrites nothing.
pub fn take_back(entry: &TrashEntry, repository: &Repository) -> Result<()> {
    let shown = entry.worktree.display();
    let files = entry.files().find()?;
    let trashed_admin = entry.admin().find()?;
    if (files.is_some() || trashed_admin.is_some()) && exists(&entry.worktree)? {
        return Err(refuse(format!("{shown} exists again"), "move it away and try again"));
    }
    if entry.has_files && files.is_none() && !exists(&entry.worktree)? {
        bail!("the files of {shown} are no longer in the trash");
    }
    // The live admin folder is looked for only if needed, since that reads every worktree's.
    let live_admin = if trashed_admin.is_none() { entry.live_admin()? } else { None };
    let admin = match (trashed_admin, live_admin, &files) {
        (Some(trashed), ..) => register(entry, &trashed, repository)?,
        (None, Some(admin), _) => admin,
        (None, None, None) => bail!("{shown} is no longer in the trash"),
        (None, None, Some(files)) => {
            return Err(refuse(
                format!("git's record of {shown} was pruned before it reached the trash"),
                format!("add the worktree again, and take its files from {}", files.display()),
            ));
        }
    };
    // The repository may have moved since, and the links in the trash did not follow.
    admin::point_to(&admin, &entry.worktree)?;
    crash_point("trash:admin-back");
    if let Some(files) = files {
        if !admin.ends_with(&entry.admin_name) {
            relink(entry, &files, &admin)?;
        }
        crash_point("trash:relinked");
        entry.files().move_out(&files, &entry.worktree)?;
    }
    if exists(&entry.worktree)? && admin::of_checkout(&entry.common_dir, &entry.worktree).is_err() {
        let link = format!("gitdir: {}\n", admin.display());
        write_atomic(&entry.worktree.join(".git"), link, Durability::Synced)?;
    }
    crash_point("trash:files-back");
    keep::release(entry)
}

/// Returns the admin folder to git, under a new name if git has reused the old one.
fn register(entry: &TrashEntry, trashed: &Path, repository: &Repository) -> Result<PathBuf> {
    let place = real_path(&entry.worktree);
    if repository.children.iter().any(|other| other.path == place) {
        return Err(refuse(
            format!("git has another worktree registered at {}", entry.worktree.display()),
            "remove that one with `git worktree remove` and try again",
        ));
    }
    keep::reclaim_branch(entry, repository)?;
    let name = entry.admin_name.file_name().context("the trash entry names no admin folder")?;
    let mut admin = entry.common_dir.join("worktrees").join(name);
    let mut number = 0;
    while exists(&admin)? {
        number += 1;
        admin.set_file_name(format!("{}{number}", name.display()));
    }
    entry.admin().move_out(trashed, &admin)?;
    Ok(admin)
}

/// Points the `.git` files of the worktree and its submodules to the renamed admin folder. Only
/// the name changes, so a relative link stays relative.
fn relink(entry: &TrashEntry, files: &Path, admin: &Path) -> Result<()> {
    let old = admin.with_file_name(&entry.admin_name);
    let name = admin.file_name().context("an admin folder has a name")?;
    for link in WalkDir::new(files) {
        let link = link?;
        if link.file_name() != ".git" || !link.file_type().is_file() {
            continue;
        }
        let text = read_text(link.path())?.unwrap_or_default();
        let Some(target) = text.strip_prefix("gitdir: ") else { continue };
        let target = Path::new(target.trim_end_matches(['\r', '\n']));
        let home = entry.worktree.join(link.path().strip_prefix(files)?).with_file_name(target);
        if let Ok(inner) = real_path(&home).strip_prefix(&old)
            && let Some(outer) = target.ancestors().nth(inner.iter().count())
        {
            let target: PathBuf = outer.with_file_name(name).iter().chain(inner).collect();
            write_atomic(
                link.path(),
                format!("gitdir: {}\n", target.display()),
                Durability::Synced,
            )?;
        }
    }
    Ok(())
}
