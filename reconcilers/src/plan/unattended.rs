//! The timer's source of desire: the recorded policy, and nothing else.

use super::Plan;
use super::action::Action;
use super::address::Address;
use super::change::Change;
use super::op::Op;
use super::world::World;
use crate::facts::Facts;
use crate::manifest::Duty;
use crate::manifest::desired::Desired;
use crate::manifest::policy::Policy;
use crate::resources::anti_hall::duties::is_pruning;
use crate::resources::{retention, workspace};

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
