//! The `[units]` table: what the machine's scheduler runs for this project.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::values::keyword;
use super::{Argv, Interval};
use crate::names::UnitName;

/// Timers and daemons. Every table but the built-in ones declares a unit with a command of its own.
#[derive(Debug, Clone, Default, JsonSchema)]
pub struct Units {
    /// What runs the units.
    #[schemars(default)]
    pub scheduler: SchedulerChoice,
    /// Runs `hiveform supervise` for this project.
    pub supervisor: Option<Supervisor>,
    #[schemars(flatten)]
    pub custom: BTreeMap<UnitName, CustomUnit>,
}

keyword! {
    pub enum SchedulerChoice {
        /// The one that the units are installed in, else the first of these that answers.
        #[default]
        Auto = "auto",
        /// The user's own systemd.
        Systemd = "systemd",
        /// Launch agents, on macOS.
        Launchd = "launchd",
        /// The user's crontab.
        Cron = "cron",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Supervisor {
    /// The time from one sweep to the next.
    pub every: Interval,
}

impl Default for Supervisor {
    fn default() -> Self {
        Self { every: Interval(jiff::SignedDuration::from_secs(90)) }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CustomUnit {
    /// What it runs, in the Primary.
    pub command: Argv,
    /// The time from one run to the next. Without it the unit is a daemon, which is kept running.
    pub every: Option<Interval>,
}

/// By hand, because `serde(flatten)` would lose the place of an error.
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
                "ingest" => return Err(M::Error::custom("the unit name `ingest` is reserved")),
                _ => _ = self.custom.insert(name, table.next_value()?),
            }
        }
        Ok(self)
    }
}
