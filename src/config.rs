//! Finding and reading other programs' JSON settings.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use reconcilers::config::ConfigFile;
use serde_json::Value;

use crate::site::Site;
use crate::sys::files::{exists, read_users_text, reading};

pub fn path(file: ConfigFile, site: &Site, primary: &Path) -> PathBuf {
    match file {
        ConfigFile::DevSwarm => primary.join(".devswarm/config.json"),
        ConfigFile::AntiHall => site.store.settings_file(),
    }
}

/// An object, or null if there is no such file.
pub fn read(path: &Path) -> Result<Value> {
    if !exists(path)? {
        return Ok(Value::Null);
    }
    let text = read_users_text(path, ByteSize::mib(4))?;
    let document: Value = serde_json::from_str(&text).with_context(reading(path))?;
    ensure!(document.is_object(), "{} is not a JSON object", path.display());
    Ok(document)
}
