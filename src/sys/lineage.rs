//! Single processes: whether they run, since when, and who started them.

use std::iter::successors;

use rustix::io::Errno;
use rustix::process::test_kill_process;
use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// A running process.
pub struct Running {
    pub parent: Option<u32>,
    /// Since the epoch, rounded down to a second.
    pub started_ms: i64,
}

/// None for a process that has ended, or that cannot be seen.
pub fn running(pid: u32) -> Option<Running> {
    let mut system = System::new().ok()?;
    let pid = Pid::from_u32(pid);
    let wanted = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
    let process = system.process(pid).filter(|it| it.status() != ProcessStatus::Zombie)?;
    Some(Running {
        parent: process.parent().map(Pid::as_u32),
        started_ms: process.start_time() as i64 * 1000,
    })
}

/// When a process began, in a measure that a step of the clock does not change. It tells the process
/// from a later one with the same pid.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Birth(u64);

/// None for a process that has ended, or that cannot be seen.
pub fn birth(pid: u32) -> Option<Birth> {
    if !cfg!(target_os = "linux") {
        // Other systems note the date once, when the process begins.
        return running(pid).map(|process| Birth(process.started_ms as u64));
    }
    // The process's name comes first, in brackets. Then come its state and, 19 fields on, the
    // clock ticks from the boot to its start.
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(18)?.parse().ok().map(Birth)
}

/// Its parent, that one's parent, and so on. The walk is bounded, since a pid that is reused
/// meanwhile could form a loop.
pub fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    successors(Some(pid), |&pid| running(pid)?.parent).skip(1).take(256)
}

/// Whether any process has this pid, whoever owns it. None for a number that is no pid.
pub fn is_taken(pid: impl TryInto<i32>) -> Option<bool> {
    let pid = rustix::process::Pid::from_raw(pid.try_into().ok().filter(|pid| *pid > 0)?)?;
    Some(test_kill_process(pid) != Err(Errno::SRCH))
}
