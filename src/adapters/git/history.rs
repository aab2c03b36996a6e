//! Small questions about commits.

use std::path::Path;

use anyhow::{Result, bail};
use jiff::Timestamp;
use reconcilers::names::CommitId;

use super::objects::{Objects, object_id};
use super::{read, read_common};
use crate::sys::process::Process;

pub fn is_ancestor(common_dir: &Path, older: &CommitId, newer: &CommitId) -> Result<bool> {
    let ask = ["merge-base", "--is-ancestor", older.as_str(), newer.as_str()];
    let answer = read_common(common_dir).args(ask).output()?;
    match answer.status.code() {
        Some(0) => Ok(true),
        Some(1) => Ok(false),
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

/// The commit that a ref is at, or with `^{tree}` its tree.
pub fn resolve(folder: &Path, revision: &str) -> Result<Option<CommitId>> {
    let answer = read(folder).args(["rev-parse", "--verify", "--quiet", revision]).output()?;
    Ok(String::from_utf8_lossy(&answer.stdout).trim_end().parse().ok())
}

pub fn head(worktree: &Path) -> Result<CommitId> {
    head_by(read(worktree))
}

pub(super) fn head_by(git: Process) -> Result<CommitId> {
    Ok(git.args(["rev-parse", "--verify", "HEAD"]).text()?.trim_end().parse()?)
}
