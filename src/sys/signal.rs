//! The only module that signals a process which this run of hiveform did not start.

use anyhow::{Context, Result};
use rustix::io::Errno;
pub use rustix::process::Signal;
use rustix::process::{Pid, getpgid, getpgrp, kill_process, kill_process_group};

/// Its process group gets the signal too if it leads one; any other group is someone else's.
pub fn send(pid: u32, signal: Signal) -> Result<()> {
    let target = pid.try_into().ok().and_then(Pid::from_raw).filter(|pid| !pid.is_init());
    let target = target.with_context(|| format!("pid {pid} is never signalled"))?;
    let leads = getpgid(Some(target)) == Ok(target) && getpgrp() != target;
    match if leads { kill_process_group(target, signal) } else { kill_process(target, signal) } {
        Err(Errno::SRCH) => Ok(()),
        sent => sent.with_context(|| format!("cannot signal pid {pid}")),
    }
}
