//! Which project a folder belongs to.
//!
//! A project's key is first made from its path, and then kept in a file in its git directory. So
//! the key survives a move, and the path and the inodes in that file tell a move from a copy.

mod keys;
mod relocation;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::Repository;
use reconcilers::names::{RepoKey, WorkspaceId};
use serde::{Deserialize, Serialize};

use crate::adapters::git;
use crate::adapters::git::admin::{is_git_dir, stated_git_dir};
use crate::adapters::git::refs::Refs;
use crate::sys::error::refuse;
use crate::sys::files::{Durability, read_json, read_text, real_path, write_atomic};

pub use keys::{child_id, mesh_id};
pub use relocation::follow;

const IDENTITY_FILE: &str = "hiveform.json";

/// A repository with all of its worktrees, as seen from one folder inside it.
#[derive(Debug, Clone)]
pub struct Project {
    pub key: RepoKey,
    /// The git directory that the worktrees share.
    pub common_dir: PathBuf,
    /// The top of the worktree that the folder is in, or the git directory of a bare repository.
    pub top: PathBuf,
    /// Whether `top` is a linked worktree.
    pub linked: bool,
    primary_id: WorkspaceId,
    /// None until hiveform first writes something for this repository.
    noted: Option<Identity>,
}

/// The content of the identity file. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Identity {
    key: RepoKey,
    primary_id: WorkspaceId,
    common_dir: PathBuf,
    primary: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    inodes: Option<Inodes>,
}

/// The device and the inode of two folders. A rename keeps them, and a copy gets new ones.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Inodes {
    git_dir: (u64, u64),
    /// That of the folder above the repository tells whether this is still the same disk.
    above: (u64, u64),
}

impl Inodes {
    /// Those of `git_dir`, and of the folder above the repository whose git directory was `noted`.
    fn of(git_dir: &Path, noted: &Path) -> Option<Self> {
        let inode = |folder: &Path| folder.metadata().ok().map(|it| (it.dev(), it.ino()));
        Some(Self { git_dir: inode(git_dir)?, above: inode(noted.parent()?.parent()?)? })
    }

    /// Whether this is another folder than `noted`, on a disk where a move would have kept it.
    fn is_copy_of(self, noted: Self) -> bool {
        self.above == noted.above && self.git_dir.0 == noted.git_dir.0 && self != noted
    }
}

impl Identity {
    /// None for a copy.
    fn of(common_dir: &Path) -> Result<Option<Self>> {
        let read = |folder: &Path| read_json::<Self>(&folder.join(IDENTITY_FILE));
        let own = read(common_dir).map_err(|error| {
            refuse(format!("{error:#}"), "restore it; if the repository has never moved, delete it")
        })?;
        let is_copy = |own: &Self| {
            let inodes = Inodes::of(common_dir, &own.common_dir).zip(own.inodes);
            inodes.is_some_and(|(now, noted)| now.is_copy_of(noted))
                || matches!(read(&own.common_dir), Ok(Some(original)) if original.key == own.key)
        };
        Ok(own.filter(|own| real_path(&own.common_dir) == common_dir || !is_copy(own)))
    }
}

impl Project {
    /// Reads `.git` entries and runs git only to tell a submodule from a nested clone, so that
    /// commands on an agent's hot path start no process.
    pub fn containing(folder: &Path) -> Result<Self> {
        let mut project = Self::nearest(&real_path(folder))?.ok_or_else(|| {
            refuse(
                format!("{} is not inside a git repository", folder.display()),
                "run hiveform in a checkout of your project, or name one with `-C DIR`",
            )
        })?;
        while let Some(superproject) = project.superproject() {
            project = superproject;
        }
        Ok(project)
    }

    /// The Primary's id in the mesh.
    pub fn primary_id(&self) -> WorkspaceId {
        self.primary_id.clone()
    }

    pub fn refs(&self) -> Result<Refs> {
        Refs::open(&self.common_dir)
    }

    /// Whether `top` is the Primary.
    pub fn is_primary(&self) -> bool {
        let in_bare = || git::repository::bare_primary(&self.common_dir, self.noted_primary());
        !self.linked
            || git::admin::is_bare(&self.common_dir) && in_bare().as_ref() == Some(&self.top)
    }

    /// Observes the repository's worktrees, branches and remotes, and whether it has moved.
    pub fn repository(&self) -> Result<Repository> {
        if let Some(path) = [&self.common_dir, &self.top].iter().find(|it| it.to_str().is_none()) {
            let cause = format!("the path {} is not UTF-8", path.display());
            return Err(refuse(cause, "rename the folder"));
        }
        let main_checkout = (!self.linked).then_some(&*self.top);
        let mut repository =
            git::repository::observe(&self.common_dir, main_checkout, self.noted_primary())?;
        // An apply finishes a move while it runs, so the file is read again.
        if let Some(before) =
            self.has_moved().then(|| Identity::of(&self.common_dir)).transpose()?.flatten()
            && before.common_dir != self.common_dir
        {
            repository.relocation =
                Some(relocation::find(&before.common_dir, &before.primary, &self.common_dir)?);
        }
        Ok(repository)
    }

    /// Whether the identity file names another path than the present one.
    pub fn has_moved(&self) -> bool {
        self.noted.as_ref().is_some_and(|it| it.common_dir != self.common_dir)
    }

    /// Whether the repository has an identity file of its own.
    pub fn is_noted(&self) -> bool {
        self.noted.is_some()
    }

    /// Writes the identity file. After a move, only the action that finishes the move may do so.
    pub fn note(&self, primary: &Path) -> Result<()> {
        let identity = Identity {
            key: self.key.clone(),
            primary_id: self.primary_id(),
            common_dir: self.common_dir.clone(),
            primary: primary.to_owned(),
            inodes: Inodes::of(&self.common_dir, &self.common_dir),
        };
        if self.noted.as_ref() == Some(&identity) {
            return Ok(());
        }
        let file = self.common_dir.join(IDENTITY_FILE);
        write_atomic(&file, serde_json::to_vec(&identity)?, Durability::Synced)
    }

    /// Starts afresh, because it is a copy that was made before the original moved.
    pub fn forget_identity(&mut self) {
        (self.key, self.primary_id) =
            (keys::repo_key(&self.common_dir), keys::primary_id(&self.common_dir));
        self.noted = None;
    }

    /// Switches to different keys, because a repository that has moved away from this path still
    /// uses the usual ones.
    pub fn give_way(&mut self) {
        let elsewhere = self.common_dir.join(self.key.as_str()).join(".git");
        self.primary_id = keys::primary_id(&elsewhere);
        self.key = keys::repo_key(&self.common_dir.with_added_extension(self.key.as_str()));
    }

    /// The Primary as it was last noted, which takes no git to find.
    pub fn noted_primary(&self) -> Option<&Path> {
        self.noted.as_ref().map(|it| &*it.primary)
    }

    fn nearest(folder: &Path) -> Result<Option<Self>> {
        for top in folder.ancestors() {
            let Some(git_dir) = stated_git_dir(top)? else {
                if !top.ends_with(".git") && is_git_dir(top) {
                    return Self::new(top.to_owned(), top, false).map(Some);
                }
                continue;
            };
            let shared = read_text(&git_dir.join("commondir"))?;
            let common_dir = git_dir.join(shared.as_deref().map_or("", str::trim_end));
            if shared.is_none() && !git_dir.exists() {
                let cause = format!(
                    "{} belongs to a repository that is no longer at {}",
                    top.display(),
                    git_dir.display()
                );
                return Err(refuse(
                    cause,
                    "if that was moved, run `hiveform apply --confirm` in it",
                ));
            }
            return Self::new(real_path(&common_dir), top, shared.is_some()).map(Some);
        }
        Ok(None)
    }

    fn new(common_dir: PathBuf, top: &Path, linked: bool) -> Result<Self> {
        let noted = Identity::of(&common_dir)?;
        let (key, primary_id) = match &noted {
            Some(noted) => (noted.key.clone(), noted.primary_id.clone()),
            None => (keys::repo_key(&common_dir), keys::primary_id(&common_dir)),
        };
        Ok(Self { key, primary_id, common_dir, top: top.to_owned(), linked, noted })
    }

    fn superproject(&self) -> Option<Self> {
        let outer = Self::nearest(self.top.parent()?).ok()??;
        if outer.common_dir == self.common_dir {
            return None;
        }
        let ask = git::read(&self.top).args(["rev-parse", "--show-superproject-working-tree"]);
        (!ask.stdout().ok()?.is_empty()).then_some(outer)
    }
}
