//! anti-hall's settings: its environment variables first, then its `settings.json`.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use reconcilers::manifest::Rule;
use reconcilers::names::{GateName, WorkspaceId};
use serde_json::Value;

use crate::sys::files::{exists, read_users_text, reading};

/// `None` means that the user has not set it.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub required_gates: Option<Vec<GateName>>,
    pub idle: Option<Duration>,
    pub max_per_sweep: Option<u32>,
    pub held: BTreeSet<WorkspaceId>,
    pub disabled_rules: BTreeSet<Rule>,
    /// Why `settings.json` could not be read. anti-hall then goes on without it, and so do these.
    pub unreadable: Option<String>,
}

impl Settings {
    pub(super) fn load(path: &Path) -> Self {
        Self::resolve(read(path), &|name| env::var(name).ok())
    }

    fn resolve(file: Result<Value>, variable: &dyn Fn(&str) -> Option<String>) -> Self {
        let unreadable = file.as_ref().err().map(|error| format!("{error:#}"));
        let tiers = Tiers { file: file.unwrap_or_default(), variable };
        let idle = tiers.first("autoArchive.idleMin", "AUTO_ARCHIVE_IDLE_MIN", number);
        let sweep = tiers.first("autoArchive.maxPerSweep", "AUTO_ARCHIVE_MAX_PER_SWEEP", number);
        let held = tiers.first("heldPartitions", "HELD_PARTITIONS", list);
        let switches = [("commsGuard", Rule::PeerMessage), ("inboxReadGuard", Rule::RawRead)];
        let off = switches.into_iter().filter(|(key, _)| tiers.file["devswarm"][key] == false);
        Self {
            required_gates: tiers.first("requiredGates", "REQUIRED_GATES", list),
            idle: idle.map(|minutes| Duration::from_secs((minutes.max(5.0) * 60.0) as u64)),
            max_per_sweep: sweep.map(|count| count.clamp(1.0, 20.0) as u32),
            held: held.into_iter().flatten().collect(),
            disabled_rules: off.map(|(_, rule)| rule).collect(),
            unreadable,
        }
    }
}

fn read(path: &Path) -> Result<Value> {
    if !exists(path)? {
        return Ok(Value::Null);
    }
    serde_json::from_str(&read_users_text(path, ByteSize::mib(4))?).with_context(reading(path))
}

struct Tiers<'a> {
    file: Value,
    variable: &'a dyn Fn(&str) -> Option<String>,
}

impl Tiers<'_> {
    /// A blank or ill-typed value falls to the next tier. A dotted key may be flat or nested.
    fn first<T>(&self, key: &str, variable: &str, parse: fn(&Value) -> Option<T>) -> Option<T> {
        let section = &self.file["devswarm"];
        let variable = Value::from((self.variable)(&format!("ANTIHALL_DEVSWARM_{variable}")));
        let nested = key.split('.').fold(section, |value, part| &value[part]);
        [&variable, &section[key], nested].into_iter().find_map(parse)
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|n| n.is_finite())
}

fn list<T: FromStr>(value: &Value) -> Option<Vec<T>> {
    let items = value.as_str()?.split(',').filter_map(|item| item.trim().parse().ok());
    Some(items.collect::<Vec<T>>()).filter(|items| !items.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_usable_tier_wins_and_numbers_are_clamped() {
        let file = json!({"devswarm": {
            "requiredGates": "done", "heldPartitions": ["arrays-are-ignored"],
            "autoArchive.idleMin": 1, "autoArchive": {"idleMin": 60, "maxPerSweep": "99"},
        }});
        let settings = Settings::resolve(Ok(file), &|name| match name {
            "ANTIHALL_DEVSWARM_REQUIRED_GATES" => Some("done, merged".into()),
            _ => Some(" ".into()),
        });
        let expected = Settings {
            required_gates: Some(vec![GateName::done(), GateName::merged()]),
            idle: Some(Duration::from_secs(300)),
            max_per_sweep: Some(20),
            held: BTreeSet::new(),
            disabled_rules: BTreeSet::new(),
            unreadable: None,
        };
        assert_eq!(settings, expected);
    }
}
