//! A worktree's HEAD, read from git's files.

use std::path::Path;

use reconcilers::names::CommitId;

use crate::project::{Project, git_dir};
use crate::sys::files::read_text;

/// What the file `HEAD` points at where a reftable holds the real one.
pub(super) const REFTABLE_HEAD: &str = "refs/heads/.invalid";

/// Only a reftable makes it run git.
pub fn peek(project: &Project) -> Option<CommitId> {
    let read = |folder: &Path, name: &str| read_text(&folder.join(name)).ok()?;
    let head = read(&git_dir(&project.top).ok()??, "HEAD")?;
    let Some(name) = head.trim_end().strip_prefix("ref: ") else {
        return head.trim_end().parse().ok();
    };
    if name == REFTABLE_HEAD {
        let ask = super::read(&project.top).args(["rev-parse", "--verify", "HEAD"]);
        return ask.text().ok()?.trim_end().parse().ok();
    }
    if let Some(loose) = read(&project.common_dir, name) {
        return loose.trim_end().parse().ok();
    }
    let packed = read(&project.common_dir, "packed-refs")?;
    packed.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix(' '))?.parse().ok()
}
