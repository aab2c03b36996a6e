//! Reading and writing files, with the path in every error.

use std::fmt::Display;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use jiff::Timestamp;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::de::DeserializeOwned;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Tells "not there" from "could not look".
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The context for an error in reading `path`.
pub fn reading(path: &Path) -> impl Fn() -> String {
    move || format!("cannot read {}", path.display())
}

/// A symlink counts as there, wherever it points.
pub fn exists(path: &Path) -> Result<bool> {
    Ok(if_found(path.symlink_metadata()).with_context(reading(path))?.is_some())
}

/// When a file was last modified. None if it does not exist.
pub fn modified(path: &Path) -> Result<Option<Timestamp>> {
    let time = if_found(path.metadata().and_then(|file| file.modified()));
    Ok(time.with_context(reading(path))?.and_then(|time| time.try_into().ok()))
}

/// A file's text. None if it does not exist.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    if_found(fs::read_to_string(path)).with_context(reading(path))
}

/// A file's JSON. None if it does not exist.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_text(path)?.map(|text| serde_json::from_str(&text).with_context(reading(path))).transpose()
}

/// Reads a file that a person may have saved: UTF-8, with or without a byte order mark.
pub fn read_users_text(path: &Path, limit: ByteSize) -> Result<String> {
    read_users_stream(File::open(path).with_context(reading(path))?, path.display(), limit)
}

pub fn read_users_stream(stream: impl Read, name: impl Display, limit: ByteSize) -> Result<String> {
    let mut bytes = Vec::new();
    let read = stream.take(limit.as_u64() + 1).read_to_end(&mut bytes);
    read.with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= limit.as_u64(), "{name} is over the limit of {limit}");
    if bytes.starts_with(BYTE_ORDER_MARK) {
        bytes.drain(..BYTE_ORDER_MARK.len());
    }
    String::from_utf8(bytes).with_context(|| format!("{name} is not UTF-8 text; save it as UTF-8"))
}

/// The paths in a folder, sorted. A missing folder has none.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = if_found(fs::read_dir(folder)).with_context(reading(folder))?;
    let paths = entries.into_iter().flatten().map(|entry| Ok(entry?.path()));
    let mut paths: Vec<_> = paths.collect::<io::Result<_>>().with_context(reading(folder))?;
    paths.sort();
    Ok(paths)
}

/// The length of a file or symlink met in a walk. A folder, or what has just gone, has none.
pub fn size(entry: &walkdir::DirEntry) -> Result<u64> {
    if entry.file_type().is_dir() {
        return Ok(0);
    }
    let found = if_found(entry.path().symlink_metadata()).with_context(reading(entry.path()))?;
    Ok(found.map_or(0, |found| found.len()))
}

/// Resolves symlinks and `..` in as much of an absolute path as exists.
pub fn real_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        (Some(parent), None) => real_path(parent).parent().unwrap_or(Path::new("/")).to_owned(),
        (None, _) => path.to_owned(),
    })
}

/// Creates a folder and its missing parents, readable by the user alone.
pub fn create_private_folder(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create {}", folder.display()))
}

/// Creates the file if it is missing, readable by the user alone.
pub fn private_file() -> OpenOptions {
    File::options().create(true).mode(0o600).to_owned()
}

/// Removes all permissions of the group and of others from a file or folder.
pub fn make_private(path: &Path) -> io::Result<()> {
    fs::set_permissions(
        path,
        Permissions::from_mode(path.metadata()?.permissions().mode() & !0o077),
    )
}

/// How carefully a write is flushed to the disk.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// On disk before the call returns.
    Synced,
    /// For files that can be made again.
    Unsynced,
    /// For files that are rewritten often, and whose readers cope if a power cut leaves them empty.
    Fleeting,
}

/// Replaces a file whole or not at all, creating its folder. A new file is private to the user;
/// an existing one keeps its mode.
pub fn write_atomic(path: &Path, bytes: impl AsRef<[u8]>, durability: Durability) -> Result<()> {
    let folder = path.parent().context("a file has a folder")?;
    create_private_folder(folder)?;
    let write = || -> io::Result<()> {
        let mut file = tempfile::Builder::new().suffix(".tmp").tempfile_in(folder)?;
        file.write_all(bytes.as_ref())?;
        if let Some(old) = if_found(path.metadata())? {
            file.as_file().set_permissions(old.permissions())?;
            // ext4 and btrfs flush a file to the disk when it is renamed over another. Exchanging
            // the two names avoids that cost.
            let swap = || renameat_with(CWD, file.path(), CWD, path, RenameFlags::EXCHANGE);
            if durability == Durability::Fleeting && old.is_file() && swap().is_ok() {
                return file.close();
            }
        }
        if durability != Durability::Synced {
            return Ok(file.persist(path).map(drop)?);
        }
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a private file that is complete from the moment it appears. False if the name is taken.
pub fn create_whole(path: &Path, bytes: &[u8]) -> Result<bool> {
    let create = |folder| -> io::Result<bool> {
        let mut prefix = path.file_name().unwrap_or_default().to_owned();
        prefix.push(format!(".tmp-{}-", process::id()));
        let mut file = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)?;
        file.write_all(bytes)?;
        // Closed before it gets its name: closing a database drops this process's locks on it.
        match file.into_temp_path().persist_noclobber(path) {
            Ok(()) => Ok(true),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(failure) => Err(failure.error),
        }
    };
    let folder = path.parent().context("a file has a folder")?;
    create_private_folder(folder)?;
    create(folder).with_context(|| format!("cannot create {}", path.display()))
}

/// The last `bytes` of a file, as text.
pub fn read_tail(path: &Path, bytes: u64) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
    file.take(bytes).read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).into_owned())
}
