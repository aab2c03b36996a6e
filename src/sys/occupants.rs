//! Which processes have their working directory in a folder.

#[cfg(test)]
mod tests;

use std::fs;
use std::iter::successors;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use reconcilers::facts::{Obstacle, ObstacleClass};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::files::{list, real_path};

const CANNOT_LIST: &str = "cannot list this machine's processes";

/// One scan of the processes that the user may inspect, less hiveform and what it started.
pub struct Occupants(Vec<Occupant>);

struct Occupant {
    pid: Pid,
    name: String,
    folder: PathBuf,
}

impl Occupants {
    pub fn scan() -> Result<Self> {
        Self::without_family_of(Pid::from_u32(std::process::id()))
    }

    fn without_family_of(own: Pid) -> Result<Self> {
        let mut system = System::new().context(CANNOT_LIST)?;
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cwd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        // sysinfo reports a failure as an empty list.
        ensure!(system.process(own).is_some(), CANNOT_LIST);
        let is_own = |pid| {
            let line = successors(Some(pid), |&pid| system.process(pid)?.parent());
            // A pid that is reused during the scan could close a loop.
            line.take(system.processes().len()).any(|pid| pid == own)
        };
        let others = system.processes().iter().filter(|(pid, _)| !is_own(**pid));
        let occupants = others.filter_map(|(&pid, process)| {
            let name = process.name().to_string_lossy().into_owned();
            Some(Occupant { pid, name, folder: process.cwd()?.to_owned() })
        });
        let mut occupants: Vec<_> = occupants.collect();
        occupants.sort_by_key(|occupant| occupant.pid);
        Ok(Self(occupants))
    }

    pub fn inside(&self, folder: &Path) -> Vec<Obstacle> {
        let names = self.within(folder).map(|one| format!("{} (pid {})", one.name, one.pid));
        names.map(|name| Obstacle { class: ObstacleClass::Process, name }).collect()
    }

    /// Linux keeps only the first 15 bytes of a process's name.
    pub fn include(&self, folder: &Path, program: &str) -> bool {
        let cut = &program[..program.floor_char_boundary(15)];
        self.within(folder).any(|occupant| occupant.name == program || occupant.name == cut)
    }

    fn within(&self, folder: &Path) -> impl Iterator<Item = &Occupant> {
        let folder = real_path(folder);
        self.0.iter().filter(move |occupant| occupant.folder.starts_with(&folder))
    }
}

/// When a terminal of a process in each folder was last read, which is how w(1) judges idleness.
/// Only Linux tells. It reads one link of each process, a tenth of the cost of a full scan.
pub fn last_typed_in(folders: &[PathBuf]) -> Result<Vec<Option<Timestamp>>> {
    let mut times = vec![None; folders.len()];
    for process in list(Path::new("/proc"))? {
        let is_pid = process.as_os_str().as_bytes().last().is_some_and(u8::is_ascii_digit);
        let Some(Ok(cwd)) = is_pid.then(|| fs::read_link(process.join("cwd"))) else { continue };
        for (_, time) in
            folders.iter().zip(&mut times).filter(|(folder, _)| cwd.starts_with(folder))
        {
            *time = last_typed(&process.join("fd/0")).max(*time);
        }
    }
    Ok(times)
}

fn last_typed(stdin: &Path) -> Option<Timestamp> {
    let device = fs::read_link(stdin).ok()?;
    let device = device.to_str()?;
    // Without a number it is `/dev/tty` or `ptmx`, which all terminals share.
    let number = device.strip_prefix("/dev/pts/").or(device.strip_prefix("/dev/tty"))?;
    number.ends_with(|c: char| c.is_ascii_digit()).then_some(())?;
    fs::metadata(stdin).ok()?.accessed().ok()?.try_into().ok()
}
