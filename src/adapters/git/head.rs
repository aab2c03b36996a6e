//! A worktree's HEAD, read from git's files. Only a reftable makes this run git.

use std::path::Path;

use reconcilers::names::{Branch, CommitId};

use super::admin::stated_git_dir;
use super::{history, read_common};
use crate::sys::files::read_text;

/// What the file `HEAD` holds.
pub enum Head {
    /// The full name of a ref.
    On(String),
    Detached(CommitId),
    /// A placeholder.
    InReftable,
}

impl Head {
    pub fn read(git_dir: &Path) -> Option<Self> {
        let text = read_text(&git_dir.join("HEAD")).ok()??;
        match text.trim_ascii_end().strip_prefix("ref: ") {
            Some("refs/heads/.invalid") => Some(Self::InReftable),
            Some(name) => Some(Self::On(name.to_owned())),
            None => text.trim_ascii_end().parse().ok().map(Self::Detached),
        }
    }
}

pub fn commit(common_dir: &Path, git_dir: &Path) -> Option<CommitId> {
    let name = match Head::read(git_dir)? {
        Head::On(name) => name,
        Head::Detached(commit) => return Some(commit),
        Head::InReftable => return history::head_by(read_common(git_dir)).ok(),
    };
    if let Some(loose) = read_text(&common_dir.join(&name)).ok()? {
        return loose.trim_end().parse().ok();
    }
    let packed = read_text(&common_dir.join("packed-refs")).ok()??;
    packed.lines().find_map(|line| line.strip_suffix(&name)?.strip_suffix(' '))?.parse().ok()
}

/// The branch of a worktree, or of a bare repository's HEAD.
pub fn branch_of(worktree: &Path) -> Option<Branch> {
    let admin = stated_git_dir(worktree).ok()?.unwrap_or_else(|| worktree.to_owned());
    match Head::read(&admin)? {
        Head::On(name) => local_branch(&name),
        Head::Detached(_) => branch_left(worktree),
        Head::InReftable => {
            let ask = read_common(&admin).args(["symbolic-ref", "--quiet", "HEAD"]);
            local_branch(ask.text().ok()?.trim_ascii_end())
        }
    }
}

pub fn local_branch(reference: &str) -> Option<Branch> {
    reference.strip_prefix("refs/heads/")?.parse().ok()
}

/// The branch that a paused rebase or bisect will return to, or that a checkout last left.
pub fn branch_left(worktree: &Path) -> Option<Branch> {
    let admin = stated_git_dir(worktree).ok()??;
    let read = |name| read_text(&admin.join(name)).ok()?;
    if let Some(rebased) = read("rebase-merge/head-name").or_else(|| read("rebase-apply/head-name"))
    {
        return local_branch(rebased.trim_end());
    }
    let log = read("logs/HEAD")?;
    let moves = log
        .lines()
        .rev()
        .filter_map(|line| line.split_once("\tcheckout: moving from ")?.1.split_once(' '));
    let mut left = moves.map(|(from, _)| from);
    left.find(|from| from.parse::<CommitId>().is_err())?.parse().ok()
}
