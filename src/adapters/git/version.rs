//! The oldest git that works. Asking for its version costs a process, so read-only commands ask
//! only after a call has failed.

use std::io;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Error, Result};

use crate::sys::error::ErrorKind;
use crate::sys::process::Process;

/// For `merge-tree --write-tree`. `hook run` and `worktree list -z` came in 2.36.
const OLDEST: [u32; 2] = [2, 38];

/// The version of the git on `PATH`.
pub fn installed() -> Result<String> {
    let said = Process::new("git", Path::new("/")).arg("--version").text();
    let said = said.map_err(|error| match error.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::NotFound) => needed("there is no git on PATH"),
        _ => error,
    })?;
    Ok(said.split_whitespace().nth(2).context("git names no version")?.to_owned())
}

pub fn refuse_if_old(version: &str) -> Result<()> {
    let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
    if numbers[..] < OLDEST[..] { Err(needed(&format!("git is at {version}"))) } else { Ok(()) }
}

/// Call this before anything is changed.
pub fn require() -> Result<()> {
    static PASSED: OnceLock<()> = OnceLock::new();
    if PASSED.get().is_none() {
        refuse_if_old(&installed()?)?;
        let _ = PASSED.set(());
    }
    Ok(())
}

/// If git is old or missing, reports that in place of the error of the failed call.
pub(super) fn blame(failure: Error) -> Error {
    require()
        .err()
        .filter(|refusal| ErrorKind::of(refusal) == ErrorKind::GitUnfit)
        .unwrap_or(failure)
}

fn needed(found: &str) -> Error {
    let [major, minor] = OLDEST;
    let cause = format!("{found}, and hiveform needs git {major}.{minor} or later");
    ErrorKind::GitUnfit.refuse(cause, "install a recent git, and put its folder first on PATH")
}
