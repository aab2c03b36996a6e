//! Small questions about commits.

use std::path::Path;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use reconcilers::names::{Branch, CommitId, ShortCommit};

use super::objects::{Objects, object_id};
use super::refs::{Refs, local_branch};
use super::{admin, read_common};

pub fn is_ancestor(common_dir: &Path, older: &CommitId, newer: &CommitId) -> Result<bool> {
    let ask = ["merge-base", "--is-ancestor", older.as_str(), newer.as_str()];
    let answer = read_common(common_dir).args(ask).output()?;
    match answer.status.code() {
        Some(0) => Ok(true),
        Some(1) => Ok(false),
        // git has collected it, so nothing reached it.
        _ if answer.said().contains(&format!("Not a valid commit name {older}")) => Ok(false),
        _ => bail!("git: {}", answer.said()),
    }
}

pub fn commit_times(common_dir: &Path, commits: &[CommitId]) -> Result<Vec<Timestamp>> {
    let Some(first) = commits.first() else { return Ok(Vec::new()) };
    let objects = Objects::open(common_dir, first)?;
    let reader = objects.reader();
    let time = |id| Ok(Timestamp::from_second(reader.commit(&object_id(id))?.time)?);
    commits.iter().map(time).collect()
}

/// The one commit whose name starts so.
pub fn commit_named(common_dir: &Path, name: &ShortCommit) -> Result<Option<CommitId>> {
    let answer = read_common(common_dir)
        .args(["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")])
        .output()?;
    Ok(String::from_utf8_lossy(&answer.stdout).trim_end().parse().ok())
}

/// The names that a branch has had, as far as its reflog tells.
pub fn former_names(common_dir: &Path, branch: &Branch) -> Result<Vec<Branch>> {
    let log =
        read_common(common_dir).args(["reflog", "show", "--format=%gs", &branch.local_ref(), "--"]);
    let renamed =
        |line: &str| local_branch(line.strip_prefix("Branch: renamed ")?.split_once(' ')?.0);
    Ok(log.text()?.lines().filter_map(renamed).collect())
}

/// The commit that a worktree has checked out.
pub fn head(common_dir: &Path, worktree: &Path) -> Result<CommitId> {
    let head =
        Refs::open(common_dir)?.head_in(&admin::of_checkout(common_dir, worktree)?, worktree)?;
    head.commit.with_context(|| format!("{} has no commit", worktree.display()))
}
