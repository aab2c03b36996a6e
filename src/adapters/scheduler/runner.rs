//! What cron lacks: one run of a unit at a time, a way to stop it, and how the last one ended.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use reconcilers::facts::Health;
use reconcilers::names::UnitName;
use rustix::process::{Pid, Signal, getpgrp, kill_process_group, setpgid};
use serde::{Deserialize, Serialize};

use crate::adapters::site::Site;
use crate::sys::files::{Durability, read_json, write_atomic};
use crate::sys::interrupt::catch_interrupts;
use crate::sys::process::Process;
use crate::sys::remove;

/// How long a run has to end after each signal.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Run {
    /// With its process group, which counts only while the lock is held.
    Started(i32),
    Failed(String),
}

fn run_file(site: &Site, name: &UnitName) -> PathBuf {
    site.state.units_folder().join(format!("{name}.run"))
}

/// Runs the command to its end, unless an earlier run is still going. Says whether all is well.
pub fn run(site: &Site, name: &UnitName, program: &str, args: &[String]) -> Result<bool> {
    let Some(_only_run) = site.state.try_lock_unit(name)? else { return Ok(true) };
    let file = run_file(site, name);
    let note = |run: Run| write_atomic(&file, serde_json::to_vec(&run)?, Durability::Unsynced);
    // It fails only for a session's leader, which has its own group already.
    let _ = setpgid(None, None);
    // A stop signals the whole group, and the lock must last until the command has gone.
    catch_interrupts()?;
    note(Run::Started(getpgrp().as_raw_nonzero().get()))?;
    match Process::new(program, Path::new(".")).args(args).wait_for_ever() {
        Ok(status) if status.success() => return remove::file(&file).map(|()| true),
        Ok(status) => note(Run::Failed(status.to_string()))?,
        Err(error) => note(Run::Failed(format!("{error:#}")))?,
    }
    Ok(false)
}

pub(super) fn health(site: &Site, name: &UnitName) -> Result<Health> {
    Ok(match read_json(&run_file(site, name))? {
        Some(Run::Failed(how)) => Health::Failed(how),
        Some(Run::Started(_)) | None => Health::Sound,
    })
}

/// Ends the unit's run if one is going, and forgets how the last one ended.
pub(super) fn stop(site: &Site, name: &UnitName) -> Result<()> {
    let file = run_file(site, name);
    for signal in [Signal::TERM, Signal::KILL] {
        let asked = Instant::now();
        let mut unsent = true;
        while asked.elapsed() < GRACE {
            if let Some(_no_run) = site.state.try_lock_unit(name)? {
                return remove::file(&file);
            }
            if unsent && let Some(Run::Started(group @ 2..)) = read_json(&file)? {
                unsent =
                    kill_process_group(Pid::from_raw(group).context("no group")?, signal).is_err();
            }
            thread::sleep(Duration::from_millis(25));
        }
    }
    bail!("the running unit `{name}` did not stop")
}
