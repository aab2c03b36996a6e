//! Copying the files of `setup.include` into a worktree.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::apply::Job;
use crate::git;
use crate::sys::copy::{copy_file, copy_tree};
use crate::sys::files::{create_private_folder, make_private, real_path};
use crate::sys::{crash_point, remove};

/// Where an included file is copied first. It ignores itself, so that a secret that a crash leaves
/// there cannot be committed.
const STAGING: &str = ".hiveform-copying";

impl Job<'_> {
    /// Copies those of the Primary's `files` that the worktree lacks and ignores.
    pub fn include(&self, worktree: &Path, files: &[PathBuf]) -> Result<()> {
        let primary = self.executor.primary;
        remove::tree(&worktree.join(STAGING))?;
        for file in git::ignored::lacking(primary, worktree, files)?.ignored {
            self.step(&format!("copying {}", file.display()));
            copy_in(&primary.join(&file), worktree, &file)
                .with_context(|| format!("cannot copy {}", file.display()))?;
        }
        Ok(())
    }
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
    remove::tree(&staging).and(placed)
}
