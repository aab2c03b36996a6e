//! anti-hall's settings that the manifest has a key for. They hold for the whole machine.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::names::GateName;

/// A key of the `devswarm` section of `settings.json`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Setting {
    #[serde(rename = "requiredGates")]
    Gates,
    #[serde(rename = "autoArchive.mode")]
    Mode,
    #[serde(rename = "autoArchive.idleMin")]
    IdleMinutes,
    #[serde(rename = "autoArchive.maxPerSweep")]
    PerSweep,
    #[serde(rename = "retention.days")]
    Days,
    #[serde(rename = "retention.maxStoreMB")]
    StoreMb,
    #[serde(rename = "retention.keepPerPartition")]
    Keep,
    #[serde(rename = "retention.archive")]
    Archive,
    #[serde(rename = "retention.archiveMaxMB")]
    ArchiveMb,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// Each value as anti-hall understands it: gates sorted, and numbers whole and in range.
pub type Values = BTreeMap<Setting, Value>;

/// What the user has told anti-hall.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stated {
    pub has_file: bool,
    pub values: Values,
    /// The environment variables that some of the values come from. They override the file.
    pub variables: BTreeMap<Setting, String>,
    /// The values without those of flat keys, such as `"retention.days"`.
    pub nested: Values,
    /// Its engine is installed. A hook starts that, whether or not it has a unit.
    pub has_engine: bool,
    /// Its engine is told not to archive.
    pub is_engine_held_back: bool,
}

impl Stated {
    pub(crate) fn in_force(&self, setting: Setting) -> Value {
        self.values.get(&setting).cloned().unwrap_or_else(|| setting.default_value())
    }

    /// The value that anti-hall's Node supervisor uses. It may prune without reading the flat keys.
    pub(crate) fn in_force_for_node(&self, setting: Setting) -> Value {
        let values = if setting.is_of_retention() { &self.nested } else { &self.values };
        values.get(&setting).cloned().unwrap_or_else(|| setting.default_value())
    }
}

impl Setting {
    pub(crate) fn is_of_retention(self) -> bool {
        RETENTION_KEYS.iter().any(|(setting, _)| *setting == self)
    }

    fn default_value(self) -> Value {
        match self {
            Setting::Gates => gate_list(&GateName::defaults()),
            Setting::Mode => json!("on"),
            Setting::IdleMinutes | Setting::Days => json!(30),
            Setting::PerSweep => json!(3),
            Setting::StoreMb => json!(100),
            Setting::Keep => json!(200),
            Setting::Archive => json!(true),
            Setting::ArchiveMb => json!(0),
        }
    }
}

/// The gates as anti-hall stores them: one string, sorted and separated by commas.
pub fn gate_list(gates: &[GateName]) -> Value {
    let mut names: Vec<_> = gates.iter().map(GateName::as_str).collect();
    names.sort_unstable();
    names.dedup();
    json!(names.join(","))
}

/// The settings that `[retention]` has a key for.
pub const RETENTION_KEYS: [(Setting, &str); 5] = [
    (Setting::Days, "days"),
    (Setting::StoreMb, "max_store_mb"),
    (Setting::Keep, "keep_per_partition"),
    (Setting::Archive, "archive"),
    (Setting::ArchiveMb, "archive_max_mb"),
];
