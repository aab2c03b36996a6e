//! Whether a branch's work is in its source.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::names::{Branch, CommitId, RemoteName};

/// Everything that a verdict depends on, apart from the repository's objects and reflogs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct MergeQuestion {
    pub branch: Branch,
    pub tip: CommitId,
    /// Its folder, whose reflog shows the commits that were made there on other branches.
    pub worktree: Option<PathBuf>,
    /// The remote whose copy of the source decides.
    pub remote: Option<RemoteName>,
    /// The branch's tip on that remote. It counts as the work only if it descends from `tip`.
    pub remote_tip: Option<CommitId>,
    pub source_branch: Branch,
    /// The copy of the source that decides: the remote's, or the local one without a remote.
    pub source: CommitId,
    /// The local copy, when it does not decide and differs from `source`.
    pub local_source: Option<CommitId>,
    /// The ledger's fork commit.
    pub fork: Option<CommitId>,
    /// The newest commit that the ledger knows to be the branch's own work.
    pub own_work: Option<CommitId>,
    /// The commit that the `done` gate is stamped with.
    pub done_at: Option<CommitId>,
    /// Whether the branch has ever had a workspace. If not, a workspace that is made for it will
    /// own its commits.
    pub has_workspace: bool,
}

/// What has become of a branch's work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It has no work of its own.
    NotStarted,
    /// The source lacks some of its work.
    NotMerged,
    /// The source has work that the branch has since taken back.
    Withdrawn,
    Merged(Proof),
    /// In the local source, but not in the remote's.
    MergedLocally(Proof),
    /// It was merged, and the commit `by` undid all of it.
    Reverted {
        merged: Proof,
        by: CommitId,
    },
}

/// How and where the work reached the source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Proof {
    pub kind: ProofKind,
    /// The first commit of the source that holds all of the work.
    pub commit: CommitId,
}

/// The way in which work was merged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofKind {
    /// The branch's commits are in the source's history.
    Ancestry,
    /// One commit of the source brought all of the branch's changes.
    Squash,
    /// Several commits of the source did.
    Rebase,
    /// The forge merged a pull request that was at the branch's tip.
    PullRequest,
    /// A commit of the source names the task in its trailers.
    Trailer,
    /// A person said so, with `merged_as`.
    Stated,
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            ProofKind::Ancestry => "ancestry",
            ProofKind::Squash => "squash",
            ProofKind::Rebase => "rebase",
            ProofKind::PullRequest => "pull request",
            ProofKind::Trailer => "its trailer",
            ProofKind::Stated => "`merged_as`",
        };
        write!(f, "by {kind} at {}", self.commit.short())
    }
}
