//! The plan that takes back an earlier apply, as far as the facts still allow.

use indexmap::IndexMap;

use crate::facts::{ApplyId, Facts};
use crate::manifest::desired::Desired;
use crate::plan::Plan;
use crate::plan::address::Address;
use crate::plan::change::Inverse;
use crate::plan::world::World;
use crate::resources::workspace::{Workspace, can_tell_where_they_stand, undo_life};
use crate::resources::{self, task};

/// A request to undo one apply, with what the journal recorded of it.
#[derive(Debug, Clone)]
pub struct Undo {
    pub apply: ApplyId,
    /// The inverses of the actions that were started, in their order.
    pub inverses: Vec<(Address, Inverse)>,
    /// Whether there is a manifest file. Without one, nothing that is undone will be planned again.
    pub has_manifest: bool,
}

/// Plans the undo. With a `focus`, only that resource is planned.
pub fn plan(desired: &Desired, facts: &Facts, undo: &Undo, focus: Option<&Address>) -> Plan {
    let world = World::new(desired, facts).focused(focus);
    if let Some(plan) = resources::project::after_move(&world, false) {
        return plan;
    }
    let mut plan = world.empty_plan();
    let reason = format!("undoes apply {}", undo.apply);
    // Undoing a change of policy may change only its tasks.
    let is_planned = |address: &Address| {
        world.plans(address) || *address == Address::Policy && world.plans(&Address::Tasks)
    };
    let mut by_address = IndexMap::<_, Vec<_>>::new();
    for (address, inverse) in undo.inverses.iter().filter(|(address, _)| is_planned(address)) {
        by_address.entry(address).or_default().push(inverse);
    }
    let can_tell = can_tell_where_they_stand(&world, &mut plan);
    for (address, inverses) in by_address {
        let planned = plan.actions.len();
        let workspace =
            address.branch().filter(|_| can_tell).map(|branch| Workspace::new(&world, branch));
        if let Some(workspace) = &workspace {
            undo_life(workspace, &inverses, undo.apply, &reason, &mut plan);
        }
        for inverse in inverses {
            match inverse {
                Inverse::None(why) => plan.note(address, why),
                Inverse::Unforget => plan.take(task::forget::undo(&world, undo.apply, &reason)),
                _ => plan.take(resources::undo(&world, workspace.as_ref(), inverse, &reason)),
            }
        }
        let last = plan.actions[planned..].last().filter(|_| undo.has_manifest);
        if let Some(note) = last.and_then(|last| resources::after_undo(&world, last)) {
            plan.note(address, note);
        }
    }
    plan.ordered()
}
