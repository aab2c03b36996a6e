//! Reading other programs' settings files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde_json::Value;

use crate::sys::files::{exists, read_users_text};

/// An object, or null if there is no such file. A blank file is an empty object.
pub fn read(path: &Path) -> Result<Value> {
    let Some(text) = read_text(path)? else { return Ok(Value::Null) };
    let json = if text.trim().is_empty() { "{}" } else { &text };
    let document: Value = serde_json::from_str(json).with_context(|| {
        format!("{} is not strict JSON, without comments or trailing commas", path.display())
    })?;
    ensure!(document.is_object(), "{} is not a JSON object", path.display());
    Ok(document)
}

pub fn read_text(path: &Path) -> Result<Option<String>> {
    exists(path)?.then(|| read_users_text(path, ByteSize::mib(16))).transpose()
}
