//! The workspaces as they stand, for commands that need no plan.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Presence, Workspace};
use crate::desired::Desired;
use crate::facts::{Facts, Proof, Worktree};
use crate::manifest::Argv;
use crate::names::{Branch, RemoteName, WorkspaceId};
use crate::world::World;

#[derive(Debug, Clone)]
pub struct Surveyed {
    pub branch: Branch,
    pub source: Option<Branch>,
    pub worktree: Worktree,
    pub archived: bool,
    pub title: Option<String>,
    /// The agent that an apply recorded for it.
    pub agent: Option<Argv>,
    /// Its ids in the mesh: the open ones, or else the archived ones.
    pub ids: Vec<WorkspaceId>,
}

/// Every workspace that has a worktree.
pub fn survey(desired: &Desired, facts: &Facts) -> Vec<Surveyed> {
    let world = World::new(desired, facts);
    let surveyed = Workspace::all(&world).into_iter().filter_map(|workspace| {
        Some(Surveyed {
            worktree: workspace.worktree()?.clone(),
            branch: workspace.branch.clone(),
            source: workspace.source().ok().cloned(),
            archived: matches!(workspace.presence, Presence::Archived(..)),
            agent: workspace.record.and_then(|record| record.agent.clone()),
            // The app's label is the branch's name until a title is given.
            title: (workspace.title().ok().flatten())
                .filter(|title| workspace.builder.is_none() || title != workspace.branch.as_str()),
            ids: workspace.ids(),
        })
    });
    surveyed.collect()
}

/// The proof that the workspace in `worktree` is merged, or why there is none.
pub fn merge_proof(desired: &Desired, facts: &Facts, worktree: &Path) -> Result<Proof, String> {
    let world = World::new(desired, facts);
    let mut all = Workspace::all(&world).into_iter();
    let found = all.find(|it| it.worktree().is_some_and(|own| own.path == worktree));
    let workspace = found.ok_or("it is no child workspace of this project")?;
    workspace.merged().map_err(|unmet| unmet.message)
}

/// The deciding remote, and the branches there that a plan depends on.
pub fn upstream(desired: &Desired, facts: &Facts) -> Option<(RemoteName, BTreeSet<Branch>)> {
    let world = World::new(desired, facts);
    let (remote, _) = world.remote.clone().ok()??;
    let workspaces = Workspace::all(&world);
    let sources = workspaces.iter().filter_map(|workspace| workspace.source().ok());
    let missing = workspaces
        .iter()
        .filter(|workspace| workspace.worktree().is_none())
        .map(|workspace| workspace.branch);
    Some((remote.clone(), sources.chain(missing).chain(world.base()).cloned().collect()))
}
