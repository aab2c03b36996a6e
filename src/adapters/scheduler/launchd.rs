//! Launch agents in the user's login session.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reconcilers::facts::{Health, Part, Scheduler, Seen, Texts};

use super::{Listing, UnitFiles, asking, is_of_interest, tool};
use crate::adapters::site::Site;
use crate::sys::files::read_text;
use crate::sys::process::Process;

/// launchd gives a job 20 seconds to exit.
const UNLOADING: Duration = Duration::from_secs(25);

fn files(site: &Site) -> UnitFiles {
    UnitFiles { folder: site.home.join("Library/LaunchAgents"), parts: &[Part::Plist] }
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn launchctl(verb: &str) -> Process {
    tool(Scheduler::Launchd).arg(verb)
}

pub fn list(site: &Site) -> Result<Listing> {
    let loaded = asking(Scheduler::Launchd).arg("list").text()?;
    let switches = asking(Scheduler::Launchd).args(["print-disabled", &domain()]).text()?;
    let unloaded = |texts| Seen { texts, health: Health::Stopped };
    let mut listing: Listing =
        files(site).read(site)?.into_iter().map(|(id, texts)| (id, unloaded(texts))).collect();
    for line in loaded.lines() {
        if let [pid, status, id] = line.split('\t').collect::<Vec<_>>()[..]
            && is_of_interest(site, id)
        {
            listing.entry(id.into()).or_insert_with(|| unloaded(elsewhere(id))).health =
                match (pid, status) {
                    ("-", status) if status != "0" => Health::Failed(format!("status {status}")),
                    _ => Health::Sound,
                };
        }
    }
    // Older versions of macOS say `true`.
    for (id, switch) in switches.lines().filter_map(|line| line.split_once("=>")) {
        if let Some(seen) = listing.get_mut(id.trim().trim_matches('"'))
            && matches!(switch.trim(), "disabled" | "true")
        {
            seen.health = Health::Disabled;
        }
    }
    Ok(listing)
}

/// The file of a job that has none in this home, and may have been loaded from another.
fn elsewhere(id: &str) -> Texts {
    let printed = asking(Scheduler::Launchd).args(["print", &format!("{}/{id}", domain())]).text();
    let path =
        printed.iter().flat_map(|it| it.lines()).find_map(|it| it.trim().strip_prefix("path = "));
    let text = path.and_then(|path| read_text(Path::new(path)).ok()?);
    text.map(|text| (Part::Plist, text)).into_iter().collect()
}

/// Unloads first, so that a crash cannot leave the old job running under the new text.
pub fn install(site: &Site, id: &str, texts: &Texts) -> Result<()> {
    let files = files(site);
    unload(id)?;
    files.write(id, texts)?;
    launchctl("enable").arg(format!("{}/{id}", domain())).stdout()?;
    launchctl("bootstrap").arg(domain()).arg(files.path(id, Part::Plist)).stdout().map(drop)
}

pub fn remove(site: &Site, id: &str) -> Result<()> {
    unload(id)?;
    files(site).write(id, &Texts::new())
}

/// `bootout` fails for a job that is not loaded, and may return before one has gone.
fn unload(id: &str) -> Result<()> {
    let said = launchctl("bootout").arg(format!("{}/{id}", domain())).output()?.said();
    let asked = Instant::now();
    while launchctl("list").arg(id).output()?.status.success() {
        ensure!(asked.elapsed() < UNLOADING, "launchd did not unload {id}: {said}");
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}
