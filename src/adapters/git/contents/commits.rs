//! Commits that would be lost with a git directory.

use std::path::Path;

use anyhow::Result;
use reconcilers::facts::{Obstacle, ObstacleClass};
use reconcilers::names::CommitId;

use crate::adapters::git::admin;
use crate::adapters::git::submodules::COPIED_REFS;
use crate::sys::process::Process;

/// The refs that each worktree has for itself, as in git-worktree(1).
const OWN_REFS: [&str; 3] = ["refs/worktree/*", "refs/bisect/*", "refs/rewritten/*"];
/// These refs keep a trashed worktree's objects only until the trash is emptied, so a commit that
/// they reach can still be lost.
pub const TRASH_REFS: &str = "refs/hiveform/trash";

/// The commits that no shared ref reaches, but this worktree's HEAD or own refs do, or that were
/// made on a detached HEAD and left behind.
pub fn detached(admin: &Path) -> Result<Vec<Obstacle>> {
    let head = admin::read(admin).args(["branch", "--show-current"]).text()?;
    // Comparing with every ref is slow among many, and a branch is a shared ref itself.
    let tips = own_tips(admin)? + if head.is_empty() { "HEAD\n" } else { "" };
    let mut commits = String::new();
    if !tips.is_empty() {
        commits = unshared(describe(admin).arg("--stdin").input(tips))?;
    }
    let log = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs"];
    let reflog = admin::read(admin).args(log).args(["--ignore-missing", "HEAD", "--"]).text()?;
    if let Some(range) = left_behind(&reflog, head.is_empty()) {
        commits += &unshared(describe(admin).arg("--stdin").input(range))?;
    }
    let obstacle =
        |line: &str| Obstacle { class: ObstacleClass::DetachedCommit, name: line.into() };
    Ok(commits.lines().map(obstacle).collect())
}

/// What the worktree's own refs point to, a line each.
pub fn own_tips(admin: &Path) -> Result<String> {
    let folders = OWN_REFS.map(|refs| refs.trim_end_matches('*'));
    admin::read(admin).args(["for-each-ref", "--format=%(objectname)"]).args(folders).text()
}

/// A commit of a submodule or clone that came neither from its remote nor from the Primary, and
/// has not gone to the remote.
pub fn unpushed(git_dir: &Path) -> Result<Option<String>> {
    let local = ["--max-count=1", "HEAD", "--branches", "refs/stash"];
    // `git submodule update` fetches a commit that is on no branch by its id, into FETCH_HEAD.
    let copied = format!("--glob={COPIED_REFS}");
    let fetched = ["--not", "--remotes", "--tags", &copied, "FETCH_HEAD", "--"];
    Ok(describe(git_dir).args(local).args(fetched).text()?.lines().next().map(str::to_owned))
}

fn describe(git_dir: &Path) -> Process {
    let format = ["--no-commit-header", "--format=%h %s"];
    admin::read(git_dir).args(["rev-list", "--ignore-missing"]).args(format)
}

fn unshared(list: Process) -> Result<String> {
    let list = list.arg("--not").args(OWN_REFS.map(|refs| format!("--exclude={refs}")));
    list.arg(format!("--exclude={TRASH_REFS}/*")).args(["--glob=refs/*", "--"]).text()
}

/// Reads HEAD's reflog, newest first, into input for `rev-list`: the commits that a detached HEAD
/// made and then moved away from, less all that has been on a branch.
fn left_behind(reflog: &str, mut is_detached: bool) -> Option<String> {
    let mut left = String::new();
    let mut on_a_branch = String::new();
    let mut moved_away = false;
    let mut rebased = None;
    let mut entries = reflog.lines().filter_map(|line| line.split_once(' '));
    while let Some((commit, action)) = entries.next() {
        let checkout = action.strip_prefix("checkout: moving from ");
        let verb = action.split(':').next().unwrap_or_default();
        // A rebase with nothing to do only checks its branch out.
        let idle_rebase = action.strip_prefix("rebase: checkout ");
        let only_moved = checkout.or(idle_rebase).is_some() || matches!(verb, "" | "reset");
        if !is_detached {
            on_a_branch += &format!("^{commit}\n");
        } else if moved_away && !only_moved {
            left += &format!("{commit}\n");
        }
        moved_away = only_moved;
        // A checkout names what it left: a branch, or the full id of a detached HEAD.
        if let Some((from, _)) = checkout.and_then(|rest| rest.split_once(' ')) {
            is_detached = from.parse::<CommitId>().is_ok();
        } else if verb.ends_with("(start)") || idle_rebase.is_some() {
            // `git rebase BASE BRANCH` leaves wherever HEAD was, without saying where.
            let before = entries.clone().find_map(|(_, action)| destination(action));
            is_detached = idle_rebase
                .or(rebased.take())
                .zip(before)
                .is_some_and(|(after, before)| after != before);
            moved_away = is_detached;
        } else if let Some(branch) = destination(action) {
            rebased = Some(branch);
        }
    }
    (!left.is_empty()).then(|| left + &on_a_branch)
}

/// What a checkout, the end of a rebase, or a branch's renaming put HEAD on.
fn destination(action: &str) -> Option<&str> {
    let (verb, rest) = action.split_once(": ")?;
    if verb == "rebase"
        && let Some(branch) = rest.strip_prefix("checkout ")
    {
        return Some(branch);
    }
    let moves = matches!(verb, "checkout" | "Branch") || rest.starts_with("returning to ");
    let (_, name) = rest.rsplit_once(" to ").filter(|_| moves)?;
    Some(name.strip_prefix("refs/heads/").unwrap_or(name))
}
