//! From a declared unit to the texts that a scheduler is given.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::current::{InstalledUnit, mark_prefix};
use super::spec::Unit;
use super::{cron, launchd, systemd};
use crate::facts::{Installation, Scheduler, Surroundings};
use crate::manifest::desired::Desired;
use crate::manifest::{Argv, Duty, Interval};
use crate::names::UnitName;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;

const SYSTEM_PATH: [&str; 4] = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"];

pub(super) struct Job<'a> {
    runs: Runs<'a>,
    every: Option<Interval>,
}

enum Runs<'a> {
    /// A command of hiveform's own.
    BuiltIn(&'static [&'static str]),
    Custom(&'a Argv),
}

pub(super) fn jobs(desired: &Desired) -> BTreeMap<UnitName, Job<'_>> {
    let Some(units) = desired.units.as_ref().filter(|_| !desired.policy.unscheduled) else {
        return BTreeMap::new();
    };
    let built_in = |name: &str, command, every| {
        (name.parse().expect("a plain name"), Job { runs: Runs::BuiltIn(command), every })
    };
    // A supervisor that checks, lands or runs agents keeps running, so that `done` does not wait
    // for the next tick.
    let stays = [Duty::Check, Duty::Land, Duty::Agents]
        .iter()
        .any(|duty| desired.policy.duties().contains(duty));
    let supervise: &[_] = if stays { &["supervise", "--watch"] } else { &["supervise"] };
    let built_ins = [
        units.supervisor.as_ref().map(|unit| built_in("supervisor", supervise, Some(unit.every))),
        units.ingest.as_ref().map(|_| built_in("ingest", &["ingest"], None)),
    ];
    let custom = units.custom.iter().map(|(name, unit)| {
        (name.clone(), Job { runs: Runs::Custom(&unit.command), every: unit.every })
    });
    built_ins.into_iter().flatten().chain(custom).collect()
}

impl Job<'_> {
    pub fn describe(&self, world: &World, now: &InstalledUnit) -> Result<Unit, Finding> {
        let host = now.host;
        let find = |program: &str, path: Option<&str>| {
            let found = world.costly.programs.ask((program.into(), path.map(Into::into)));
            found.cloned().map_err(|unknown| {
                Finding::unknown(Address::Unit(now.name.clone()), "where a program is", &unknown)
            })
        };
        let mut environment = now.recorded.map(|old| old.environment.clone()).unwrap_or_default();
        let installed = now.recorded.and_then(|old| old.hiveform.as_deref());
        let installed = installed.map(|program| find(program, None)).transpose();
        let path = search_path(world.desired, host, environment.get("PATH"), find)?;
        // Only a newer hiveform replaces the installed one. Otherwise two shells with different
        // binaries would keep rewriting the unit.
        let hiveform = match installed?.flatten().filter(|other| *other != host.hiveform) {
            Some(other) if !is_older(world, now, &other)? => other,
            _ => host.hiveform.clone(),
        };
        let command = match self.runs {
            Runs::BuiltIn(command) => [&[&*hiveform, "-C", &host.primary], command]
                .concat()
                .into_iter()
                .map(Into::into)
                .collect(),
            Runs::Custom(command) => {
                let program = anchored(command.program(), host);
                let found = find(&program, Some(&path))?.ok_or_else(|| {
                    let kind = if now.seen.is_some() { Kind::Unhealthy } else { Kind::Blocked };
                    let message = format!("its program `{program}` is gone, or cannot be run");
                    now.finding(
                        kind,
                        Code::NoProgram,
                        message,
                        "install it, or mend `command`".into(),
                    )
                })?;
                [&[found], command.args()].concat()
            }
        };
        environment.extend(host.variables.clone());
        environment.extend([("HOME".into(), host.home.clone()), ("PATH".into(), path)]);
        Ok(Unit {
            name: now.name.clone(),
            id: now.id(),
            mark: mark_prefix(&host.key) + now.name.as_str(),
            command,
            folder: host.primary.clone(),
            environment,
            every: self.every,
            log: now.log(),
            hiveform,
            is_sweep: matches!(self.runs, Runs::BuiltIn(_)) && self.every.is_some(),
        })
    }
}

fn is_older(world: &World, now: &InstalledUnit, program: &str) -> Result<bool, Finding> {
    world.costly.is_older.ask(program.into()).copied().map_err(|unknown| {
        Finding::unknown(Address::Unit(now.name.clone()), "the version of its hiveform", &unknown)
    })
}

fn anchored(program: &str, host: &Surroundings) -> String {
    match program.strip_prefix("~/") {
        Some(rest) => format!("{}/{rest}", host.home),
        None if program.starts_with('/') || !program.contains('/') => program.into(),
        None => format!("{}/{}", host.primary, program.trim_start_matches("./")),
    }
}

/// The unit's PATH: the installed one, plus the folder of each program that only the caller's PATH
/// finds. It never shrinks, or two shells with different PATHs would keep rewriting the unit.
fn search_path(
    desired: &Desired,
    host: &Surroundings,
    installed: Option<&String>,
    find: impl Fn(&str, Option<&str>) -> Result<Option<String>, Finding>,
) -> Result<String, Finding> {
    // Collected first, so that every question is asked in one round.
    let lacking = programs(desired).into_iter().map(|program| {
        let there = installed.map(|path| find(&program, Some(path)));
        let here = find(&program, None);
        let is_lacking = there.transpose()?.flatten().is_none();
        Ok(here?.filter(|_| is_lacking))
    });
    let lacking: Vec<_> =
        lacking.collect::<Vec<_>>().into_iter().collect::<Result<_, Finding>>()?;
    let wanted: BTreeSet<_> =
        lacking.iter().flatten().filter_map(|file| Some(file.rsplit_once('/')?.0)).collect();
    let added = host.path.split(':').filter(|folder| wanted.contains(folder));
    let kept = installed.into_iter().flat_map(|path| path.split(':'));
    let folders: IndexSet<_> = kept.chain(added).chain(SYSTEM_PATH).collect();
    Ok(Vec::from_iter(folders).join(":"))
}

/// The names that a sweep, or something that it starts, may look up.
fn programs(desired: &Desired) -> BTreeSet<String> {
    let policy = &desired.policy;
    let setup = &desired.policy.setup;
    let units = desired.units.iter().flat_map(|units| units.commands());
    let agents = desired.policy.workspaces.values().map(|workspace| &workspace.agent);
    let declared = units.chain(agents).map(Argv::program).chain(policy.programs());
    let script =
        setup.run.iter().chain(&setup.teardown).flat_map(|run| run.split(['\n', ';', '&', '|']));
    let run = script.filter_map(|command| command.split_whitespace().next());
    let own = ["git", "hiveform", "hivecontrol", "node"];
    let all = declared.chain(run).chain(own).chain(Scheduler::ALL.map(Scheduler::program));
    let names: BTreeSet<_> = all.filter(|program| !program.contains('/')).collect();
    names.into_iter().map(Into::into).collect()
}

impl Unit {
    /// The unit's texts, with a remark for the plan if the scheduler cannot do exactly what was
    /// declared.
    pub fn installation(
        &self,
        scheduler: Scheduler,
        is_headless: bool,
    ) -> Result<(Installation, String), Finding> {
        let paths = [&self.folder, &self.log, &self.hiveform];
        let mut words = self.command.iter().chain(self.environment.values()).chain(paths);
        if let Some(word) = words.find(|word| word.contains(char::is_control)) {
            let message = format!("{word:?} has a control character, which no unit can hold");
            return Err(self.blocked(
                Code::Unwritable,
                message,
                "rename it, or move it into a script",
            ));
        }
        let (texts, caveat) = match scheduler {
            Scheduler::Systemd => (systemd::texts(self), String::new()),
            Scheduler::Launchd => (launchd::texts(self, is_headless), String::new()),
            Scheduler::Cron => cron::texts(self)?,
        };
        let hiveform = Some(self.hiveform.clone());
        let environment = self.environment.clone();
        Ok((Installation { scheduler, texts, hiveform, environment }, caveat))
    }
}
