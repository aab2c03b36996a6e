//! Which files git ignores. Only those are safe to copy into a worktree.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::read;
use super::status::{path, records};
use crate::sys::files::read_text;

/// The outermost ignored files and folders at or below `folder`, which is empty for the top.
pub fn outermost(checkout: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let list = read(checkout).arg("--literal-pathspecs").args(list).arg("--");
    let mut found = paths(&list.arg(Path::new(".").join(folder)).stdout()?);
    found.sort();
    // git lists a folder that no rule names, and then its contents, if all of those are ignored.
    let mut outermost: Vec<PathBuf> = Vec::new();
    for (at, path) in found.iter().enumerate() {
        let is_listed_in_parts = found.get(at + 1).is_some_and(|next| next.starts_with(path));
        if !outermost.last().is_some_and(|outer| path.starts_with(outer))
            && (!is_listed_in_parts || ignores_itself(&checkout.join(path)))
        {
            outermost.push(path.clone());
        }
    }
    Ok(outermost)
}

/// Whether the folder brings its own rule along, as those that Python's tools make do.
fn ignores_itself(folder: &Path) -> bool {
    read_text(&folder.join(".gitignore")).ok().flatten().is_some_and(|rules| {
        rules.lines().any(|rule| rule.trim_end() == "*")
            && !rules.lines().any(|rule| rule.starts_with('!'))
    })
}

/// Those of the Primary's `files` that `worktree` does not track, and would ignore.
pub fn among(primary: &Path, worktree: &Path, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut input = Vec::new();
    for file in files {
        // `./` keeps git from reading a leading colon as pathspec magic. A trailing `/` marks a
        // folder that does not exist in the worktree yet.
        let is_folder = primary.join(file).symlink_metadata().is_ok_and(|found| found.is_dir());
        let end: &[u8] = if is_folder && worktree != primary { b"/\0" } else { b"\0" };
        input.extend([b"./", file.as_os_str().as_bytes(), end].concat());
    }
    let answer = read(worktree).args(["check-ignore", "-z", "--stdin"]).input(input).output()?;
    ensure!(matches!(answer.status.code(), Some(0 | 1)), "git: {}", answer.said());
    let by_rule = HashSet::<PathBuf>::from_iter(paths(&answer.stdout));
    let is_ignored = |file: &&PathBuf| {
        by_rule.contains(*file) || worktree != primary && ignores_itself(&primary.join(file))
    };
    Ok(files.iter().filter(is_ignored).cloned().collect())
}

fn paths(listing: &[u8]) -> Vec<PathBuf> {
    let paths = records(listing).map(|name| path(name.strip_prefix(b"./").unwrap_or(name)));
    paths.map(|path| path.iter().collect()).collect()
}

/// The ignored `.env` files, outside ignored folders.
pub fn env_files(primary: &Path) -> Result<Vec<String>> {
    let is_env = |file: &String| {
        file.rsplit('/').next().is_some_and(|name| name == ".env" || name.starts_with(".env."))
    };
    let files =
        outermost(primary, Path::new(""))?.into_iter().filter(|it| primary.join(it).is_file());
    Ok(files.map(|it| it.display().to_string()).filter(is_env).collect())
}
