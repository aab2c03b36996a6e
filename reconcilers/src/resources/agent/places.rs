//! `project.max_agents`.

use std::collections::HashSet;

use super::{AgentView, wanted};
use crate::manifest::Duty;
use crate::manifest::desired::Goal;
use crate::names::Branch;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::resources::workspace::Workspace;

/// Keeps as many of the plan's starts and wakes as there are free places, by their rank.
pub(super) fn admit(world: &World, plan: &mut Plan) {
    let Some(limit) = world.policy.project.max_agents else { return };
    let branches_that = |ops: &[Op]| {
        let actions = plan.actions.iter().filter(|it| ops.contains(&it.change.op()));
        Vec::from_iter(actions.filter_map(|it| it.address.concerns().cloned()))
    };
    let mut called = branches_that(&[Op::Start, Op::Wake]);
    if called.is_empty() {
        return;
    }
    // A recheck asks only whether the limit still holds, and not whose turn it is.
    let is_set_up = |it: &Workspace| {
        world.focus.is_none()
            && it.unfinished_create().is_some_and(|create| !create.failed)
            && !called.contains(it.branch)
    };
    let holders = Workspace::all(world).into_iter().filter(|it| is_set_up(it) || is_at_work(it));
    let holders = HashSet::<&Branch>::from_iter(holders.map(|it| it.branch));
    called.retain(|branch| !holders.contains(branch));
    called.sort_by_cached_key(|branch| world.rank(branch));
    let free = limit.get().saturating_sub(holders.len());
    let waiting = HashSet::<_>::from_iter(called.into_iter().skip(free));

    // A workspace that is created later starts from a newer source.
    let creates_later = world.policy.duties().contains(&Duty::Create)
        && !matches!(world.desired.goal, Goal::OneOff(..));
    let has_to_wait = |action: &Action| match action.change.op() {
        Op::Start | Op::Wake => true,
        op => op == Op::Create && creates_later,
    };
    let is_waiting = |it: &Action| it.address.concerns().is_some_and(|it| waiting.contains(it));
    let mut reported = HashSet::new();
    for action in plan.take_out(|it| is_waiting(it) && has_to_wait(it)) {
        if reported.insert(action.address.concerns().cloned()) {
            let message = format!("for a place under `max_agents = {limit}`");
            let hint = "it goes on once another agent is done; or raise `max_agents`";
            plan.find(Finding::new(action.address, Kind::Waiting, Code::MaxAgents, message, hint));
        }
    }
}

/// An agent that is done is at work again once it has been given another turn.
fn is_at_work(workspace: &Workspace) -> bool {
    let agent = wanted(workspace).ok().map(|it| AgentView::of(workspace, it, false));
    let Some(Ok(agent)) = agent else { return false };
    let called_at = agent.session.tries.at.map(|at| at.as_millisecond());
    let has_work = !agent.is_done || called_at > workspace.gates(None).done_at();
    agent.state.is_busy() && has_work && agent.situation().asking().is_none()
}
