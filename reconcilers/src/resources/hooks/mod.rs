//! This project's entries in the agent hosts' settings.
//!
//! They live in the user's own settings, which hold in every worktree from the moment it exists.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::facts::{HookEntry, HookFiles, HookNeed, HostSettings, SettingsFile};
use crate::manifest::HookHost;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, HooksEdit, SetHooks};
use crate::plan::code::Code;
use crate::plan::explanation::Labelled;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::verify::{Verified, VerifyError};
use crate::plan::world::World;
use crate::plan::{Decision, Plan};
use crate::text::{Description, list};

impl SetHooks {
    /// The action for these edits. Its diff shows only hiveform's entries, since the rest of a
    /// settings file may hold secrets.
    fn into_action(self, reason: &str) -> Option<Action> {
        let side = |entries: fn(&HooksEdit) -> &[HookEntry]| {
            Description::default().with_files(self.edits.iter().map(|it| (&it.file, entries(it))))
        };
        let diff = side(|edit| &edit.from).diff_to(&side(|edit| &edit.to));
        (!self.edits.is_empty())
            .then(|| Action::new(Address::Hooks(self.host), Change::SetHooks(self), reason, diff))
    }
}

impl Description {
    fn with_files<'a>(self, files: impl Iterator<Item = (&'a PathBuf, &'a [HookEntry])>) -> Self {
        files.filter(|(_, entries)| !entries.is_empty()).fold(self, |text, (file, entries)| {
            let lines: Vec<_> = entries.iter().map(describe).collect();
            text.with("file", file.display()).with("hooks", lines.join("\n"))
        })
    }
}

fn describe(HookEntry { event, matcher, command, timeout, .. }: &HookEntry) -> String {
    let matcher = list(matcher.iter().map(|matcher| format!(" {matcher}")));
    let timeout = list(timeout.map(|seconds| format!(" (timeout {seconds}s)")));
    format!("{event}{matcher}: {command}{timeout}")
}

/// Runs after the policy's reconciler. A new workspace's agent must find its hooks in place, and
/// they do nothing until a policy is recorded.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let declared = &world.policy.hooks.agents;
    let installed = world.facts.hooks.iter().flat_map(HookFiles::keys);
    let hosts = match &world.facts.hooks {
        Ok(_) => declared.iter().chain(installed).copied().collect(),
        Err(_) => BTreeSet::from(HookHost::ALL),
    };
    for host in hosts.into_iter().filter(|host| world.plans(&Address::Hooks(*host))) {
        let decision = decide(world, host, declared.contains(&host), plan);
        let (Ok(Some(action)), true) = (&decision, declared.contains(&host)) else {
            plan.take(decision);
            continue;
        };
        let policy = plan.actions.iter().find(|other| other.address == Address::Policy);
        let action = action.clone().after(policy.map(Action::id));
        // An upgrade that only adds entries leaves the existing guards in place, so creates and
        // starts need not wait for it.
        let only_adds = |edit: &HooksEdit| {
            !edit.from.is_empty() && edit.from.iter().all(|it| edit.to.contains(it))
        };
        let is_needed =
            !matches!(&action.change, Change::SetHooks(set) if set.edits.iter().all(only_adds));
        for other in plan.actions.iter_mut().filter(|_| is_needed) {
            if matches!(other.change, Change::Create(_) | Change::StartAgent(_)) {
                other.after.push(action.id());
            }
        }
        plan.actions.push(action);
    }
}

fn decide(world: &World, host: HookHost, is_declared: bool, plan: &mut Plan) -> Decision {
    let written = written(world, host)?;
    let settings = settings(world, host, written.clone())?;
    let to = if is_declared { settings.wanted.clone() } else { Vec::new() };
    let mut edits = Vec::new();
    for SettingsFile { path, entries, need, is_shared } in &settings.files {
        // An edit also updates the list of files that hiveform has written. So one is needed if
        // that list is wrong, even if the entries are right.
        if !(*is_shared && is_declared) && (*entries != to || written.contains(path) != is_declared)
        {
            edits.push(HooksEdit { file: path.clone(), from: entries.clone(), to: to.clone() });
        }
        plan.findings.extend(need.iter().filter(|_| is_declared).map(|need| need.finding(host)));
    }
    let set = SetHooks { host, edits };
    let reason = match set.op() {
        Op::Create => "declared, not installed",
        Op::Remove => "no longer declared",
        _ => "the installed entries differ",
    };
    Ok(set.into_action(reason))
}

/// Whether the entries that are declared for a host wait for a person's trust.
pub(crate) fn need_trust(world: &World, host: HookHost) -> bool {
    let waits = |settings: &HostSettings| {
        settings.files.iter().any(|it| matches!(it.need, Some(HookNeed::Trust)))
    };
    world.policy.hooks.agents.contains(&host)
        && written(world, host).and_then(|files| settings(world, host, files)).is_ok_and(waits)
}

pub(crate) fn undo(world: &World, made: &SetHooks, reason: &str) -> Decision {
    let host = made.host;
    let files = made.edits.iter().map(|edit| edit.file.clone()).collect();
    let mut edits = Vec::new();
    let written = written(world, host)?;
    for now in &settings(world, host, files)?.files {
        let edit = made.edits.iter().find(|edit| edit.file == now.path);
        let Some(HooksEdit { file, from, to }) = edit.cloned() else { continue };
        // After a crash, the entries may be gone while the file is still on the list of written
        // files.
        if now.entries == from && !(from.is_empty() && written.contains(&file)) {
            continue;
        }
        if now.entries != to && now.entries != from {
            let message = format!("its entries in {} have changed since", file.display());
            let hint = "edit `[hooks]` and apply that";
            let address = Address::Hooks(host);
            return Err(Finding::newer_work(address, message, hint));
        }
        edits.push(HooksEdit { file, from: to, to: from });
    }
    Ok(SetHooks { host, edits }.into_action(reason))
}

pub(crate) fn verify(world: &World, made: &SetHooks) -> Verified {
    let files = made.edits.iter().map(|edit| edit.file.clone()).collect();
    let now = &settings(world, made.host, files)?.files;
    let holds =
        |edit: &&HooksEdit| now.iter().any(|it| it.path == edit.file && it.entries == edit.to);
    match made.edits.iter().find(|edit| !holds(edit)) {
        Some(edit) => Err(VerifyError(format!("{} holds other entries", edit.file.display()))),
        None => Ok(()),
    }
}

pub(crate) fn explain(world: &World, host: HookHost) -> Labelled {
    let found = written(world, host).and_then(|files| settings(world, host, files));
    let files = found.into_iter().flat_map(|settings| &settings.files);
    files
        .flat_map(|file| {
            let entries = file.entries.iter().map(|entry| ("hook", describe(entry)));
            [("file", file.path.display().to_string())].into_iter().chain(entries)
        })
        .collect()
}

fn written(world: &World, host: HookHost) -> Result<BTreeSet<PathBuf>, Finding> {
    match &world.facts.hooks {
        Ok(installed) => Ok(installed.get(&host).cloned().unwrap_or_default()),
        Err(cause) => Err(Finding::unknown(Address::Hooks(host), "where it is installed", cause)),
    }
}

fn settings<'a>(
    world: &World<'a>,
    host: HookHost,
    files: BTreeSet<PathBuf>,
) -> Result<&'a HostSettings, Finding> {
    (world.costly.hosts.ask((host, files)))
        .map_err(|cause| Finding::unknown(Address::Hooks(host), "what is installed", &cause))
}

impl HookNeed {
    fn finding(&self, host: HookHost) -> Finding {
        let (kind, code, message, hint) = match self {
            Self::Trust => (
                Kind::Waiting,
                Code::Untrusted,
                "for your trust: Codex skips a new or changed hook until you have reviewed it"
                    .into(),
                "once it is installed, start `codex`, open `/hooks` and trust it".into(),
            ),
            Self::Enabling(setting, file) => (
                Kind::Blocked,
                Code::HooksDisabled,
                format!("`{setting}` keeps the hooks from running"),
                format!("remove it from {}", file.display()),
            ),
        };
        Finding::new(Address::Hooks(host), kind, code, message, hint)
    }
}
