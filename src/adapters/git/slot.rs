//! The queue's own worktrees, in which merge results are checked. They hold nobody's work.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use reconcilers::names::{CommitId, InnerPath};

use super::status::{path, records};
use super::{admin, read, submodules, write};
use crate::sys::files::list;
use crate::sys::process::Keepers;
use crate::sys::remove;

const LONG: Duration = Duration::from_mins(30);

/// Makes the worktree, with no files yet, unless it is sound. Returns whether it is new.
pub fn ensure(common_dir: &Path, slot: &Path, commit: &CommitId) -> Result<bool> {
    if let Ok(admin) = admin::of_linked(common_dir, slot)
        && slot.exists()
    {
        return remove::file(&admin.join("index.lock")).map(|()| false);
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
    add().or_else(|_| add()).map(|_| true)
}

/// Makes the tracked files those of `commit`. No branch moves, whatever a check has done to HEAD.
pub fn check_out(slot: &Path, commit: &CommitId, keepers: &Keepers) -> Result<()> {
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

/// Removes what earlier checks left, except caches: `disposable` paths, and folders that say that
/// they are caches with a `CACHEDIR.TAG`.
pub fn clear(slot: &Path, disposable: &[InnerPath]) -> Result<()> {
    let listing = read(slot).args(["ls-files", "-z", "--others", "--directory"]).stdout()?;
    let left = records(&listing).map(|name| path(name).components().as_path());
    left.into_iter().try_for_each(|left| remove_unless_cache(slot, left, disposable))?;
    let submodules = submodules::declared(slot)?.into_iter().map(|(_, path)| slot.join(path));
    submodules
        .filter(|it| !it.is_symlink() && it.join(".git").exists())
        .try_for_each(|inner| clear(&inner, disposable))
}

fn remove_unless_cache(slot: &Path, left: &Path, disposable: &[InnerPath]) -> Result<()> {
    let whole = slot.join(left);
    if disposable.iter().any(|it| it.names(left)) || whole.join("CACHEDIR.TAG").exists() {
        return Ok(());
    }
    if whole.is_symlink()
        || !whole.is_dir()
        || !disposable.iter().any(|it| it.to_path().starts_with(left))
    {
        return remove::tree(&whole);
    }
    list(&whole)?
        .iter()
        .try_for_each(|inner| remove_unless_cache(slot, inner.strip_prefix(slot)?, disposable))
}
