//! The steps that make a worktree. They are separate so that the slow one can run in parallel.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use reconcilers::names::{Branch, CommitId, RemoteName};

use super::admin::git_dir;
use super::{read, write};
use crate::sys::copy::{copy_file, copy_tree};
use crate::sys::files::if_found;
use crate::sys::files::{exists, make_private};
use crate::sys::process::Keepers;
use crate::sys::remove;

const LONG: Duration = Duration::from_secs(30 * 60);

/// Registers a worktree with no files yet, on a branch that is made at `new_at` if that is given.
/// Two of these at once race inside git.
pub fn add(
    primary: &Path,
    path: &Path,
    branch: &Branch,
    new_at: Option<&CommitId>,
    keepers: &Keepers,
) -> Result<()> {
    let add = write(primary).kept_by(keepers).args(["worktree", "add", "--quiet", "--no-checkout"]);
    let add = match new_at {
        Some(commit) => {
            add.args(["--no-track", "-b", branch.as_str(), "--"]).arg(path).arg(commit.as_str())
        }
        None => add.arg("--").arg(path).arg(branch.as_str()),
    };
    add.stdout().map(drop)
}

/// Mends the links between git and these worktrees, after either has been moved.
pub fn repair<'a>(
    common_dir: &Path,
    worktrees: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    write(common_dir)
        .args(["--git-dir=.", "worktree", "repair", "--"])
        .args(worktrees)
        .stdout()
        .map(drop)
}
pub fn rename_branch(primary: &Path, from: &Branch, to: &Branch) -> Result<()> {
    write(primary).args(["branch", "--move", "--", from.as_str(), to.as_str()]).stdout().map(drop)
}

/// Commits to `branch` all that its worktree has and the branch lacks, but for ignored files. The
/// worktree and its index stay as they are, whatever is checked out or under way there.
pub fn commit_leftovers(git_dir: &Path, worktree: &Path, branch: &Branch) -> Result<()> {
    let index = git_dir.join("index.leftovers");
    let git = || {
        let git =
            write(worktree).args(["-c", "core.hooksPath=/dev/null"]).env("GIT_INDEX_FILE", &index);
        git.args(["-c", "user.name=hiveform", "-c", "user.email=hiveform@localhost"])
    };
    let named = |name: &str| {
        anyhow::Ok(git().args(["rev-parse", "--verify", name]).text()?.trim_end().to_owned())
    };
    let tip = named(&branch.local_ref())?;
    let head = named("HEAD").unwrap_or_else(|_| tip.clone());
    // A checkout that never finished has no index, and its missing files are no deletions.
    remove::file(&index.with_added_extension("lock"))?;
    let Some(own) = if_found(git_dir.join("index").metadata())? else { return Ok(()) };
    fs::copy(git_dir.join("index"), &index)?;
    // With a later time, git would miss an edit that was made just after the index was written.
    fs::File::open(&index)?.set_modified(own.modified()?)?;
    let tree = git().args(["add", "--all"]).stdout().and_then(|_| git().arg("write-tree").text());
    remove::file(&index)?;
    let tree = tree?.trim_end().to_owned();
    if head == tip && tree == named(&format!("{tip}^{{tree}}"))? {
        return Ok(());
    }
    let parents =
        [&tip].into_iter().chain((head != tip).then_some(&head)).flat_map(|it| ["-p", it]);
    let commit = git().args(["commit-tree", "--no-gpg-sign", "-m", "Keep what was not committed"]);
    let commit = commit.args(parents).arg(&tree).text()?;
    git().args(["update-ref", &branch.local_ref(), commit.trim_end(), &tip]).stdout().map(drop)
}

/// Moves a local branch, and its checkout if it has one, ahead to `commit`. A missing one is made.
pub fn fast_forward(
    primary: &Path,
    branch: &Branch,
    commit: &CommitId,
    keepers: &Keepers,
) -> Result<()> {
    let name = branch.local_ref();
    let format = "--format=%(refname) %(objectname) %(worktreepath)";
    let found = read(primary).args(["for-each-ref", format, &name]).text()?;
    let own =
        found.lines().find_map(|line| line.strip_prefix(&format!("{name} "))?.split_once(' '));
    let advance = match own {
        Some((tip, _)) if tip == commit.as_str() => return Ok(()),
        Some((_, checkout)) if !checkout.is_empty() => write(Path::new(checkout))
            .args(["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore"])
            .arg(commit.as_str()),
        _ => write(primary)
            .args(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "."])
            .arg(format!("{commit}:{name}")),
    };
    advance
        .kept_by(keepers)
        .timeout(LONG)
        .stdout()
        .map(drop)
        .with_context(|| format!("cannot fast-forward {branch}"))
}

/// Takes git's config lock.
pub fn track(primary: &Path, branch: &Branch, remote: &RemoteName) -> Result<()> {
    for (key, value) in [("remote", remote.to_string()), ("merge", branch.local_ref())] {
        write(primary)
            .args(["config", "--local", &format!("branch.{branch}.{key}"), &value])
            .stdout()?;
    }
    Ok(())
}

/// git writes the index last, so a worktree that has one has all of its files.
pub fn is_checked_out(worktree: &Path) -> Result<bool> {
    exists(&admin(worktree)?.join("index"))
}

/// Fills an empty worktree. The caller has waited for the keepers, so no earlier attempt is still running.
pub fn check_out(worktree: &Path, keepers: &Keepers) -> Result<()> {
    remove::file(&admin(worktree)?.join("index.lock"))?;
    let reset = write(worktree).args(["reset", "--quiet", "--hard", "--no-recurse-submodules"]);
    reset.kept_by(keepers).timeout(LONG).stdout().map(drop)
}

/// git-crypt looks for its keys in each worktree's own git directory. They are copied, because
/// `git-crypt lock` would follow a link and delete the Primary's.
pub fn share_keys(primary: &Path, worktree: &Path) -> Result<()> {
    let Some(keys) = git_dir(primary)?.map(|it| it.join("git-crypt")).filter(|it| it.is_dir())
    else {
        return Ok(());
    };
    let copy = admin(worktree)?.join("git-crypt");
    remove::tree(&copy)?;
    copy_tree(&keys, &copy, |_| true, copy_file)?;
    Ok(make_private(&copy)?)
}

fn admin(worktree: &Path) -> Result<PathBuf> {
    git_dir(worktree)?.with_context(|| format!("{} has no .git file", worktree.display()))
}
