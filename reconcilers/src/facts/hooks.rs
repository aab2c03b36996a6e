//! This project's entries in the settings of the agent hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::manifest::HookHost;

/// The settings files that this project has written to.
pub type HookFiles = BTreeMap<HookHost, BTreeSet<PathBuf>>;

/// One handler of one event.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HookEntry {
    pub event: String,
    pub matcher: Option<String>,
    pub command: String,
    pub timeout: Option<u64>,
    /// It runs in the background, and may begin a new turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wakes: bool,
}

/// One host's settings files, and the entries that they should have.
#[derive(Debug, Clone)]
pub struct HostSettings {
    /// What this hiveform installs, sorted.
    pub wanted: Vec<HookEntry>,
    pub files: Vec<SettingsFile>,
}

/// One of a host's settings files.
#[derive(Debug, Clone)]
pub struct SettingsFile {
    pub path: PathBuf,
    /// This project's entries in it, sorted.
    pub entries: Vec<HookEntry>,
    pub need: Option<HookNeed>,
    /// Whether another project's entries in this file serve this project too.
    pub is_shared: bool,
}

/// What keeps the host from running the entries, which only the user may change.
#[derive(Debug, Clone)]
pub enum HookNeed {
    /// The user has not yet told the host to trust them.
    Trust,
    /// This setting, in this file, switches them off.
    Enabling(&'static str, PathBuf),
}
