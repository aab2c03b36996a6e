//! Why one resource is as it is.

use crate::address::Address;
use crate::desired::Desired;
use crate::facts::Facts;
use crate::hooks;
use crate::text::{list, roughly};
use crate::workspace::{Condition, Presence, Workspace};
use crate::world::World;
use crate::{retention, trash};

#[derive(Default)]
pub struct Explanation {
    /// Labelled facts.
    pub facts: Vec<(&'static str, String)>,
    /// What finishing takes, for an open workspace.
    pub conditions: Vec<Condition>,
}

pub fn explain(desired: &Desired, facts: &Facts, address: &Address) -> Explanation {
    let world = World::new(desired, facts);
    let facts = match address {
        Address::Workspace(branch) => return workspace(&Workspace::new(&world, branch)),
        Address::Policy => match &facts.policy {
            Ok(Some(policy)) => vec![("recorded", policy.to_toml())],
            Ok(None) => {
                vec![("recorded", "not yet".into()), ("in force", facts.fallback_policy.to_toml())]
            }
            Err(_) => Vec::new(),
        },
        Address::Hooks(host) => hooks::explain(&world, *host),
        Address::App => crate::app::explain(&world),
        Address::Config(_) => Vec::new(),
        Address::Setup => {
            vec![("include", list(&desired.setup.include)), ("ports", list(&desired.setup.ports))]
        }
        Address::Store => facts
            .members
            .iter()
            .map(|members| ("ids", list(members.iter().map(|m| &m.id))))
            .collect(),
        Address::Retention => retention::describe(&world),
        Address::Mesh(id) => (facts.members.iter().flatten().filter(|member| member.id == *id))
            .map(|member| ("worktree", member.worktree.display().to_string()))
            .collect(),
        Address::Ledger => {
            facts.ledger.iter().map(|ledger| ("records", list(ledger.keys()))).collect()
        }
        Address::Unit(name) => crate::unit::explain(&world, name),
        Address::Units => Vec::new(),
        Address::Trash if facts.trash.as_ref().is_ok_and(|trash| trash.is_empty()) => {
            vec![("holds", "nothing".into())]
        }
        Address::Trash => facts
            .trash
            .iter()
            .flatten()
            .map(|(_, entry)| ("holds", trash::describe(&world, entry)))
            .collect(),
    };
    Explanation { facts, conditions: Vec::new() }
}

fn workspace(workspace: &Workspace) -> Explanation {
    let status = match workspace.presence {
        Presence::Archived(_, at) if workspace.builder.is_none() => {
            format!("archived {} ago", roughly(workspace.world.since(at)))
        }
        _ => workspace.status().to_string(),
    };
    let record = workspace.record.cloned().unwrap_or_default();
    let mut facts = vec![
        ("declared", workspace.declared.map_or("no".into(), |declared| declared.state.to_string())),
        ("status", status),
        ("path", list(workspace.worktree().map(|worktree| worktree.path.display()))),
        ("title", workspace.title().ok().flatten().unwrap_or_default()),
        ("id", list(workspace.ids())),
        ("source", workspace.deciding_source().unwrap_or_default()),
        ("fork", list(record.fork.as_ref().map(|fork| fork.short()))),
        ("after", list(workspace.declared.iter().flat_map(|declared| &declared.after))),
        ("ports", list(record.ports.iter().map(|(name, port)| format!("{name}={port}")))),
    ];
    facts.extend(workspace.explain_builder());
    let conditions = match workspace.presence {
        Presence::Open(worktree) => workspace.conditions(worktree),
        Presence::Unknown => Vec::new(),
        Presence::Missing | Presence::Archived(..) => {
            facts.push((
                "merge",
                workspace
                    .merged()
                    .map_or_else(|unmet| unmet.message, |proof| format!("merged {proof}")),
            ));
            Vec::new()
        }
    };
    Explanation { facts, conditions }
}
