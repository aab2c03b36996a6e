//! The only module that deletes. What is already gone counts as deleted, so a rerun is harmless.
#![allow(clippy::disallowed_methods)]

#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, chmodat, fchmod, openat, statat, unlinkat};
use rustix::io::Errno;

use super::files::if_found;

pub fn file(path: &Path) -> Result<()> {
    if_found(fs::remove_file(path)).with_context(|| format!("cannot delete {}", path.display()))?;
    Ok(())
}

/// Leaves a folder that has anything in it.
pub fn folder_if_empty(path: &Path) {
    let _ = fs::remove_dir(path);
}

/// Deletes a file, or a folder with all that is in it, read-only folders too. It follows no symlink
/// at or below `path`, and stops with an error at a mount.
pub fn tree(path: &Path) -> Result<()> {
    let cannot = || format!("cannot delete {}", path.display());
    let (folder, name) = path.parent().zip(path.file_name()).with_context(cannot)?;
    match if_found(File::open(folder)).with_context(cannot)? {
        Some(folder) => tree_at(folder.as_fd(), name, path),
        None => Ok(()),
    }
}

/// Deletes relative to open folders, so that swapping a folder for a symlink meanwhile cannot
/// redirect the deletion.
fn tree_at(folder: BorrowedFd, name: &OsStr, path: &Path) -> Result<()> {
    let cannot = || format!("cannot delete {}", path.display());
    let unlink = || {
        let kind =
            FileType::from_raw_mode(statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode);
        unlinkat(folder, name, if kind.is_dir() { AtFlags::REMOVEDIR } else { AtFlags::empty() })
    };
    // Trying to unlink a folder before entering it detects every mount point, even a bind mount of
    // the same file system.
    match unlink() {
        Ok(()) | Err(Errno::NOENT) => return Ok(()),
        Err(Errno::BUSY) => bail!("{}: it is a mount point; unmount it first", cannot()),
        Err(Errno::NOTEMPTY | Errno::EXIST) => {}
        Err(error) => return Err(error).with_context(cannot),
    }
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let open = || openat(folder, name, flags, Mode::empty());
    let inner = match open() {
        Err(Errno::ACCESS) => chmodat(folder, name, Mode::RWXU, AtFlags::empty()).and(open()),
        opened => opened,
    };
    let inner = inner.with_context(cannot)?;
    // Another user's folder keeps its mode, and may be writable all the same.
    let _ = fchmod(&inner, Mode::RWXU);
    let entries: Result<Vec<_>, _> = Dir::read_from(&inner).and_then(Iterator::collect);
    for entry in entries.with_context(cannot)? {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            tree_at(inner.as_fd(), name, &path.join(name))?;
        }
    }
    unlink().with_context(cannot)
}
