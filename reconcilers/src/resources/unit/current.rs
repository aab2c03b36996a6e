//! One unit as it stands, in the scheduler that holds it.

use super::{cron, launchd, systemd};
use crate::facts::{
    Answer, Health, Installation, Installations, Schedule, Scheduler, Seen, Surroundings,
};
use crate::names::{RepoKey, UnitName};
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::text::quoted;

/// How the scheduler's name for each of a project's units starts.
pub fn id_prefix(key: &RepoKey) -> String {
    format!("hiveform-{key}-")
}

/// How the comment starts that marks a text as hiveform's own, for this project.
pub fn mark_prefix(key: &RepoKey) -> String {
    format!("hiveform:{key}:")
}

pub(super) fn installations<'a>(world: &World<'a>) -> Result<&'a Installations, Finding> {
    let installed = world.facts.units.as_ref();
    installed
        .map_err(|unknown| Finding::unknown(Address::Units, "which units are installed", unknown))
}

pub(super) fn host<'a>(world: &World<'a>) -> Result<&'a Surroundings, Finding> {
    let host = world.costly.surroundings.ask(());
    host.map_err(|unknown| Finding::unknown(Address::Units, "what a unit must carry", &unknown))
}

pub(super) fn answer<'a>(
    world: &World<'a>,
    scheduler: Scheduler,
    at: Address,
) -> Result<&'a Answer, Finding> {
    let answer = world.costly.schedulers.ask(scheduler);
    answer.map_err(|unknown| Finding::unknown(at, &format!("what {scheduler} holds"), &unknown))
}

pub(super) fn schedule<'a>(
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
            Err(Finding::new(at, Kind::Unknown, Code::NoAnswer, message, hint))
        }
    }
}

/// One unit, in the scheduler that holds it now.
pub(super) struct InstalledUnit<'a> {
    pub host: &'a Surroundings,
    pub name: &'a UnitName,
    pub scheduler: Scheduler,
    pub recorded: Option<&'a Installation>,
    pub seen: Option<&'a Seen>,
}

impl<'a> InstalledUnit<'a> {
    /// Finds a unit in the scheduler that it was installed in. A unit with no record is looked for
    /// in `otherwise`.
    pub fn of(
        world: &World<'a>,
        name: &'a UnitName,
        otherwise: Scheduler,
    ) -> Result<Self, Finding> {
        let host = host(world);
        let recorded = installations(world)?.get(name);
        let scheduler = recorded.map_or(otherwise, |recorded| recorded.scheduler);
        let seen = schedule(world, scheduler, Address::Unit(name.clone()))?.units.get(name);
        let unit = Self { host: host?, name, scheduler, recorded, seen };
        if recorded.is_some() || !unit.is_of_another_home() {
            return Ok(unit);
        }
        let message = format!("{scheduler} holds it for another HOME or XDG_STATE_HOME");
        let hint = "plan with the home that installed it, or remove it there first".into();
        Err(unit.finding(Kind::Blocked, Code::OtherHome, message, hint))
    }

    /// Whether it was installed under another `HOME`. All of a user's homes share one scheduler, so
    /// the path of the unit's log is what tells them apart.
    fn is_of_another_home(&self) -> bool {
        let log = match self.scheduler {
            Scheduler::Systemd => systemd::literal(&self.log()),
            Scheduler::Launchd => launchd::string(&self.log()),
            Scheduler::Cron => cron::word(&self.log()),
        };
        let name = format!("/{}.log", self.name);
        let texts = self.seen.iter().flat_map(|it| &it.texts);
        texts.map(|(_, text)| text).any(|text| text.contains(&name) && !text.contains(&log))
    }

    pub fn id(&self) -> String {
        id_prefix(&self.host.key) + self.name.as_str()
    }

    pub fn log(&self) -> String {
        format!("{}/{}.log", self.host.logs, self.name)
    }

    /// The problem that reinstalling the unit would fix. A problem that it would not fix is
    /// returned as a finding.
    pub fn ailment(&self) -> Result<Option<&str>, Finding> {
        let Some(seen) = self.seen else { return Ok(None) };
        let id = self.id();
        let (code, message, hint) = match &seen.health {
            Health::Sound => return Ok(None),
            Health::Disabled => return Ok(Some("it is disabled")),
            Health::Stopped => return Ok(Some("it is stopped")),
            Health::NoNextRun => return Ok(Some("it is active, with no next run")),
            Health::Outdated => return Ok(Some("the scheduler holds another version of it")),
            Health::Failed(how) => (
                Code::Failed,
                format!("its last run failed: {how}"),
                format!("tail {}", quoted(self.log())),
            ),
            Health::Overridden(files) => (
                Code::Overridden,
                format!("it is overridden by {files}"),
                format!("systemctl --user revert {id}.service {id}.timer"),
            ),
            Health::Rejected => (
                Code::Rejected,
                format!("{} cannot read it", self.scheduler),
                format!("systemctl --user status {id}.service"),
            ),
        };
        Err(self.finding(Kind::Unhealthy, code, message, hint))
    }

    pub fn finding(&self, kind: Kind, code: Code, message: String, hint: String) -> Finding {
        Finding::new(Address::Unit(self.name.clone()), kind, code, message, hint)
    }
}
