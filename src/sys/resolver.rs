//! Asking the file system about many worktrees at once.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use super::files::real_path;

/// Looks at the folder that many worktrees share once, not once for each.
#[derive(Default)]
pub struct Resolver(HashMap<OsString, Parent>);

struct Parent {
    real: PathBuf,
    asked: usize,
    /// Entries that are known to be folders, and not symlinks.
    folders: HashSet<OsString>,
}

impl Resolver {
    /// From this many questions on, listing a folder is cheaper than asking about each entry.
    const LIST_AFTER: usize = 40;
    const MOST_LISTED: usize = 10_000;

    pub fn real_path(&mut self, path: &Path) -> PathBuf {
        match self.parent(path) {
            Some((parent, name))
                if parent.folders.contains(name) || !parent.real.join(name).is_symlink() =>
            {
                parent.real.join(name)
            }
            _ => real_path(path),
        }
    }

    /// Whether the path is known not to exist. False if that cannot be told.
    pub fn is_gone(&mut self, path: &Path) -> bool {
        !self.parent(path).is_some_and(|(parent, name)| parent.folders.contains(name))
            && matches!(path.try_exists(), Ok(false))
    }

    fn parent<'p>(&mut self, path: &'p Path) -> Option<(&Parent, &'p OsStr)> {
        let (folder, name) = path.parent().zip(path.file_name())?;
        let unasked = || Parent { real: real_path(folder), asked: 0, folders: HashSet::new() };
        let parent = self.0.entry(folder.into()).or_insert_with(unasked);
        parent.asked += 1;
        if parent.asked == Self::LIST_AFTER {
            let entries = fs::read_dir(folder).into_iter().flatten().take(Self::MOST_LISTED);
            let folders = entries.flatten().filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
            parent.folders = folders.map(|entry| entry.file_name()).collect();
        }
        Some((parent, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_answers_are_the_same_once_it_has_listed_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::create_dir(at("plain")).unwrap();
        std::os::unix::fs::symlink("plain", at("link")).unwrap();
        std::os::unix::fs::symlink("missing", at("dangling")).unwrap();
        let mut resolver = Resolver::default();
        for _ in 0..Resolver::LIST_AFTER {
            for path in ["plain", "link", "dangling", "missing"].map(at) {
                assert_eq!(resolver.real_path(&path), real_path(&path));
                assert_eq!(resolver.is_gone(&path), !path.exists());
            }
        }
    }
}
