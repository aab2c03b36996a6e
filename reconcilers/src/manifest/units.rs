//! The `[units]` table: what the machine's scheduler runs for this project.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::values::keyword;
use super::{Argv, Duty, Interval, Problem, nearest};
use crate::names::UnitName;

/// Timers and daemons. `supervisor` and `ingest` are built in; any other table declares your own.
#[derive(Debug, Clone, Default, JsonSchema)]
pub struct Units {
    /// What runs the units.
    #[schemars(default)]
    pub scheduler: SchedulerChoice,
    /// Runs `hiveform supervise` for this project.
    pub supervisor: Option<Supervisor>,
    /// Runs `hiveform ingest`, which takes the Primary's mail from the DevSwarm app.
    pub ingest: Option<Ingest>,
    #[schemars(flatten)]
    pub custom: BTreeMap<UnitName, CustomUnit>,
}

keyword! {
    pub enum SchedulerChoice {
        /// The one already in use, else the first of these that is available.
        #[default]
        Auto = "auto",
        /// The user's own systemd.
        Systemd = "systemd",
        /// Launch agents, on macOS.
        Launchd = "launchd",
        /// The user's crontab.
        Cron = "cron",
/// Nothing is installed, and you run `hiveform supervise` yourself.
None = "none",
    }
}

/// The timer that reports drift.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Supervisor {
    /// The time from one sweep to the next.
    pub every: Interval,
    /// The kinds of action that the supervisor may take without asking.
    pub unattended: BTreeSet<Duty>,
    /// A command that runs when new drift appears, and when all of it has cleared. `{summary}` is one line about it.
    pub notify: Option<Argv>,
}

impl Default for Supervisor {
    fn default() -> Self {
        let every = Interval(jiff::SignedDuration::from_secs(90));
        Self { every, unattended: BTreeSet::new(), notify: None }
    }
}

/// The daemon that moves DevSwarm's messages into the mesh. It has no keys.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ingest {}

/// A timer or daemon of your own.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CustomUnit {
    /// What it runs, in the Primary.
    pub command: Argv,
    /// The time from one run to the next. Without it the unit is a daemon, which is kept running.
    pub every: Option<Interval>,
}

impl Units {
    /// The commands of the user's own that the units run.
    pub(crate) fn commands(&self) -> impl Iterator<Item = &Argv> {
        let notify = self.supervisor.iter().filter_map(|unit| unit.notify.as_ref());
        self.custom.values().map(|unit| &unit.command).chain(notify)
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = Problem> {
        let sweep = self.supervisor.iter().map(|unit| ("supervisor", unit.every));
        let custom =
            self.custom.iter().filter_map(|(name, unit)| Some((name.as_str(), unit.every?)));
        let is_unfit = |Interval(every): Interval| {
            every.subsec_nanos() != 0 || !(1..=366 * 86_400).contains(&every.as_secs())
        };
        sweep.chain(custom).filter(move |(_, every)| is_unfit(*every)).map(|(name, every)| {
            let message = format!("a unit cannot run every {every}");
            Problem::new(&["units", name, "every"], message, "use whole seconds, from 1s to a year")
        })
    }
}

/// Written by hand, because `serde(flatten)` would lose the position of an error.
impl<'de> Deserialize<'de> for Units {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Units {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut table: M) -> Result<Self, M::Error> {
        while let Some(name) = table.next_key::<UnitName>()? {
            match name.as_str() {
                "scheduler" => self.scheduler = table.next_value()?,
                "supervisor" => self.supervisor = Some(table.next_value()?),
                "ingest" => self.ingest = Some(table.next_value()?),
                other => {
                    let unit = table.next_value().map_err(|error| misspelt(other).unwrap_or(error));
                    self.custom.insert(name, unit?);
                }
            }
        }
        Ok(self)
    }
}

/// Suggests the known key that `name` resembles. Any name is valid for a unit, so a misspelt key
/// would otherwise be reported as a malformed unit.
fn misspelt<E: Error>(name: &str) -> Option<E> {
    const KEYS: &[&str] = &["scheduler", "supervisor", "ingest"];
    nearest(name, KEYS.iter().copied()).map(|_| E::unknown_field(name, KEYS))
}
