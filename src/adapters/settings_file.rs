//! Reading other programs' settings files.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::sys::files::{exists, read_users_text};

/// An object, or null if there is no such file. A blank file is an empty object.
pub fn read(path: &Path) -> Result<Value> {
    read_text(path)?.map_or(Ok(Value::Null), |text| parse(path, &text))
}

/// The same, for a file that must lose nothing when it is written back.
pub fn read_to_edit(path: &Path) -> Result<Value> {
    let Some(text) = read_text(path)? else { return Ok(Value::Null) };
    let document = parse(path, &text)?;
    if let Some(integer) = serde_json::from_str(&text).ok().and_then(long_integer) {
        let line = text[..integer.as_ptr().addr() - text.as_ptr().addr()].split('\n').count();
        bail!("{}:{line} has an integer beyond 64 bits, which an edit would round", path.display());
    }
    Ok(document)
}

fn long_integer(json: &RawValue) -> Option<&str> {
    let text = json.get();
    let within: Vec<&RawValue> = match text.as_bytes()[0] {
        b'{' => serde_json::from_str::<BTreeMap<String, _>>(text).ok()?.into_values().collect(),
        b'[' => serde_json::from_str(text).ok()?,
        _ => {
            let is_integer = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
            let fits = text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok();
            return (is_integer && !fits).then_some(text);
        }
    };
    within.into_iter().find_map(long_integer)
}

fn parse(path: &Path, text: &str) -> Result<Value> {
    let json = if text.trim().is_empty() { "{}" } else { text };
    let document: Value = serde_json::from_str(json).with_context(|| {
        format!("{} is not strict JSON, without comments or trailing commas", path.display())
    })?;
    ensure!(document.is_object(), "{} is not a JSON object", path.display());
    Ok(document)
}

pub fn read_text(path: &Path) -> Result<Option<String>> {
    exists(path)?.then(|| read_users_text(path, ByteSize::mib(16))).transpose()
}
