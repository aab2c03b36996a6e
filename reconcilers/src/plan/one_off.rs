//! The desire of `spawn`, `archive` and `unarchive`: one workspace, under the recorded policy.

use super::Plan;
use super::address::Address;
use super::op::Op;
use super::world::World;
use crate::facts::Facts;
use crate::manifest::desired::{Declared, Desired, Goal};
use crate::manifest::policy::Policy;
use crate::manifest::{Agent, State};
use crate::names::Branch;
use crate::resources::{app, workspace};

impl Policy {
    /// A workspace with nothing but the recorded defaults.
    pub fn declare(&self, state: State) -> Declared {
        let agent = self.agent.clone().unwrap_or_else(|| Agent::default().0);
        Declared {
            state,
            source: self.source.clone(),
            title: None,
            agent,
            prompt: None,
            after: Vec::new(),
        }
    }

    pub fn one_off(self, op: Op, branch: Branch, declared: Declared) -> Desired {
        let (workspaces, goal) = ([(branch.clone(), declared)].into(), Goal::OneOff(op, branch));
        Desired { workspaces, goal, ..self.into() }
    }
}

/// The recorded rules, with no workspace declared.
impl From<Policy> for Desired {
    fn from(policy: Policy) -> Self {
        Self {
            project: policy.project.clone(),
            setup: policy.setup.clone(),
            policy,
            ..Self::default()
        }
    }
}

pub(crate) fn plan(desired: &Desired, facts: &Facts, op: Op, branch: &Branch) -> Plan {
    let address = Address::Workspace(branch.clone());
    let world = World::new(desired, facts).focused(Some(&address));
    let mut plan = world.empty_plan();
    workspace::reconcile(&world, &mut plan);
    plan.actions.retain(|action| action.change.op() == op);
    if plan.actions.is_empty() && op != Op::Create {
        plan.actions.extend(app::follow(&world.focused(Some(&Address::App)), branch, op));
    }
    plan.actions.iter_mut().for_each(|action| action.after.clear());
    plan.ordered()
}
