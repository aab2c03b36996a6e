//! The DevSwarm app as a resource: where its database, `hivecontrol` and the mesh store disagree.

mod listing;
mod registry;
pub(crate) mod setup;

use std::collections::HashMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use registry::outlived;
pub use registry::{Align, Enrol};

use crate::desired::Desired;
use crate::facts::{App, Builder, Fact, Facts, Unknown};
use crate::manifest::ProviderChoice;
use crate::names::{Branch, WorkspaceId};
use crate::plan::Plan;
use crate::text::{count, list};
use crate::workspace::Workspace;
use crate::world::World;

/// What makes a project's workspaces.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Git,
    DevSwarm,
    /// The app's database cannot be read.
    #[default]
    Unknown,
}

/// The app's record of the project, if the app is its provider.
pub fn in_charge<'a>(desired: &Desired, facts: &'a Facts) -> Fact<Option<&'a App>> {
    match (desired.project.provider, &facts.app) {
        (ProviderChoice::Git, _) | (ProviderChoice::Auto, Ok(None)) => Ok(None),
        (ProviderChoice::DevSwarm, Ok(None)) => {
            Err(Unknown("the DevSwarm app does not know this repository".into()))
        }
        (_, Ok(Some(app))) => Ok(Some(app)),
        (_, Err(unknown)) => Err(unknown.clone()),
    }
}

/// The app's rows, indexed. Empty where git is the provider.
#[derive(Default)]
pub(crate) struct Builders<'a> {
    by_id: HashMap<&'a WorkspaceId, &'a Builder>,
    at_path: HashMap<&'a Path, &'a Builder>,
    on_branch: HashMap<&'a Branch, Vec<&'a Builder>>,
}

impl<'a> Builders<'a> {
    pub fn of(app: Option<&'a App>) -> Self {
        let mut index = Self::default();
        for builder in app.iter().flat_map(|app| &app.builders) {
            index.by_id.insert(&builder.id, builder);
            let holder = index.at_path.entry(&builder.path).or_insert(builder);
            if holder.is_archived() {
                *holder = builder;
            }
            if let Some(branch) = &builder.branch {
                index.on_branch.entry(branch).or_default().push(builder);
            }
        }
        index
    }

    pub fn with_id(&self, id: &WorkspaceId) -> Option<&'a Builder> {
        self.by_id.get(id).copied()
    }

    /// Where rows share a path, one that is not archived has it.
    pub fn at(&self, path: &Path) -> Option<&'a Builder> {
        self.at_path.get(path).copied()
    }

    pub fn on(&self, branch: &Branch) -> &[&'a Builder] {
        self.on_branch.get(branch).map_or(&[], Vec::as_slice)
    }

    pub fn unarchived_on(&self, branch: &Branch) -> Option<&'a Builder> {
        self.on(branch).iter().copied().find(|builder| !builder.is_archived())
    }
}

/// Runs after the workspaces are planned, because their actions wait for the ones added here.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let Ok(Some(app)) = world.app else { return };
    listing::compare(world, app, plan);
    setup::reconcile(world, plan);
    align(world, plan);
}

pub(crate) fn align(world: &World, plan: &mut Plan) {
    let Ok(Some(app)) = world.app else { return };
    if world.facts.members.is_ok() && world.facts.ledger.is_ok() && world.facts.policy.is_ok() {
        registry::reconcile(world, app, &Workspace::all(world), plan);
    }
}

pub(crate) fn explain(world: &World) -> Vec<(&'static str, String)> {
    let Ok(app) = world.app else { return Vec::new() };
    let Some(app) = app else { return vec![("provider", "git".into())] };
    let archived = app.builders.iter().filter(|builder| builder.is_archived()).count();
    let tool = match world.costly.abilities.ask(()) {
        Ok(can) if can.archive && can.delete => format!("hivecontrol {}", can.version),
        Ok(can) => format!("hivecontrol {}, which cannot both archive and delete", can.version),
        Err(Unknown(cause)) => cause,
    };
    vec![
        ("provider", "devswarm".into()),
        ("id", app.repository.clone()),
        ("holds", format!("{}, {archived} archived", count(app.builders.len(), "workspace"))),
        ("tool", tool),
        ("lacks", list(&app.lacking)),
    ]
}
