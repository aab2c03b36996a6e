//! The plans for `spawn`, `archive`, `unarchive`, `merge` and `recover`, which act on one workspace under
//! the recorded policy.

use crate::facts::Facts;
use crate::manifest::desired::{Desired, Goal};
use crate::manifest::policy::{Declared, Policy};
use crate::manifest::{Agent, State, Unmanaged};
use crate::names::Branch;
use crate::plan::Plan;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::resources::workspace::{self, Workspace};
use crate::resources::{agent, app, pull_request};

impl Policy {
    /// A workspace with nothing but the recorded defaults.
    pub fn declare(&self, state: State) -> Declared {
        let agent = self.agent.clone().unwrap_or_else(|| Agent::default().0);
        Declared {
            state,
            source: self.source.clone(),
            agent,
            rules: self.rules.clone(),
            ..Declared::default()
        }
    }

    /// The desired state for a command that does `op` to one workspace, under this policy.
    pub fn one_off(mut self, op: Op, branch: Branch, declared: Declared) -> Desired {
        // The others are not declared here, so `max_active` must count them all.
        self.project.unmanaged = Unmanaged::Report;
        self.workspaces = [(branch.clone(), declared)].into();
        Desired { goal: Goal::OneOff(op, branch), ..self.into() }
    }
}

pub(crate) fn plan(
    desired: &Desired,
    facts: &Facts,
    op: Op,
    branch: &Branch,
    focus: Option<&Address>,
) -> Plan {
    let address = Address::Workspace(branch.clone());
    let world = World::new(desired, facts).focused(Some(&address));
    let mut plan = world.empty_plan();
    if op == Op::Land {
        if workspace::can_tell_where_they_stand(&world, &mut plan) {
            plan.take(workspace::land_on_request(&Workspace::new(&world, branch)));
        }
        return plan;
    }
    workspace::reconcile(&world, &mut plan);
    if let Some(moved) = plan.actions.iter().find(|action| action.change.op() == Op::Move) {
        let hint = "run `hiveform apply --confirm` first";
        plan.find(Finding::new(address.clone(), Kind::Blocked, Code::Moved, &moved.reason, hint));
    }
    plan.actions.retain(|action| action.change.op() == op);
    if plan.actions.is_empty() && op != Op::Create {
        plan.actions.extend(app::follow(&world.focused(Some(&Address::App)), branch, op));
    }
    plan.actions.iter_mut().for_each(|action| action.after.clear());
    // Its agent starts with a create, and stops with an archive.
    let own = Address::Agent(branch.clone());
    agent::reconcile(&World::new(desired, facts).focused(Some(&own)), &mut plan);
    let goes_along = |it: Op| matches!((op, it), (Op::Create, Op::Start) | (Op::Archive, Op::Stop));
    let has_own = plan.actions.iter().any(|action| action.change.op() == op);
    plan.actions.retain(|action| {
        !matches!(action.address, Address::Agent(_))
            || action.change.op() == op
            || (has_own || focus == Some(&own)) && goes_along(action.change.op())
    });
    // An archive calls its work off.
    let own = Address::PullRequest(branch.clone());
    if op == Op::Archive && (has_own || focus == Some(&own)) {
        pull_request::reconcile(&World::new(desired, facts).focused(Some(&own)), &mut plan);
    }
    plan.ordered()
}
