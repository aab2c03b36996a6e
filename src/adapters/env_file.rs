//! `setup.env_file`. Its values go into the environment of commands, and nowhere else.

use std::env;
use std::path::Path;

use anyhow::Result;
use bytesize::ByteSize;
use reconcilers::env_file::{BadEntry, parse};

use crate::sys::error::refuse;
use crate::sys::files::read_users_text;
use crate::sys::redact;

/// A value this long is masked in output, whatever its name.
const LIKE_A_SECRET: usize = 20;

/// Environment variables, as names and values.
pub type Variables = Vec<(String, String)>;

/// Reads the `file`, which is relative to the Primary or starts with `~/`. From then on its secrets
/// are masked, even if one of its entries is refused.
pub fn read(home: &Path, primary: &Path, file: Option<&str>) -> Result<Variables> {
    read_among(home, primary, file, &|name| env::var(name).ok())
}

/// Like [`read`], for a process whose own variables are `outer`.
pub fn read_among(
    home: &Path,
    primary: &Path,
    file: Option<&str>,
    outer: &dyn Fn(&str) -> Option<String>,
) -> Result<Variables> {
    let Some(file) = file else { return Ok(Vec::new()) };
    let path = file.strip_prefix("~/").map_or_else(|| primary.join(file), |rest| home.join(rest));
    let text = read_users_text(&path, ByteSize::mib(1)).map_err(|error| {
        refuse(format!("`env_file`: {error:#}"), "make the file, or mend `env_file` and apply that")
    })?;
    let entries = parse(&text, outer);
    for (name, value) in entries.iter().flatten() {
        // An agent still has the value that the file held when it was started.
        for value in outer(name).iter().chain([value]) {
            redact::learn(if looks_secret(value) { "secret" } else { name }, value);
        }
    }
    let refusal = |BadEntry { line, cause, hint }| {
        refuse(format!("{}, line {line}: {cause}", path.display()), hint)
    };
    entries.into_iter().map(|entry| entry.map_err(refusal)).collect()
}

/// Plain words and numbers, such as `development`, are too common in output to be masked.
fn looks_secret(value: &str) -> bool {
    value.len() >= LIKE_A_SECRET
        || value.contains(char::is_alphabetic) && value.contains(char::is_numeric)
}
