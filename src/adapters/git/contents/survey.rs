//! One walk over a checkout's files: sizes, nested repositories, and what is disposable.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::names::InnerPath;
use walkdir::{DirEntry, WalkDir};

use crate::adapters::git::admin::is_git_dir;
use crate::adapters::git::status::Checkout;
use crate::sys::files::size;

/// Paths are relative to the top of the checkout.
#[derive(Default)]
pub struct Survey {
    pub bytes: u64,
    /// With their sizes. Each is wholly ignored by git and holds no repository.
    pub disposable: BTreeMap<PathBuf, u64>,
    /// The ignored paths that are not disposable.
    pub ignored: Vec<PathBuf>,
    /// Clones, worktrees and submodules.
    pub repositories: Vec<PathBuf>,
    /// Those of them inside a disposable folder, which is then kept like any ignored one.
    pub repositories_in_caches: Vec<PathBuf>,
}

impl Survey {
    pub fn of(checkout: Checkout, disposable: &[InnerPath]) -> Result<Self> {
        let ignored: BTreeSet<_> = checkout.ignored()?.into_iter().collect();
        let is_ignored = |path: &Path| path.ancestors().any(|outer| ignored.contains(outer));

        let mut survey = Self::default();
        // The walk is depth first, so all that lies in a disposable folder follows it directly.
        let mut found: Vec<(PathBuf, u64)> = Vec::new();
        for entry in WalkDir::new(checkout.top).min_depth(1) {
            let entry = entry?;
            let path = entry.path().strip_prefix(checkout.top)?;
            let bytes = size(&entry)?;
            survey.bytes += bytes;
            if let Some((_, total)) = found.last_mut().filter(|(last, _)| path.starts_with(last)) {
                *total += bytes;
            } else if disposable.iter().any(|it| it.names(path))
                && !entry.path_is_symlink()
                && is_ignored(path)
            {
                found.push((path.to_owned(), bytes));
            }
            // A bare repository that is tracked is a test fixture, and safe in its commit.
            let is_bare = entry.file_name() == "HEAD"
                && entry.path().parent().is_some_and(is_git_dir)
                && !path.iter().any(|part| part == ".git")
                && is_ignored(path);
            if entry.depth() > 1 && (is_bare || is_git_entry(&entry, bytes)) {
                survey.repositories.extend(path.parent().map(Path::to_owned));
            }
        }
        let is_in_cache = |inner: &&PathBuf| found.iter().any(|(path, _)| inner.starts_with(path));
        survey.repositories_in_caches =
            survey.repositories.iter().filter(is_in_cache).cloned().collect();
        found.retain(|(path, _)| {
            !survey
                .repositories
                .iter()
                .any(|inner| inner.starts_with(path) || path.starts_with(inner))
        });
        survey.disposable = found.into_iter().collect();
        survey.ignored = Vec::from_iter(ignored);
        survey.ignored.retain(|path| !survey.disposable.contains_key(path));
        Ok(survey)
    }
}

/// Some build tools leave an empty `.git` file in their caches, only to stop git's search.
fn is_git_entry(entry: &DirEntry, bytes: u64) -> bool {
    entry.file_name() == ".git" && (bytes > 0 || !entry.file_type().is_file())
}
