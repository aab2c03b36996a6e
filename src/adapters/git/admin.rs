//! git's record of a linked worktree: its admin folder, `<common>/worktrees/<name>`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reconcilers::names::WorkspaceId;

use crate::sys::files::{Durability, exists, list, read_text, real_path, write_atomic};
use crate::sys::process::Process;
use crate::sys::resolver::Resolver;

const KEY_FILE: &str = "hiveform-key";

/// The git directory of the worktree at `top`, if it has a `.git` entry.
pub fn git_dir(top: &Path) -> Result<Option<PathBuf>> {
    Ok(stated_git_dir(top)?.map(|it| if it == top.join(".git") { it } else { real_path(&it) }))
}

pub fn is_git_dir(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

/// A setting that describes the repository's layout, which git takes from its own files alone.
pub(super) fn own_setting(common_dir: &Path, file: &str, name: &str) -> Option<String> {
    let text = read_text(&common_dir.join(file)).ok()??.to_lowercase();
    let mut settings = text.lines().rev().filter_map(|line| line.split_once('='));
    settings.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned())
}

pub fn is_bare(common_dir: &Path) -> bool {
    let setting = |file| own_setting(common_dir, file, "bare");
    setting("config.worktree").or_else(|| setting("config")).is_some_and(|it| it == "true")
}

/// The id that hiveform gave the worktree. git keeps this file through a move or a rename.
pub fn workspace_key(worktree: &Path) -> Option<WorkspaceId> {
    read_text(&stated_git_dir(worktree).ok()??.join(KEY_FILE)).ok()??.parse().ok()
}

/// A worktree keeps the first key that it is given.
pub fn set_workspace_key(worktree: &Path, id: &WorkspaceId) -> Result<()> {
    match stated_git_dir(worktree)? {
        Some(admin) if exists(&admin.join("commondir"))? && !exists(&admin.join(KEY_FILE))? => {
            write_atomic(&admin.join(KEY_FILE), id.as_str(), Durability::Unsynced)
        }
        _ => Ok(()),
    }
}

/// With its symlinks unresolved, which is enough to read a file in it.
pub fn stated_git_dir(top: &Path) -> Result<Option<PathBuf>> {
    let entry = top.join(".git");
    match entry.metadata() {
        Ok(it) if it.is_dir() => return Ok(entry.join("HEAD").is_file().then_some(entry)),
        Ok(it) if it.is_file() => {}
        _ => return Ok(None),
    }
    let text = read_text(&entry)?.unwrap_or_default();
    let target = text.strip_prefix("gitdir: ");
    let target = target.with_context(|| format!("{} names no git directory", entry.display()))?;
    Ok(Some(top.join(target.trim_end_matches(['\r', '\n']))))
}

/// Every admin folder, with the worktree that it points to.
pub fn all(common_dir: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut found = Vec::new();
    let mut resolver = Resolver::default();
    for admin in list(&real_path(common_dir).join("worktrees"))? {
        if admin.is_dir()
            && let Some(worktree) = stated_worktree(&admin)?
        {
            found.push((admin, resolver.real_path(&worktree)));
        }
    }
    Ok(found)
}

/// The admin folder that points to `worktree`, whatever is there now.
pub fn pointing_to(common_dir: &Path, worktree: &Path) -> Result<Option<PathBuf>> {
    if let Ok(admin) = of_checkout(common_dir, worktree)
        && admin != real_path(common_dir)
    {
        return Ok(Some(admin));
    }
    let worktree = real_path(worktree);
    Ok(all(common_dir)?.into_iter().find(|(_, path)| *path == worktree).map(|(admin, _)| admin))
}

/// The git directory of a checkout that is provably this repository's. Left to itself, git would
/// answer for whichever repository lies around the folder.
pub fn of_checkout(common_dir: &Path, worktree: &Path) -> Result<PathBuf> {
    let shown = worktree.display();
    let common_dir = real_path(common_dir);
    ensure!(exists(worktree)?, "{shown} is gone");
    let admin = git_dir(worktree)?.with_context(|| format!("{shown} has no .git file"))?;
    let admin = real_path(&admin);
    let is_linked = admin.parent() == Some(&common_dir.join("worktrees"))
        && stated_worktree(&admin)?.as_deref().map(real_path) == Some(real_path(worktree));
    ensure!(
        is_linked || admin == common_dir,
        "{shown} is not a registered worktree of {}; if it was moved, run `git worktree repair` in it",
        common_dir.display()
    );
    Ok(admin)
}

/// The admin folder of a worktree that could be deleted. Its directory may be gone.
pub fn of_linked(common_dir: &Path, worktree: &Path) -> Result<PathBuf> {
    let shown = worktree.display();
    ensure!(!worktree.is_symlink(), "{shown} is a symlink, not a worktree");
    if !exists(worktree)? {
        return pointing_to(common_dir, worktree)?
            .with_context(|| format!("{shown} is not a registered worktree"));
    }
    let admin = of_checkout(common_dir, worktree)?;
    ensure!(admin != real_path(common_dir), "{shown} is the Primary checkout");
    Ok(admin)
}

/// Makes an admin folder name this worktree, unless it does already.
pub fn point_to(admin: &Path, worktree: &Path) -> Result<()> {
    if stated_worktree(admin)?.as_deref().map(real_path) == Some(real_path(worktree)) {
        return Ok(());
    }
    let link = [worktree.join(".git").as_os_str().as_encoded_bytes(), b"\n"].concat();
    write_atomic(&admin.join("gitdir"), link, Durability::Synced)
}

/// The reason given to `git worktree lock`, which may be empty.
pub fn lock_reason(admin: &Path) -> Result<Option<String>> {
    Ok(read_text(&admin.join("locked"))?.map(|reason| reason.trim().to_owned()))
}

/// Reads a git directory whose checkout may be gone, even if `core.worktree` names it.
pub fn read(git_dir: &Path) -> Process {
    super::read(git_dir).args(["--git-dir=.", "--work-tree=."])
}

/// With its symlinks unresolved.
fn stated_worktree(admin: &Path) -> Result<Option<PathBuf>> {
    let text = read_text(&admin.join("gitdir"))?;
    let link = text.map(|text| admin.join(text.trim_end_matches(['\r', '\n'])));
    Ok(link.as_deref().and_then(Path::parent).map(Path::to_owned))
}
