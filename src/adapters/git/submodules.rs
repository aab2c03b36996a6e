//! Giving a worktree its submodules from the Primary's objects, with no download.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::status::records;
use super::{admin, read, write};
use crate::sys::copy::{copy_file, copy_tree, link_or_copy};
use crate::sys::files::exists;
use crate::sys::process::Process;
use crate::sys::remove;

/// Marks what a submodule's store had when it was copied, which is not the worktree's own work.
pub const COPIED_REFS: &str = "refs/hiveform/copied";

/// What belongs to the Primary's checkout of a submodule, and not to its repository.
const NOT_COPIED: [&str; 9] = [
    "index",
    "logs",
    "modules",
    "worktrees",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "rebase-merge",
    "rebase-apply",
    "BISECT_START",
];

/// A submodule that the Primary has checked out.
pub struct Submodule {
    name: PathBuf,
    pub path: PathBuf,
    /// The Primary's git directory of it.
    original: PathBuf,
}

/// The worktree's submodules that `primary` has checked out.
pub fn shared_with(primary: &Path, worktree: &Path) -> Result<Vec<Submodule>> {
    let mut shared = Vec::new();
    for (name, path) in declared(worktree)? {
        // A submodule that is gone, or outside a sparse checkout, has no folder.
        if worktree.join(&path).is_dir()
            && !worktree.join(&path).is_symlink()
            && let Some(original) =
                admin::git_dir(&primary.join(&path))?.filter(|it| admin::is_git_dir(it))
        {
            shared.push(Submodule { name, path, original });
        }
    }
    Ok(shared)
}

/// The name and path of each, without those that would lead out of their folders.
pub fn declared(worktree: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    if !exists(&worktree.join(".gitmodules"))? {
        return Ok(Vec::new());
    }
    let ask = ["config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$"];
    let listing = read(worktree).args(ask).output()?.stdout;
    let stays_inside = |path: &str| {
        !path.is_empty()
            && Path::new(path).components().all(|it| matches!(it, Component::Normal(_)))
    };
    let entry = |record: &[u8]| {
        let (key, path) = str::from_utf8(record).ok()?.split_once('\n')?;
        let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
        (stays_inside(name) && stays_inside(path)).then(|| (name.into(), path.into()))
    };
    Ok(records(&listing).filter_map(entry).collect())
}

impl Submodule {
    /// Gives the worktree a store for it, and returns the command that checks it out. git asks the
    /// submodule's remote only for a commit that the Primary lacks.
    pub fn prepare(&self, worktree: &Path, may_discard: bool) -> Result<Process> {
        let git_dir = admin::git_dir(worktree)?.context("the worktree has no .git file")?;
        let store = git_dir.join("modules").join(&self.name);
        if !exists(&store)? {
            self.copy_store(&git_dir.join("hiveform-copying"), &store)
                .with_context(|| format!("cannot copy the submodule {}", self.path.display()))?;
        }
        // git writes the index last, so without one there is no checkout to keep.
        let force = (may_discard || !exists(&store.join("index"))?).then_some("--force");
        force.map(|_| remove::file(&store.join("index.lock"))).transpose()?;
        let update = write(worktree).args([
            "--literal-pathspecs",
            "submodule",
            "update",
            "--init",
            "--checkout",
        ]);
        Ok(update.args(force).arg("--").arg(&self.path))
    }

    /// The store appears whole or not at all.
    fn copy_store(&self, staged: &Path, store: &Path) -> Result<()> {
        remove::tree(staged)?;
        let is_wanted = |inner: &Path| {
            !NOT_COPIED.iter().any(|name| inner == Path::new(name))
                && inner.extension().is_none_or(|it| it != "lock")
        };
        // Objects never change, so the two stores can share their files.
        copy_tree(&self.original, staged, is_wanted, |from, to| {
            if to.iter().rev().take(4).any(|part| part == "objects") {
                link_or_copy(from, to)
            } else {
                copy_file(from, to)
            }
        })?;
        let git = || {
            write(staged).args(["--git-dir=.", "--work-tree=.", "-c", "core.hooksPath=/dev/null"])
        };
        git().args(["config", "--unset", "core.worktree"]).output()?;
        let tips = git()
            .args([
                "rev-list",
                "--no-walk",
                "--ignore-missing",
                "HEAD",
                "--branches",
                "refs/stash",
                "--",
            ])
            .text()?;
        let marks = tips.lines().map(|tip| format!("update {COPIED_REFS}/{tip} {tip}\n"));
        git().args(["update-ref", "--stdin"]).input(marks.collect::<String>()).stdout()?;
        fs::create_dir_all(store.parent().context("a store is in a folder")?)?;
        Ok(fs::rename(staged, store)?)
    }
}
