//! Copying a file, or a folder with its modes and symlinks.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use walkdir::WalkDir;

pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    reflink_copy::reflink_or_copy(from, to).map(drop)
}

/// Copies what is `wanted`, by its path within `from`. A symlink at the top is followed.
pub fn copy_tree(
    from: &Path,
    to: &Path,
    wanted: impl Fn(&Path) -> bool,
    place_file: fn(&Path, &Path) -> io::Result<()>,
) -> Result<()> {
    let from = fs::canonicalize(from)?;
    let mut modes = Vec::new();
    let walk = WalkDir::new(&from).into_iter();
    for entry in walk.filter_entry(|entry| entry.path().strip_prefix(&from).is_ok_and(&wanted)) {
        let entry = entry?;
        let target: PathBuf = to.iter().chain(entry.path().strip_prefix(&from)?).collect();
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir(&target)?,
            kind if kind.is_file() => place_file(entry.path(), &target)?,
            kind if kind.is_symlink() => {
                symlink(fs::read_link(entry.path())?, &target)?;
                continue;
            }
            _ if entry.depth() == 0 => bail!("it is not a file or a folder"),
            _ => continue,
        }
        modes.push((target, entry.metadata()?.permissions()));
    }
    Ok(modes.into_iter().rev().try_for_each(|(path, mode)| fs::set_permissions(path, mode))?)
}

/// Links a file, or else copies it. A hard link is quick, and shows later edits. A copy keeps the
/// file's time, by which the trash recognises an admin folder.
pub fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::hard_link(from, to).or_else(|_| {
        let modified = from.metadata()?.modified()?;
        let copy = copy_file(from, to).and_then(|()| File::open(to))?;
        copy.set_modified(modified).and_then(|()| copy.sync_all())
    })
}
