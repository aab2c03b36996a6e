//! The Primary's ignored files that every worktree gets a copy of.

mod copy;
mod patterns;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use reconcilers::facts::{Include, Included, Lacking};

pub use copy::{clear_staging, copy_in};
use patterns::Patterns;

use super::git::{admin, ignored};
use crate::sys::files::{exists, read_text};

/// Files by which tools mark a folder whose programs name the checkout that made it.
const TIED_TO_ITS_CHECKOUT: [&str; 4] =
    ["pyvenv.cfg", "conda-meta", "CMakeCache.txt", "meson-private"];

/// What the Primary has of one `setup.include` entry, or of its `.worktreeinclude`.
pub fn find(primary: &Path, wanted: &Included) -> Result<Include> {
    let (found, otherwise) = match wanted {
        // A name such as `app/[id]/.env` is taken as it stands.
        Included::Entry(entry) if exists(&primary.join(entry.to_path()))? => {
            let by_rule = ignored::among(primary, primary, &[entry.to_path()])?;
            let found = if by_rule.is_empty() {
                ignored::outermost(primary, &entry.to_path())?
            } else {
                by_rule
            };
            (found, Include::NotIgnored)
        }
        Included::Entry(entry) if entry.is_pattern() => {
            let from_top = format!("/{}", entry.to_path().display());
            (Patterns::parse(&from_top).select(primary)?, Include::Missing)
        }
        Included::Entry(_) => return Ok(Include::Missing),
        Included::File => match read_text(&primary.join(Included::FILE))? {
            Some(text) => (Patterns::parse(&text).select(primary)?, Include::Missing),
            None => return Ok(Include::Missing),
        },
    };
    if found.is_empty() {
        return Ok(otherwise);
    }
    for path in &found {
        ensure!(path.to_str().is_some(), "the name of {} is not UTF-8", path.display());
    }
    let own =
        found.into_iter().filter(|it| !is_another_worktree(&primary.join(it), &primary.join(it)));
    let (tied, files) = own.partition(|it| is_tied_to_its_checkout(&primary.join(it)));
    Ok(Include::Ignored { files, tied })
}

/// Which of the Primary's `files` a worktree lacks. It starts git only if there are any.
pub fn lacking(primary: &Path, worktree: &Path, files: &[PathBuf]) -> Result<Lacking> {
    let mut missing = Vec::new();
    for file in files {
        if !exists(&worktree.join(file))? {
            missing.push(file.clone());
        }
    }
    let cut_short = exists(&worktree.join(copy::STAGING))?;
    if missing.is_empty() {
        return Ok(Lacking { cut_short, ..Lacking::default() });
    }
    let ignored = ignored::among(primary, worktree, &missing)?;
    let is_ignored = std::collections::HashSet::<_>::from_iter(&ignored);
    missing.retain(|file| !is_ignored.contains(file));
    Ok(Lacking { ignored, exposed: missing, cut_short })
}

fn is_tied_to_its_checkout(folder: &Path) -> bool {
    TIED_TO_ITS_CHECKOUT.iter().any(|mark| folder.join(mark).exists())
}

/// Whether `folder` is a checkout whose git directory would not be copied along with `copied`.
fn is_another_worktree(folder: &Path, copied: &Path) -> bool {
    let is_outside = |git_dir: PathBuf| !git_dir.starts_with(crate::sys::files::real_path(copied));
    folder.ends_with(super::trash::NEARBY_BIN)
        || folder.join(".git").is_file()
            && admin::git_dir(folder).ok().flatten().is_some_and(is_outside)
}
