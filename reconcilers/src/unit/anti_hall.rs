//! anti-hall's units, which hiveform reports on and never changes.

use crate::address::Address;
use crate::facts::{
    Answer, AntiHallDuty, AntiHallUnit, Fact, Facts, Health, Part, Schedule, Scheduler,
};
use crate::finding::{Finding, Kind};
use crate::text::quoted;

/// Whether a sound unit of anti-hall's does this duty for the project. It asks every scheduler.
pub fn is_live(facts: &Facts, duty: AntiHallDuty) -> Fact<bool> {
    let answers = Scheduler::ALL.map(|scheduler| facts.costly.units.schedulers.ask(scheduler));
    let does_it = |unit: &AntiHallUnit| {
        unit.duty == duty
            && unit.is_for_project
            && !matches!(unit.seen.health, Health::Stopped | Health::Disabled)
            && flaw(unit).is_none_or(|(code, _)| code == "no_file")
    };
    let holds_it = |answer: &&Answer| matches!(answer, Answer::Present(held) if !held.is_down && held.anti_hall.iter().any(does_it));
    if answers.iter().flatten().any(holds_it) {
        return Ok(true);
    }
    answers.into_iter().find_map(Result::err).map_or(Ok(false), Err)
}

/// Another project's unit is that project's business, unless the project is gone.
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

fn flaw(unit: &AntiHallUnit) -> Option<(&'static str, String)> {
    Some(match (&unit.gone_folder, &unit.gone_program, &unit.seen.health) {
        _ if unit.seen.texts.is_empty() => ("no_file", "is loaded with no file".into()),
        (Some(folder), ..) => ("orphaned", format!("works in {folder}, which is gone")),
        (_, Some(program), _) => ("no_program", format!("runs {program}, which is gone")),
        (.., Health::Rejected) => ("rejected", "has a setting that systemd rejects".into()),
        (.., Health::NoNextRun) => ("no_next_run", "is active, with no next run".into()),
        (.., Health::Failed(how)) => ("failed", format!("failed: {how}")),
        _ => return None,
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
