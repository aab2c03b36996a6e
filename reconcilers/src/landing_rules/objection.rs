//! The reasons for which work is sent back before any check runs.

use std::fmt;

use crate::names::{Branch, CommitId};
use crate::text::{quoted, some_of};

/// Something that keeps a change from landing as it is.
#[derive(Debug, Clone, PartialEq)]
pub enum Objection {
    /// These files conflict with the source.
    Conflict(Vec<String>),
    /// It shares no history with its source.
    Unrelated,
    /// It has commits up to `tip` that are not its own, and that are not going to land.
    NotOwn {
        /// The last of them.
        tip: CommitId,
        /// The workspace that made them, if one did.
        maker: Option<Branch>,
        /// How to tell its own commits from the others.
        own: OwnCommits,
    },
    /// It lacks the latest work of the workspace that it is stacked on.
    Behind {
        /// That workspace.
        parent: Branch,
        /// The commit that it is at.
        head: CommitId,
        /// What a merge would not mend, as after an amend of the parent.
        stale: Option<Box<Objection>>,
    },
    /// Its earlier work was reverted by this commit, and a merge would leave that work out.
    Reverted(CommitId),
    /// The source has work that the branch took back, and a merge would leave it there.
    Withdrawn,
    /// In these files, the merge would not carry over exactly the branch's edits.
    Incomplete(Vec<String>),
    /// Whoever merges it for hiveform would land something else.
    NotPlainMerge,
    /// These files are outside its `scope`.
    OutOfScope(Vec<String>),
    /// It undoes what this landed commit did to these files.
    TakesOut(CommitId, Vec<String>),
    /// These files have work that was taken out of the source, or that their workspace did not land.
    BringsBack(Option<Branch>, Vec<String>),
    /// These files have conflict markers.
    Markers(Vec<String>),
    /// These paths are links to nested repositories.
    NestedRepository(Vec<String>),
    /// These symbolic links lead out of the repository.
    OutsideLink(Vec<String>),
    /// It commits these copies of the Primary's ignored files.
    Included(Vec<String>),
    /// These files or commits hold a credential.
    Credential(Vec<String>),
    /// A person rejected it: as this workspace's work, or as that of the other.
    Rejected(Option<Branch>),
}

/// Which of a branch's commits are its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OwnCommits {
    /// All that come after this one, so a rebase keeps those that are made later too.
    Above(CommitId),
    /// These, oldest first.
    Listed(Vec<CommitId>),
}

impl Objection {
    /// All of them in one line.
    pub fn summary(all: &[Self]) -> String {
        Vec::from_iter(all.iter().map(Self::to_string)).join("; ")
    }

    /// Whether the change is clear, so that a person can decide to let it land.
    pub fn may_be_overruled(&self) -> bool {
        matches!(
            self,
            Self::TakesOut(..)
                | Self::BringsBack(..)
                | Self::Markers(_)
                | Self::OutsideLink(_)
                | Self::Included(_)
                | Self::Credential(_)
                | Self::Rejected(_)
        )
    }

    /// Whether merging the source into the branch is what it takes.
    pub fn needs_merge(&self) -> bool {
        matches!(
            self,
            Self::Conflict(_)
                | Self::Reverted(_)
                | Self::Withdrawn
                | Self::Incomplete(_)
                | Self::NotPlainMerge
        )
    }

    /// What its author is to do. `base` is what the work builds on, as git's commands name it.
    pub fn advice(&self, base: &str) -> String {
        let source = quoted(base);
        let merge = format!("Run `git merge {source}`");
        let words = |files: &[String]| Vec::from_iter(files.iter().take(20).map(quoted)).join(" ");
        match self {
            Self::Conflict(_) => format!("{merge}, resolve the conflicts and commit."),
            Self::Behind { stale: None, .. } => {
                format!("{merge}, resolve any conflicts, and see that your work still fits.")
            }
            Self::Behind { stale: Some(stale), .. } => {
                format!("It has replaced some of its commits. {}", stale.advice(base))
            }
            Self::Unrelated => format!("Run `git rebase {source}`."),
            Self::NotOwn { own: OwnCommits::Above(tip), .. } => {
                format!("Run `git rebase --onto {source} {}` to leave them out, and resolve any conflicts.", tip.short())
            }
            Self::NotOwn { own: OwnCommits::Listed(own), .. } => {
                let own = Vec::from_iter(own.iter().map(CommitId::short)).join(" ");
                let pick = if own.is_empty() { own } else { format!(" && git cherry-pick {own}") };
                format!(
                    "Run `git reset --keep {source} --{pick}` to leave them out. \
                     Cherry-pick any commit that you have made since, too."
                )
            }
            Self::Reverted(_) => format!("{merge}, bring back what is still wanted, and commit."),
            Self::Withdrawn | Self::Incomplete(_) | Self::NotPlainMerge => {
                format!("{merge}, see that the files are as you want them, and commit.")
            }
            Self::TakesOut(_, files) => format!(
                "If that is a mistake, as after a reset or a careless merge, run `git merge {source}` and `git checkout {source} -- {}`, \
                 redo your own edits to those files, and commit. If you mean it, change nothing, and a person decides.",
                words(files)
            ),
            Self::BringsBack(..) => {
                format!("Take that work out of your commits; `git diff {source}...` shows it.")
            }
            Self::OutOfScope(_) => "Leave those files as the source has them, and commit. If the task needs them, ask a person to widen its `scope`.".into(),
            Self::Markers(_) => "Resolve the conflicts there, and commit.".into(),
            Self::NestedRepository(paths) => format!(
                "Run `git rm --cached {}`. To add its files, remove its `.git` first.",
                words(paths)
            ),
            Self::OutsideLink(paths) => format!(
                "Run `git rm --cached {}`, add that to `.gitignore` with no slash at its end, and commit. \
                 If you mean it, change nothing, and a person decides.",
                words(paths)
            ),
            Self::Included(paths) => format!(
                "Run `git reset --soft $(git merge-base {source} HEAD) && git rm -rq --cached --ignore-unmatch {}`, \
                 see that `.gitignore` covers that, and commit.",
                words(paths)
            ),
            Self::Credential(_) => format!(
                "Read it from the environment instead, and rewrite your commits without it: \
                 `git reset --soft $(git merge-base {source} HEAD)`, edit and commit."
            ),
            Self::Rejected(None) => "Commit what the rejection asked for.".into(),
            Self::Rejected(Some(_)) => "Take that work out, and commit.".into(),
        }
    }
}

/// One line, which follows "your work did not land: ".
impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let named = |files: &[String]| some_of(files, 20);
        f.write_str(&match self {
            Self::Conflict(files) => format!("it conflicts with its source in {}", named(files)),
            Self::Unrelated => "it has no history in common with its source".into(),
            Self::NotOwn { tip, maker: Some(maker), .. } => format!(
                "it has commits of `{maker}`, up to {}, that are not going to land before it",
                tip.short()
            ),
            Self::NotOwn { tip, maker: None, .. } => format!(
                "it has commits, up to {}, that are neither its own nor in its source, which was \
                 rewritten or changed, or has not been pushed",
                tip.short()
            ),
            Self::Behind { parent, head, .. } => {
                format!("it is on `{parent}`, which has moved on to {}", head.short())
            }
            Self::Reverted(by) => {
                format!("{} reverted its earlier work, which a merge would leave out", by.short())
            }
            Self::Withdrawn => "its source still has work that this branch took back".into(),
            Self::Incomplete(files) => {
                format!("a merge would not carry over exactly its edits to {}", named(files))
            }
            Self::NotPlainMerge => {
                "part of its history has landed already, so a plain merge would get it wrong".into()
            }
            Self::TakesOut(commit, files) => {
                format!("it takes out the landed work of {}, in {}", commit.short(), named(files))
            }
            Self::BringsBack(None, files) => {
                format!("it brings back work that its source no longer has, in {}", named(files))
            }
            Self::BringsBack(Some(maker), files) => {
                format!("it holds work of `{maker}` that did not land, in {}", named(files))
            }
            Self::OutOfScope(files) => format!("it changes {}, outside its `scope`", named(files)),
            Self::Markers(files) => format!("it has conflict markers in {}", named(files)),
            Self::NestedRepository(paths) => {
                format!("it adds only a link to the nested repository {}", named(paths))
            }
            Self::OutsideLink(paths) => {
                format!(
                    "it has a link out of the repository in {}, which no clone can follow",
                    named(paths)
                )
            }
            Self::Included(paths) => {
                format!(
                    "it commits {}, which is private: `setup.include` copied it there",
                    named(paths)
                )
            }
            Self::Credential(places) => format!("it has a credential in {}", named(places)),
            Self::Rejected(None) => "a person rejected this very change".into(),
            Self::Rejected(Some(other)) => {
                format!("it holds the work of `{other}` that a person rejected")
            }
        })
    }
}
