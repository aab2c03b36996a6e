//! Giving a worktree its submodules from the Primary's objects, with no download.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use reconcilers::names::RemoteName;

use super::status::records;
use super::{admin, landing, read, write};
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

/// Whether anyone who clones can get `commit` of the submodule at `path`, which is declared with
/// `url`. A remote that does not answer is an error.
pub fn remote_has(
    worktree: &Path,
    remote: Option<&RemoteName>,
    path: &str,
    url: &str,
    commit: &str,
) -> Result<bool> {
    let mut url = url.to_owned();
    if url.starts_with("../") || url.starts_with("./") {
        // git counts it from the superproject's remote, or else from the superproject's folder.
        let mut base = match remote {
            Some(remote) => landing::push_url(worktree, remote)?,
            None => admin::git_dir(worktree)?
                .and_then(|it| Some(it.ancestors().nth(3)?.display().to_string()))
                .unwrap_or_default(),
        };
        let mut separator = '/';
        let mut rest = url.trim_start_matches("./");
        while let Some(below) = rest.strip_prefix("../") {
            let cut = base.trim_end_matches('/').rfind(['/', ':']).unwrap_or(0);
            separator = if base[cut..].starts_with(':') { ':' } else { '/' };
            base.truncate(cut);
            rest = below;
        }
        url = format!("{base}{separator}{rest}");
    }
    let scratch = tempfile::TempDir::with_prefix("hiveform-submodule-")?;
    let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
    write(scratch.path()).args(["init", "--quiet", "--bare", "--template=", format]).stdout()?;
    let git =
        || write(scratch.path()).env("GIT_TERMINAL_PROMPT", "0").timeout(Duration::from_mins(10));
    let fetch =
        ["fetch", "--quiet", "--no-tags", "--depth=1", "--filter=tree:0", "--", &url, commit];
    if git().args(fetch).output()?.status.success() {
        return Ok(true);
    }
    let answers = git().args(["ls-remote", "--", &url, "HEAD"]).stdout();
    answers
        .map(|_| false)
        .with_context(|| format!("cannot reach the remote of the submodule {path}"))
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
