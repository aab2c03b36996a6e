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
const INTERPRETERS: [&str; 9] =
    ["sh", "bash", "dash", "zsh", "node", "bun", "python", "ruby", "perl"];

/// One scan of the processes that the user may inspect, less hiveform and what it started.
pub struct Occupants(Vec<Occupant>);

/// A process, with its working directory.
#[derive(Debug, Clone, PartialEq)]
pub struct Occupant {
    pub pid: u32,
    pub name: String,
    pub folder: PathBuf,
    pub started_ms: i64,
    /// Its command line, if the scan asked for that.
    pub words: Vec<String>,
}

impl Occupant {
    /// Whether the process runs `program`. Linux keeps only the first 15 bytes of a process's name.
    /// macOS names a script after its interpreter, so there the command line is needed.
    pub fn is_named(&self, program: &str) -> bool {
        let name = self.name.to_lowercase();
        let is_script = INTERPRETERS.contains(&name.trim_end_matches(|c: char| !c.is_alphabetic()));
        self.name == program
            || self.name == program[..program.floor_char_boundary(15)]
            || self.position_of(program).is_some_and(|at| at == 0 || is_script)
    }

    /// The arguments that it gave `program`, which may be a script behind its interpreter.
    pub fn arguments_of(&self, program: &str) -> Option<&[String]> {
        Some(&self.words[self.position_of(program)? + 1..])
    }

    /// The position of `program` in the command line. Claude Code's own file is named by its
    /// version, as `claude/versions/2.1.0`. Its helpers run from there too, with a `--bg-` flag,
    /// and are not agents.
    fn position_of(&self, program: &str) -> Option<usize> {
        let is_helper = self.words.get(1).is_some_and(|word| word.starts_with("--bg-"));
        let versions = Path::new(program).join("versions");
        self.words.iter().take(2).map(Path::new).position(|word| {
            word.ends_with(program)
                || !is_helper && word.parent().is_some_and(|folder| folder.ends_with(&versions))
        })
    }
}

impl Occupants {
    pub fn scan() -> Result<Self> {
        // On macOS a name needs the command line, and one call gives both.
        if cfg!(target_os = "macos") {
            return Self::with_commands();
        }
        Self::without_family_of(Pid::from_u32(std::process::id()), UpdateKind::Never)
    }

    pub fn with_commands() -> Result<Self> {
        Self::without_family_of(Pid::from_u32(std::process::id()), UpdateKind::Always)
    }

    fn without_family_of(own: Pid, commands: UpdateKind) -> Result<Self> {
        let mut system = System::new().context(CANNOT_LIST)?;
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cwd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted.with_cmd(commands));
        // sysinfo reports a failure as an empty list.
        ensure!(system.process(own).is_some(), CANNOT_LIST);
        let is_own = |pid| {
            let line = successors(Some(pid), |&pid| system.process(pid)?.parent());
            // A pid that is reused during the scan could close a loop.
            line.take(system.processes().len()).any(|pid| pid == own)
        };
        let others = system.processes().iter().filter(|(pid, _)| !is_own(**pid));
        let occupants = others.filter_map(|(&pid, process)| {
            Some(Occupant {
                pid: pid.as_u32(),
                name: process.name().display().to_string(),
                folder: process.cwd()?.to_owned(),
                started_ms: process.start_time() as i64 * 1000,
                words: process.cmd().iter().map(|word| word.display().to_string()).collect(),
            })
        });
        let mut occupants: Vec<_> = occupants.collect();
        occupants.sort_by_key(|occupant| occupant.pid);
        Ok(Self(occupants))
    }

    /// The processes in `folder`, as obstacles to deleting it.
    pub fn inside(&self, folder: &Path) -> Vec<Obstacle> {
        let names = self.within(folder).map(|one| format!("{} (pid {})", one.name, one.pid));
        names.map(|name| Obstacle { class: ObstacleClass::Process, name }).collect()
    }

    /// Whether `program` runs in `folder`.
    pub fn include(&self, folder: &Path, program: &str) -> bool {
        self.within(folder).any(|occupant| occupant.is_named(program))
    }

    pub fn within(&self, folder: &Path) -> impl Iterator<Item = &Occupant> + use<'_> {
        let folder = real_path(folder);
        self.0.iter().filter(move |occupant| occupant.folder.starts_with(&folder))
    }
}

/// When a terminal of a process in each folder was last read, which is how w(1) judges idleness.
/// It reads one link of each process, a tenth of the cost of a full scan. With no `/proc`, as on
/// macOS, nobody has typed.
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
