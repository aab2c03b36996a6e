//! The repository's hooks. git finds a hook from the checkout that it is run in; hiveform finds it
//! from the Primary, and runs it in another checkout with no `GIT_DIR`. `git hook run` can do neither.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use rustix::fs::Access;

use super::{REPOSITORY_VARIABLES, read};
use crate::sys::process::Process;

/// Where the repository's hooks are.
#[derive(Clone)]
pub struct Hooks {
    primary: PathBuf,
    folder: PathBuf,
    /// The folder of git's own programs, which git puts on a hook's `PATH`.
    programs: OnceLock<PathBuf>,
    /// Newer versions of git also take hooks from their settings.
    is_in_settings: bool,
    /// Whether each checkout has a folder of hooks of its own, as with husky.
    pub is_per_checkout: bool,
}

impl Hooks {
    pub fn find(common_dir: &Path, primary: &Path) -> Result<Self> {
        let ask = ["config", "--name-only", "--get-regexp", r"^(core\.hookspath$|hook\.)"];
        let settings = read(primary).args(ask).output()?.stdout;
        let is_set = |prefix: &[u8]| {
            settings.split(|byte| *byte == b'\n').any(|name| name.starts_with(prefix))
        };
        let folder = match is_set(b"core.") {
            true => path_from_git(primary, &["rev-parse", "--git-path", "hooks"])?,
            false => common_dir.join("hooks"),
        };
        Ok(Self {
            primary: primary.to_owned(),
            is_per_checkout: folder.starts_with(primary) && !folder.starts_with(common_dir),
            folder,
            programs: OnceLock::new(),
            is_in_settings: is_set(b"hook."),
        })
    }

    /// Whether there may be a hook of this name.
    pub fn has(&self, name: &str) -> bool {
        self.is_in_settings || self.script(name).is_some()
    }

    fn script(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder.join(name)).filter(|it| rustix::fs::access(it, Access::EXEC_OK).is_ok())
    }

    /// The hooks of this name, in the order in which git runs them. Each reads `input`.
    pub fn processes(
        &self,
        name: &str,
        worktree: &Path,
        arguments: &[&OsStr],
        input: &str,
    ) -> Result<Vec<Process>> {
        // Like git, the shell runs a script with no `#!` line itself.
        let fed = || {
            let shell =
                Process::new("sh", worktree).args(["-c", "printf %s \"$0\" | \"$@\"", input]);
            shell.without_env(REPOSITORY_VARIABLES).env("GIT_EDITOR", ":")
        };
        let mut all = Vec::new();
        if self.is_in_settings {
            let run = ["git", "-c", "core.hooksPath=/dev/null", "hook", "run", "--ignore-missing"];
            let to_stdin = (!input.is_empty()).then_some("--to-stdin=/dev/stdin");
            all.push(fed().args(run).args(to_stdin).args([name, "--"]).args(arguments));
        }
        if let Some(script) = self.script(name) {
            if self.programs.get().is_none() {
                let _ = self.programs.set(path_from_git(&self.primary, &["--exec-path"])?);
            }
            let programs = self.programs.wait();
            let inherited = std::env::var_os("PATH").unwrap_or_default();
            let path = OsString::from_iter([programs.as_os_str(), ":".as_ref(), &inherited]);
            all.push(
                fed().arg(script).args(arguments).env("PATH", path).env("GIT_EXEC_PATH", programs),
            );
        }
        Ok(all)
    }
}

fn path_from_git(primary: &Path, words: &[&str]) -> Result<PathBuf> {
    Ok(primary.join(read(primary).args(words).text()?.trim_end_matches('\n')))
}
