//! The only module that deletes. What is already gone counts as deleted, so a rerun is harmless.
#![allow(clippy::disallowed_methods)]

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::files::if_found;

pub fn file(path: &Path) -> Result<()> {
    if_found(fs::remove_file(path)).with_context(|| format!("cannot delete {}", path.display()))?;
    Ok(())
}

/// Leaves a folder that has anything in it.
pub fn folder_if_empty(path: &Path) {
    let _ = fs::remove_dir(path);
}
