//! `setup.env_file`. Its values go into the environment of commands, and nowhere else.

use std::path::Path;

use anyhow::Result;
use bytesize::ByteSize;

use crate::sys::error::refuse;
use crate::sys::files::read_users_text;
use crate::sys::redact;

/// A value this long is masked in output, whatever its name.
const LIKE_A_SECRET: usize = 20;

/// Environment variables, as names and values.
pub type Variables = Vec<(String, String)>;

/// The `file` is relative to the Primary, or starts with `~/`.
pub fn read(home: &Path, primary: &Path, file: Option<&str>) -> Result<Variables> {
    let Some(file) = file else { return Ok(Vec::new()) };
    let path = file.strip_prefix("~/").map_or_else(|| primary.join(file), |rest| home.join(rest));
    let text = read_users_text(&path, ByteSize::mib(1)).map_err(|error| {
        refuse(format!("`env_file`: {error:#}"), "make the file, or mend `env_file` and apply that")
    })?;
    if let Some(name) = text.lines().find_map(with_bare_dollar) {
        let cause = format!("{}: the `$` in {name} may be text or a variable", path.display());
        return Err(refuse(
            cause,
            "put the value in single quotes, or write a variable as ${NAME}",
        ));
    }
    let mut variables = Variables::new();
    for entry in dotenvy::from_read_iter(text.replace("\r\n", "\n").as_bytes()) {
        // The parser's own error is not used, since it would quote the line with its secret.
        let place = variables
            .last()
            .map_or("its first entry".into(), |(name, _)| format!("the entry after {name}"));
        let hint = "write each as NAME=value, with a value that has a space in quotes";
        let (name, value) = entry
            .map_err(|_| refuse(format!("{}: {place} cannot be read", path.display()), hint))?;
        redact::learn(if looks_secret(&value) { "secret" } else { &name }, &value);
        variables.push((name, value));
    }
    Ok(variables)
}

/// Plain words and numbers, such as `development`, are too common in output to be masked.
fn looks_secret(value: &str) -> bool {
    value.len() >= LIKE_A_SECRET
        || value.contains(char::is_alphabetic) && value.contains(char::is_numeric)
}

/// The name on a line whose `$` some tools expand and others keep.
fn with_bare_dollar(line: &str) -> Option<&str> {
    let (name, value) = line.split_once('=').filter(|(name, _)| !name.contains(['#', '$']))?;
    let value = value.trim_start();
    let value = if value.starts_with('"') { value } else { value.split(" #").next()? };
    let is_bare =
        !value.starts_with('\'') && value.replace("\\$", "").replace("${", "").contains('$');
    is_bare.then(|| name.trim())
}
