//! The hosts' settings files, and this project's entries in them.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reconcilers::facts::{HookEntry, HookNeed, HostSettings, SettingsFile};
use reconcilers::manifest::Host;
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
pub fn observe(site: &Site, host: Host, known: &BTreeSet<PathBuf>) -> Result<HostSettings> {
    let default = || known.is_empty().then(|| site.home.join(format!(".{host}")));
    let name = if host == Host::Claude { "settings.json" } else { "hooks.json" };
    let mut paths = known.clone();
    paths.extend(moved_folder(host).or_else(default).map(|folder| folder.join(name)));
    let key = &site.project.key;
    let files = paths.into_iter().map(|path| {
        let settings = read(&path)?;
        let placed = own_entries(&settings, key);
        let need = match host {
            Host::Claude => (settings["disableAllHooks"] == true)
                .then(|| HookNeed::Enabling("disableAllHooks", path.clone())),
            Host::Codex => codex_need(&path, &placed)?,
        };
        Ok(SettingsFile { path, entries: placed.into_iter().map(|it| it.entry).collect(), need })
    });
    let files: Vec<SettingsFile> = files.collect::<Result<_>>()?;
    let entries = files.iter().flat_map(|file| &file.entries);
    let program = own_program(entries.filter_map(|it| shlex::Shlex::new(&it.command).next()))?;
    Ok(HostSettings { wanted: wanted(host, key, &program), files })
}

fn wanted(host: Host, key: &RepoKey, program: &Path) -> Vec<HookEntry> {
    let command = format!("{} hook --project {key}", quoted(program.display()));
    let entries = EventKind::ALL.map(|kind| HookEntry {
        event: kind.name().into(),
        matcher: kind.matcher(host).map(Into::into),
        command: command.clone(),
        timeout: Some(kind.timeout_seconds()),
    });
    Vec::from_iter(BTreeSet::from_iter(entries))
}

/// Makes `entries` this project's only ones. What is right already keeps its place, because Codex
/// files its trust by position.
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
    let (mut settings, mut missing) = (before.clone(), entries.to_vec());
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
    for HookEntry { event, matcher, command, timeout } in missing {
        let mut handler = json!({"type": "command", "command": command});
        if let Some(timeout) = timeout {
            handler["timeout"] = timeout.into();
        }
        let mut group = Map::from_iter(matcher.map(|matcher| ("matcher".into(), matcher.into())));
        group.insert("hooks".into(), json!([handler]));
        as_list(&mut settings["hooks"][event]).push(group.into());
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
            && EventKind::ALL.map(EventKind::name).into_iter().all(is_list),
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
    fn numbered(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
        list.as_array().into_iter().flatten().enumerate()
    }
    let (mark, mut own) = (format!(" hook --project {key}"), Vec::new());
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for (group, keys) in numbered(groups) {
            for (handler, fields) in numbered(&keys["hooks"]) {
                let command = fields["command"].as_str().filter(|it| it.ends_with(&mark));
                let entry = command.map(|command| HookEntry {
                    event: event.clone(),
                    matcher: keys["matcher"].as_str().map(Into::into),
                    command: command.into(),
                    timeout: fields["timeout"].as_u64(),
                });
                own.extend(entry.map(|entry| Placed { entry, group, handler }));
            }
        }
    }
    own.sort();
    own
}

/// Codex notes each reviewed handler in `config.toml`. The hash there is private to it, so this
/// sees that one was trusted, and not whether it has changed since.
fn codex_need(file: &Path, placed: &[Placed]) -> Result<Option<HookNeed>> {
    let path = file.with_file_name("config.toml");
    let config = settings_file::read_text(&path)?.unwrap_or_default().parse::<DocumentMut>();
    // The parser's own display would quote the file, which may hold secrets.
    let config = config.map_err(|error| anyhow::anyhow!("{}", error.message()));
    let config = config.with_context(reading(&path))?;
    let get = |keys: &[&str]| keys.iter().try_fold(config.as_item(), |item, key| item.get(key));
    let is_off = |keys: &[&str]| get(keys).and_then(Item::as_bool) == Some(false);
    if is_off(&["features", "hooks"]) || is_off(&["features", "codex_hooks"]) {
        return Ok(Some(HookNeed::Enabling("[features] hooks = false", path)));
    }
    for Placed { entry, group, handler } in placed {
        let words = entry.event.chars().flat_map(|c| [c.is_uppercase().then_some('_'), Some(c)]);
        let event = words.flatten().skip(1).collect::<String>().to_lowercase();
        let name = format!("{}:{event}:{group}:{handler}", file.display());
        if is_off(&["hooks", "state", &name, "enabled"]) {
            return Ok(Some(HookNeed::Enabling("[hooks.state] enabled = false", path)));
        }
        if get(&["hooks", "state", &name, "trusted_hash"]).is_none() {
            return Ok(Some(HookNeed::Trust));
        }
    }
    Ok(placed.is_empty().then_some(HookNeed::Trust))
}
