//! anti-hall's units, which hiveform reports on and never changes.

use crate::facts::{AntiHallUnit, Part, Schedule, Scheduler};
use crate::plan::address::Address;
use crate::plan::finding::{Finding, Kind};
use crate::resources::anti_hall::duties::flaw;
use crate::text::quoted;

/// Findings about anti-hall's broken units. Another project's unit is left out, unless that project
/// is gone.
pub(super) fn findings(scheduler: Scheduler, schedule: &Schedule) -> impl Iterator<Item = Finding> {
    let units = schedule.anti_hall.iter().filter(|unit| {
        unit.is_for_project || unit.gone_folder.is_some() || unit.seen.texts.is_empty()
    });
    units.filter_map(move |unit| {
        let (code, flaw) = flaw(unit)?;
        let name = format!("anti-hall-{}", unit.duty).parse().expect("a plain name");
        let message = format!("anti-hall's unit {} {flaw}", unit.id);
        let hint =
            format!("remove it, and install it anew if needed: {}", removal(scheduler, unit));
        Some(Finding::new(Address::Unit(name), Kind::Unhealthy, code, message, hint))
    })
}

fn removal(scheduler: Scheduler, unit: &AntiHallUnit) -> String {
    let id = quoted(&unit.id);
    match scheduler {
        Scheduler::Systemd => format!(
            "systemctl --user stop {id}'.*'; find ~/.config/systemd/user -name {id}'.*' -delete; \
             systemctl --user daemon-reload; systemctl --user reset-failed {id}'.*'"
        ),
        Scheduler::Launchd => {
            format!("launchctl bootout gui/$(id -u)/{id}; rm -f ~/Library/LaunchAgents/{id}.plist")
        }
        Scheduler::Cron => {
            let lines = unit.seen.texts.get(&Part::Crontab).into_iter().flat_map(|t| t.lines());
            let patterns: String = lines.map(|line| format!(" -e {}", quoted(line))).collect();
            format!("crontab -l | grep -vxF{patterns} | crontab -")
        }
    }
}
