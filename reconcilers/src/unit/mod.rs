//! Keeping the declared units in a scheduler, and taking hiveform's own out again.

pub mod anti_hall;
mod change;
mod cron;
mod describe;
mod launchd;
mod systemd;

use std::collections::BTreeSet;

pub use change::ChangeUnit;
pub(crate) use change::{undo, verify};
use describe::{Job, jobs};

use crate::address::Address;
use crate::facts::{
    Answer, AntiHallDuty, Health, Host, Installation, Installations, Part, Schedule, Scheduler,
    Seen,
};
use crate::finding::{Finding, Kind};
use crate::manifest::SchedulerChoice;
use crate::names::{RepoKey, UnitName};
use crate::plan::Plan;
use crate::text::quoted;
use crate::workspace::Decision;
use crate::world::World;

/// How the scheduler's name for each of a project's units starts.
pub fn id_prefix(key: &RepoKey) -> String {
    format!("hiveform-{key}-")
}

/// How the comment starts that marks a text as hiveform's own, for this project.
pub fn mark_prefix(key: &RepoKey) -> String {
    format!("hiveform:{key}:")
}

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
    if world.desired.units.is_none() && installed.is_empty() {
        return Ok(());
    }
    let jobs = jobs(world.desired);
    plan.units.extend(jobs.keys().cloned());
    // Both are asked before either is needed, which saves the planner a round.
    let (host, scheduler) = (host(world), choose(world, installed)?);
    let schedule = schedule(world, scheduler, Address::Units)?;
    let mark = mark_prefix(&host?.key);
    let is_own =
        |seen: &Seen| seen.texts.is_empty() || seen.texts.values().any(|text| text.contains(&mark));
    let found = schedule.units.iter().filter(|(_, seen)| is_own(seen)).map(|(name, _)| name);
    let names: BTreeSet<_> = jobs.keys().chain(installed.keys()).chain(found).collect();
    for name in names.into_iter().filter(|name| world.plans(&Address::Unit((*name).clone()))) {
        plan.take(Standing::of(world, name, scheduler).and_then(|standing| match jobs.get(name) {
            Some(job) => standing.keep(world, job, scheduler),
            None => Ok(Some(standing.change_to(None, "no longer declared"))),
        }));
    }
    if schedule.is_down && !jobs.is_empty() {
        let (message, hint) =
            ("no cron daemon is running", "start it, as with `sudo service cron start`");
        plan.find(Finding::new(Address::Units, Kind::Unhealthy, "scheduler_down", message, hint));
    }
    if world.desired.units.is_some() {
        plan.findings.extend(anti_hall::findings(scheduler, schedule));
    }
    Ok(())
}

fn installations<'a>(world: &World<'a>) -> Result<&'a Installations, Finding> {
    let installed = world.facts.units.as_ref();
    installed
        .map_err(|unknown| Finding::unknown(Address::Units, "which units are installed", unknown))
}

fn host<'a>(world: &World<'a>) -> Result<&'a Host, Finding> {
    let host = world.costly.units.host.ask(());
    host.map_err(|unknown| Finding::unknown(Address::Units, "what a unit must carry", &unknown))
}

/// `auto` stays where the units are, so that a shell which cannot reach them installs no twins.
fn choose(world: &World, installed: &Installations) -> Result<Scheduler, Finding> {
    match world.desired.units.as_ref().map(|units| units.scheduler).unwrap_or_default() {
        SchedulerChoice::Systemd => return Ok(Scheduler::Systemd),
        SchedulerChoice::Launchd => return Ok(Scheduler::Launchd),
        SchedulerChoice::Cron => return Ok(Scheduler::Cron),
        SchedulerChoice::Auto => {}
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
    let (message, hint) =
        (format!("no scheduler answers{causes}"), "start one, or take [units] out of the manifest");
    Err(Finding::new(Address::Units, Kind::Blocked, "no_scheduler", message, hint))
}

fn answer<'a>(world: &World<'a>, scheduler: Scheduler, at: Address) -> Result<&'a Answer, Finding> {
    let answer = world.costly.units.schedulers.ask(scheduler);
    answer.map_err(|unknown| Finding::unknown(at, &format!("what {scheduler} holds"), &unknown))
}

fn schedule<'a>(
    world: &World<'a>,
    scheduler: Scheduler,
    at: Address,
) -> Result<&'a Schedule, Finding> {
    match answer(world, scheduler, at.clone())? {
        Answer::Present(schedule) => Ok(schedule),
        Answer::Absent(cause) => {
            let message = format!("{scheduler} does not answer: {cause}");
            let hint = "run this in a login session that reaches it; if it is gone for good, set \
                        another `scheduler` and delete units.json in the project's state folder";
            Err(Finding::new(at, Kind::Unknown, "no_answer", message, hint))
        }
    }
}

/// One unit, in the scheduler that holds it now.
struct Standing<'a> {
    host: &'a Host,
    name: &'a UnitName,
    scheduler: Scheduler,
    recorded: Option<&'a Installation>,
    seen: Option<&'a Seen>,
}

impl<'a> Standing<'a> {
    /// A unit with no record is looked for in `otherwise`.
    fn of(world: &World<'a>, name: &'a UnitName, otherwise: Scheduler) -> Result<Self, Finding> {
        let (host, recorded) = (host(world), installations(world)?.get(name));
        let scheduler = recorded.map_or(otherwise, |recorded| recorded.scheduler);
        let seen = schedule(world, scheduler, Address::Unit(name.clone()))?.units.get(name);
        Ok(Self { host: host?, name, scheduler, recorded, seen })
    }

    fn id(&self) -> String {
        id_prefix(&self.host.key) + self.name.as_str()
    }

    fn log(&self) -> String {
        format!("{}/{}.log", self.host.logs, self.name)
    }

    fn keep(&self, world: &World, job: &Job, scheduler: Scheduler) -> Decision {
        let unit = job.describe(world, self)?;
        let (wanted, caveat) = unit.installation(scheduler)?;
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
            (_, Some(old)) if wanted.hiveform.as_ref() != Some(old) => {
                format!("its program {old} is gone, or older than this one")
            }
            _ => "it differs from what the manifest needs".into(),
        }
    }

    /// What installing it again would mend. What that would not mend is a finding.
    fn ailment(&self) -> Result<Option<&str>, Finding> {
        let Some(seen) = self.seen else { return Ok(None) };
        let id = self.id();
        let (code, message, hint) = match &seen.health {
            Health::Sound => return Ok(None),
            Health::Disabled => return Ok(Some("it is disabled")),
            Health::Stopped => return Ok(Some("it is stopped")),
            Health::NoNextRun => return Ok(Some("it is active, with no next run")),
            Health::Outdated => return Ok(Some("the scheduler holds another version of it")),
            Health::Failed(how) => (
                "failed",
                format!("its last run failed: {how}"),
                format!("tail {}", quoted(self.log())),
            ),
            Health::Overridden(files) => (
                "overridden",
                format!("it is overridden by {files}"),
                format!("systemctl --user revert {id}.service {id}.timer"),
            ),
            Health::Rejected => (
                "rejected",
                format!("{} cannot read it", self.scheduler),
                format!("systemctl --user status {id}.service"),
            ),
        };
        Err(self.finding(Kind::Unhealthy, code, message, hint))
    }

    fn finding(&self, kind: Kind, code: &'static str, message: String, hint: String) -> Finding {
        Finding::new(Address::Unit(self.name.clone()), kind, code, message, hint)
    }
}

/// Labelled facts about a unit that hiveform installed.
pub(crate) fn explain(world: &World, name: &UnitName) -> Vec<(&'static str, String)> {
    let recorded = world.facts.units.as_ref().ok().and_then(|installed| installed.get(name));
    let Some(Installation { scheduler, texts, .. }) = recorded else { return Vec::new() };
    let label = |part: &Part| if *part == Part::Timer { "timer" } else { "unit" };
    let texts = texts.iter().map(|(part, text)| (label(part), text.clone()));
    let mut facts = vec![("scheduler", scheduler.to_string())];
    if name.as_str() == "supervisor"
        && anti_hall::is_live(world.facts, AntiHallDuty::Supervisor) == Ok(true)
    {
        facts.push(("beside", "anti-hall's supervisor, which is live".into()));
    }
    facts.into_iter().chain(texts).collect()
}
