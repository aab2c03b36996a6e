//! Patterns as in `.gitignore`, matched against a checkout's ignored files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::wildmatch::Mode;
use gix_ignore::glob::{Pattern, wildmatch};

use crate::adapters::git::ignored;
use crate::sys::files::list;

/// A list of patterns, in their order.
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    pub fn parse(text: &str) -> Self {
        Self(gix_ignore::parse(text.as_bytes(), false).map(|(pattern, ..)| pattern).collect())
    }

    /// The outermost ignored files and folders that match.
    pub fn select(&self, checkout: &Path) -> Result<Vec<PathBuf>> {
        let mut open = ignored::outermost(checkout, Path::new(""))?;
        open.retain(|path| self.leads_into(path) || self.covers(checkout, path));
        let mut found = Vec::new();
        while let Some(path) = open.pop() {
            let whole = checkout.join(&path);
            if self.covers(checkout, &path) {
                found.push(path);
            } else if whole.is_dir() && !whole.is_symlink() && !whole.join(".git").exists() {
                open.extend(list(&whole)?.iter().filter_map(|it| Some(path.join(it.file_name()?))));
            }
        }
        Ok(found)
    }

    /// Whether the path, or a folder around it, matches.
    fn covers(&self, checkout: &Path, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).filter(|it| *it != Path::new(""));
        self.matches(path, checkout.join(path).is_dir()) || folders.any(|it| self.matches(it, true))
    }

    /// The last pattern that applies decides.
    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let path = path.as_os_str().as_bytes();
        let name_at = path.iter().rposition(|byte| *byte == b'/').map(|slash| slash + 1);
        let applies = |it: &&Pattern| {
            it.matches_repo_relative_path(
                path.into(),
                name_at,
                Some(is_folder),
                Case::Sensitive,
                Mode::NO_MATCH_SLASH_LITERAL,
            )
        };
        self.0.iter().rfind(applies).is_some_and(|it| !it.is_negative())
    }

    /// Whether a pattern names the path into an ignored folder explicitly. Other ignored folders
    /// are not searched, so that `.env` and `apps/**/.env` do not match files in `node_modules`.
    fn leads_into(&self, folder: &Path) -> bool {
        self.0.iter().any(|pattern| {
            let mut parts = pattern.text.split(|byte| *byte == b'/');
            let mut is_next = |name: &OsStr| {
                parts.next().is_some_and(|part| {
                    part != b"**" && wildmatch(part.into(), name.as_bytes().into(), Mode::empty())
                })
            };
            folder.iter().all(&mut is_next) && parts.next().is_some()
        })
    }
}
