//! The steps that make a worktree. They are separate so that the slow one can run in parallel.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reconcilers::names::{Branch, CommitId, RemoteName};

use super::admin::git_dir;
use super::{history, read, write};
use crate::error::refuse;
use crate::sys::files::exists;
use crate::sys::remove;
use crate::terminal::progress;

const LONG: Duration = Duration::from_secs(30 * 60);

/// Updates the remote-tracking refs of those of `branches` that the remote has.
pub fn fetch(primary: &Path, remote: &RemoteName, branches: &BTreeSet<&Branch>) -> Result<()> {
    // A pattern, unlike a plain name, is no error when the remote has no such branch.
    let refspecs = branches
        .iter()
        .map(|branch| format!("+{}*:{}*", branch.local_ref(), branch.remote_ref(remote)));
    let fetch = write(primary)
        .args(["fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head"])
        .args([
            "--no-recurse-submodules",
            "--no-auto-maintenance",
            "--refmap=",
            "--",
            remote.as_str(),
        ])
        .args(refspecs)
        .timeout(Duration::from_secs(10 * 60));
    let fetched = if stdin().is_terminal() {
        progress::prompting(format!("Fetching from {remote}."), || fetch.in_foreground().stdout())
    } else {
        let _task = progress::task(format!("fetching from {remote}"));
        fetch.env("GIT_TERMINAL_PROMPT", "0").stdout()
    };
    fetched.map(drop).map_err(|error| {
        let hint =
            "try again once it answers; to work without it, set `remote = false` under [project]";
        refuse(format!("cannot fetch from {remote}: {error:#}"), hint)
    })
}

/// Registers a worktree with no files yet, on a branch that is made at `new_at` if that is given.
/// Two of these at once race inside git.
pub fn add(primary: &Path, path: &Path, branch: &Branch, new_at: Option<&CommitId>) -> Result<()> {
    let add = write(primary).args(["worktree", "add", "--quiet", "--no-checkout"]);
    let add = match new_at {
        Some(commit) => {
            add.args(["--no-track", "-b", branch.as_str(), "--"]).arg(path).arg(commit.as_str())
        }
        None => add.arg("--").arg(path).arg(branch.as_str()),
    };
    add.stdout().map(drop)
}

/// Moves a local branch, and its checkout if it has one, ahead to `commit`. A missing one is made.
pub fn fast_forward(primary: &Path, branch: &Branch, commit: &CommitId) -> Result<()> {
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
        .timeout(LONG)
        .stdout()
        .map(drop)
        .with_context(|| format!("cannot fast-forward {branch}"))
}

/// Whether merging `commit` into the local `source` would conflict. It touches no checkout.
pub fn would_conflict(folder: &Path, source: &Branch, commit: &CommitId) -> Result<bool> {
    let trial = ["merge-tree", "--write-tree", &source.local_ref(), commit.as_str()];
    let output = write(folder).args(trial).output()?;
    // It also exits with 1 for a name that it cannot resolve, but then prints no tree.
    ensure!(!output.stdout.is_empty(), "git: {}", output.said());
    Ok(!output.status.success())
}

/// Merges `branch` at `commit` into a checkout with no edits, and returns what git said.
pub fn merge(checkout: &Path, branch: &Branch, commit: &CommitId) -> Result<String> {
    let merge = write(checkout)
        .args(["merge", "--no-edit", "--no-autostash", "--no-overwrite-ignore"])
        .args(["-m", &format!("Merge branch '{branch}'"), commit.as_str()]);
    merge.timeout(LONG).text().inspect_err(|_| {
        // A hook that refuses the commit leaves the merge half done.
        let begun = read(checkout).args(["rev-parse", "--verify", "--quiet", "MERGE_HEAD"]).text();
        if begun.is_ok_and(|head| head.trim() == commit.as_str()) {
            let _ = write(checkout).args(["merge", "--abort"]).output();
        }
    })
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

/// Fills an empty worktree. The caller holds `busy`, so no earlier attempt is still running.
pub fn check_out(worktree: &Path, busy: &File) -> Result<()> {
    remove::file(&admin(worktree)?.join("index.lock"))?;
    let reset = write(worktree).args(["reset", "--quiet", "--hard", "--no-recurse-submodules"]);
    reset.holding(busy)?.timeout(LONG).stdout().map(drop)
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
pub fn post_checkout(worktree: &Path, busy: &File) -> Result<()> {
    let head = history::head(worktree)?;
    let nothing = "0".repeat(head.as_str().len());
    let hook =
        ["hook", "run", "--ignore-missing", "post-checkout", "--", &nothing, head.as_str(), "1"];
    let run = write(worktree).args(hook).holding(busy)?.timeout(LONG);
    run.stdout().map(drop).context("the post-checkout hook failed")
}

fn admin(worktree: &Path) -> Result<PathBuf> {
    git_dir(worktree)?.with_context(|| format!("{} has no .git file", worktree.display()))
}
