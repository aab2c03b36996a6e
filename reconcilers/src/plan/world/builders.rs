//! The DevSwarm app's rows, where it is the provider.

use std::collections::HashMap;
use std::path::Path;

use crate::facts::{App, Builder, Fact, Facts, Unknown};
use crate::manifest::ProviderChoice;
use crate::manifest::desired::Desired;
use crate::names::{Branch, WorkspaceId};

/// The app's record of the project, if the app is its provider.
pub fn in_charge<'a>(desired: &Desired, facts: &'a Facts) -> Fact<Option<&'a App>> {
    match (desired.policy.project.provider, &facts.app) {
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

    /// The row at `path`. If several rows share the path, one that is not archived is preferred.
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
