//! The `post-checkout` hook of a new worktree. `git worktree add` finds it from the checkout that
//! it is run in, and runs it in the new one with no `GIT_DIR`. `git hook run` can do neither.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::Access;

use super::{REPOSITORY_VARIABLES, history, read, write};
use crate::sys::process::Process;

/// How the repository's `post-checkout` hook is to be run.
#[derive(Clone)]
pub struct PostCheckout {
    /// The script, and the folder of git's own programs, which git puts on a hook's `PATH`.
    script: Option<(PathBuf, PathBuf)>,
    /// Newer versions of git also take hooks from their settings.
    is_in_settings: bool,
    /// Whether each checkout has a folder of hooks of its own, as with husky.
    pub is_per_checkout: bool,
}

impl PostCheckout {
    pub fn find(common_dir: &Path, primary: &Path) -> Result<Self> {
        let ask = ["config", "--name-only", "--get-regexp", r"^(core\.hookspath$|hook\.)"];
        let settings = read(primary).args(ask).output()?.stdout;
        let is_set = |prefix: &[u8]| {
            settings.split(|byte| *byte == b'\n').any(|name| name.starts_with(prefix))
        };
        let path = |words: &[&str]| {
            read(primary).args(words).text().map(|line| primary.join(line.trim_end_matches('\n')))
        };
        let script = match is_set(b"core.") {
            true => path(&["rev-parse", "--git-path", "hooks/post-checkout"])?,
            false => common_dir.join("hooks/post-checkout"),
        };
        let is_per_checkout = script.starts_with(primary) && !script.starts_with(common_dir);
        let script = match rustix::fs::access(&script, Access::EXEC_OK) {
            Ok(()) => Some((script, path(&["--exec-path"])?)),
            Err(_) => None,
        };
        Ok(Self { script, is_in_settings: is_set(b"hook."), is_per_checkout })
    }

    /// In the order in which git runs them.
    pub fn processes(&self, common_dir: &Path, worktree: &Path) -> Result<Vec<Process>> {
        let mut all = Vec::new();
        if self.is_in_settings {
            let run = ["-c", "core.hooksPath=/dev/null", "hook", "run", "--ignore-missing"];
            all.push(write(worktree).args(run).args(["post-checkout", "--"]));
        }
        if let Some((script, programs)) = &self.script {
            let inherited = std::env::var_os("PATH").unwrap_or_default();
            let path = OsString::from_iter([programs.as_os_str(), ":".as_ref(), &inherited]);
            // The script runs through the shell, which executes one with no `#!` line itself, as
            // git does.
            let shell = Process::new("sh", worktree).args(["-c", "exec \"$0\" \"$@\""]).arg(script);
            all.push(
                shell
                    .without_env(REPOSITORY_VARIABLES)
                    .env("PATH", path)
                    .env("GIT_EXEC_PATH", programs),
            );
        }
        if all.is_empty() {
            return Ok(all);
        }
        let head = history::head(common_dir, worktree)?;
        let nothing = "0".repeat(head.as_str().len());
        Ok(all.into_iter().map(|it| it.args([nothing.as_str(), head.as_str(), "1"])).collect())
    }
}
