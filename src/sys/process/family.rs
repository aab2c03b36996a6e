//! A *family* is a process and everything that descends from it, in whatever group or session.
//!
//! The hiveform process that starts a family is its *head*. On Linux the head adopts the family's
//! orphans, so nothing leaves by `setsid` or a double fork. Each member also inherits a variable,
//! the family's [`Mark`], by which it is found on other systems and after the head was killed.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::time::Duration;
use std::{fs, process};

use anyhow::{Context, Result, ensure};
use reconcilers::text::list;
use rustix::process::{WaitOptions, wait};
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::Process;
use crate::sys::parallel::comes_true;
use crate::sys::signal::{self, Signal};

/// How long a process may take to go once it is killed.
const AFTER_KILL: Duration = Duration::from_secs(5);

/// The name of the variable that a family's members inherit. A family within a family has both.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark(String);

/// A family, as its head holds it. The head collects the exit of every child that it has, so it
/// must not run another process on a second thread.
pub struct Family {
    mark: Mark,
    /// Whether orphans come to this process, and the kernel lists each process's children.
    adopts: bool,
    first: u32,
    ended: Option<ExitStatus>,
}

impl Mark {
    pub fn new() -> Self {
        Self(format!("HIVEFORM_FAMILY_{:016X}", fastrand::u64(..)))
    }

    /// The running processes that have the mark, with their descendants.
    pub fn members(&self) -> Result<Vec<u32>> {
        self.members_with(None)
    }

    /// Ends a family whose head is gone.
    pub fn end(&self, grace: Duration) -> Result<()> {
        end_all(grace, || self.members())
    }

    fn members_with(&self, head: Option<u32>) -> Result<Vec<u32>> {
        let mut system = System::new().context("cannot list this machine's processes")?;
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let entry = format!("{}=1", self.0);
        let mut roots = Vec::from_iter(head);
        let mut children = HashMap::<u32, Vec<u32>>::new();
        for (pid, process) in system.processes() {
            if process.status() == ProcessStatus::Zombie {
                continue;
            }
            if process.environ().iter().any(|it| *it == *entry) {
                roots.push(pid.as_u32());
            }
            if let Some(parent) = process.parent() {
                children.entry(parent.as_u32()).or_default().push(pid.as_u32());
            }
        }
        Ok(with_descendants(roots, |pid| children.remove(&pid).unwrap_or_default()))
    }
}

impl Family {
    /// Starts the family's first process, and makes this process its head.
    pub(super) fn start(process: &mut Process, mark: Mark) -> Result<(Self, Child)> {
        let adopts = adopt_orphans();
        process.command.env(&mark.0, "1");
        let child = process.spawn()?;
        Ok((Self { mark, adopts, first: child.id(), ended: None }, child))
    }

    /// How the first process ended, if it has. Call this often: an adopted process that has ended
    /// looks alive to the others until then.
    pub fn ended(&mut self) -> Option<ExitStatus> {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid.as_raw_pid() as u32 == self.first {
                self.ended = Some(ExitStatus::from_raw(status.as_raw()));
            }
        }
        self.ended
    }

    /// The processes that still run.
    pub fn members(&mut self) -> Result<Vec<u32>> {
        self.ended();
        if self.adopts {
            return Ok(with_descendants(vec![process::id()], children_of));
        }
        self.mark.members_with(Some(process::id()))
    }

    /// Asks every member to end, and kills those that are left after `grace`.
    pub fn end(&mut self, grace: Duration) -> Result<()> {
        end_all(grace, || self.members())
    }
}

#[cfg(target_os = "linux")]
fn adopt_orphans() -> bool {
    let own = rustix::process::getpid();
    rustix::process::set_child_subreaper(Some(own)).is_ok()
        && Path::new("/proc/thread-self/children").exists()
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans() -> bool {
    false
}

/// Each thread has children of its own.
fn children_of(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(Path::new("/proc").join(pid.to_string()).join("task"));
    let mut children = Vec::new();
    for thread in threads.into_iter().flatten().flatten() {
        let listed = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.extend(listed.split_whitespace().filter_map(|word| word.parse::<u32>().ok()));
    }
    children
}

/// The `roots` and all below them, but never this process.
fn with_descendants(mut roots: Vec<u32>, mut children: impl FnMut(u32) -> Vec<u32>) -> Vec<u32> {
    let mut found = BTreeSet::new();
    while let Some(pid) = roots.pop() {
        if found.insert(pid) {
            roots.extend(children(pid));
        }
    }
    found.remove(&process::id());
    found.into_iter().collect()
}

/// Sends SIGTERM to the `members`, and SIGKILL to whatever they are after `grace`.
fn end_all(grace: Duration, mut members: impl FnMut() -> Result<Vec<u32>>) -> Result<()> {
    let asked = members()?;
    if asked.is_empty() {
        return Ok(());
    }
    for pid in asked {
        signal::send_alone(pid, Signal::TERM);
        // A suspended process would not see the first signal.
        signal::send_alone(pid, Signal::CONT);
    }
    if comes_true(grace, || Ok(members()?.is_empty()))? {
        return Ok(());
    }
    // Again and again, since one may fork just before it is killed.
    let has_ended = comes_true(AFTER_KILL, || {
        let left = members()?;
        left.iter().for_each(|pid| signal::send_alone(*pid, Signal::KILL));
        Ok(left.is_empty())
    })?;
    ensure!(has_ended, "pid {} will not end", list(members()?));
    Ok(())
}
