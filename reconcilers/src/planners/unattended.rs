//! The timer's plan, which follows the recorded policy and ignores the manifest.

use std::collections::HashSet;

use crate::manifest::Duty;
use crate::manifest::desired::{Desired, Goal};
use crate::manifest::policy::Policy;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::change::Change;
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::resources::anti_hall::duties::is_pruning;
use crate::resources::{self, retention};

impl Policy {
    /// Whether the recorded policy lets the timer take the action. It never allows a destructive
    /// one.
    pub fn covers(&self, action: &Action) -> bool {
        let duty = match &action.change {
            change if change.is_destructive() => return false,
            Change::Check(_) => Duty::Check,
            Change::Review(_)
            | Change::Land(_)
            | Change::UpdatePullRequest(_)
            | Change::ClosePullRequest(_) => Duty::Land,
            Change::Create(_) => Duty::Create,
            Change::Archive(_) => Duty::Archive,
            Change::StartAgent(_) | Change::WakeAgent(_) | Change::StopAgent(_) => Duty::Agents,
            // An apply has approved the prompt, and could not tell the agent, as during a setup.
            Change::Update(it) if it.prompt.is_some() => Duty::Agents,
            Change::Prune(_) => Duty::Retention,
            // This only updates hiveform's records after a move that somebody else made.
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

/// Its `actions` are only those that the policy covers.
pub(crate) fn plan(world: &World) -> Plan {
    let mut plan = resources::work(world);
    if !is_pruning(world) {
        retention::reconcile(world, &mut plan);
    }
    // Nothing may depend on an update that waits for a person: a changed title must not hold up a
    // check.
    let covered = plan.actions.iter().filter(|action| world.policy.covers(action));
    let covered = HashSet::<_>::from_iter(covered.map(Action::id));
    for action in &mut plan.actions {
        action.after.retain(|earlier| earlier.op != Op::Update || covered.contains(earlier));
    }
    let mut plan = plan.ordered();
    plan.left_to_a_person = plan.take_out(|action| !world.policy.covers(action));
    plan
}
