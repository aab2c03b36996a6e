//! Whether a worktree is clean. Nothing here writes, not even to the index.

mod index;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reconcilers::facts::{Obstacle, ObstacleClass};

use super::admin::{self, git_dir};
use crate::sys::files::{exists, list};
use crate::sys::process::Process;

/// Overrides the settings that let git overlook an edit.
const THOROUGH: [&str; 4] = [
    "core.checkStat=default",
    "core.trustctime=true",
    "core.ignoreStat=false",
    "core.untrackedCache=false",
];

/// All work in a worktree that no commit holds.
pub fn uncommitted(common_dir: &Path, worktree: &Path) -> Result<Vec<Obstacle>> {
    let git_dir = admin::of_checkout(common_dir, worktree)?;
    Ok(Checkout { git_dir: &git_dir, top: worktree }.changes()?.obstacles)
}

/// Each untracked file in one folder of a worktree.
pub fn untracked(worktree: &Path, folder: &str) -> Result<Vec<Obstacle>> {
    let listing = super::read(worktree)
        .args(["ls-files", "-z", "--others", "--exclude-standard", "--", folder])
        .stdout()?;
    Ok(records(&listing).map(|name| at(ObstacleClass::Untracked, path(name))).collect())
}

/// Files and the git directory to judge them by. The two need not point to each other.
#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    pub git_dir: &'a Path,
    pub top: &'a Path,
}

/// The uncommitted work in a checkout, and its submodules.
#[derive(Default)]
pub struct Changes {
    pub obstacles: Vec<Obstacle>,
    /// The path and git directory of each checked-out submodule, at any depth.
    pub submodules: Vec<(PathBuf, PathBuf)>,
}

impl Checkout<'_> {
    pub fn changes(self) -> Result<Changes> {
        let mut changes = Changes { obstacles: operations(self.git_dir)?, ..Changes::default() };
        let mut head = None;
        // Submodules are examined separately below, so that their own settings cannot hide an edit.
        let status = self.status(["--branch", "--no-ahead-behind", "--ignore-submodules=dirty"])?;
        for record in records(&status) {
            if let Some(hex) = record.strip_prefix(b"# branch.oid ") {
                head = gix_hash::ObjectId::from_hex(hex).ok();
            } else if !record.starts_with(b"#") {
                changes.obstacles.push(change(record).context("cannot parse `git status`")?);
            }
        }
        let entries = index::beyond_status(self, head)?;
        let hidden = index::hidden_edits(self, &entries)?;
        changes.obstacles.extend(hidden.iter().map(|path| at(ObstacleClass::HiddenEdit, path)));
        for entry in entries.iter().filter(|entry| entry.is_submodule()) {
            self.enter_submodule(&entry.path, &mut changes)?;
        }
        changes.obstacles.sort();
        changes.obstacles.dedup();
        Ok(changes)
    }

    /// The outermost paths that hold nothing but ignored files.
    pub fn ignored(self) -> Result<Vec<PathBuf>> {
        let status = self.status(["--ignored=traditional", "--ignore-submodules=all"])?;
        let ignored = records(&status).filter_map(|record| record.strip_prefix(b"! "));
        Ok(ignored.map(|name| path(name).components().collect()).collect())
    }

    fn enter_submodule(self, path: &Path, changes: &mut Changes) -> Result<()> {
        let top = self.top.join(path);
        if top.is_symlink() || !top.is_dir() {
            return Ok(());
        }
        let is_dirty = match git_dir(&top)? {
            // git does not look into the folder of a submodule that is not checked out.
            None => !list(&top)?.is_empty(),
            Some(git_dir) => {
                let inner = Checkout { git_dir: &git_dir, top: &top }.changes()?;
                let deeper = inner.submodules.into_iter().map(|(sub, dir)| (path.join(sub), dir));
                changes.submodules.extend(deeper.chain([(path.to_owned(), git_dir)]));
                !inner.obstacles.is_empty()
            }
        };
        changes.obstacles.extend(is_dirty.then(|| at(ObstacleClass::Submodule, path)));
        Ok(())
    }

    fn status<const N: usize>(self, options: [&str; N]) -> Result<Vec<u8>> {
        let status = ["status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=normal"];
        let git = self.git().args(THOROUGH.iter().flat_map(|setting| ["-c", setting]));
        // Starting git's threads costs more than they save, up to some ten thousand files.
        let is_small =
            self.git_dir.join("index").metadata().is_ok_and(|index| index.len() < 1 << 20);
        let git = if is_small { git.args(["-c", "core.preloadIndex=false"]) } else { git };
        let output = git.args(status).args(options).output()?;
        let said = output.said();
        // git only warns of a file or folder that it may not read, and then counts it as clean.
        let mut denied = said.lines().filter(|line| line.ends_with("Permission denied"));
        let is_partial = denied.any(|line| !line.contains("unable to access"));
        ensure!(output.status.success() && !is_partial, "git status: {said}");
        Ok(output.stdout)
    }

    fn git(self) -> Process {
        super::read(self.top).arg("--git-dir").arg(self.git_dir).arg("--work-tree=.")
    }
}

/// One record of `git status --porcelain=v2 --no-renames`.
fn change(record: &[u8]) -> Option<Obstacle> {
    let (class, fields) = match record.first()? {
        b'?' => (ObstacleClass::Untracked, 2),
        b'1' if record.get(5) == Some(&b'S') => (ObstacleClass::Submodule, 9),
        b'1' => (ObstacleClass::Modified, 9),
        b'u' => (ObstacleClass::Modified, 11),
        _ => return None,
    };
    Some(at(class, path(record.splitn(fields, |&byte| byte == b' ').nth(fields - 1)?)))
}

/// The operations that are paused in a git directory.
pub fn operations(git_dir: &Path) -> Result<Vec<Obstacle>> {
    const MARKS: [(&str, &str); 8] = [
        ("rebase-merge", "rebase"),
        ("rebase-apply/rebasing", "rebase"),
        ("rebase-apply/applying", "am"),
        ("MERGE_HEAD", "merge"),
        ("BISECT_START", "bisect"),
        ("sequencer", "series of cherry-picks or reverts"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
    ];
    // With reftable the last two are refs, not files. git echoes the names that it does not find.
    let mut missing_refs = None;
    if exists(&git_dir.join("reftable"))? {
        let ask = admin::read(git_dir).args(["cat-file", "--batch-check"]);
        missing_refs = Some(ask.input("CHERRY_PICK_HEAD\nREVERT_HEAD\n").text()?);
    }
    let mut paused = Vec::new();
    for (mark, name) in MARKS {
        let is_paused = match (&missing_refs, mark) {
            (Some(missing), "CHERRY_PICK_HEAD" | "REVERT_HEAD") => !missing.contains(mark),
            _ => exists(&git_dir.join(mark))?,
        };
        if is_paused {
            paused.push(Obstacle { class: ObstacleClass::Operation, name: name.into() });
        }
    }
    Ok(paused)
}

/// An obstacle of this class at `path`.
pub fn at(class: ObstacleClass, path: &Path) -> Obstacle {
    Obstacle { class, name: path.to_string_lossy().into_owned() }
}

/// Splits the output of a `-z` option.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
