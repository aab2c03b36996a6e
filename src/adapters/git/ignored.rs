//! Which files git ignores. Only those are safe to copy into a worktree.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use reconcilers::facts::{Include, Lacking};
use reconcilers::names::InnerPath;

use super::read;
use super::status::{path, records};
use crate::sys::files::exists;

/// Where an included file is copied first. It ignores itself, so that a secret that a crash leaves
/// there cannot be committed.
pub const STAGING: &str = ".hiveform-copying";

/// What the Primary has of one `setup.include` entry.
pub fn include(primary: &Path, entry: &InnerPath) -> Result<Include> {
    let entry = entry.to_path();
    if !exists(&primary.join(&entry))? {
        return Ok(Include::Missing);
    }
    if !among(primary, primary, std::slice::from_ref(&entry))?.is_empty() {
        return Ok(Include::Ignored(vec![entry]));
    }
    let ask = [
        "--literal-pathspecs",
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--",
    ];
    let found = paths(&read(primary).args(ask).arg(&entry).stdout()?);
    ensure!(
        found.iter().all(|path| path.to_str().is_some()),
        "a file name in {} is not UTF-8",
        entry.display()
    );
    Ok(if found.is_empty() { Include::NotIgnored } else { Include::Ignored(found) })
}

/// Which of the Primary's `files` a worktree lacks. It starts git only if there are any.
pub fn lacking(primary: &Path, worktree: &Path, files: &[PathBuf]) -> Result<Lacking> {
    let mut missing = Vec::new();
    for file in files {
        if !exists(&worktree.join(file))? {
            missing.push(file.clone());
        }
    }
    let cut_short = exists(&worktree.join(STAGING))?;
    if missing.is_empty() {
        return Ok(Lacking { cut_short, ..Lacking::default() });
    }
    let ignored = among(primary, worktree, &missing)?;
    missing.retain(|file| !ignored.contains(file));
    Ok(Lacking { ignored, exposed: missing, cut_short })
}

/// Those of the Primary's `files` that `worktree` ignores and does not track.
fn among(primary: &Path, worktree: &Path, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut input = Vec::new();
    for file in files {
        // `./` keeps a leading colon from being magic. `/` says "folder" where none exists yet.
        let is_folder = primary.join(file).symlink_metadata().is_ok_and(|found| found.is_dir());
        let end: &[u8] = if is_folder && worktree != primary { b"/\0" } else { b"\0" };
        input.extend([b"./", file.as_os_str().as_bytes(), end].concat());
    }
    let answer = read(worktree).args(["check-ignore", "-z", "--stdin"]).input(input).output()?;
    ensure!(matches!(answer.status.code(), Some(0 | 1)), "git: {}", answer.said());
    Ok(paths(&answer.stdout))
}

fn paths(listing: &[u8]) -> Vec<PathBuf> {
    let paths = records(listing).map(|name| path(name.strip_prefix(b"./").unwrap_or(name)));
    paths.map(|path| path.iter().collect()).collect()
}

/// The ignored `.env` files, outside ignored folders.
pub fn env_files(primary: &Path) -> Result<Vec<String>> {
    let listing = super::read(primary)
        .args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
        .text()?;
    let is_env = |file: &&str| {
        file.rsplit('/').next().is_some_and(|name| name == ".env" || name.starts_with(".env."))
    };
    Ok(listing.split('\0').filter(is_env).map(String::from).collect())
}
