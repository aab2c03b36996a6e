//! A private machine around the rig, with a real `systemd --user` and a real cron.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use super::{Rig, Run, outline};

/// On every rig's PATH, in place of the user's own `systemctl`, `launchctl` and `crontab`.
pub const STAND_IN_SCHEDULERS: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schedulers/stand-ins");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schedulers/private-machine");

/// Says that a test is skipped, or fails it under `HIVEFORM_TEST_NO_SKIP`.
pub fn skip(cause: &str) {
    assert!(env::var_os("HIVEFORM_TEST_NO_SKIP").is_none(), "{cause}");
    // Not `eprintln!`, which a passing test keeps to itself.
    let _ =
        writeln!(io::stderr(), "SKIPPED {}: {cause}", thread::current().name().unwrap_or("some"));
}

/// Everything that runs in it ends when it is dropped.
pub struct Machine<'a> {
    rig: &'a Rig,
    keeper: Child,
    pid: String,
}

impl Rig {
    /// Starts `systemd`, `cron` or both. Where that cannot be done, the test is skipped.
    pub fn machine(&self, schedulers: &[&str]) -> Option<Machine<'_>> {
        let mut start = self.command(SCRIPT, &self.root);
        start.args(schedulers).env("PATH", self.path_to_real_schedulers());
        start.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut keeper = start.spawn().unwrap();
        let mut said = BufReader::new(keeper.stdout.take().unwrap()).lines().map(Result::unwrap);
        if let (Some(pid), Some(_ready)) = (said.next(), said.next()) {
            return Some(Machine { rig: self, keeper, pid });
        }
        let cause = keeper.wait_with_output().unwrap().stderr;
        skip(&format!("no private machine: {}", String::from_utf8_lossy(&cause).trim()));
        None
    }

    /// The one project's folder in hiveform's state, once something has been applied.
    pub fn project_state(&self) -> PathBuf {
        let mut projects = fs::read_dir(self.home.join(".local/state/hiveform")).unwrap();
        projects.next().unwrap().unwrap().path()
    }

    /// The scheduler's name for a unit.
    pub fn unit_id(&self, name: &str) -> String {
        format!("hiveform-{}-{name}", self.plan()["project"]["key"].as_str().unwrap())
    }
}

impl Machine<'_> {
    /// A program in the Primary, inside the machine.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.rig.command("nsenter", &self.rig.root);
        command.env("PATH", self.rig.path_to_real_schedulers());
        command.env("XDG_RUNTIME_DIR", "/run/user/0");
        command.arg(format!("--mount=/proc/{}/ns/mnt", self.pid));
        command.arg(format!("--pid=/proc/{}/ns/pid_for_children", self.pid));
        command.args(["env", "-C"]).arg(&self.rig.repo).arg(program);
        command
    }

    pub fn hiveform(&self, args: &[&str]) -> Run {
        self.rig.run(self.command("hiveform").args(args))
    }

    pub fn sh(&self, script: &str) -> Run {
        self.rig.run(self.command("sh").args(["-ec", script]))
    }

    #[track_caller]
    pub fn apply(&self) -> Run {
        self.hiveform(&["apply", "--confirm"]).exits(0)
    }

    #[track_caller]
    pub fn outline(&self) -> Vec<String> {
        outline(&self.hiveform(&["plan", "--json"]).exits(0).json())
    }

    #[track_caller]
    pub fn assert_converged(&self) {
        assert_eq!(self.outline(), [""; 0]);
    }
}

impl Drop for Machine<'_> {
    /// Waiting closes its stdin.
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}
