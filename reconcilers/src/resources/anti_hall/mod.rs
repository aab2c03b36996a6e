//! `config.anti_hall`: anti-hall's settings, where they would override the manifest.

pub mod duties;

use serde_json::{Value, json};

use duties::{is_live, may_archive, may_run_engine};

use super::workspace::{Presence, Workspace};
use crate::facts::{AntiHallDuty, ConfigFile, Fact, Unknown};
use crate::manifest::anti_hall::{RETENTION_KEYS, Setting, Values, gate_list};
use crate::manifest::{SettingsChoice, State};
use crate::names::{Branch, GateName};
use crate::plan::Plan;
use crate::plan::address::Address;
use crate::plan::change::Configure;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::text::{list, some_of};

const ADDRESS: Address = Address::Config(ConfigFile::AntiHall);

/// The nearest that anti-hall's settings can come to the manifest.
fn wanted(world: &World) -> Values {
    let policy = &world.policy;
    let mut values = Values::new();
    if !policy.gates.required.is_empty() {
        values.insert(Setting::Gates, gate_list(&policy.gates.required));
    }
    if let Some(retention) = &world.policy.retention {
        let table = json!(retention);
        values.extend(RETENTION_KEYS.map(|(setting, key)| (setting, table[key].clone())));
    }
    // It archives only the app's workspaces.
    if world.has_app() {
        let minutes = policy.archive.idle.to_std().as_secs().div_ceil(60);
        values.insert(Setting::IdleMinutes, json!(minutes.max(5)));
        values.insert(Setting::PerSweep, json!(policy.archive.max_per_sweep.get().min(20)));
    }
    values
}

/// What this project sets for the whole machine. Other projects find it in the recorded policy.
pub(crate) fn claims(world: &World) -> Values {
    if world.desired.anti_hall.settings != SettingsChoice::Manage {
        return Values::new();
    }
    let mut values = wanted(world);
    if world.has_app() && world.declared.keys().any(|it| is_held_longer(world, it)) {
        values.insert(Setting::Mode, json!("dry-run"));
    }
    values
}

/// Whether the manifest keeps the workspace open longer than anti-hall would. anti-hall archives as
/// soon as it is `done` and merged.
fn is_held_longer<'a>(world: &'a World<'a>, branch: &'a Branch) -> bool {
    let policy = &world.policy;
    let is_extra = |gate: &GateName| ![GateName::done(), GateName::merged()].contains(gate);
    world.is_protected_by(policy, branch)
        || world.declared.get(branch).is_some_and(|it| it.state == State::Active)
        || Workspace::new(world, branch).gates(None).required().any(is_extra)
}

pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    if world.plans(&ADDRESS)
        && let Err(unknown) = compare(world, plan)
    {
        plan.find(Finding::unknown(ADDRESS, "what anti-hall would do", &unknown));
    }
}

fn compare(world: &World, plan: &mut Plan) -> Fact<()> {
    let stated = world.facts.anti_hall.as_ref().map_err(Unknown::clone)?;
    let manages = world.desired.anti_hall.settings == SettingsChoice::Manage;
    let mut differing = if manages { uncontested(world, plan)? } else { wanted(world) };
    let has_node = || is_live(world.facts, AntiHallDuty::Supervisor);
    // anti-hall's engine and its Node supervisor can read the same file differently. Either reading
    // could override the manifest, so both are compared.
    let in_force = |setting, wanted: &Value| {
        let now = stated.in_force(setting);
        let for_node = stated.in_force_for_node(setting);
        if now == *wanted && for_node != now && has_node() == Ok(true) { for_node } else { now }
    };
    differing.retain(|setting, value| {
        let now = in_force(*setting, value);
        now != *value && now != "off"
    });
    // Without a settings file, anti-hall's defaults matter only if it runs and has something to act
    // on.
    let is_unstated = |setting: &Setting| !stated.has_file && !stated.values.contains_key(setting);
    if differing.keys().any(is_unstated)
        && !((world.has_app() || world.policy.retention.is_some())
            && (may_run_engine(world.facts, stated)? || has_node()?))
    {
        differing.retain(|setting, _| !is_unstated(setting));
    }
    let mut configure = Configure::of(ConfigFile::AntiHall);
    let mut differences = Vec::new();
    let mut is_paused = false;
    for (setting, value) in differing {
        let variable = stated.variables.get(&setting);
        if manages && variable.is_none() {
            let file = world.costly.configs.ask(ConfigFile::AntiHall)?;
            state(&mut configure, file, setting, value)?;
            is_paused |= setting == Setting::Mode;
        } else {
            let name = variable.cloned().unwrap_or_else(|| setting.to_string());
            let now = in_force(setting, &value);
            let only =
                if now == stated.in_force(setting) { "" } else { " where it is read nested" };
            differences.push(format!("{name} is {now}{only}, not {value}"));
        }
    }
    plan.actions.extend(configure.into_action("it would override the manifest"));
    if !differences.is_empty() {
        let message = format!("anti-hall would override the manifest: {}", differences.join("; "));
        let hint = match manages {
            true => "unset the variable, or make the manifest agree",
            false => "make the manifest agree, or set `settings = \"manage\"` under [anti_hall]",
        };
        plan.find(Finding::new(ADDRESS, Kind::Unhealthy, Code::Overrides, message, hint));
    }
    if !is_paused && world.focus.is_none() {
        plan.findings.extend(exposure(world)?);
    }
    Ok(())
}

/// Sets one setting. A retention key is written nested, the only form that all of anti-hall reads.
/// An existing flat key is updated too, since it would override the nested one.
fn state(configure: &mut Configure, file: &Value, setting: Setting, value: Value) -> Fact<()> {
    let flat = setting.to_string();
    if setting.is_of_retention() {
        let nested = Vec::from_iter(["devswarm"].into_iter().chain(flat.split('.')));
        configure.set(file, &nested, value.clone())?;
        if file["devswarm"][&flat].is_null() {
            return Ok(());
        }
    }
    configure.set(file, &["devswarm", &flat], value)
}

/// The settings that this project manages, except those for which another project wants a different
/// value.
fn uncontested(world: &World, plan: &mut Plan) -> Fact<Values> {
    let claimed = claims(world);
    let mut free = claims(world);
    for (folder, theirs) in world.costly.claims.ask(())? {
        let differs = |(setting, ours): &(&Setting, &Value)| {
            theirs.get(setting).is_some_and(|theirs| theirs != *ours)
        };
        let contested: Vec<_> = claimed.iter().filter(differs).map(|(key, _)| key).collect();
        if contested.is_empty() {
            continue;
        }
        free.retain(|setting, _| !contested.contains(&setting));
        let values = list(contested.iter().map(|key| format!("{key} = {}", theirs[key])));
        let project = folder.file_name().unwrap_or_default().display();
        let message = format!("the project {project} also manages anti-hall, and wants {values}");
        let hint = format!(
            "make the manifests agree, or apply `settings = \"report\"` in one; if that project is gone, remove {}",
            folder.join("policy.json").display()
        );
        plan.find(Finding::new(ADDRESS, Kind::Blocked, Code::Contested, message, hint));
    }
    Ok(free)
}

/// A finding if anti-hall's auto-archive could archive a workspace that the manifest keeps open. It
/// is drift only for a protected workspace, since anti-hall's default settings would cause it for
/// the others.
fn exposure(world: &World) -> Fact<Option<Finding>> {
    let protected = |branch: &&Branch| world.is_protected(branch);
    let all = if world.has_app() { Workspace::all(world) } else { Vec::new() };
    let open =
        all.iter().filter(|it| it.builder.is_some() && matches!(it.presence, Presence::Open(_)));
    let exposed = open.filter(|it| {
        protected(&it.branch) || it.state().is_some() && is_held_longer(world, it.branch)
    });
    let (protected, others): (Vec<_>, Vec<_>) = exposed.map(|it| it.branch).partition(protected);
    let (kind, ignored, branches) = match protected.is_empty() {
        true => (Kind::Waiting, "other gates or `active`", others),
        false => (Kind::Unhealthy, "`protect`", protected),
    };
    Ok((!branches.is_empty() && may_archive(world)?).then(|| {
        let message = format!(
            "anti-hall archives whatever is done and merged, and knows no {ignored}: {}",
            some_of(branches, 5)
        );
        let hint =
            "set its autoArchive.mode to \"dry-run\", or `settings = \"manage\"` under [anti_hall]";
        Finding::new(ADDRESS, kind, Code::AutoArchive, message, hint)
    }))
}
