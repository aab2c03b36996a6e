//! Finding what has moved along with a repository.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::Relocation;

use crate::adapters::git::admin;

/// `from` and `to` are git directories.
pub(super) fn find(from: &Path, old_primary: &Path, to: &Path) -> Result<Relocation> {
    let mut relocation = Relocation { from: home(from), to: home(to), worktrees: Vec::new() };
    let old_paths = admin::all(to)?.into_iter().map(|(admin, path)| (Some(admin), path));
    for (admin, old) in old_paths.chain([(None, old_primary.to_owned())]) {
        let is_it = |path: &PathBuf| match (&admin, admin::stated_git_dir(path)) {
            (Some(admin), Ok(Some(stated))) => stated.file_name() == admin.file_name(),
            (Some(_), _) => false,
            (None, _) => path.exists(),
        };
        let new = candidates(&relocation, &old).into_iter().find(is_it);
        relocation.worktrees.extend(new.map(|new| (old, new)));
    }
    relocation.worktrees.sort();
    relocation.worktrees.dedup();
    Ok(relocation)
}

/// Where a worktree that was at `old` would be now, had it not been deleted.
pub fn follow(relocation: &Relocation, old: &Path) -> PathBuf {
    let has_folder = |path: &PathBuf| path.parent().is_some_and(Path::exists);
    candidates(relocation, old).into_iter().find(has_folder).unwrap_or_else(|| old.to_owned())
}

/// Best first: inside the repository, where it was, or beside the repository under either name.
fn candidates(Relocation { from, to, .. }: &Relocation, old: &Path) -> Vec<PathBuf> {
    let moved =
        |from: &Path, to: &Path| Some(to.iter().chain(old.strip_prefix(from).ok()?).collect());
    let folder = |repository: &Path| repository.with_added_extension("worktrees");
    let beside = from.parent().zip(to.parent()).and_then(|(from, to)| moved(from, to));
    [moved(from, to), Some(old.to_owned()), beside, moved(&folder(from), &folder(to))]
        .into_iter()
        .flatten()
        .collect()
}

/// The folder that a person thinks of as the repository.
fn home(common_dir: &Path) -> PathBuf {
    let is_hidden =
        common_dir.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
    common_dir.parent().filter(|_| is_hidden).unwrap_or(common_dir).to_owned()
}
