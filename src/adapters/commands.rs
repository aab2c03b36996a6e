//! The user's commands that run in a workspace: what they are told about it, and how they ended.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::manifest::{Argv, Interval};
use reconcilers::names::{Branch, CommitId, VariableName, WorkspaceId};

use super::env_file::Variables;
use super::git::REPOSITORY_VARIABLES;
use crate::sys::error::refuse;
use crate::sys::process::Process;
use crate::sys::screen;

/// Set for everything that hiveform starts. `--confirm` is refused under it.
pub const AUTOMATION: &str = "HIVEFORM_AUTOMATION";

/// How long a `launch` command may take to return.
pub const LAUNCH_TIMEOUT: Interval = Interval::minutes(1);

/// Variables that are removed. Inherited from a person's DevSwarm terminal, they would give the
/// command that terminal's identity.
const APP_IDENTITY: &[&str] = &[
    "DEVSWARM_REPO_ID",
    "DEVSWARM_BUILDER_ID",
    "DEVSWARM_BUILDER_NAME",
    "DEVSWARM_BUILDER_TERMINAL_ID",
    "DEVSWARM_BUILDER_TERMINAL_GENERATION",
    "DEVSWARM_SOURCE_BRANCH",
    "DEVSWARM_AI_AGENT",
];

/// What a command is told about the workspace that it runs in.
pub struct Identity<'a> {
    pub branch: &'a Branch,
    pub path: &'a Path,
    pub source: Option<&'a Branch>,
    pub primary: &'a Path,
    /// None in the queue's own worktrees, which have no mailbox.
    pub id: Option<&'a WorkspaceId>,
    pub ports: BTreeMap<VariableName, u16>,
    /// Those of `setup.env_file`.
    pub variables: Variables,
}

impl Identity<'_> {
    /// Its `{name}`. The queue's worktrees have their own names, so that a database or container
    /// named after one never collides with a workspace's.
    fn name(&self) -> String {
        match self.id {
            Some(_) => self.branch.flat_name(),
            None => format!("queue-{}", self.path.file_name().unwrap_or_default().display()),
        }
    }
    /// A process that starts in the worktree, with the workspace's variables.
    pub fn process(&self, program: &str) -> Process {
        let source = self.source.map_or("", Branch::as_str);
        let process = anonymous_process(program, self.path)
            .envs(self.variables.clone())
            .env(AUTOMATION, "1")
            .env("HIVEFORM_BRANCH", self.branch.as_str())
            .env("HIVEFORM_NAME", self.name())
            .env("HIVEFORM_PATH", self.path)
            .env("HIVEFORM_SOURCE", source)
            .env("HIVEFORM_PRIMARY", self.primary)
            .env("HIVEFORM_ID", self.id.map_or("", WorkspaceId::as_str))
            .env("DEVSWARM_BUILDER_ID", self.id.map_or("", WorkspaceId::as_str))
            .env("DEVSWARM_SOURCE_BRANCH", source);
        self.ports
            .iter()
            .fold(process, |process, (name, port)| process.env(name.as_str(), port.to_string()))
    }

    /// A script of `[setup]`.
    pub fn setup(&self, script: &str) -> Process {
        self.process("sh").args(["-e", "-c", "--", script])
    }

    /// A check or `land`, which is about one commit.
    pub fn on_commit(&self, command: &Argv, commit: &CommitId) -> Process {
        self.process(command.program()).args(command.args()).env("HIVEFORM_COMMIT", commit.as_str())
    }

    /// Fills in a command's placeholders.
    pub fn expand(&self, command: &Argv, commit: &CommitId) -> Result<Argv, String> {
        command.expand_for(
            (self.branch, &self.name()),
            self.source.map_or("", Branch::as_str),
            [self.path, self.primary],
            Some(commit),
        )
    }

    /// `hiveform start` sets the agent's variables itself. A launcher that calls it gets none, because
    /// tmux would keep them in its server and hand them to every later session of the user's.
    pub fn launcher(&self, launch: &Argv) -> Result<Process> {
        let words = launch.words();
        let Some(at) = words
            .windows(2)
            .position(|pair| Path::new(&pair[0]).ends_with("hiveform") && pair[1] == "start")
        else {
            return Ok(self.process(launch.program()).args(launch.args()));
        };
        let mut words = words.to_vec();
        if words[at] == "hiveform" {
            words[at] = std::env::current_exe()?.to_string_lossy().into_owned();
        }
        Ok(anonymous_process(&words[0], self.path).args(&words[1..]))
    }
}

/// Starts in a worktree, with nothing inherited that points at another.
pub fn anonymous_process(program: &str, worktree: &Path) -> Process {
    Process::new(program, worktree)
        .without_env(REPOSITORY_VARIABLES)
        .without_env(APP_IDENTITY)
        .env("PWD", worktree)
}

/// A command of the user's that the supervisor runs, with no workspace's identity.
pub fn unattended_process(command: &Argv, folder: &Path) -> Process {
    anonymous_process(command.program(), folder).args(command.args()).env(AUTOMATION, "1")
}

/// A user's command that was started.
#[derive(Clone)]
pub struct Ran {
    pub failure: Option<String>,
    pub log: PathBuf,
}

impl Ran {
    /// Turns a failure into an error that quotes the end of the log.
    pub fn or_refuse(&self, what: &str, next: &str) -> Result<()> {
        let Some(failure) = &self.failure else { return Ok(()) };
        let cause = format!("{what} failed: {failure}{}", self.last_lines());
        Err(refuse(cause, format!("all of its output is in {}; {next}", self.log.display())))
    }

    pub fn last_lines(&self) -> String {
        screen::quoted_end(&self.log)
    }
}
