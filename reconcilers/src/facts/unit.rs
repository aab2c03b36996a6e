//! What the machine's schedulers hold, and what hiveform put there.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::names::{RepoKey, UnitName};

/// A system service that can run units.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheduler {
    Systemd,
    Launchd,
    Cron,
}

impl Scheduler {
    /// In the order that `auto` tries them.
    pub const ALL: [Self; 3] = [Self::Systemd, Self::Launchd, Self::Cron];

    /// The command that controls it.
    pub fn program(self) -> &'static str {
        match self {
            Self::Systemd => "systemctl",
            Self::Launchd => "launchctl",
            Self::Cron => "crontab",
        }
    }
}

impl fmt::Display for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a unit must be given of this machine and project.
#[derive(Debug, Clone)]
pub struct Surroundings {
    pub key: RepoKey,
    pub primary: String,
    pub home: String,
    pub logs: String,
    /// This binary.
    pub hiveform: String,
    /// The caller's PATH.
    pub path: String,
    /// The other variables that a unit carries.
    pub variables: BTreeMap<String, String>,
}

/// One of the texts that make up a unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Service,
    Timer,
    Plist,
    Crontab,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// The text of each part of a unit.
pub type Texts = BTreeMap<Part, String>;

/// A unit as it is handed to a scheduler.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Installation {
    pub scheduler: Scheduler,
    pub texts: Texts,
    /// The binary's path, as found by the shell that applied the unit. Plans from other shells
    /// start from this and from `environment`.
    pub hiveform: Option<String>,
    pub environment: BTreeMap<String, String>,
}

/// The units that hiveform has installed, by name.
pub type Installations = BTreeMap<UnitName, Installation>;

/// What asking a scheduler for its units gave.
#[derive(Debug, Clone)]
pub enum Answer {
    /// Why there is no such scheduler here.
    Absent(String),
    Present(Schedule),
}

/// What one scheduler holds.
#[derive(Debug, Clone, Default)]
pub struct Schedule {
    /// The units that are named for this project.
    pub units: BTreeMap<UnitName, Seen>,
    pub anti_hall: Vec<AntiHallUnit>,
    /// Whether it accepts units but runs none, as a crontab does with no cron daemon.
    pub is_down: bool,
    /// The user has no desktop session, so launchd takes units only for its background session.
    pub is_headless: bool,
}

/// A unit as the scheduler reports it.
#[derive(Debug, Clone, PartialEq)]
pub struct Seen {
    /// The unit's files. Empty for a unit that is loaded but has no file.
    pub texts: Texts,
    pub health: Health,
}

/// The state of a unit in its scheduler.
#[derive(Debug, Clone, PartialEq)]
pub enum Health {
    /// Nothing is wrong with it.
    Sound,
    Disabled,
    Stopped,
    /// It is a timer with no run scheduled.
    NoNextRun,
    /// The scheduler has not reloaded the unit since its files changed.
    Outdated,
    /// Its last run failed in this way.
    Failed(String),
    /// These files, which are not hiveform's, override its settings.
    Overridden(String),
    /// The scheduler cannot read it.
    Rejected,
}

/// A unit that anti-hall installed.
#[derive(Debug, Clone)]
pub struct AntiHallUnit {
    /// The scheduler's name for it.
    pub id: String,
    pub duty: AntiHallDuty,
    /// Whether it works for this project. The supervisor and the engine work for all.
    pub is_for_project: bool,
    pub seen: Seen,
    pub gone_folder: Option<String>,
    pub gone_program: Option<String>,
}

/// The job that one of anti-hall's units does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AntiHallDuty {
    Supervisor,
    Ingest,
    /// Its Rust engine, which archives as its Node supervisor does.
    Engine,
}

impl fmt::Display for AntiHallDuty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
