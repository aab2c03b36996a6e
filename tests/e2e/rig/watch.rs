//! Looking at files and processes, and cutting a command short.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessStatus, ProcessesToUpdate, System};
use walkdir::WalkDir;

use super::{Rig, Run};

type Tree = BTreeMap<PathBuf, (Option<SystemTime>, Option<Vec<u8>>)>;

impl Rig {
    /// Fails if `look` makes, changes, touches or removes anything but SQLite's `-wal` and `-shm`.
    #[track_caller]
    pub fn assert_writes_nothing(&self, look: impl FnOnce()) {
        let before = self.tree();
        look();
        let after = self.tree();
        let paths = before.keys().chain(after.keys());
        let changed: Vec<_> = paths.filter(|path| before.get(*path) != after.get(*path)).collect();
        assert!(changed.is_empty(), "changed: {changed:#?}");
    }

    /// A folder's time shows a lock file that came and went. In the home, SQLite's files move it.
    fn tree(&self) -> Tree {
        let entries = WalkDir::new(&self.root).into_iter().map(Result::unwrap);
        let is_sqlites = |name: &str| name.ends_with("-wal") || name.ends_with("-shm");
        let entries = entries.filter(|entry| !is_sqlites(&entry.file_name().to_string_lossy()));
        let described = entries.map(|entry| {
            let is_timed = !(entry.file_type().is_dir() && entry.path().starts_with(&self.home));
            // In a trial merge git renews the time of an object that it would have made again.
            let is_timed = is_timed
                && !(entry.file_type().is_file()
                    && entry.path().to_string_lossy().contains(".git/objects/"));
            let time = is_timed.then(|| entry.metadata().unwrap().modified().unwrap());
            let bytes = entry.file_type().is_file().then(|| fs::read(entry.path()).unwrap());
            (entry.into_path(), (time, bytes))
        });
        described.collect()
    }

    /// Runs hiveform until it is killed at a `crash_point`, and fails if it never gets there.
    #[track_caller]
    pub fn crash_at(&self, point: &str, args: &[&str]) {
        let run = self.run(self.hiveform_command(args).env("HIVEFORM_CRASH_AT", point));
        assert_eq!(run.code, None, "it did not reach {point}\n{run}");
    }

    pub fn spawn(&self, command: &mut Command) -> Running {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Running { child: Some(child), root: self.root.clone() }
    }

    /// The lines that scripts have written to a file in the home. A missing file has none.
    pub fn noted(&self, file: &str) -> Vec<String> {
        let text = fs::read_to_string(self.home.join(file)).unwrap_or_default();
        text.lines().map(str::to_owned).collect()
    }

    /// Puts a script in front of git. `$GIT` in it is the real one, which runs unless it exits.
    pub fn intercept_git(&self, script: &str) {
        let real = self.run(self.command("sh", &self.root).args(["-c", "command -v git"])).stdout;
        self.program("git", &format!("GIT='{}'\n{script}\nexec \"$GIT\" \"$@\"", real.trim()));
    }

    /// The one file of this name under the home.
    #[track_caller]
    pub fn home_file(&self, name: &str) -> PathBuf {
        let mut entries = WalkDir::new(&self.home).into_iter().map(Result::unwrap);
        entries.find(|entry| entry.file_name() == name).expect(name).into_path()
    }
}

/// A command in the background. A failed test does not leave it behind.
pub struct Running {
    child: Option<Child>,
    root: PathBuf,
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), signal).unwrap();
    }

    pub fn ended(&mut self) -> Option<ExitStatus> {
        self.child.as_mut().unwrap().try_wait().unwrap()
    }

    /// Closes both of its pipes.
    pub fn stop_reading(&mut self) {
        let child = self.child.as_mut().unwrap();
        (child.stdout, child.stderr) = (None, None);
    }

    /// Waits for its first line on stderr.
    pub fn first_remark(&mut self) -> String {
        let stderr = self.child.as_mut().unwrap().stderr.as_mut().unwrap();
        BufReader::new(stderr).lines().next().expect("it said nothing").unwrap()
    }

    pub fn wait(mut self) -> Run {
        Run::new(self.child.take().unwrap().wait_with_output().unwrap(), &self.root)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Waits until the process whose id a script wrote to `pid_file` has ended.
#[track_caller]
pub fn wait_until_ended(pid_file: &Path) {
    let pid = super::read(pid_file).trim().parse().unwrap();
    wait_until("the process has ended", || {
        let mut system = System::new().unwrap();
        system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
        system.process(pid).is_none_or(|process| process.status() == ProcessStatus::Zombie)
    });
}
