//! Everything that deleting a worktree would meet.

mod commits;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::{Contents, Obstacle, ObstacleClass};
use reconcilers::names::InnerPath;
use walkdir::WalkDir;

pub use commits::{TRASH_REFS, own_tips};
pub use survey::Survey;

use super::admin;
use super::status::{self, Checkout, at};
use crate::sys::files::{exists, list, real_path};
use crate::sys::occupants::Occupants;

/// Writes nothing and follows no symlink. The worktree's directory may be gone.
pub fn inspect<'a>(
    common_dir: &Path,
    worktree: &Path,
    disposable: &[InnerPath],
    other_worktrees: impl IntoIterator<Item = &'a Path>,
    occupants: &Occupants,
) -> Result<Contents> {
    let admin = admin::of_linked(common_dir, worktree)?;
    let top = real_path(worktree);
    let mut contents = if exists(&top)? {
        in_files(Checkout { git_dir: &admin, top: &top }, disposable)?
    } else {
        Contents { obstacles: left_in_admin(&admin)?, ..Contents::default() }
    };
    let obstacles = &mut contents.obstacles;
    obstacles.extend(commits::detached(&admin)?);
    obstacles.extend(occupants.inside(&top));
    for (name, git_dir) in submodule_stores(&admin.join("modules"))? {
        obstacles.extend(only_in_submodule(&name, &git_dir)?);
    }
    // These count even when they have lost the `.git` file by which the survey would know them.
    for other in other_worktrees {
        if let Ok(inner) = other.strip_prefix(&top)
            && other != top
            && exists(other)?
        {
            obstacles.push(at(ObstacleClass::NestedRepository, inner));
        }
    }
    if let Some(reason) = admin::lock_reason(&admin)? {
        let name = if reason.is_empty() { "no reason given".into() } else { reason };
        obstacles.push(Obstacle { class: ObstacleClass::Locked, name });
    }
    obstacles.sort();
    obstacles.dedup();
    Ok(contents)
}

fn in_files(checkout: Checkout, disposable: &[InnerPath]) -> Result<Contents> {
    let changes = checkout.changes()?;
    let survey = Survey::of(checkout, disposable)?;
    let mut obstacles = changes.obstacles;
    let mut nested: BTreeSet<_> = survey.repositories.into_iter().collect();
    for (path, git_dir) in changes.submodules {
        if git_dir.starts_with(checkout.top) {
            obstacles.extend(only_in_submodule(&path, &git_dir)?);
        } else if !git_dir.starts_with(checkout.git_dir) {
            // Another repository's worktree, though it stands in a submodule's place.
            continue;
        }
        nested.remove(&path);
    }
    for clone in survey.repositories_in_caches.iter().map(|path| checkout.top.join(path)) {
        if is_clean_clone(&clone)? {
            // The clone's submodules were checked along with it, so they are not obstacles either.
            let is_part = |it: PathBuf| it == clone || it.starts_with(clone.join(".git"));
            let git_dir =
                |path: &Path| admin::git_dir(path).ok().flatten().unwrap_or(path.to_owned());
            nested.retain(|path| {
                !checkout.top.join(path).starts_with(&clone)
                    || !is_part(git_dir(&checkout.top.join(path)))
            });
        }
    }
    obstacles.extend(nested.iter().map(|path| at(ObstacleClass::NestedRepository, path)));
    Ok(Contents {
        obstacles,
        bytes: survey.bytes,
        disposable_bytes: survey.disposable.values().sum(),
        ignored: survey.ignored,
    })
}

/// Whether a package manager could fetch it again: it has a remote, and nothing that the remote lacks.
fn is_clean_clone(top: &Path) -> Result<bool> {
    let git_dir = if admin::is_git_dir(top) { top.to_owned() } else { top.join(".git") };
    if !admin::is_git_dir(&git_dir) || admin::own_setting(&git_dir, "config", "url").is_none() {
        return Ok(false);
    }
    // A bare clone keeps the remote's branches as its own, and nobody commits in one.
    Ok(git_dir == top
        || only_in_submodule(top, &git_dir)?.is_none()
            && Checkout { git_dir: &git_dir, top }.changes()?.obstacles.is_empty())
}

/// Staged work that is left in the admin folder. Once the files are gone, the index may hold its
/// last copy.
fn left_in_admin(admin: &Path) -> Result<Vec<Obstacle>> {
    let diff = ["diff", "--cached", "--name-only", "-z", "--no-renames", "--diff-filter=d"];
    let staged = admin::read(admin).args(diff).arg("--ignore-submodules=none").stdout()?;
    let staged = status::records(&staged).map(status::path);
    let staged = staged.map(|path| at(ObstacleClass::Modified, path));
    Ok(staged.chain(status::operations(admin)?).collect())
}

/// The name and git directory of each submodule stored under `modules`, checked out or not.
fn submodule_stores(modules: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut stores = Vec::new();
    if !exists(modules)? {
        return Ok(stores);
    }
    let mut walk = WalkDir::new(modules).into_iter();
    while let Some(entry) = walk.next() {
        let folder = entry?.into_path();
        if admin::is_git_dir(&folder) {
            walk.skip_current_dir();
            let name = folder.strip_prefix(modules)?.to_owned();
            let inner = submodule_stores(&folder.join("modules"))?;
            stores.extend(inner.into_iter().map(|(inner, git_dir)| (name.join(inner), git_dir)));
            stores.push((name, folder));
        }
    }
    Ok(stores)
}

/// An obstacle if the submodule has commits or worktrees of its own. The trash would keep those
/// commits only until it is emptied, and would break those worktrees at once.
fn only_in_submodule(name: &Path, git_dir: &Path) -> Result<Option<Obstacle>> {
    let what = match commits::unpushed(git_dir)? {
        Some(commit) => format!("unpushed commit {commit}"),
        None if list(&git_dir.join("worktrees"))?.is_empty() => return Ok(None),
        None => "it has worktrees of its own".into(),
    };
    let name = format!("{}: {what}", name.display());
    Ok(Some(Obstacle { class: ObstacleClass::Submodule, name }))
}
