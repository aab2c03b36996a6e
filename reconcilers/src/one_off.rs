//! The desire of `spawn`, `archive` and `unarchive`: one workspace, under the recorded policy.

use crate::action::{Action, Change, Op};
use crate::address::Address;
use crate::desired::{Declared, Desired};
use crate::facts::Facts;
use crate::manifest::{Agent, State};
use crate::names::Branch;
use crate::plan::Plan;
use crate::policy::Policy;
use crate::workspace::Workspace;
use crate::world::World;
use crate::{app, workspace};

/// The one kind of action that may be planned, and the workspace that it is for.
#[derive(Debug, Clone)]
pub struct OneOff {
    branch: Branch,
    op: Op,
}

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
        Desired {
            project: self.project.clone(),
            setup: self.setup.clone(),
            workspaces: [(branch.clone(), declared)].into(),
            policy: self,
            one_off: Some(OneOff { branch, op }),
            ..Desired::default()
        }
    }
}

pub(crate) fn plan(desired: &Desired, facts: &Facts, OneOff { branch, op }: &OneOff) -> Plan {
    let address = Address::Workspace(branch.clone());
    let world = World::new(desired, facts).focused(Some(&address));
    let mut plan = Plan::about(&world);
    workspace::reconcile(&world, &mut plan);
    plan.actions.retain(|action| action.change.op() == *op);
    if plan.actions.is_empty() && *op != Op::Create {
        plan.actions.extend(follow_the_app(&world.focused(Some(&Address::App)), branch, *op));
    }
    plan.actions.iter_mut().for_each(|action| action.after.clear());
    plan.ordered()
}

/// Where a person has made the change in the app already, only the roster is left to change.
fn follow_the_app(world: &World, branch: &Branch, op: Op) -> Option<Action> {
    let mut plan = Plan::default();
    app::align(world, &mut plan);
    let mut action = plan.actions.pop()?;
    let Change::Align(align) = &mut action.change else { return None };
    let own = Workspace::new(world, branch).ids();
    align.enrol.retain(|enrol| op == Op::Restore && enrol.branch == *branch);
    align.retire.retain(|id| op == Op::Archive && own.contains(id));
    action.reason = format!("the mesh differs from the app on `{branch}`");
    (align.enrol.len() + align.retire.len() > 0).then_some(action)
}
