//! What git says about the project.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::names::{Branch, CommitId, RemoteName};

/// A git repository, with its worktrees, branches and remotes.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Repository {
    /// What `{repo}` stands for.
    pub name: String,
    /// The main checkout. In a bare repository, the worktree of its HEAD branch, or else its own folder.
    pub primary: PathBuf,
    pub primary_branch: Option<Branch>,
    /// Every worktree but the Primary.
    pub children: Vec<Worktree>,
    pub branches: BTreeMap<Branch, CommitId>,
    pub remotes: BTreeMap<RemoteName, RemoteRefs>,
    /// Where `git push` sends a new branch: `remote.pushDefault`, else `origin`.
    pub push_remote: Option<RemoteName>,
    /// The admin folders of worktrees that belong to the repository that this is a copy of.
    pub foreign: Vec<PathBuf>,
    /// Set if the repository has moved, until an apply has updated the records.
    pub relocation: Option<Relocation>,
}

/// A move of the repository's folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Relocation {
    pub from: PathBuf,
    pub to: PathBuf,
    /// The old and the present path of each worktree that was found, the Primary among them.
    #[serde(skip)]
    pub worktrees: Vec<(PathBuf, PathBuf)>,
}

/// A remote as of the last fetch.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RemoteRefs {
    pub head: Option<Branch>,
    pub branches: BTreeMap<Branch, CommitId>,
    /// The branches that the remote once had.
    pub former: BTreeSet<Branch>,
}

/// One checkout of the repository.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Worktree {
    pub path: PathBuf,
    /// None on a branch that has no commit yet.
    pub head: Option<CommitId>,
    /// The branch that is checked out, or that a detached HEAD left.
    pub branch: Option<Branch>,
    #[serde(default)]
    pub detached: bool,
    /// git lists it, but its directory is not there.
    #[serde(default)]
    pub gone: bool,
}

/// The settings files of other programs that hiveform can edit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConfigFile {
    /// `.devswarm/config.json` in the Primary.
    #[serde(rename = "devswarm")]
    DevSwarm,
    /// `~/.anti-hall/settings.json`.
    AntiHall,
}

impl fmt::Display for ConfigFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
