//! Copying one included file or folder, so that the worktree still runs its own code.

use std::cell::RefCell;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use walkdir::WalkDir;

use super::{is_another_worktree, is_tied_to_its_checkout};
use crate::sys::copy::{copy_file, copy_tree};
use crate::sys::crash_point;
use crate::sys::files::{create_private_folder, make_private, real_path};
use crate::sys::remove;

/// Where a copy is made first. It ignores itself, so that a secret that a crash leaves there
/// cannot be committed.
pub const STAGING: &str = ".hiveform-copying";

/// The copy appears whole or not at all, and never replaces anything. It is private, since the
/// folders that kept others from the original may not surround the worktree. Returns the folders
/// inside it that were left out because they would run the Primary's code.
pub fn copy_in(primary: &Path, worktree: &Path, file: &Path) -> Result<Vec<PathBuf>> {
    let (from, to) = (primary.join(file), worktree.join(file));
    let folder = to.parent().context("a file has a folder")?;
    ensure!(real_path(folder).starts_with(worktree), "a symlink leads it out of the worktree");
    fs::create_dir_all(folder)?;
    let staging = worktree.join(STAGING);
    create_private_folder(&staging)?;
    fs::write(staging.join(".gitignore"), "*\n")?;

    let staged = staging.join("copy");
    let tied = RefCell::new(Vec::new());
    let is_wanted = |inner: &Path| {
        let whole = from.join(inner);
        if !whole.is_dir() || whole.is_symlink() {
            return true;
        }
        let is_tied = is_tied_to_its_checkout(&whole);
        tied.borrow_mut().extend(is_tied.then(|| file.join(inner)));
        !is_tied && !is_another_worktree(&whole, &from)
    };
    let placed = copy_tree(&from, &staged, is_wanted, copy_file).and_then(|()| {
        adapt(&staged, primary, worktree, file)?;
        crash_point("include:staged");
        make_private(&staged)?;
        match renameat_with(CWD, &staged, CWD, &to, RenameFlags::NOREPLACE) {
            Err(rustix::io::Errno::EXIST) => Ok(()),
            moved => Ok(moved?),
        }
    });
    crash_point("include:placed");
    clear_staging(worktree).and(placed).map(|()| tied.into_inner())
}

/// Adapts a copy to its worktree. Links into the Primary are pointed at the worktree's own files.
/// Files are dated before the checkout, so that build tools do not consider the Primary's output up
/// to date.
fn adapt(staged: &Path, primary: &Path, worktree: &Path, file: &Path) -> Result<()> {
    let added = worktree.join(".git").metadata()?.modified()?;
    let before_checkout = added - std::time::Duration::from_secs(2);
    for entry in WalkDir::new(staged) {
        let entry = entry?;
        if entry.file_type().is_file() {
            File::open(entry.path())?.set_modified(before_checkout)?;
        } else if entry.file_type().is_symlink()
            && let Ok(inner) = fs::read_link(entry.path())?.strip_prefix(primary)
            && (inner.starts_with(file) || worktree.join(inner).exists())
        {
            remove::file(entry.path())?;
            symlink(worktree.join(inner), entry.path())?;
        }
    }
    Ok(())
}

/// Removes the staging folder. The copy is deleted before the `.gitignore` that hides it, so it can
/// never be committed.
pub fn clear_staging(worktree: &Path) -> Result<()> {
    let staging = worktree.join(STAGING);
    if staging.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        remove::tree(&staging.join("copy"))?;
    }
    remove::tree(&staging)
}
