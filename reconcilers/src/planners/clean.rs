//! The plan for `clean`: it clears away what finished tasks have left.

use crate::manifest::State;
use crate::manifest::desired::Cleaning;
use crate::plan::Plan;
use crate::plan::address::Address;
use crate::plan::world::World;
use crate::resources::task;
use crate::resources::workspace::{self, Presence, Workspace};

pub(crate) fn plan(world: &World, cleaning: Cleaning) -> Plan {
    let mut plan = world.empty_plan();
    if !workspace::can_tell_where_they_stand(world, &mut plan) {
        return plan;
    }
    for workspace in Workspace::all(world)
        .iter()
        .filter(|it| world.plans(&it.address()) && it.state() != Some(State::Active))
    {
        if let Presence::Archived(worktree, _) = workspace.presence {
            plan.take(workspace::clean(workspace, worktree, cleaning == Cleaning::Caches));
        } else if cleaning != Cleaning::Caches && matches!(workspace.presence, Presence::Missing) {
            plan.take(workspace::finish_deleting(workspace));
        }
    }
    if cleaning == Cleaning::Everything && world.plans(&Address::Tasks) {
        plan.take(task::forget::plan(world, &plan));
    }
    plan
}
