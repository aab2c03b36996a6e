//! anti-hall's settings: its environment variables first, then its `settings.json`.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use reconcilers::facts::Fact;
use reconcilers::manifest::Rule;
use reconcilers::manifest::anti_hall::{Setting, Stated, gate_list};
use reconcilers::names::{GateName, WorkspaceId};
use serde_json::{Value, json};

use crate::adapters::settings_file;
use crate::sys::error::fact;

/// Where its engine is installed, beside `settings.json`.
const ENGINE: &str = "ah-engine/bin/ah-engine";

/// `None` means that the user has not set it.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub required_gates: Option<Vec<GateName>>,
    pub idle: Option<Duration>,
    pub max_per_sweep: Option<u32>,
    pub held: BTreeSet<WorkspaceId>,
    pub disabled_rules: BTreeSet<Rule>,
    /// Whether every session is treated as the app's, or none. It switches the hooks, and has no
    /// effect on timers.
    pub supervisor_mode: Option<bool>,
    /// Unknown if `settings.json` cannot be read. The other fields then ignore the file, as
    /// anti-hall does.
    pub stated: Fact<Stated>,
}

impl Settings {
    pub fn load(path: &Path) -> Self {
        let mut settings = Self::resolve(settings_file::read(path), &|name| env::var(name).ok());
        if let Ok(stated) = &mut settings.stated {
            stated.has_engine = path.with_file_name(ENGINE).exists();
        }
        settings
    }

    fn resolve(file: Result<Value>, variable: &dyn Fn(&str) -> Option<String>) -> Self {
        let file = fact(file);
        let tiers = Tiers { file: file.clone().unwrap_or_default(), variable };
        let idle = tiers.first("autoArchive.idleMin", "AUTO_ARCHIVE_IDLE_MIN", number);
        let held = tiers.first("heldPartitions", "HELD_PARTITIONS", list);
        let mode =
            tiers.first("supervisorMode", "SUPERVISOR", |it| word(it, &["auto", "on", "off"]));
        let switches = [
            ("commsGuard", Rule::PeerMessage),
            ("inboxReadGuard", Rule::RawRead),
            ("childRole", Rule::Role),
            ("parentInbox", Rule::ParentInbox),
            ("parentGate", Rule::ParentGate),
            ("parentReplyTracker", Rule::ReplyTracker),
            ("childTurn", Rule::ChildTurn),
            ("childDrain", Rule::ChildDrain),
            ("childGate", Rule::ChildGate),
            ("wakeWatch", Rule::WakePath),
        ];
        let off = switches.into_iter().filter(|(key, _)| tiers.file["devswarm"][key] == false);
        Self {
            required_gates: tiers.first("requiredGates", "REQUIRED_GATES", list),
            idle: idle.map(|minutes| Duration::from_secs((minutes.max(5.0) * 60.0) as u64)),
            max_per_sweep: tiers.first(
                "autoArchive.maxPerSweep",
                "AUTO_ARCHIVE_MAX_PER_SWEEP",
                |value| whole(value, 1, 20),
            ),
            held: held.into_iter().flatten().collect(),
            disabled_rules: off.map(|(_, rule)| rule).collect(),
            supervisor_mode: mode.filter(|mode| *mode != "auto").map(|mode| mode == "on"),
            stated: file.map(|_| tiers.stated()),
        }
    }
}

struct Tiers<'a> {
    file: Value,
    variable: &'a dyn Fn(&str) -> Option<String>,
}

type Parse = fn(&Value) -> Option<Value>;

/// The settings that can override a manifest, each with its variable.
const OVERRIDING: [(Setting, &str, Parse); 9] = [
    (Setting::Gates, "REQUIRED_GATES", |value| Some(gate_list(&list(value)?))),
    (Setting::Mode, "AUTO_ARCHIVE_MODE", |value| {
        word(value, &["on", "dry-run", "off"]).map(Value::from)
    }),
    (Setting::IdleMinutes, "AUTO_ARCHIVE_IDLE_MIN", |value| {
        Some(json!(whole(value, 5, u32::MAX)?))
    }),
    (Setting::PerSweep, "AUTO_ARCHIVE_MAX_PER_SWEEP", |value| Some(json!(whole(value, 1, 20)?))),
    (Setting::Days, "RETENTION_DAYS", |value| Some(json!(whole(value, 0, u16::MAX.into())?))),
    (Setting::StoreMb, "RETENTION_MAX_STORE_MB", amount),
    (Setting::Keep, "RETENTION_KEEP_PER_PARTITION", amount),
    (Setting::Archive, "RETENTION_ARCHIVE", switch),
    (Setting::ArchiveMb, "RETENTION_ARCHIVE_MAX_MB", amount),
];

impl Tiers<'_> {
    fn stated(&self) -> Stated {
        let says_other = |key, usual| {
            let mut given = forms(&self.file["devswarm_rt"], key).into_iter();
            given.find(|it| it.is_string()).is_some_and(|it| word(it, &[usual]).is_none())
        };
        let mut stated = Stated {
            has_file: !self.file.is_null(),
            is_engine_held_back: says_other("mode", "on")
                || says_other("act.auto_archive.executor", "engine"),
            ..Stated::default()
        };
        for (setting, variable, parse) in OVERRIDING {
            let name = format!("ANTIHALL_DEVSWARM_{variable}");
            let given = parse(&(self.variable)(&name).into());
            let [flat, nested] = forms(&self.file["devswarm"], &setting.to_string()).map(parse);
            stated.variables.extend(given.is_some().then_some((setting, name)));
            stated.nested.extend(given.clone().or(nested.clone()).map(|it| (setting, it)));
            stated.values.extend(given.or(flat).or(nested).map(|it| (setting, it)));
        }
        stated
    }

    /// A blank or ill-typed value falls to the next tier.
    fn first<T>(&self, key: &str, variable: &str, parse: fn(&Value) -> Option<T>) -> Option<T> {
        let variable = Value::from((self.variable)(&format!("ANTIHALL_DEVSWARM_{variable}")));
        [&variable].into_iter().chain(forms(&self.file["devswarm"], key)).find_map(parse)
    }
}

/// The values of a dotted key: flat, which wins, and nested.
fn forms<'a>(section: &'a Value, key: &str) -> [&'a Value; 2] {
    [&section[key], key.split('.').fold(section, |value, part| &value[part])]
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|n| n.is_finite())
}

fn whole(value: &Value, least: u32, most: u32) -> Option<u32> {
    Some((number(value)?.ceil() as u32).clamp(least, most))
}

fn amount(value: &Value) -> Option<Value> {
    whole(value, 0, u32::MAX).map(Value::from)
}

fn word(value: &Value, known: &[&'static str]) -> Option<&'static str> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    known.iter().copied().find(|word| text.trim().eq_ignore_ascii_case(word))
}

fn switch(value: &Value) -> Option<Value> {
    let on = word(value, &["1", "on", "true", "yes"]).map(|_| json!(true));
    on.or(word(value, &["0", "off", "false", "no"]).map(|_| json!(false)))
}

fn list<T: FromStr>(value: &Value) -> Option<Vec<T>> {
    let items = value.as_str()?.split(',').filter_map(|item| item.trim().parse().ok());
    Some(items.collect::<Vec<T>>()).filter(|items| !items.is_empty())
}

#[cfg(test)]
mod tests {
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
            supervisor_mode: None,
            stated: settings.stated.clone(),
        };
        assert_eq!(settings, expected);
    }
}
