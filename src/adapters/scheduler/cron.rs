//! The user's crontab. A line is hiveform's only if it ends with the mark; the others keep every byte.

use std::fs;

use anyhow::{Result, bail};
use reconcilers::facts::{Health, Part, Scheduler, Seen, Texts};
use reconcilers::names::UnitName;
use reconcilers::resources::unit::mark_prefix;

use super::{Listing, anti_hall, asking, runner, tool, unit_id};
use crate::adapters::site::Site;
use crate::sys::lineage;

fn read() -> Result<Vec<u8>> {
    let output = asking(Scheduler::Cron).arg("-l").output()?;
    let said = output.said();
    let is_busybox_without_one = said.contains("can't open") && said.contains("No such file");
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(1) if said.contains("no crontab for") || is_busybox_without_one => Ok(Vec::new()),
        _ => bail!("`crontab -l` failed ({}): {said}", output.status),
    }
}

fn owner(site: &Site, line: &str) -> Option<UnitName> {
    let mark = line.trim_end().rsplit_once(" # ")?.1;
    mark.strip_prefix(&mark_prefix(&site.project.key))?.parse().ok()
}

pub fn list(site: &Site) -> Result<Listing> {
    let crontab = read()?;
    let crontab = String::from_utf8_lossy(&crontab);
    let mut listing = Listing::new();
    let mut previous = "";
    for line in crontab.lines() {
        let unit = match owner(site, line) {
            Some(name) => {
                let id = unit_id(site, &name);
                Some((id, format!("{line}\n"), runner::health(site, &name)?))
            }
            None => {
                anti_hall::in_crontab(previous, line).map(|(id, text)| (id, text, Health::Sound))
            }
        };
        if let Some((id, text, health)) = unit {
            let health = if line.trim_start().starts_with('#') { Health::Disabled } else { health };
            let seen = listing.entry(id).or_insert(Seen { texts: Texts::new(), health });
            seen.texts.entry(Part::Crontab).or_default().push_str(&text);
        }
        previous = line;
    }
    Ok(listing)
}

/// Puts `texts` in the place of the unit's lines, and ends what the old ones started.
pub fn replace(site: &Site, name: &UnitName, texts: &Texts) -> Result<()> {
    // The unit is stopped before the change as well as after, so that a crash cannot leave the old
    // daemon running under the new line.
    runner::stop(site, name)?;
    let old = read()?;
    let mut new = Vec::new();
    let mut text = texts.get(&Part::Crontab);
    for line in old.split_inclusive(|byte| *byte == b'\n') {
        if owner(site, &String::from_utf8_lossy(line)).as_ref() == Some(name) {
            new.extend(text.take().into_iter().flat_map(|text| text.bytes()));
        } else {
            new.extend(line.strip_suffix(b"\n").unwrap_or(line).iter().chain(b"\n"));
        }
    }
    new.extend(text.into_iter().flat_map(|text| text.bytes()));
    if new != old {
        tool(Scheduler::Cron).arg("-").input_from_file(&new)?.stdout()?;
    }
    runner::stop(site, name)
}

/// macOS starts cron by itself once there is a crontab.
pub fn is_running() -> bool {
    let is_alive =
        |file| lineage::is_taken(fs::read_to_string(file).ok()?.trim().parse::<i32>().ok()?);
    let files = ["/var/run/crond.pid", "/var/run/cron.pid"];
    cfg!(target_os = "macos") || files.into_iter().any(|file| is_alive(file) == Some(true))
}
