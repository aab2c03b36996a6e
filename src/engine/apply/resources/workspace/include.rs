//! Copying the files of `setup.include` into a worktree.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::adapters::git::ignored::{STAGING, lacking};
use crate::engine::apply::Job;
use crate::sys::copy::{copy_file, copy_tree};
use crate::sys::files::{create_private_folder, make_private, real_path};
use crate::sys::{crash_point, remove};

/// Copies those of the Primary's `files` that the worktree lacks and ignores.
pub fn include(job: &Job, worktree: &Path, files: &[PathBuf]) -> Result<()> {
    let primary = job.executor.primary;
    clear_staging(worktree)?;
    for file in lacking(primary, worktree, files)?.ignored {
        job.step(&format!("copying {}", file.display()));
        copy_in(&primary.join(&file), worktree, &file)
            .with_context(|| format!("cannot copy {}", file.display()))?;
    }
    Ok(())
}

/// The copy appears whole or not at all, and never replaces anything. It is private, since the
/// folders that kept others from the original may not surround the worktree.
fn copy_in(from: &Path, worktree: &Path, file: &Path) -> Result<()> {
    let to = worktree.join(file);
    let folder = to.parent().context("a file has a folder")?;
    ensure!(real_path(folder).starts_with(worktree), "a symlink leads it out of the worktree");
    fs::create_dir_all(folder)?;
    let staging = worktree.join(STAGING);
    create_private_folder(&staging)?;
    fs::write(staging.join(".gitignore"), "*\n")?;
    let placed = copy_tree(from, &staging.join("copy"), |_| true, copy_file).and_then(|()| {
        crash_point("include:staged");
        make_private(&staging.join("copy"))?;
        match renameat_with(CWD, staging.join("copy"), CWD, &to, RenameFlags::NOREPLACE) {
            Err(rustix::io::Errno::EXIST) => Ok(()),
            moved => Ok(moved?),
        }
    });
    crash_point("include:placed");
    clear_staging(worktree).and(placed)
}

/// The copy goes before the rule that hides it from git.
fn clear_staging(worktree: &Path) -> Result<()> {
    let staging = worktree.join(STAGING);
    if staging.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        remove::tree(&staging.join("copy"))?;
    }
    remove::tree(&staging)
}
