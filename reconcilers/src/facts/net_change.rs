//! What git is asked about a workspace's work, and what it answers.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Landing, TaskLanding};
use crate::names::{Branch, ChangeDigest, CommitId, GateName, RemoteName};
use crate::text::count;

/// From one commit to a later one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// The commit before the first.
    pub from: CommitId,
    /// The last commit.
    pub to: CommitId,
}

/// Asks how a branch came by its commits.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HistoryQuestion {
    /// The source's tip.
    pub source: CommitId,
    /// The source, and then those that the workspace had before.
    pub source_branches: Vec<Branch>,
    /// The remote whose copy of the source decides.
    pub remote: Option<RemoteName>,
    /// The workspace's branch.
    pub branch: Branch,
    /// Its folder.
    pub worktree: PathBuf,
    /// The branch's tip.
    pub head: CommitId,
    /// The commit that it was made from.
    pub fork: Option<CommitId>,
    /// Its landings that are in the source, oldest first.
    pub landings: Vec<Landing>,
}

/// How a branch came by its commits.
#[derive(Debug, Clone, Default)]
pub struct BranchHistory {
    /// Where it meets the source. There is none for unrelated histories.
    pub bases: Vec<CommitId>,
    /// Its commits that the source lacks, oldest first.
    pub commits: Vec<BranchCommit>,
    /// How many commits of the source it lacks.
    pub behind: usize,
    /// Work from elsewhere that the source lacks.
    pub borrowed: Vec<Borrowed>,
    /// The commits of the source that it has taken in since it forked.
    pub taken_in: Vec<TakenIn>,
    /// What has become of its last landing.
    pub landed: Option<LandedBefore>,
}

/// A commit of a branch.
#[derive(Debug, Clone)]
pub struct BranchCommit {
    /// Its name.
    pub id: CommitId,
    /// Its parents' names.
    pub parents: Vec<CommitId>,
    /// Whether it was made on this branch or in its worktree.
    pub is_made_here: bool,
}

/// Commits from elsewhere, whose work a branch may hold.
#[derive(Debug, Clone)]
pub struct Borrowed {
    /// Where they come from.
    pub origin: Origin,
    /// The commits.
    pub work: Span,
    /// Whether the branch has these very commits. If not, it may still have a copy of their work.
    pub is_in_history: bool,
}

/// Where borrowed commits come from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The source had them before a forced push, or another copy of the source has them.
    Source,
    /// The workspace was made from them.
    Fork,
    /// They were made on this branch.
    Branch(Branch),
    /// They were made in this worktree.
    Worktree(PathBuf),
}

/// A commit of the source that a branch has taken in.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TakenIn {
    /// From its first parent to it.
    pub work: Span,
    /// Whether it landed this branch's own work.
    pub is_own: bool,
    /// Whether the branch was reset across it, which need not have touched any file.
    pub was_reset: bool,
    /// The merge that brought it, from that merge's first parent.
    pub merged_by: Option<Span>,
    /// The rebase that brought it, from the branch's tip before.
    pub rebased_by: Option<Span>,
}

/// How a branch stands to its last landing.
#[derive(Debug, Clone)]
pub struct LandedBefore {
    /// All of its work at that time.
    pub work: Span,
    /// Whether it now has neither the commit that it was at nor the landing's commit.
    pub is_rewritten: bool,
    /// Whether a reset has taken it off that commit.
    pub was_reset: bool,
    /// The commit of the source that undid all of the work.
    pub reverted_by: Option<CommitId>,
    /// Whether the branch has that commit.
    pub has_revert: bool,
}

/// Asks what merging a branch would change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChangeQuestion {
    /// The source's tip.
    pub source: CommitId,
    /// The branch's tip.
    pub head: CommitId,
    /// Each commit that has landed, with the commit of the source that holds it. The merge takes
    /// the first for a parent of the second, so what a squash has landed does not land again.
    pub landed: Vec<(CommitId, CommitId)>,
    /// Other workspaces' commits that will be in the source by the time that this lands.
    pub awaited: Vec<CommitId>,
    /// Landed work of which the branch is a new version.
    pub superseded: Option<Span>,
    /// Landings to take back, newest first. If there are any, that is all of the work.
    pub reverses: Vec<TaskLanding>,
    /// Work that the change is not to take out.
    pub to_keep: Vec<TakenIn>,
    /// Work that the change is not to bring in.
    pub to_leave_out: Vec<Span>,
    /// The commits that are published as they are, and not just by their sum.
    pub published: Vec<CommitId>,
    /// `setup.env_file`, which may hold credentials.
    pub env_file: Option<String>,
    /// The Primary's ignored files and folders, of which `setup.include` gives the branch a copy.
    pub included: Vec<PathBuf>,
}

/// What would land: the difference between the source and the merge result.
#[derive(Debug, Clone, PartialEq)]
pub struct NetChange {
    /// The files that conflict. If there are any, the rest describes the branch's work by itself.
    pub conflicts: Vec<String>,
    /// The files that it changes.
    pub files: Vec<ChangedFile>,
    /// Its size.
    pub size: DiffSize,
    /// Stands for the lines that it adds and removes, wherever in their files they are.
    pub digest: ChangeDigest,
    /// Stands for those lines and the ones around them.
    pub digest_in_context: ChangeDigest,
    /// A hash of each line that it adds or removes, with that line's file, in order.
    pub lines: Vec<u64>,
    /// Whether a plain `git merge` gives the same result.
    pub is_plain_merge: bool,
    /// Whether a plain `git merge` would change nothing, although this does.
    pub is_missed_by_plain_merge: bool,
    /// Files in which the merge drops an edit of the branch's, or makes one of its own.
    pub incomplete: Vec<String>,
    /// Files that gain a conflict marker.
    pub markers: Vec<String>,
    /// Links to a repository that is no submodule.
    pub nested_repositories: Vec<String>,
    /// Symbolic links that now lead out of the repository.
    pub outside_links: Vec<String>,
    /// Those of the question's `included` that it commits.
    pub included: Vec<String>,
    /// The files, or commits, that gain a known credential.
    pub credentials: Vec<String>,
    /// What it takes out of each of the question's `to_keep`.
    pub taken_out: Vec<TakenOut>,
    /// The files of each of the question's `to_leave_out` whose work it brings in.
    pub brought_in: Vec<Vec<String>>,
}

/// A file that a change adds, edits or deletes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChangedFile {
    /// Its path from the top of the repository.
    pub path: String,
    /// Whether the source has it.
    pub existed: bool,
    /// The name of its new content. A deleted file has none.
    pub content: Option<String>,
    /// Whether it is a submodule, whose content is a commit.
    pub is_submodule: bool,
    /// Whether the change to it may make the checks ask for less, by its name and its text.
    pub affects_checks: bool,
    /// Where its lines change. None unless it is a file of text that stays one, with the same mode.
    pub edits: Option<LineEdits>,
}

/// The places at which a text is edited.
#[derive(Debug, Clone, PartialEq)]
pub struct LineEdits {
    /// The name of the content that is edited. A new file has none.
    pub before: Option<String>,
    /// The old lines that each edit replaces, in order, with a hash of what replaces them.
    pub places: Vec<(Range<usize>, u64)>,
}

/// What a change takes out of some earlier work.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TakenOut {
    /// The files that lose all that the work did to them.
    pub files: Vec<String>,
    /// Whether nothing of the work is left.
    pub is_all: bool,
    /// Whether the branch took the work in without its files ever having it.
    pub is_blind: bool,
    /// The files that a merge or a rebase left as the branch had them, so that most of the work there is lost.
    pub overwritten: Vec<String>,
}

/// What a person has said of a workspace's work. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// The last approval.
    pub approval: Option<Approval>,
    /// The last few rejections.
    pub rejections: Vec<Rejection>,
    /// The task's own checks that passed on the source alone, and so proved nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proved_nothing: Vec<GateName>,
}

/// The change that a person approved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// The branch's tip at the time.
    pub head: CommitId,
    /// Its [`NetChange::digest`].
    pub digest: ChangeDigest,
    /// Its [`NetChange::digest_in_context`].
    pub digest_in_context: ChangeDigest,
    /// What was held against it, and what the person decided to allow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrules: Vec<String>,
}

/// The change that a person rejected.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    /// Its [`NetChange::digest`].
    pub digest: ChangeDigest,
    /// The first of its [`NetChange::lines`], by which it is recognised inside other work.
    pub lines: Vec<u64>,
}

/// A workspace beside its source.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Comparison {
    /// How many of its commits are still to land.
    pub ahead: usize,
    /// How many commits of the source it lacks.
    pub behind: usize,
    /// The size of its work.
    pub diff: DiffSize,
}

/// The size of a diff.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct DiffSize {
    /// How many files it changes. A rename counts as two.
    pub files: usize,
    /// How many lines it adds.
    pub added: usize,
    /// How many lines it removes.
    pub removed: usize,
}

impl fmt::Display for DiffSize {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, +{} -{}", count(self.files, "file"), self.added, self.removed)
    }
}
