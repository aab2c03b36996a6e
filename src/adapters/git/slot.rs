//! The queue's own worktrees, in which merge results are checked. They hold nobody's work.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use reconcilers::facts::ObstacleClass;
use reconcilers::names::{CommitId, InnerPath};

use super::status::{path, records};
use super::{admin, history, read, status, submodules, write};
use crate::sys::files::list;
use crate::sys::process::Keepers;
use crate::sys::remove;

const LONG: Duration = Duration::from_mins(30);

/// Makes the worktree, with no files yet, unless it is sound.
pub fn ensure(common_dir: &Path, slot: &Path, commit: &CommitId) -> Result<()> {
    if let Ok(admin) = admin::of_linked(common_dir, slot)
        && slot.exists()
    {
        return remove::file(&admin.join("index.lock"));
    }
    remove::tree(slot)?;
    let add = || {
        let add = write(common_dir).arg("--git-dir=.").args([
            "worktree",
            "add",
            "--quiet",
            "--force",
            "--detach",
            "--no-checkout",
            "--",
        ]);
        add.arg(slot).arg(commit.as_str()).stdout()
    };
    // git fails if it reads a worktree that another process is just adding.
    add().or_else(|_| add()).map(drop)
}

/// Makes the tracked files those of `commit`, all of them. No branch moves, whatever a check has
/// done to HEAD.
pub fn check_out(slot: &Path, commit: &CommitId, keepers: &Keepers) -> Result<()> {
    // A new worktree takes the patterns of a sparse Primary. Without them, git checks out everything.
    let patterns = own_file(slot, "info/sparse-checkout")?;
    if patterns.exists() {
        remove::file(&own_file(slot, "index")?)?;
        remove::file(&patterns)?;
    }
    let git = write(slot).args([
        "-c",
        "core.hooksPath=/dev/null",
        "checkout",
        "--quiet",
        "--force",
        "--detach",
    ]);
    git.args(["--no-recurse-submodules", commit.as_str()])
        .kept_by(keepers)
        .timeout(LONG)
        .stdout()
        .map(drop)
}

/// The tracked files that are no longer as `commit` has them. If there are any, it checks `commit`
/// out again.
pub fn changed_files(
    common_dir: &Path,
    slot: &Path,
    commit: &CommitId,
    keepers: &Keepers,
) -> Result<Vec<String>> {
    let edited = || -> Result<Vec<String>> {
        let all = status::uncommitted(common_dir, slot)?.into_iter();
        Ok(all.filter(|it| it.class != ObstacleClass::Untracked).map(|it| it.name).collect())
    };
    let mut changed = edited()?;
    if history::head(common_dir, slot)? != *commit {
        let diff = ["diff-tree", "-r", "-z", "--name-only", commit.as_str(), "HEAD"];
        changed.extend(read(slot).args(diff).text()?.split_terminator('\0').map(String::from));
    }
    if !changed.is_empty() {
        // The index goes, since it may have been told to overlook an edit.
        remove::file(&own_file(slot, "index")?)?;
        check_out(slot, commit, keepers)?;
        // git calls a file with the wrong line endings edited as soon as it is checked out.
        let from_the_start = edited()?;
        changed.retain(|file| !from_the_start.contains(file));
    }
    Ok(changed)
}

fn own_file(slot: &Path, name: &str) -> Result<PathBuf> {
    Ok(admin::git_dir(slot)?.context("the queue's worktree has no .git file")?.join(name))
}

/// Removes what earlier checks left. With `disposable` it keeps caches: those paths, and folders
/// that say that they are caches with a `CACHEDIR.TAG`. Returns whether it kept any.
pub fn clear(slot: &Path, disposable: Option<&[InnerPath]>) -> Result<bool> {
    let listing = read(slot).args(["ls-files", "-z", "--others", "--directory"]).stdout()?;
    let mut has_kept = false;
    for left in records(&listing).map(|name| path(name).components().as_path()) {
        has_kept |= remove_unless_cache(slot, left, disposable)?;
    }
    for inner in submodules::declared(slot)?.into_iter().map(|(_, path)| slot.join(path)) {
        if !inner.is_symlink() && inner.join(".git").exists() {
            has_kept |= clear(&inner, disposable)?;
        }
    }
    Ok(has_kept)
}

fn remove_unless_cache(slot: &Path, left: &Path, disposable: Option<&[InnerPath]>) -> Result<bool> {
    let whole = slot.join(left);
    let is_tagged = disposable.is_some() && whole.join("CACHEDIR.TAG").exists();
    let caches = disposable.unwrap_or_default();
    if is_tagged || caches.iter().any(|it| it.names(left)) {
        return Ok(true);
    }
    if whole.is_symlink()
        || !whole.is_dir()
        || !caches.iter().any(|it| it.to_path().starts_with(left))
    {
        return remove::tree(&whole).map(|()| false);
    }
    let mut has_kept = false;
    for inner in list(&whole)? {
        has_kept |= remove_unless_cache(slot, inner.strip_prefix(slot)?, disposable)?;
    }
    Ok(has_kept)
}
