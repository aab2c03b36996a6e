//! The one description of a unit that every scheduler's text is made from.

use std::collections::BTreeMap;

use crate::manifest::Interval;
use crate::names::UnitName;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};

pub(super) struct Unit {
    pub name: UnitName,
    /// The scheduler's name for it.
    pub id: String,
    /// A comment that says whose it is.
    pub mark: String,
    /// The command, with its program as an absolute path.
    pub command: Vec<String>,
    pub folder: String,
    pub environment: BTreeMap<String, String>,
    /// None for a daemon.
    pub every: Option<Interval>,
    pub log: String,
    pub hiveform: String,
    /// Whether it is the supervisor. That starts agents, which must outlive it, and it is harmless
    /// to run early.
    pub is_sweep: bool,
}

impl Unit {
    pub fn blocked(&self, code: Code, message: String, hint: &str) -> Finding {
        Finding::new(Address::Unit(self.name.clone()), Kind::Blocked, code, message, hint)
    }
}
