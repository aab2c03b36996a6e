//! A throwaway project: a home, a remote and a Primary checkout, sealed from the user's own.
#![allow(dead_code, unused_imports)]

mod anti_hall;
mod app;
mod crew;
mod fixture;
pub mod github;
pub mod hivecontrol;
mod hook;
mod machine;
pub mod mesh;
mod programs;
mod run;
mod server;
pub mod store;
pub mod sweep;
mod terminal;
mod watch;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub use app::{App, REPOSITORY, TOKEN, add_row};
pub use crew::Crew;
pub use hook::{bash_event, input, tool_event, turn_event};
pub use machine::{Machine, STAND_IN_SCHEDULERS, skip};
pub use programs::installed;
pub use run::Run;
pub use server::{Reply, Server};
pub use terminal::Terminal;
pub use watch::{Running, wait_until, wait_until_ended};

/// Commits are dated long ago, so that workspaces are idle and commit ids are the same in every run.
const LONG_AGO: &str = "2026-01-01T00:00:00Z";

pub struct Rig {
    _scratch: TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    /// The Primary checkout.
    pub repo: PathBuf,
}

impl Rig {
    /// `shop`, with one commit on `main` that is pushed to `origin`.
    pub fn new() -> Self {
        let rig = Self::without_remote("shop", &[]);
        rig.git(&rig.root, &["init", "-q", "--bare", "origin.git"]);
        rig.git(
            &rig.repo,
            &["remote", "add", "origin", rig.root.join("origin.git").to_str().unwrap()],
        );
        rig.git(&rig.repo, &["push", "-qu", "origin", "main"]);
        rig.git(&rig.repo, &["remote", "set-head", "origin", "main"]);
        rig
    }

    /// A repository with one commit, made with these options of `git init`.
    pub fn without_remote(name: &str, init_options: &[&str]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let rig = Self { home: root.join("home"), repo: root.join(name), root, _scratch: scratch };
        let config = "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n\
                      [gc]\nauto = 0\n[maintenance]\nauto = false\n";
        write(&rig.home.join(".gitconfig"), config);
        rig.git(&rig.root, &[&["init", "-q"], init_options, &[name]].concat());
        write(&rig.repo.join(".gitignore"), ".env\nbuild/\nhiveform.toml\nplan.json\n");
        rig.commit(&rig.repo, "README.md", "# Shop\n");
        rig
    }

    pub fn has_reftable() -> bool {
        let probe = Self::without_remote("probe", &[]);
        let usage = probe.run(probe.command("git", &probe.root).args(["init", "-h"])).stdout;
        let has = usage.contains("ref-format");
        if !has {
            eprintln!("skipped reftable: this git is older than 2.45");
        }
        has
    }

    /// A program with a cleared environment. Its PATH holds the binary under test, stand-ins for the
    /// schedulers, the common utilities, and what the test has added by `program` or `uses`.
    pub fn command(&self, program: impl AsRef<Path>, folder: &Path) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(folder).stdin(Stdio::null()).env_clear();
        command.env("HOME", &self.home).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("PATH", self.path(Path::new(STAND_IN_SCHEDULERS)));
        // Whatever else the PATH holds, no test reaches a real DevSwarm.
        command.env("ANTIHALL_DEVSWARM_HIVECONTROL", self.root.join("bin/hivecontrol"));
        command.env("GIT_AUTHOR_DATE", LONG_AGO).env("GIT_COMMITTER_DATE", LONG_AGO);
        command
    }

    /// hiveform in the Primary, for a test that changes its folder, environment or streams.
    pub fn hiveform_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_hiveform"), &self.repo);
        command.args(args);
        command
    }

    /// hiveform as `"$@"` of a shell script, which sets its limits or streams.
    pub fn hiveform_within(&self, script: &str, args: &[&str]) -> Command {
        let mut command = self.command("sh", &self.repo);
        command.args(["-c", script, "sh", env!("CARGO_BIN_EXE_hiveform")]).args(args);
        command
    }

    pub fn run(&self, command: &mut Command) -> Run {
        Run::new(command.output().unwrap(), &self.root)
    }

    pub fn hiveform(&self, args: &[&str]) -> Run {
        self.run(&mut self.hiveform_command(args))
    }

    pub fn hiveform_in(&self, folder: &Path, args: &[&str]) -> Run {
        self.run(self.hiveform_command(args).current_dir(folder))
    }

    #[track_caller]
    pub fn git(&self, folder: &Path, args: &[&str]) -> String {
        self.run(self.command("git", folder).args(args)).exits(0).stdout.trim_end().to_owned()
    }

    /// Runs a script in a folder, and returns what it prints.
    #[track_caller]
    pub fn script(&self, folder: &Path, script: &str) -> String {
        self.run(self.command("sh", folder).args(["-ec", script])).exits(0).stdout.trim_end().into()
    }

    /// Commits one file, and returns the commit.
    pub fn commit(&self, worktree: &Path, file: &str, text: &str) -> String {
        write(&worktree.join(file), text);
        self.git(worktree, &["add", "-A"]);
        self.git(worktree, &["commit", "-qm", &format!("Write {file}")]);
        self.git(worktree, &["rev-parse", "HEAD"])
    }

    /// Writes the manifest, after its version.
    pub fn manifest(&self, text: &str) {
        write(&self.repo.join("hiveform.toml"), &format!("version = 1\n{text}"));
    }

    /// Puts a shell script on the PATH.
    pub fn program(&self, name: &str, script: &str) {
        let path = self.root.join("bin").join(name);
        // Through a shell: a file that this process has open for writing cannot be run by a sibling test's child.
        fs::create_dir_all(self.root.join("bin")).unwrap();
        let save =
            ["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\"", path.to_str().unwrap(), script];
        self.run(self.command("sh", &self.root).args(save)).exits(0);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Where the provider puts a branch's worktree by default.
    pub fn worktree(&self, branch: &str) -> PathBuf {
        if self.app_database().exists() {
            return app::worktree_folder(&self.home, branch);
        }
        let name = self.repo.file_name().unwrap().to_str().unwrap();
        self.root.join(format!("{name}.worktrees")).join(branch.replace('/', "-"))
    }

    #[track_caller]
    pub fn apply(&self) -> Run {
        self.hiveform(&["apply", "--confirm"]).exits(0)
    }

    #[track_caller]
    pub fn plan(&self) -> Value {
        self.hiveform(&["plan", "--json"]).exits(0).json()
    }

    /// The plan in short: action ids, then findings as `address kind code`.
    #[track_caller]
    pub fn outline(&self) -> Vec<String> {
        outline(&self.plan())
    }

    #[track_caller]
    pub fn assert_converged(&self) {
        assert_eq!(self.outline(), [""; 0]);
    }
}

pub fn outline(plan: &Value) -> Vec<String> {
    let words = |entry: &Value, keys: &[&str]| {
        keys.iter().map(|key| entry[key].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let actions = plan["actions"].as_array().unwrap().iter().map(|action| words(action, &["id"]));
    let findings = plan["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| words(finding, &["address", "kind", "code"]));
    actions.chain(findings).collect()
}

pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[track_caller]
pub fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
