//! Finding programs, this one included.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::fs::{Access, access};
use semver::Version;

use super::files::real_path;
use super::process::Process;

/// As a shell would, but passing over relative folders, which mean nothing to a unit.
pub fn find(program: &str, path: Option<&str>) -> Option<String> {
    let can_run =
        |file: &String| Path::new(file).is_file() && access(file, Access::EXEC_OK).is_ok();
    if program.starts_with('/') {
        return Some(program.to_owned()).filter(can_run);
    }
    let path = path.map_or_else(own_path, String::from);
    let folders = path.split(':').filter(|folder| folder.starts_with('/'));
    folders.map(|folder| format!("{folder}/{program}")).find(can_run)
}

/// The path to record for this binary: one of the `known` names or the one on PATH, if that leads
/// to it. A package manager's link survives an upgrade, and the file behind it does not.
pub fn own_program(known: impl IntoIterator<Item = String>) -> Result<PathBuf> {
    let running = real_path(&env::current_exe().context("cannot find this program's file")?);
    let mut names = known.into_iter().chain(find("hiveform", None)).map(PathBuf::from);
    Ok(names.find(|name| name.is_absolute() && real_path(name) == running).unwrap_or(running))
}

pub fn own_path() -> String {
    env::var_os("PATH").unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether `program` is an older hiveform. One that prints no version counts as older.
pub fn is_older(program: &str) -> Result<bool> {
    let asking = Process::new(program, Path::new("/")).arg("--version");
    let said = asking.timeout(Duration::from_secs(15)).output()?.stdout;
    let said = String::from_utf8_lossy(&said);
    let theirs = said.strip_prefix("hiveform ").and_then(|it| Version::parse(it.trim()).ok());
    Ok(theirs < Some(Version::parse(env!("CARGO_PKG_VERSION"))?))
}
