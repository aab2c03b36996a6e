//! File helpers that the store's formats share.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use reconcilers::names::WorkspaceId;
use rustix::fs::{Mode, OFlags, openat};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::layout::IdFolder;
use crate::sys::files::{Durability, if_found, reading, write_atomic};

impl IdFolder {
    /// The file names without `.json`, in no order.
    pub fn stems(&self) -> Result<Vec<String>> {
        let mut stems = Vec::new();
        let entries = if_found(fs::read_dir(&self.0)).with_context(reading(&self.0))?;
        for entry in entries.into_iter().flatten() {
            let name = entry.with_context(reading(&self.0))?.file_name();
            stems.extend(name.to_string_lossy().strip_suffix(".json").map(str::to_owned));
        }
        Ok(stems)
    }

    /// The ids that have a file in the folder.
    pub fn ids(&self) -> Result<BTreeSet<WorkspaceId>> {
        Ok(self.stems()?.into_iter().filter_map(|stem| stem.try_into().ok()).collect())
    }

    pub fn open(self) -> Result<OpenFolder> {
        let handle = if_found(File::open(&self.0)).with_context(reading(&self.0))?;
        Ok(OpenFolder { folder: self, handle })
    }
}

/// An open folder from which many small files are read. Resolving each file's whole path would
/// double the time.
pub struct OpenFolder {
    pub folder: IdFolder,
    handle: Option<File>,
}

impl OpenFolder {
    /// A missing file is empty.
    pub fn read(&self, stem: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(512);
        let read = |handle| {
            let flags = OFlags::RDONLY | OFlags::CLOEXEC;
            let file = File::from(openat(handle, [stem, ".json"].concat(), flags, Mode::empty())?);
            // `take` avoids the extra system call by which `File` would first ask for its length.
            file.take(u64::MAX).read_to_end(&mut bytes)
        };
        if_found(self.handle.as_ref().map_or(Ok(0), read))
            .with_context(|| reading(&self.folder.named(stem))())?;
        Ok(bytes)
    }
}

/// A file's bytes. None if it does not exist.
pub fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    if_found(fs::read(path)).with_context(reading(path))
}

/// Reads a file that only adds detail to an answer. A damaged one counts as absent, as in
/// anti-hall.
pub fn read_hint<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Visits the lines that are not blank. A missing file has none.
pub fn each_line(path: &Path, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    each_line_from(path, 0, |line, _| visit(line))
}

/// From a byte offset on. `visit` also gets the offset after the line's newline.
pub fn each_line_from(
    path: &Path,
    mut offset: u64,
    mut visit: impl FnMut(&str, u64) -> Result<()>,
) -> Result<()> {
    let Some(mut file) = if_found(File::open(path)).with_context(reading(path))? else {
        return Ok(());
    };
    file.seek(SeekFrom::Start(offset)).with_context(reading(path))?;
    for line in BufReader::new(file).split(b'\n') {
        let line = line.with_context(reading(path))?;
        offset += line.len() as u64 + 1;
        let line = String::from_utf8_lossy(&line);
        if !line.trim().is_empty() {
            visit(&line, offset)?;
        }
    }
    Ok(())
}

/// Replaces a file atomically with `value` as JSON.
pub fn write_json(path: &Path, value: &impl Serialize, durability: Durability) -> Result<()> {
    write_atomic(path, serde_json::to_vec(value)?, durability)
}
