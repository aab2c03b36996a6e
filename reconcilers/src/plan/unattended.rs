//! The timer's source of desire: the recorded policy, and nothing else.

use std::collections::HashSet;

use super::Plan;
use super::action::{Action, ActionId};
use super::change::Change;
use super::op::Op;
use super::world::World;
use crate::manifest::Duty;
use crate::manifest::desired::{Desired, Goal};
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
            // It only brings hiveform's records in step with what somebody did.
            Change::Move(it) => return !it.is_declared && self.acts_unattended(),
            _ => return false,
        };
        self.duties().contains(&duty)
    }

    /// What the timer works towards, if it may change anything.
    pub fn standing_desire(self) -> Option<Desired> {
        self.acts_unattended().then(|| Desired { goal: Goal::Unattended, ..self.into() })
    }
}

/// Only the actions that the policy covers.
pub(crate) fn plan(world: &World) -> Plan {
    let mut plan = world.empty_plan();
    workspace::reconcile(world, &mut plan);
    if !is_pruning(world) {
        retention::reconcile(world, &mut plan);
    }
    // An update waits for a person, and a changed title is no reason to hold up a check.
    for action in &mut plan.actions {
        action.after.retain(|earlier| earlier.op != Op::Update);
    }
    plan.ordered().keeping(|action| world.policy.covers(action))
}

/// What one sweep has tried, over all of its rounds.
#[derive(Default)]
pub struct Sweep {
    /// The remote did not answer.
    pub is_offline: bool,
    tried: HashSet<ActionId>,
    archives: usize,
}

impl Sweep {
    /// The part of `plan` for the next round. No action is tried twice, none that rests on the
    /// remote runs while that is out of reach, and archives stop at `archive.max_per_sweep`.
    pub fn next_round(&mut self, plan: Plan, policy: &Policy) -> Plan {
        plan.keeping(|action| {
            let op = action.change.op();
            let needs_remote = matches!(op, Op::Land | Op::Create | Op::Archive);
            let is_over_limit =
                op == Op::Archive && self.archives >= policy.archive.max_per_sweep.get();
            let goes = !(is_over_limit || self.is_offline && needs_remote)
                && self.tried.insert(action.id());
            self.archives += usize::from(goes && op == Op::Archive);
            goes
        })
    }

    /// Whether any round had something to do.
    pub fn has_acted(&self) -> bool {
        !self.tried.is_empty()
    }
}
