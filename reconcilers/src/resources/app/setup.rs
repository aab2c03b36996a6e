//! `[setup]` as `.devswarm/config.json`, from which the app sets up each new workspace.

use serde_json::{Value, json};

use crate::facts::{ConfigFile, Fact, Include, Included};
use crate::plan::Plan;
use crate::plan::address::Address;
use crate::plan::change::Configure;
use crate::plan::finding::Finding;
use crate::plan::op::Op;
use crate::plan::world::World;

pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let address = Address::Config(ConfigFile::DevSwarm);
    let setup = &world.policy.setup;
    if setup.include.is_empty() && setup.ports.is_empty() && setup.run.is_none() {
        return;
    }
    match wanted(world) {
        Ok(configure) if world.plans(&address) => {
            let Some(action) = configure.into_action("it differs from [setup]") else { return };
            for create in plan.actions.iter_mut().filter(|other| other.change.op() == Op::Create) {
                create.after.extend(create.address.branch().map(|_| action.id()));
            }
            plan.actions.insert(0, action);
        }
        Ok(_) => {}
        Err(unknown) => plan.find(Finding::unknown(address, "the app's setup", &unknown)),
    }
}

/// The edits that bring the file in line with `[setup]`. A key that `[setup]` leaves out is not
/// changed.
pub(crate) fn wanted(world: &World) -> Fact<Configure> {
    let setup = &world.policy.setup;
    let mut configure = Configure::of(ConfigFile::DevSwarm);
    let mut include = Vec::new();
    for entry in &setup.include {
        match world.costly.includes.ask(Included::Entry(entry.clone()))? {
            // The app takes names, not patterns.
            Include::Ignored { files, .. } if entry.is_pattern() => {
                include.extend(files.iter().map(|it| json!(it)))
            }
            Include::Ignored { tied, .. } if tied.is_empty() => {
                include.push(json!(entry.to_path()))
            }
            Include::Missing if !entry.is_pattern() => include.push(json!(entry.to_path())),
            _ => {}
        }
    }
    let ports = setup.ports.iter().map(|name| json!(name)).collect();
    let file = || world.costly.configs.ask(ConfigFile::DevSwarm);
    for (key, names) in [("worktreeInclude", include), ("portVars", ports)] {
        if names.is_empty() {
            continue;
        }
        let held = file()?[key].as_array().map_or(&[][..], Vec::as_slice);
        // The app stores some entries in an undocumented form, so anything that is not a string is
        // kept.
        let stays = |entry: &&Value| !entry.is_string() || names.contains(entry);
        let added = names.iter().filter(|name| !held.contains(name));
        configure.set(
            file()?,
            &[key],
            held.iter().filter(stays).chain(added).cloned().collect(),
        )?;
    }
    if let Some(run) = &setup.run {
        configure.set(file()?, &["scripts", "setup"], json!(run))?;
    }
    Ok(configure)
}
