//! The steps that make a worktree. They are separate so that the slow one can run in parallel.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use reconcilers::names::{Branch, CommitId, RemoteName};

use super::admin::git_dir;
use super::{history, landing, read, write};
use crate::sys::files::exists;
use crate::sys::process::Keepers;
use crate::sys::redact::redact;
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
    write(common_dir).args(["worktree", "repair", "--"]).args(worktrees).stdout().map(drop)
}
pub fn rename_branch(primary: &Path, from: &Branch, to: &Branch) -> Result<()> {
    write(primary).args(["branch", "--move", "--", from.as_str(), to.as_str()]).stdout().map(drop)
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

/// Merges `branch` at `commit` into a checkout with no edits, and returns what git said.
pub fn merge(
    checkout: &Path,
    branch: &Branch,
    commit: &CommitId,
    keepers: &Keepers,
) -> Result<String> {
    let merge = write(checkout)
        .args(["merge", "--no-edit", "--no-autostash", "--no-overwrite-ignore"])
        .args(["-m", &format!("Merge branch '{branch}'"), commit.as_str()]);
    merge.kept_by(keepers).timeout(LONG).text().map(|said| redact(&said))
}

/// Takes back what an unfinished [`merge`] of `commit` left, and nothing of anyone else's.
pub fn clear_merge(common_dir: &Path, checkout: &Path, commit: &CommitId) -> Result<()> {
    let ask =
        |words: &[&str]| read(checkout).args(words).text().ok().map(|it| it.trim().to_owned());
    let is_begun =
        ask(&["rev-parse", "--verify", "--quiet", "MERGE_HEAD"]) == Some(commit.to_string());
    let undo = if ask(&["merge-base", "--is-ancestor", commit.as_str(), "HEAD"]).is_some() {
        is_begun.then_some(["merge", "--quit"])
    } else {
        // git stages the result and runs a hook before it writes MERGE_HEAD.
        let result = landing::merge(checkout, &history::head(common_dir, checkout)?, commit)?.ok();
        let is_staged = result.is_some_and(|tree| {
            ask(&["diff-index", "--cached", "--quiet", tree.as_str()]).is_some()
        });
        (is_begun || is_staged).then_some(["reset", "--merge"])
    };
    undo.map_or(Ok(()), |undo| write(checkout).args(undo).stdout().map(drop))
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

/// False only if no worktree of the repository can have a `post-checkout` hook, which spares each
/// create two calls of git.
pub fn may_have_checkout_hook(common_dir: &Path, primary: &Path) -> bool {
    // A conditional include may set these for some worktrees alone.
    let ask = ["config", "--get-regexp", r"^(core\.hookspath$|hook\.|includeif\.)"];
    let is_unset = || read(primary).args(ask).output().is_ok_and(|it| it.status.code() == Some(1));
    exists(&common_dir.join("hooks/post-checkout")).unwrap_or(true) || !is_unset()
}

/// Runs the hook that `git worktree add` would have run.
pub fn post_checkout(common_dir: &Path, worktree: &Path, keepers: &Keepers) -> Result<()> {
    let head = history::head(common_dir, worktree)?;
    let nothing = "0".repeat(head.as_str().len());
    let hook =
        ["hook", "run", "--ignore-missing", "post-checkout", "--", &nothing, head.as_str(), "1"];
    let run = write(worktree).args(hook).kept_by(keepers).timeout(LONG);
    run.stdout().map(drop).context("the post-checkout hook failed")
}

fn admin(worktree: &Path) -> Result<PathBuf> {
    git_dir(worktree)?.with_context(|| format!("{} has no .git file", worktree.display()))
}
