//! The plan for `clean`: it deletes the worktrees of workspaces that are merged and archived.

use super::Plan;
use super::world::World;
use crate::manifest::State;
use crate::resources::workspace::{self, Presence, Workspace};

pub(crate) fn plan(world: &World, only_caches: bool) -> Plan {
    let mut plan = world.empty_plan();
    if !workspace::can_tell_where_they_stand(world, &mut plan) {
        return plan;
    }
    for workspace in Workspace::all(world)
        .iter()
        .filter(|it| world.plans(&it.address()) && it.state() != Some(State::Active))
    {
        if let Presence::Archived(worktree, _) = workspace.presence {
            plan.take(workspace::clean(workspace, worktree, only_caches));
        }
    }
    plan
}
