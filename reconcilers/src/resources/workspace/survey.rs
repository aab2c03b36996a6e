//! The workspaces as they stand, for commands that need no plan.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Presence, Workspace, merge};
use crate::facts::pull_request::record::PullRequest;
use crate::facts::{Facts, Proof, Worktree};
use crate::manifest::Argv;
use crate::manifest::desired::Desired;
use crate::names::{Branch, RemoteName, WorkspaceId};
use crate::plan::world::World;
use crate::resources::pull_request;

/// A workspace that has a worktree, as commands that need no plan see it.
#[derive(Debug, Clone)]
pub struct Located {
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
pub fn survey(desired: &Desired, facts: &Facts) -> Vec<Located> {
    let world = World::new(desired, facts);
    let surveyed = Workspace::all(&world).into_iter().filter_map(|workspace| {
        Some(Located {
            worktree: workspace.worktree()?.clone(),
            branch: workspace.branch.clone(),
            source: workspace.source().ok().cloned(),
            archived: matches!(workspace.presence, Presence::Archived(..)),
            agent: workspace.record.and_then(|record| record.session.command.clone()),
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
    merge::merged(&workspace).required().map_err(|unmet| unmet.message)
}

/// What to fetch from one remote.
#[derive(Debug, Clone, Default)]
pub struct Upstream {
    /// The source branches. One that the remote no longer has is recorded as gone.
    pub sources: BTreeSet<Branch>,
    /// The workspaces' branches. If the remote drops one, its tracking ref is kept, since a proof
    /// may need it.
    pub branches: BTreeSet<Branch>,
}

/// The remotes, and the branches there, that a plan depends on.
pub fn upstreams(desired: &Desired, facts: &Facts) -> BTreeMap<RemoteName, Upstream> {
    let (world, mut upstreams) = (World::new(desired, facts), BTreeMap::<_, Upstream>::new());
    let Ok(Some((deciding, _))) = world.remote else { return upstreams };
    let mut sources = Vec::from_iter(world.base());
    for workspace in Workspace::all(&world) {
        sources.extend(workspace.source().ok());
        // In a fork, work on a branch that is new here has been pushed to another remote.
        let is_new =
            workspace.record.is_none() && workspace.copies(workspace.branch).local.is_none();
        let pushed_to = facts.repository.push_remote.as_ref().filter(|_| is_new);
        let is_archived = matches!(workspace.presence, Presence::Archived(..))
            || workspace.worktree().is_none()
                && workspace.task.is_some_and(|it| it.ended().is_some());
        for remote in [deciding].into_iter().chain(pushed_to).filter(|_| !is_archived) {
            upstreams.entry(remote.clone()).or_default().branches.insert(workspace.branch.clone());
        }
        if let Some(branch) = pull_request::of(&workspace).and_then(PullRequest::branch) {
            upstreams.entry(deciding.clone()).or_default().branches.insert(branch.clone());
        }
    }
    upstreams.entry(deciding.clone()).or_default().sources.extend(sources.into_iter().cloned());
    upstreams
}
