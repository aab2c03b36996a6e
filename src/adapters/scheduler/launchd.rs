//! Launch agents, in the user's desktop session or else in the background one.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use reconcilers::facts::{Health, Part, Scheduler, Seen, Texts};
use reconcilers::resources::unit::is_for_background;

use super::{Listing, UnitFiles, asking, is_of_interest, tool};
use crate::adapters::site::Site;
use crate::sys::files::read_text;
use crate::sys::process::Process;

/// launchd gives a job 20 seconds to exit.
const UNLOADING: Duration = Duration::from_secs(25);

fn files(site: &Site) -> UnitFiles {
    UnitFiles { folder: site.home.join("Library/LaunchAgents"), parts: &[Part::Plist] }
}

/// The desktop's, which lasts from login to logout, and the background one. Each has its own jobs.
fn domains() -> [String; 2] {
    ["gui", "user"].map(|kind| format!("{kind}/{}", rustix::process::getuid().as_raw()))
}

fn launchctl(verb: &str) -> Process {
    tool(Scheduler::Launchd).arg(verb)
}

/// None if there is no such domain or job. Unlike `list`, it answers the same from any session.
fn print(target: &str) -> Result<Option<String>> {
    let output = asking(Scheduler::Launchd).args(["print", target]).output()?;
    match output.status.code() {
        Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).into_owned())),
        // No such domain; no such job; a desktop at which the user is not logged in.
        Some(112 | 113 | 125) => Ok(None),
        _ => bail!("`launchctl print {target}` failed ({}): {}", output.status, output.said()),
    }
}

/// The lines between the braces of `name = { ... }`.
fn block<'a>(printed: &'a str, name: &str) -> impl Iterator<Item = &'a str> {
    let lines = printed.lines().map(str::trim);
    let inside = lines.skip_while(move |line| line.strip_suffix(" = {") != Some(name)).skip(1);
    inside.take_while(|line| *line != "}")
}

/// Also says whether the user has no desktop session.
pub fn list(site: &Site) -> Result<(Listing, bool)> {
    let [desktop, background] = domains();
    let in_desktop = print(&desktop)?;
    let in_background = print(&background)?;
    let is_headless = in_desktop.is_none();
    ensure!(!is_headless || in_background.is_some(), "launchd has no {desktop} or {background}");
    let unloaded = |texts| Seen { texts, health: Health::Stopped };
    let mut listing: Listing =
        files(site).read(site)?.into_iter().map(|(id, texts)| (id, unloaded(texts))).collect();
    for (domain, printed) in [(background, in_background), (desktop, in_desktop)] {
        let Some(printed) = printed else { continue };
        for line in block(&printed, "services") {
            if let [pid, status, id] = line.split_whitespace().collect::<Vec<_>>()[..]
                && is_of_interest(site, id)
            {
                let seen = listing.entry(id.into());
                seen.or_insert_with(|| unloaded(elsewhere(&domain, id))).health =
                    health(pid, status);
            }
        }
        for (id, switch) in block(&printed, "disabled services").flat_map(|it| it.split_once("=>"))
        {
            // Older versions of macOS say `true`.
            if let Some(seen) = listing.get_mut(id.trim().trim_matches('"'))
                && matches!(switch.trim(), "disabled" | "true")
            {
                seen.health = Health::Disabled;
            }
        }
    }
    Ok((listing, is_headless))
}

/// A status that is no number is no failure: `-` before the first exit, or a mark such as `(pe)`.
fn health(pid: &str, status: &str) -> Health {
    match status.parse::<i32>() {
        Ok(status) if pid == "0" && status != 0 => Health::Failed(format!("status {status}")),
        _ => Health::Sound,
    }
}

/// The file of a job that has none in this home, and may have been loaded from another.
fn elsewhere(domain: &str, id: &str) -> Texts {
    let printed = print(&format!("{domain}/{id}")).ok().flatten().unwrap_or_default();
    let path = printed.lines().find_map(|line| line.trim().strip_prefix("path = "));
    let text = path.and_then(|path| read_text(Path::new(path)).ok()?);
    text.map(|text| (Part::Plist, text)).into_iter().collect()
}

/// Unloads first, so that a crash cannot leave the old job running under the new text.
pub fn install(site: &Site, id: &str, texts: &Texts) -> Result<()> {
    let (files, [desktop, background]) = (files(site), domains());
    let domain = if is_for_background(texts) { background } else { desktop };
    unload(id)?;
    files.write(id, texts)?;
    launchctl("enable").arg(format!("{domain}/{id}")).stdout()?;
    launchctl("bootstrap").arg(domain).arg(files.path(id, Part::Plist)).stdout().map(drop)
}

pub fn remove(site: &Site, id: &str) -> Result<()> {
    unload(id)?;
    files(site).write(id, &Texts::new())
}

/// `bootout` fails for a job that is not loaded, and may return before one has gone.
fn unload(id: &str) -> Result<()> {
    for job in domains().map(|domain| format!("{domain}/{id}")) {
        let said = launchctl("bootout").arg(&job).output()?.said();
        let asked = Instant::now();
        while print(&job)?.is_some() {
            ensure!(asked.elapsed() < UNLOADING, "launchd did not unload {id}: {said}");
            thread::sleep(Duration::from_millis(100));
        }
    }
    Ok(())
}
