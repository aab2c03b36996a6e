//! The user's own systemd.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;
use reconcilers::facts::{Health, Part, Scheduler, Seen, Texts};
use reconcilers::resources::unit::id_prefix;

use super::anti_hall::ENGINE;
use super::{Listing, PATIENCE, UnitFiles, asking, tool};
use crate::adapters::site::Site;
use crate::sys::files::read_text;
use crate::sys::process::Process;

const PROPERTIES: &str = "--property=Id,LoadState,ActiveState,SubState,UnitFileState,Result,\
                          ExecMainStatus,NeedDaemonReload,DropInPaths,FragmentPath";

type Properties<'a> = HashMap<&'a str, &'a str>;

fn files(site: &Site) -> UnitFiles {
    UnitFiles {
        folder: site.home.join(".config/systemd/user"),
        parts: &[Part::Timer, Part::Service],
    }
}

fn systemctl(verb: &str) -> Process {
    tool(Scheduler::Systemd).args(["--user", verb])
}

/// Lists units both by pattern, which finds those in memory, and by name, which loads one from its
/// file.
pub fn list(site: &Site) -> Result<Listing> {
    let files = files(site);
    let mut texts = files.read(site)?;
    let names = texts.iter().flat_map(|(id, texts)| texts.keys().map(move |p| format!("{id}.{p}")));
    let patterns =
        [id_prefix(&site.project.key) + "*", "anti-hall-devswarm-*".into(), format!("{ENGINE}.*")];
    let show = asking(Scheduler::Systemd).args(["--user", "show", "--all", PROPERTIES]);
    let shown = show.args(patterns).args(names).text()?;
    let mut units = BTreeMap::<_, BTreeMap<_, _>>::new();
    for block in shown.split("\n\n") {
        let unit: Properties = block.lines().filter_map(|line| line.split_once('=')).collect();
        let is_nothing =
            get(&unit, "LoadState") == "not-found" && get(&unit, "ActiveState") == "inactive";
        if let Some((id, part)) = files.split(get(&unit, "Id")).filter(|_| !is_nothing) {
            units.entry(id).or_default().insert(part, unit);
        }
    }
    let mut listing = Listing::new();
    for (id, parts) in units {
        // With no file here, it may have been loaded from another home.
        let elsewhere = || {
            let text = |unit| read_text(Path::new(get(unit, "FragmentPath"))).ok().flatten();
            parts.iter().filter_map(|(part, unit)| Some((*part, text(unit)?))).collect()
        };
        let seen =
            Seen { texts: texts.remove(id).unwrap_or_else(elsewhere), health: health(id, &parts) };
        listing.insert(id.into(), seen);
    }
    let unloaded = texts.into_iter();
    listing.extend(unloaded.map(|(id, texts)| (id, Seen { texts, health: Health::Stopped })));
    Ok(listing)
}

fn get<'a>(unit: &Properties<'a>, property: &str) -> &'a str {
    unit.get(property).copied().unwrap_or_default()
}

fn health(id: &str, parts: &BTreeMap<Part, Properties>) -> Health {
    let Some(service) = parts.get(&Part::Service) else { return Health::Stopped };
    let driver = parts.get(&Part::Timer).unwrap_or(service);
    let any = |property, value| parts.values().any(|unit| get(unit, property) == value);
    // A distribution's drop-ins for every service are no edit of this one.
    let mut drop_ins = parts.values().map(|unit| get(unit, "DropInPaths"));
    if let Some(paths) = drop_ins.find(|paths| paths.contains(id)) {
        return Health::Overridden(paths.into());
    }
    match (get(driver, "ActiveState"), get(driver, "SubState"), get(service, "Result")) {
        (_, "elapsed", _) => Health::NoNextRun,
        _ if any("NeedDaemonReload", "yes") => Health::Outdated,
        _ if any("LoadState", "bad-setting") || any("LoadState", "error") => Health::Rejected,
        _ if get(driver, "UnitFileState") != "enabled" => Health::Disabled,
        ("inactive" | "failed", ..) => Health::Stopped,
        (.., "exit-code") => {
            Health::Failed(format!("exit status: {}", get(service, "ExecMainStatus")))
        }
        (_, "auto-restart", "success") => Health::Failed("it exited".into()),
        (.., "success") => Health::Sound,
        (.., result) => Health::Failed(result.into()),
    }
}

pub fn install(site: &Site, id: &str, texts: &Texts) -> Result<()> {
    let files = files(site);
    let driver = if texts.contains_key(&Part::Timer) { Part::Timer } else { Part::Service };
    // A timer that becomes a daemon, or the reverse, must leave nothing of the other behind.
    if files.path(id, Part::Timer).exists() != (driver == Part::Timer) {
        remove(site, id)?;
    }
    // Stopped first, so that a crash cannot leave the old daemon running under the new text.
    let driver = format!("{id}.{driver}");
    systemctl("stop").arg(format!("{id}.*")).output()?;
    files.write(id, texts)?;
    // Units are enabled by path, so that a manager with another XDG_CONFIG_HOME links them in. This
    // also reloads the manager.
    systemctl("enable").args(texts.keys().map(|part| files.path(id, *part))).stdout()?;
    systemctl("reset-failed").arg(format!("{id}.*")).stdout()?;
    systemctl("restart").arg(driver).stdout().map(drop)
}

pub fn remove(site: &Site, id: &str) -> Result<()> {
    let files = files(site);
    let all = format!("{id}.*");
    systemctl("stop").arg(&all).stdout()?;
    for part in files.parts {
        // The status is ignored: `disable` fails for a part that has no file, but still removes the
        // links to it.
        systemctl("disable").args(["--no-reload", &format!("{id}.{part}")]).output()?;
    }
    files.write(id, &Texts::new())?;
    systemctl("daemon-reload").stdout()?;
    systemctl("reset-failed").arg(&all).stdout().map(drop)
}

/// Whether the user's systemd runs on after the last logout.
pub fn lingers() -> Result<bool> {
    let user = rustix::process::getuid().as_raw().to_string();
    let ask = Process::new("loginctl", Path::new("/")).env("LC_ALL", "C");
    match ask.args(["show-user", &user, "--property=Linger"]).timeout(PATIENCE).text() {
        Err(error) if error.to_string().contains("not logged in or lingering") => Ok(false),
        answer => Ok(answer?.trim() == "Linger=yes"),
    }
}
