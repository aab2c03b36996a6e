//! The one reader of refs and of each worktree's HEAD.
//!
//! It reads them in-process, so that hooks start no git. `gix-ref` cannot read a reftable, so for
//! that layout git lists them, once.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use gix_ref::file::Store;
use reconcilers::names::{Branch, CommitId};

use super::admin::{own_setting, stated_git_dir};
use super::read_common;
use crate::sys::files::{exists, modified, read_text, real_path};

/// git follows no longer chain of symbolic refs.
const DEEPEST_LINK: usize = 5;

/// What a ref holds.
#[derive(Clone)]
pub enum Target {
    Commit(CommitId),
    /// The full name of another ref.
    Link(String),
}

/// What a worktree has checked out.
pub struct Head {
    /// None on a branch that has no commit yet.
    pub commit: Option<CommitId>,
    /// The branch that is checked out, or that a detached HEAD left.
    pub branch: Option<Branch>,
    pub is_detached: bool,
}

/// A repository's refs. Open it again for each observation, since a reftable is read only once.
pub enum Refs {
    Files(Box<Store>, gix_hash::Kind),
    Table { refs: BTreeMap<String, Target>, heads: HashMap<PathBuf, Target> },
}

impl Refs {
    pub fn open(common_dir: &Path) -> Result<Self> {
        if exists(&common_dir.join("reftable"))? {
            return Self::listed_by_git(common_dir);
        }

        let is_sha256 =
            own_setting(common_dir, "config", "objectformat").is_some_and(|it| it == "sha256");
        let hash = if is_sha256 { gix_hash::Kind::Sha256 } else { gix_hash::Kind::Sha1 };
        Ok(Self::Files(Store::at(common_dir.to_owned(), hash).into(), hash))
    }

    fn listed_by_git(common_dir: &Path) -> Result<Self> {
        let format = "--format=%(refname) %(objectname) %(symref)";
        let refs = read_common(common_dir).args(["for-each-ref", format]).started();
        let worktrees =
            read_common(common_dir).args(["worktree", "list", "--porcelain", "-z"]).text();
        let one_ref = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [name, commit, ""] => Some((name.to_owned(), Target::Commit(commit.parse().ok()?))),
            [name, _, link] => Some((name.to_owned(), Target::Link(link.to_owned()))),
            _ => None,
        };
        let refs = refs.text()?.lines().filter_map(one_ref).collect();
        let mut heads = HashMap::new();
        for (index, entry) in worktrees?.split_terminator("\0\0").enumerate() {
            let field = |name: &str| entry.split('\0').find_map(|line| line.strip_prefix(name));
            let link = match field("bare") {
                Some(_) => Some(read_common(common_dir).args(["symbolic-ref", "HEAD"]).text()?),
                None => field("branch ").map(String::from),
            };
            let commit = || Some(Target::Commit(field("HEAD ")?.parse().ok()?));
            let head = link.map(|name| Target::Link(name.trim_end().into())).or_else(commit);
            let top = real_path(Path::new(field("worktree ").unwrap_or_default()));
            heads.extend(head.map(|head| (if index == 0 { PathBuf::new() } else { top }, head)));
        }
        Ok(Self::Table { refs, heads })
    }

    /// The refs whose names start with `prefix`, without it. A damaged one is passed over, as git does.
    pub fn under(&self, prefix: &str) -> Result<Vec<(String, Target)>> {
        let all: Vec<_> = match self {
            Self::Table { refs, .. } => refs.clone().into_iter().collect(),
            Self::Files(store, _) => loop {
                let packed = modified(&store.packed_refs_path())?;
                let platform = store.iter().map_err(cannot_read)?;
                let found = platform.prefixed(prefix.try_into().map_err(cannot_read)?)?.flatten();
                let found = found.map(|it| (it.name.to_string(), target(it.target))).collect();
                // A `git gc` that packs refs meanwhile could hide some from this listing.
                if packed == modified(&store.packed_refs_path())? {
                    break found;
                }
            },
        };
        Ok(all
            .into_iter()
            .filter_map(|(name, it)| Some((name.strip_prefix(prefix)?.into(), it)))
            .collect())
    }

    /// The commit that the ref with this full name is at.
    pub fn commit(&self, name: &str) -> Result<Option<CommitId>> {
        self.peel(Target::Link(name.to_owned()))
    }

    /// Follows symbolic refs to the commit that they lead to.
    pub fn peel(&self, mut found: Target) -> Result<Option<CommitId>> {
        for _ in 0..=DEEPEST_LINK {
            let next = match (found, self) {
                (Target::Commit(commit), _) => return Ok(Some(commit)),
                (Target::Link(name), Self::Table { refs, .. }) => refs.get(&name).cloned(),
                (Target::Link(name), Self::Files(store, _)) => find(store, &name)?,
            };
            let Some(next) = next else { break };
            found = next;
        }
        Ok(None)
    }

    /// The HEAD of the worktree at `top`, whose git directory is `git_dir`.
    pub fn head_in(&self, git_dir: &Path, top: &Path) -> Result<Head> {
        let found = match self {
            Self::Files(_, hash) => find(&Store::at(git_dir.to_owned(), *hash), "HEAD")?,
            Self::Table { heads, .. } => {
                let is_linked = exists(&git_dir.join("commondir"))?;
                heads.get(if is_linked { top } else { Path::new("") }).cloned()
            }
        };
        let found = found.with_context(|| format!("{} has no HEAD", git_dir.display()))?;
        let (branch, is_detached) = match &found {
            Target::Link(name) => (local_branch(name), false),
            Target::Commit(_) => (branch_left(git_dir), true),
        };
        Ok(Head { commit: self.peel(found)?, branch, is_detached })
    }

    /// The HEAD of a worktree or a bare repository, if it can be read.
    pub fn head(&self, top: &Path) -> Option<Head> {
        self.head_in(&stated_git_dir(top).ok()?.unwrap_or_else(|| top.to_owned()), top).ok()
    }

    pub fn branch_of(&self, top: &Path) -> Option<Branch> {
        self.head(top)?.branch
    }
}

fn find(store: &Store, name: &str) -> Result<Option<Target>> {
    let found = store.try_find(name).map_err(cannot_read)?;
    // `try_find` also tries `refs/NAME`, `refs/tags/NAME` and the like.
    Ok(found.filter(|it| it.name.as_bstr() == name).map(|it| target(it.target)))
}

fn target(found: gix_ref::Target) -> Target {
    match found {
        gix_ref::Target::Object(id) => Target::Commit(id.to_string().parse().expect("a hash")),
        gix_ref::Target::Symbolic(name) => Target::Link(name.to_string()),
    }
}

fn cannot_read(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("cannot read git's refs: {cause}")
}

pub fn local_branch(reference: &str) -> Option<Branch> {
    reference.strip_prefix("refs/heads/")?.parse().ok()
}

/// The branch that a paused rebase or bisect will return to, or that a checkout last left.
fn branch_left(git_dir: &Path) -> Option<Branch> {
    let read = |name| read_text(&git_dir.join(name)).ok()?;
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
