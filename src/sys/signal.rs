//! The only module that signals a process which this run of hiveform did not start.

use anyhow::{Context, Result};
use rustix::io::Errno;
pub use rustix::process::Signal;
use rustix::process::{Pid, getpgid, getpgrp, kill_process, kill_process_group};

/// Its process group gets the signal too if it leads one; any other group is someone else's.
pub fn send(pid: u32, signal: Signal) -> Result<()> {
    let target = to_pid(pid).filter(|pid| !pid.is_init());
    let target = target.with_context(|| format!("pid {pid} is never signalled"))?;
    match if leads(pid, pid) {
        kill_process_group(target, signal)
    } else {
        kill_process(target, signal)
    } {
        Err(Errno::SRCH) => Ok(()),
        sent => sent.with_context(|| format!("cannot signal pid {pid}")),
    }
}

/// Signals one process and not its group. The caller finds out whether that had its effect.
pub fn send_alone(pid: u32, signal: Signal) {
    if let Some(target) = to_pid(pid).filter(|pid| !pid.is_init()) {
        let _ = kill_process(target, signal);
    }
}

/// Whether `member` is in the group that `leader` made, and hiveform is not.
fn leads(leader: u32, member: u32) -> bool {
    let both = to_pid(leader).zip(to_pid(member));
    both.is_some_and(|(leader, member)| getpgid(Some(member)) == Ok(leader) && getpgrp() != leader)
}

fn to_pid(pid: u32) -> Option<Pid> {
    pid.try_into().ok().and_then(Pid::from_raw)
}
