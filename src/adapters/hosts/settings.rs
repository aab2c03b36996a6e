//! The hosts' settings files, and this project's entries in them.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reconcilers::facts::{HookEntry, HookNeed, HostSettings, SettingsFile};
use reconcilers::manifest::HookHost;
use reconcilers::names::RepoKey;
use reconcilers::text::quoted;
use serde_json::{Map, Value, json};
use toml_edit::{DocumentMut, Item};

use super::{EventKind, moved_folder};
use crate::adapters::settings_file;
use crate::adapters::site::Site;
use crate::sys::files::{
    Durability, create_private_folder, exists, reading, real_path, write_atomic,
};
use crate::sys::programs::own_program;

/// Reads the files that are `known`, and the one that the host would use from here. A timer lacks
/// the user's variables, so the default counts only while no file is known.
pub fn observe(site: &Site, host: HookHost, known: &BTreeSet<PathBuf>) -> Result<HostSettings> {
    let default = || known.is_empty().then(|| site.home.join(format!(".{host}")));
    let name = if host == HookHost::Claude { "settings.json" } else { "hooks.json" };
    let mut paths = known.clone();
    paths.extend(moved_folder(host).or_else(default).map(|folder| folder.join(name)));
    let key = &site.project.key;
    let files = paths.into_iter().map(|path| {
        let settings = read(&path)?;
        let placed = own_entries(&settings, key);
        let lender = lender(&settings, key).filter(|_| host == HookHost::Codex);
        let need = match host {
            HookHost::Claude => (settings["disableAllHooks"] == true)
                .then(|| HookNeed::Enabling("disableAllHooks", path.clone())),
            HookHost::Codex => {
                codex_need(&path, &own_entries(&settings, lender.as_ref().unwrap_or(key)))?
            }
        };
        Ok(SettingsFile {
            path,
            entries: placed.into_iter().map(|it| it.entry).collect(),
            need,
            is_shared: lender.is_some(),
        })
    });
    let files: Vec<SettingsFile> = files.collect::<Result<_>>()?;
    let entries = files.iter().flat_map(|file| &file.entries);
    let program = own_program(entries.filter_map(|it| shlex::Shlex::new(&it.command).next()))?;
    Ok(HostSettings { wanted: wanted(host, key, &program), files })
}

fn wanted(host: HookHost, key: &RepoKey, program: &Path) -> Vec<HookEntry> {
    let command = format!("{} hook --project {key}", quoted(program.display()));
    let entries =
        EventKind::ALL.into_iter().filter(|kind| kind.is_sent_by(host)).map(|kind| HookEntry {
            event: kind.name().into(),
            matcher: kind.matcher(host).map(Into::into),
            command: command.clone(),
            timeout: Some(kind.timeout_seconds()),
            wakes: false,
        });
    let wakes = wake_entries(key, program).into_iter().filter(|_| host == HookHost::Claude);
    Vec::from_iter(BTreeSet::from_iter(entries.chain(wakes)))
}

/// A turn that ends in an error sends `StopFailure` in place of `Stop`.
pub(super) fn wake_entries(key: &RepoKey, program: &Path) -> [HookEntry; 2] {
    let command = format!("{} wake-hook --project {key}", quoted(program.display()));
    ["Stop", "StopFailure"].map(|event| HookEntry {
        event: event.into(),
        matcher: None,
        command: command.clone(),
        timeout: Some(86_400),
        wakes: true,
    })
}

/// The entry as a settings file holds it.
pub(super) fn group(HookEntry { matcher, command, timeout, wakes, .. }: &HookEntry) -> Value {
    let mut handler = json!({"type": "command", "command": command});
    if let Some(timeout) = timeout {
        handler["timeout"] = json!(timeout);
    }
    if *wakes {
        // A release of Claude Code that does not know `asyncRewake` must not wait for the hook, so
        // `async` is set too.
        (handler["async"], handler["asyncRewake"]) = (json!(true), json!(true));
    }
    let mut group =
        Map::from_iter(matcher.iter().map(|matcher| ("matcher".into(), json!(matcher))));
    group.insert("hooks".into(), json!([handler]));
    group.into()
}

/// Makes `entries` this project's only entries. Those that are already right keep their position,
/// because Codex records its trust by position.
pub fn set(file: &Path, key: &RepoKey, entries: &[HookEntry]) -> Result<()> {
    if entries.is_empty() && !exists(file)? {
        return Ok(());
    }
    // The file may be a symlink, and other projects edit it too.
    let file = &real_path(file);
    let folder = file.parent().context("a file has a folder")?;
    create_private_folder(folder)?;
    let lock = File::open(folder).with_context(reading(folder))?;
    lock.lock().with_context(|| format!("cannot lock {}", folder.display()))?;

    let before = read(file)?;
    let mut settings = before.clone();
    let mut missing = entries.to_vec();
    let mut stale = own_entries(&before, key);
    stale.retain(|own| {
        missing.iter().position(|entry| *entry == own.entry).map(|at| missing.remove(at)).is_none()
    });
    stale.sort_by_key(|own| std::cmp::Reverse((own.group, own.handler)));
    for own in &stale {
        let groups = &mut settings["hooks"][&own.entry.event];
        let handlers = as_list(&mut groups[own.group]["hooks"]);
        handlers.remove(own.handler);
        if handlers.is_empty() {
            as_list(groups).remove(own.group);
        }
    }
    for entry in missing {
        as_list(&mut settings["hooks"][&entry.event]).push(group(&entry));
    }
    for own in &stale {
        remove_if(&mut settings["hooks"], &own.entry.event, &json!([]));
    }
    if settings == before {
        return Ok(());
    }
    remove_if(&mut settings, "hooks", &json!({}));
    write_atomic(file, format!("{settings:#}\n"), Durability::Synced)
}

fn as_list(value: &mut Value) -> &mut Vec<Value> {
    if value.is_null() {
        *value = json!([]);
    }
    value.as_array_mut().expect("`read` has checked the shape")
}

fn remove_if(object: &mut Value, key: &str, empty: &Value) {
    if let Some(object) = object.as_object_mut().filter(|object| object.get(key) == Some(empty)) {
        object.shift_remove(key);
    }
}

fn read(file: &Path) -> Result<Value> {
    let settings = settings_file::read_to_edit(file)?;
    let hooks = &settings["hooks"];
    let is_list = |event: &str| hooks[event].is_null() || hooks[event].is_array();
    ensure!(
        (hooks.is_null() || hooks.is_object())
            && EventKind::ALL.map(EventKind::name).into_iter().chain(["StopFailure"]).all(is_list),
        "{} is not an object whose `hooks` has a list for each event",
        file.display()
    );
    Ok(settings)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Placed {
    entry: HookEntry,
    group: usize,
    handler: usize,
}

/// Sorted. An entry is ours if it names this project, wherever the binary was at the time.
fn own_entries(settings: &Value, key: &RepoKey) -> Vec<Placed> {
    let mark = format!("hook --project {key}");
    all_entries(settings).into_iter().filter(|it| it.entry.command.ends_with(&mark)).collect()
}

fn all_entries(settings: &Value) -> Vec<Placed> {
    fn numbered(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
        list.as_array().into_iter().flatten().enumerate()
    }
    let mut own = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for (group, keys) in numbered(groups) {
            for (handler, fields) in numbered(&keys["hooks"]) {
                let entry = fields["command"].as_str().map(|command| HookEntry {
                    event: event.clone(),
                    matcher: keys["matcher"].as_str().map(Into::into),
                    command: command.into(),
                    timeout: fields["timeout"].as_u64(),
                    wakes: fields["asyncRewake"] == true,
                });
                own.extend(entry.map(|entry| Placed { entry, group, handler }));
            }
        }
    }
    own.sort();
    own
}

pub(super) fn codex_config(folder: &Path) -> Result<DocumentMut> {
    let path = folder.join("config.toml");
    let config = settings_file::read_text(&path)?.unwrap_or_default().parse::<DocumentMut>();
    // The parser's own display would quote the file, which may hold secrets.
    config.map_err(|error| anyhow::anyhow!("{}", error.message())).with_context(reading(&path))
}

/// The name under which Codex notes its trust of a handler.
fn codex_name(file: &Path, Placed { entry, group, handler }: &Placed) -> String {
    let words = entry.event.chars().flat_map(|c| [c.is_uppercase().then_some('_'), Some(c)]);
    let event = words.flatten().skip(1).collect::<String>().to_lowercase();
    format!("{}:{event}:{group}:{handler}", file.display())
}

/// Whether Codex would open with its dialog about new hooks.
pub(super) fn has_unreviewed(folder: &Path) -> Result<bool> {
    let file = folder.join("hooks.json");
    let config = codex_config(folder)?;
    let all = all_entries(&read(&file)?);
    let is_trusted = |name: &str| {
        config.get("hooks").and_then(|it| it.get("state")?.get(name)?.get("trusted_hash")).is_some()
    };
    let is_off = config.get("features").and_then(|it| it.get("hooks")?.as_bool()) == Some(false);
    Ok(!is_off && all.iter().any(|it| !is_trusted(&codex_name(&file, it))))
}

/// The project whose Codex entries this one shares. Codex stops every session to ask about a new
/// entry, so a project with none uses those of the first project that has some.
fn lender(settings: &Value, key: &RepoKey) -> Option<RepoKey> {
    let all = all_entries(settings);
    let keys = BTreeSet::<RepoKey>::from_iter(
        all.iter()
            .filter_map(|it| it.entry.command.rsplit_once(" hook --project ")?.1.parse().ok()),
    );
    keys.first().filter(|_| !keys.contains(key)).cloned()
}

/// Whether Codex's entries for the project `installed_for` answer for this one too.
pub fn is_lent_by(site: &Site, installed_for: &str) -> Result<bool> {
    let settings = read(&super::folder(&site.home, HookHost::Codex).join("hooks.json"))?;
    Ok(lender(&settings, &site.project.key).is_some_and(|key| key.as_str() == installed_for))
}

/// Codex notes each reviewed handler in `config.toml`. The hash there is private to it, so this
/// sees that one was trusted, and not whether it has changed since.
fn codex_need(file: &Path, placed: &[Placed]) -> Result<Option<HookNeed>> {
    let path = file.with_file_name("config.toml");
    let config = codex_config(&file.with_file_name(""))?;
    let get = |keys: &[&str]| keys.iter().try_fold(config.as_item(), |item, key| item.get(key));
    let is_off = |keys: &[&str]| get(keys).and_then(Item::as_bool) == Some(false);
    if is_off(&["features", "hooks"]) || is_off(&["features", "codex_hooks"]) {
        return Ok(Some(HookNeed::Enabling("[features] hooks = false", path)));
    }
    for name in placed.iter().map(|it| codex_name(file, it)) {
        if is_off(&["hooks", "state", &name, "enabled"]) {
            return Ok(Some(HookNeed::Enabling("[hooks.state] enabled = false", path)));
        }
        if get(&["hooks", "state", &name, "trusted_hash"]).is_none() {
            return Ok(Some(HookNeed::Trust));
        }
    }
    Ok(placed.is_empty().then_some(HookNeed::Trust))
}
