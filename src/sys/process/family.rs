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
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::Process;
use crate::sys::lineage::birth;
use crate::sys::parallel::comes_true;
use crate::sys::signal::{self, Signal};

const MARK: &str = "HIVEFORM_FAMILY_";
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

/// The machine's running processes, with their parents and their marks.
pub struct Census {
    children: HashMap<u32, Vec<u32>>,
    marked: Vec<(Mark, u32)>,
}

impl Mark {
    pub fn new() -> Self {
        Self(format!("{MARK}{:016X}", fastrand::u64(..)))
    }

    /// The running processes that have the mark, with their descendants.
    pub fn members(&self) -> Result<Vec<u32>> {
        Ok(Census::take()?.members(self))
    }

    /// Ends a family whose head is gone.
    pub fn end(&self, grace: Duration) -> Result<()> {
        end_all(grace, || self.members())
    }
}

impl Census {
    pub fn take() -> Result<Self> {
        let mut system = System::new().context("cannot list this machine's processes")?;
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let mut census = Self { children: HashMap::new(), marked: Vec::new() };
        for (pid, process) in system.processes() {
            if process.status() == ProcessStatus::Zombie {
                continue;
            }
            let names = process.environ().iter().filter_map(|it| it.to_str()?.strip_suffix("=1"));
            let marks = names.filter(|name| name.starts_with(MARK));
            census.marked.extend(marks.map(|name| (Mark(name.into()), pid.as_u32())));
            if let Some(parent) = process.parent() {
                census.children.entry(parent.as_u32()).or_default().push(pid.as_u32());
            }
        }
        Ok(census)
    }

    /// The processes that have the mark, with their descendants.
    pub fn members(&self, mark: &Mark) -> Vec<u32> {
        self.below(self.marked.iter().filter(|it| it.0 == *mark).map(|it| it.1).collect())
    }

    fn below(&self, roots: Vec<u32>) -> Vec<u32> {
        with_descendants(roots, |pid| self.children.get(&pid).cloned().unwrap_or_default())
    }
}

/// Ends a process that is of no family, with all that now descends from it.
pub fn end_with_descendants(pid: u32, grace: Duration) -> Result<()> {
    let mut known = Vec::from_iter(birth(pid).map(|born| (pid, born)));
    end_all(grace, || {
        known.retain(|(pid, born)| birth(*pid) == Some(*born));
        let all = Census::take()?.below(known.iter().map(|(pid, _)| *pid).collect());
        known = all.iter().filter_map(|pid| Some((*pid, birth(*pid)?))).collect();
        Ok(all)
    })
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
        let census = Census::take()?;
        Ok(census.below([census.members(&self.mark), vec![process::id()]].concat()))
    }

    /// The bytes of memory that its members hold. What they share counts for each of them, unless
    /// that would make more than `limit`.
    pub fn memory(&mut self, limit: u64) -> Result<u64> {
        let members = self.members()?;
        let resident = resident_memory(&members)?;
        if resident <= limit || !cfg!(target_os = "linux") {
            return Ok(resident);
        }
        // This is slow, since the kernel walks each process's pages for it.
        let share = |pid: &u32| {
            let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
            let line = rollup.lines().find_map(|line| line.strip_prefix("Pss:"))?;
            Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
        };
        members.iter().map(|pid| share(pid).map_or_else(|| resident_memory(&[*pid]), Ok)).sum()
    }

    /// Asks every member to end, and kills those that are left after `grace`.
    pub fn end(&mut self, grace: Duration) -> Result<()> {
        end_all(grace, || self.members())
    }
}

fn resident_memory(pids: &[u32]) -> Result<u64> {
    if cfg!(target_os = "linux") {
        let pages = |pid: &u32| {
            fs::read_to_string(format!("/proc/{pid}/statm"))
                .ok()?
                .split(' ')
                .nth(1)?
                .parse::<u64>()
                .ok()
        };
        return Ok(pids.iter().filter_map(pages).sum::<u64>() * rustix::param::page_size() as u64);
    }
    let mut system = System::new().context("cannot list this machine's processes")?;
    let pids = Vec::from_iter(pids.iter().copied().map(Pid::from_u32));
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, wanted);
    Ok(system.processes().values().map(sysinfo::Process::memory).sum())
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
