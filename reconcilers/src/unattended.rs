//! The timer's source of desire: the recorded policy, and nothing else.

use crate::action::Action;
use crate::address::Address;
use crate::change::Change;
use crate::desired::Desired;
use crate::facts::Facts;
use crate::manifest::Duty;
use crate::op::Op;
use crate::plan::Plan;
use crate::policy::Policy;
use crate::resources::{retention, workspace};
use crate::world::World;
use crate::world::anti_hall::is_pruning;

impl Policy {
    /// Whether a person's standing approval covers the action. It never covers a destructive one.
    pub fn covers(&self, action: &Action) -> bool {
        let duty = match &action.change {
            change if change.is_destructive() => return false,
            Change::Check(_) => Duty::Check,
            Change::Land(_) => Duty::Land,
            Change::Create(_) => Duty::Create,
            Change::Archive(_) => Duty::Archive,
            Change::Prune(_) => Duty::Retention,
            _ => return false,
        };
        self.duties().contains(&duty)
    }
}

/// Only the actions that the policy covers.
pub(crate) fn plan(desired: &Desired, facts: &Facts, focus: Option<&Address>) -> Plan {
    let world = World::new(desired, facts).focused(focus);
    let mut plan = world.empty_plan();
    workspace::reconcile(&world, &mut plan);
    if !is_pruning(&world) {
        retention::reconcile(&world, &mut plan);
    }
    // An update waits for a person, and a changed title is no reason to hold up a check.
    for action in &mut plan.actions {
        action.after.retain(|earlier| earlier.op != Op::Update);
    }
    plan.ordered().keeping(|action| desired.policy.covers(action))
}
