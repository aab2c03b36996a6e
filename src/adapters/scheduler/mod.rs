//! The machine's schedulers: reading what they hold, and handing them units.

mod anti_hall;
mod cron;
mod launchd;
pub mod runner;
pub mod surroundings;
pub mod systemd;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use reconcilers::facts::{Answer, Part, Schedule, Scheduler, Seen, Texts};
use reconcilers::names::UnitName;
use reconcilers::resources::unit::id_prefix;

use super::site::Site;
use crate::sys::files::{Durability, create_private_folder, list, read_text, write_atomic};
use crate::sys::process::Process;
use crate::sys::{crash_point, remove};

/// Units by the scheduler's name for them.
type Listing = BTreeMap<String, Seen>;

/// Asks a scheduler for this project's units and anti-hall's.
pub fn observe(site: &Site, scheduler: Scheduler) -> Result<Answer> {
    let listing = match scheduler {
        Scheduler::Systemd => systemd::list(site).map(|listing| (listing, false)),
        Scheduler::Launchd => launchd::list(site),
        Scheduler::Cron => cron::list(site).map(|listing| (listing, false)),
    };
    let (listing, is_headless) = match listing {
        Err(error) => return absence(scheduler, &error).map(Answer::Absent).ok_or(error),
        Ok(listing) => listing,
    };
    let is_down = scheduler == Scheduler::Cron && !cron::is_running();
    let mut schedule = Schedule { is_down, is_headless, ..Schedule::default() };
    let prefix = id_prefix(&site.project.key);
    for (id, seen) in listing {
        match id.strip_prefix(&prefix).and_then(|name| name.parse().ok()) {
            Some(name) => _ = schedule.units.insert(name, seen),
            None => schedule.anti_hall.extend(anti_hall::inspect(site, id, seen)),
        }
    }
    Ok(Answer::Present(schedule))
}

/// The reason, if the error means that the scheduler does not exist here. None if it only could not
/// be read.
fn absence(scheduler: Scheduler, error: &anyhow::Error) -> Option<String> {
    if error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == ErrorKind::NotFound) {
        return Some(format!("`{}` is not on the PATH", scheduler.program()));
    }
    let said = error.to_string();
    (scheduler == Scheduler::Systemd && said.contains("Failed to connect")).then_some(said)
}

pub fn install(site: &Site, scheduler: Scheduler, name: &UnitName, texts: &Texts) -> Result<()> {
    create_private_folder(&site.state.units_folder())?;
    match scheduler {
        Scheduler::Systemd => systemd::install(site, &unit_id(site, name), texts),
        Scheduler::Launchd => launchd::install(site, &unit_id(site, name), texts),
        Scheduler::Cron => cron::replace(site, name, texts),
    }
}

pub fn uninstall(site: &Site, scheduler: Scheduler, name: &UnitName) -> Result<()> {
    match scheduler {
        Scheduler::Systemd => systemd::remove(site, &unit_id(site, name)),
        Scheduler::Launchd => launchd::remove(site, &unit_id(site, name)),
        Scheduler::Cron => cron::replace(site, name, &Texts::new()),
    }
}

fn unit_id(site: &Site, name: &UnitName) -> String {
    id_prefix(&site.project.key) + name.as_str()
}

/// In the C locale, since some of what it says is matched.
fn tool(scheduler: Scheduler) -> Process {
    Process::new(scheduler.program(), Path::new("/")).env("LC_ALL", "C")
}

/// Asking must not hold up a plan for long.
const PATIENCE: Duration = Duration::from_secs(15);

fn asking(scheduler: Scheduler) -> Process {
    tool(scheduler).timeout(PATIENCE)
}

/// Whether a unit is this project's or anti-hall's.
fn is_of_interest(site: &Site, id: &str) -> bool {
    id.starts_with(&id_prefix(&site.project.key)) || anti_hall::duty(id).is_some()
}

/// A folder where a scheduler keeps each part of a unit as a file.
struct UnitFiles {
    folder: PathBuf,
    parts: &'static [Part],
}

impl UnitFiles {
    fn path(&self, id: &str, part: Part) -> PathBuf {
        self.folder.join(format!("{id}.{part}"))
    }

    fn split<'a>(&self, file_name: &'a str) -> Option<(&'a str, Part)> {
        let (id, extension) = file_name.rsplit_once('.')?;
        Some((id, *self.parts.iter().find(|part| part.to_string() == extension)?))
    }

    fn read(&self, site: &Site) -> Result<BTreeMap<String, Texts>> {
        let mut units = BTreeMap::<_, Texts>::new();
        for path in list(&self.folder)? {
            if let Some((id, part)) = path.file_name().and_then(|name| self.split(name.to_str()?))
                && is_of_interest(site, id)
                && let Some(text) = read_text(&path)?
            {
                units.entry(id.to_owned()).or_default().insert(part, text);
            }
        }
        Ok(units)
    }

    /// Leaves exactly these texts.
    fn write(&self, id: &str, texts: &Texts) -> Result<()> {
        for part in self.parts {
            let path = self.path(id, *part);
            // A masked unit is a link to /dev/null, whose mode the new file must not take.
            if path.is_symlink() || !texts.contains_key(part) {
                remove::file(&path)?;
            }
            if let Some(text) = texts.get(part) {
                write_atomic(&path, text, Durability::Synced)?;
            }
        }
        crash_point("unit:written");
        Ok(())
    }
}
