//! The state's versioned files. One from a newer release is refused, and never rewritten.

use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sys::error::ErrorKind;
use crate::sys::files::{Durability, read_text, reading, write_atomic};

/// The current `format` of each JSON file.
pub(super) const FORMAT: u32 = 1;

/// The `format` key of a versioned file.
#[derive(Deserialize)]
pub struct Version {
    pub format: u32,
}

/// A JSON file with its `format` at the top.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_versioned(path, |version: Version| version.format)
}

/// Reads the `format` first, since a newer file may have any shape.
pub fn read_versioned<T: DeserializeOwned, Header: DeserializeOwned>(
    path: &Path,
    format: impl FnOnce(Header) -> u32,
) -> Result<Option<T>> {
    let Some(text) = read_text(path)? else { return Ok(None) };
    refuse_if_newer(
        path,
        format(serde_json::from_str(&text).with_context(reading(path))?),
        FORMAT,
    )?;
    serde_json::from_str(&text).map(Some).with_context(reading(path))
}

pub(super) fn write(path: &Path, stored: &impl Serialize) -> Result<()> {
    write_atomic(path, serde_json::to_string_pretty(stored)? + "\n", Durability::Synced)
}

pub(super) fn refuse_if_newer(path: &Path, format: u32, known: u32) -> Result<()> {
    if format > known {
        return Err(ErrorKind::NewerFormat.refuse(
            format!("{} was written by a newer hiveform", path.display()),
            "upgrade hiveform",
        ));
    }
    Ok(())
}
