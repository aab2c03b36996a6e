//! The merge queue: its order, how a run goes, and a source that fails by itself.

pub mod message;
pub mod refusal;
pub mod run;
pub mod search;

use std::collections::HashSet;

use super::workspace::Workspace;
use crate::facts::FailingBase;
use crate::manifest::desired::Goal;
use crate::names::Branch;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::Change;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::text::quoted;

/// Runs after the workspaces, and puts their `land` actions in the order of `done`.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    for source in world.facts.failing_bases.keys() {
        if let Some(FailingBase { commit, message, log, .. }) = failing(world, source) {
            let message = format!("{source} fails by itself at {}: {message}", commit.short());
            let hint = format!(
                "read {}, and push a fix or have one made with `hiveform spawn`; if the cause lay elsewhere, \
                 `hiveform apply --retry --confirm`",
                log.display()
            );
            plan.find(Finding::new(
                Address::Base(source.clone()),
                Kind::Blocked,
                Code::BaseFailing,
                message,
                hint,
            ));
        }
    }
    let mut queue =
        Vec::from_iter(plan.actions.extract_if(.., |it| matches!(it.change, Change::Land(_))));
    let place = |action: &Action| match &action.change {
        Change::Land(land) => (land.answers, land.is_held),
        _ => (None, false),
    };
    // Work that has already failed to fix this base is tried again only when new work joins the
    // queue.
    if world.focus.is_none() && queue.iter().all(|action| place(action).1) {
        for Action { address, .. } in queue {
            let message = "for its source to pass its checks again";
            let hint = "it lands by itself then";
            plan.find(Finding::new(address, Kind::Waiting, Code::BaseFailing, message, hint));
        }
        return;
    }
    queue.sort_by_key(|action| place(action).0);
    let mut queue = each_after_those_it_holds(world, queue, plan);
    let length = queue.len();
    for (index, action) in queue.iter_mut().enumerate().filter(|_| length > 1) {
        action.reason += &format!("; {} of {length} in the queue", index + 1);
    }
    plan.actions.extend(queue);
}

/// Puts each workspace behind those whose work it holds. It waits if one of those is not landing.
fn each_after_those_it_holds(world: &World, queue: Vec<Action>, plan: &mut Plan) -> Vec<Action> {
    let mut ordered = Vec::new();
    let mut landing = HashSet::new();
    let mut waiting = Vec::<Action>::new();
    let missing = |action: &Action, landing: &HashSet<Branch>| match &action.change {
        Change::Land(land) if land.objections.is_empty() => {
            land.waits_for.iter().find(|it| !landing.contains(*it)).cloned()
        }
        _ => None,
    };
    for action in queue {
        waiting.push(action);
        while let Some(next) = waiting.iter().position(|it| missing(it, &landing).is_none()) {
            let action = waiting.remove(next);
            if let Change::Land(land) = &action.change
                && land.objections.is_empty()
            {
                landing.insert(land.branch.clone());
            }
            ordered.push(action);
        }
    }
    for action in &waiting {
        if let Some((branch, first)) = action.address.branch().zip(missing(action, &landing)) {
            plan.find(waiting_for(world, branch, &first));
        }
    }
    ordered
}

/// The finding that a workspace holds the work of `first`, which has not landed.
pub(crate) fn waiting_for(world: &World, branch: &Branch, first: &Branch) -> Finding {
    let other = Workspace::new(world, first);
    let (kind, hint) = if other.is_paused() {
        (Kind::Blocked, "take `paused` off that workspace, or pause this one too".into())
    } else if other.state().is_none()
        && world.desired.goal != Goal::OneOff(Op::Land, branch.clone())
    {
        (Kind::Blocked, format!("hiveform adopt {}", quoted(first)))
    } else {
        (Kind::Waiting, format!("hiveform explain {}", quoted(format!("workspace.{first}"))))
    };
    let message = format!("until `{first}` has landed, whose work it holds");
    Finding::new(Address::Workspace(branch.clone()), kind, Code::After, message, hint)
}

/// What is wrong with a source, if that was found at its present tip and with the present checks.
pub(crate) fn failing<'a>(world: &World<'a>, source: &Branch) -> Option<&'a FailingBase> {
    let pushed = world.remote_refs().and_then(|refs| refs.branches.get(source));
    let tip = pushed.or(world.facts.repository.branches.get(source))?;
    let found = world.facts.failing_bases.get(source).filter(|_| !world.desired.retry)?;
    let is_asked = |(gate, command)| world.policy.gates.checks.get(gate) == Some(command);
    (found.commit == *tip && found.checks.iter().all(is_asked) && world.policy.gates.land.is_some())
        .then_some(found)
}
