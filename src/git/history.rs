//! Small questions about commits.

use std::path::Path;

use anyhow::{Result, bail};
use jiff::Timestamp;
use reconcilers::names::CommitId;

use super::{read, read_common};

pub fn is_ancestor(common_dir: &Path, older: &CommitId, newer: &CommitId) -> Result<bool> {
    let ask = ["merge-base", "--is-ancestor", older.as_str(), newer.as_str()];
    let answer = read_common(common_dir).args(ask).output()?;
    match answer.status.code() {
        Some(0) => Ok(true),
        Some(1) => Ok(false),
        _ => bail!("git: {}", String::from_utf8_lossy(&answer.stderr).trim()),
    }
}

/// For distinct commits, in their order.
pub fn commit_times(common_dir: &Path, commits: &[CommitId]) -> Result<Vec<Timestamp>> {
    let input: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
    let ask = ["rev-list", "--no-walk=unsorted", "--no-commit-header", "--format=%ct", "--stdin"];
    let times = read_common(common_dir).args(ask).input(input).text()?;
    times.lines().map(|seconds| Ok(Timestamp::from_second(seconds.parse()?)?)).collect()
}

pub fn head(worktree: &Path) -> Result<CommitId> {
    Ok(read(worktree).args(["rev-parse", "--verify", "HEAD"]).text()?.trim_end().parse()?)
}
