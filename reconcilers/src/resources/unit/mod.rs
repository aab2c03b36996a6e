//! Keeping the declared units in a scheduler, and taking hiveform's own out again.

mod anti_hall;
mod cron;
pub mod current;
mod describe;
mod launchd;
mod spec;
mod systemd;
pub mod undo;

use std::collections::BTreeSet;

use current::{InstalledUnit, answer, host, installations, schedule};
pub use current::{id_prefix, mark_prefix};
use describe::{Job, jobs};
pub use launchd::is_for_background;
pub(crate) use undo::{undo, verify};

use super::anti_hall::duties::is_live;
use crate::facts::{Answer, AntiHallDuty, Installation, Installations, Part, Scheduler, Seen};
use crate::manifest::SchedulerChoice;
use crate::names::UnitName;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::explanation::Labelled;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::plan::{Decision, Plan};

pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    if world.focus.is_some_and(|focus| !matches!(focus, Address::Unit(_))) {
        return;
    }
    if let Err(finding) = reconcile_all(world, plan) {
        plan.find(finding);
    }
}

fn reconcile_all(world: &World, plan: &mut Plan) -> Result<(), Finding> {
    let installed = installations(world)?;
    if (world.desired.units.is_none() || world.policy.unscheduled) && installed.is_empty() {
        return Ok(());
    }
    let jobs = jobs(world.desired);
    plan.units.extend(jobs.keys().cloned());
    // Both are asked before either is needed, which saves the planner a round.
    let host = host(world);
    let scheduler = choose(world, installed)?;
    let schedule = schedule(world, scheduler, Address::Units)?;
    let host = host?;
    let mark = mark_prefix(&host.key);
    let is_own =
        |seen: &Seen| seen.texts.is_empty() || seen.texts.values().any(|text| text.contains(&mark));
    let found = schedule.units.iter().filter(|(_, seen)| is_own(seen)).map(|(name, _)| name);
    let names: BTreeSet<_> = jobs.keys().chain(installed.keys()).chain(found).collect();
    for name in names.into_iter().filter(|name| world.plans(&Address::Unit((*name).clone()))) {
        plan.take(match (InstalledUnit::of(world, name, scheduler), jobs.get(name)) {
            (Ok(installed_unit), Some(job)) => installed_unit.keep(world, job, scheduler),
            (Ok(installed_unit), None) => {
                Ok(Some(installed_unit.change_to(None, "no longer declared")))
            }
            // A unit of another `HOME` matters only if a unit of that name is declared here.
            (Err(finding), None) if finding.kind == Kind::Blocked => Ok(None),
            (Err(finding), _) => Err(finding),
        });
    }
    if schedule.is_down && !jobs.is_empty() {
        let message = "no cron daemon is running";
        let hint = "start it, as with `sudo service cron start`";
        plan.find(Finding::new(
            Address::Units,
            Kind::Unhealthy,
            Code::SchedulerDown,
            message,
            hint,
        ));
    }
    if scheduler == Scheduler::Launchd && !jobs.is_empty() {
        plan.findings.extend(launchd::guarded_folder(host, schedule));
    }
    if world.desired.units.is_some() {
        plan.findings.extend(anti_hall::findings(scheduler, schedule));
    }
    Ok(())
}

/// Picks the scheduler. `auto` keeps the one that has the units, so that a shell that cannot reach
/// it does not install a second set elsewhere.
fn choose(world: &World, installed: &Installations) -> Result<Scheduler, Finding> {
    match world.desired.units.as_ref().map(|units| units.scheduler).unwrap_or_default() {
        SchedulerChoice::Systemd => return Ok(Scheduler::Systemd),
        SchedulerChoice::Launchd => return Ok(Scheduler::Launchd),
        SchedulerChoice::Cron => return Ok(Scheduler::Cron),
        SchedulerChoice::Auto | SchedulerChoice::None => {}
    }
    if let Some(scheduler) = installed.values().map(|unit| unit.scheduler).min() {
        return Ok(scheduler);
    }
    let mut causes = String::new();
    for scheduler in Scheduler::ALL {
        let cause = match answer(world, scheduler, Address::Units)? {
            Answer::Present(schedule) if !schedule.is_down => return Ok(scheduler),
            Answer::Present(_) => "its daemon is not running",
            Answer::Absent(cause) => cause,
        };
        causes += &format!("\n{scheduler}: {cause}");
    }
    let message = format!("no scheduler answers{causes}");
    let hint = "start one, or take [units] out of the manifest";
    Err(Finding::new(Address::Units, Kind::Blocked, Code::NoScheduler, message, hint))
}

impl InstalledUnit<'_> {
    fn keep(&self, world: &World, job: &Job, scheduler: Scheduler) -> Decision {
        let unit = job.describe(world, self)?;
        let is_headless = schedule(world, scheduler, Address::Units)?.is_headless;
        let (wanted, caveat) = unit.installation(scheduler, is_headless)?;
        let reason = match self.seen {
            None if self.recorded.is_some() => "it is missing".into(),
            None => format!("declared, not found in {scheduler}"),
            Some(_) if self.scheduler != scheduler => {
                format!("it moves from {} to {scheduler}", self.scheduler)
            }
            Some(seen) if seen.texts != wanted.texts => self.difference(seen, &wanted),
            Some(_) => match self.ailment()? {
                Some(ailment) => ailment.into(),
                None if self.recorded.is_none() => "it is installed, and not recorded".into(),
                None => return Ok(None),
            },
        };
        Ok(Some(self.change_to(Some(wanted), &(reason + &caveat))))
    }

    fn difference(&self, seen: &Seen, wanted: &Installation) -> String {
        let program = self.recorded.and_then(|recorded| recorded.hiveform.as_ref());
        match (self.recorded, program) {
            _ if seen.texts.is_empty() => "it is loaded with no file".into(),
            (Some(recorded), _) if recorded.texts.len() > seen.texts.len() => {
                "one of its files is missing".into()
            }
            (Some(recorded), _) if recorded.texts != seen.texts => "it was edited".into(),
            _ if is_for_background(&seen.texts) != is_for_background(&wanted.texts) => {
                match is_for_background(&wanted.texts) {
                    true => "there is no desktop session, so it moves to the background".into(),
                    false => "it moves to the desktop session".into(),
                }
            }
            (_, Some(old)) if wanted.hiveform.as_ref() != Some(old) => {
                format!("its program {old} is gone, or older than this one")
            }
            _ => "it differs from what the manifest needs".into(),
        }
    }
}

/// Labelled facts about a unit that hiveform installed.
pub(crate) fn explain(world: &World, name: &UnitName) -> Labelled {
    let recorded = world.facts.units.as_ref().ok().and_then(|installed| installed.get(name));
    let Some(Installation { scheduler, texts, .. }) = recorded else { return Vec::new() };
    let label = |part: &Part| if *part == Part::Timer { "timer" } else { "unit" };
    let texts = texts.iter().map(|(part, text)| (label(part), text.clone()));
    let mut facts = vec![("scheduler", scheduler.to_string())];
    if name.as_str() == "supervisor" && is_live(world.facts, AntiHallDuty::Supervisor) == Ok(true) {
        facts.push(("beside", "anti-hall's supervisor, which is live".into()));
    }
    facts.into_iter().chain(texts).collect()
}
