//! One module for each kind of resource. Each has a `reconcile` function, and may have `undo`,
//! `verify` and `explain`. Only this file lists them all.

pub mod agent;
pub mod anti_hall;
pub(crate) mod app;
pub(crate) mod config;
pub(crate) mod hooks;
pub(crate) mod mailbox;
pub mod net_change;
pub(crate) mod policy;
pub(crate) mod project;
pub mod pull_request;
pub mod queue;
pub mod retention;
pub mod reviewer;
pub(crate) mod store;
pub mod sweep;
pub mod task;
mod trash;
pub mod unit;
pub mod workspace;

use workspace::Workspace;

use crate::facts::Facts;
use crate::manifest::desired::Desired;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, Inverse};
use crate::plan::explanation::Explanation;
use crate::plan::finding::Kind;
use crate::plan::verify::{Verified, is_settled};
use crate::plan::world::World;
use crate::plan::{Decision, Plan};
use crate::text::list;

/// The workspaces, their landings and their agents, with the actions in no order yet.
pub(crate) fn work(world: &World) -> Plan {
    let mut plan = world.empty_plan();
    workspace::reconcile(world, &mut plan);
    task::reconcile(world, &mut plan);
    queue::reconcile(world, &mut plan);
    pull_request::reconcile(world, &mut plan);
    agent::reconcile(world, &mut plan);
    reviewer::reconcile(world, &mut plan);
    plan
}

/// Plans every resource that [`work`] does not. The order matters, since a later reconciler may
/// look at what an earlier one planned.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    project::reconcile(world, plan);
    app::reconcile(world, plan);
    store::reconcile(world, plan);
    retention::reconcile(world, plan);
    anti_hall::reconcile(world, plan);
    trash::reconcile(world, plan);
    unit::reconcile(world, plan);
    sweep::reconcile(world, plan);
    policy::reconcile(world, plan);
    hooks::reconcile(world, plan);
}

/// Reverses a change that an inverse holds.
pub(crate) fn undo(
    world: &World,
    workspace: Option<&Workspace>,
    inverse: &Inverse,
    reason: &str,
) -> Decision {
    match inverse {
        Inverse::Policy(made) => policy::undo(world, made, reason),
        Inverse::Tasks(made) => policy::undo_tasks(world, made, reason),
        Inverse::Title(made) => workspace.map_or(Ok(None), |it| workspace::undo_title(it, made)),
        Inverse::Unit(made) => unit::undo(world, made, reason),
        Inverse::Hooks(made) => hooks::undo(world, made, reason),
        Inverse::Config(made) => made.undo(world, reason),
        Inverse::Unprune(extract) => retention::restore(world, extract, reason),
        // `workspace::undo_life` takes these together.
        Inverse::Archive | Inverse::Delete | Inverse::Reopen | Inverse::Undelete => Ok(None),
        // `task::forget::undo` needs the number of the apply.
        Inverse::Unforget | Inverse::None(_) => Ok(None),
    }
}

/// A note on what the unchanged manifest will plan for a resource after an undo.
pub(crate) fn after_undo(world: &World, undone_by: &Action) -> Option<&'static str> {
    match &undone_by.change {
        Change::RecordPolicy(record) => policy::after_undo(world, record),
        Change::RecordTasks(_) => Some("the manifest still decides what the next apply records"),
        Change::Unit(_) => Some("the manifest still decides what the next apply does with it"),
        change => {
            workspace::after_undo(&Workspace::new(world, undone_by.address.branch()?), change)
        }
    }
}

/// Verifies the actions that ran. For each, it returns the part of its effect that is missing, if
/// any. `plan` must be the plan for `facts`.
pub fn verify_all(
    desired: &Desired,
    facts: &Facts,
    plan: &Plan,
    ran: &[&Action],
) -> Vec<Option<String>> {
    let world = World::new(desired, facts);
    ran.iter().map(|action| verify(&world, plan, action, ran).err().map(|it| it.0)).collect()
}

/// Unless its resource has a test of its own, an action has worked if it is not planned again.
fn verify(world: &World, plan: &Plan, action: &Action, ran: &[&Action]) -> Verified {
    if let Some(branch) = action.address.branch() {
        return workspace::verify(&Workspace::new(world, branch), plan, action, ran);
    }
    match &action.change {
        // What the agent does after a start or a wake is judged by the next plan.
        Change::StartAgent(_) | Change::WakeAgent(_) => Ok(()),
        Change::RecordPolicy(made) => policy::verify(world, made),
        Change::RecordTasks(made) => policy::verify_tasks(world, made),
        Change::Forget(made) => task::forget::verify(world, made),
        Change::Unit(made) => unit::verify(world, made),
        Change::SetHooks(made) => hooks::verify(world, made),
        Change::Prune(made) if is_settled(plan, action).is_err() => {
            retention::verify_prune(world, made)
        }
        Change::RestoreBodies(made) => retention::verify_restore(world, made),
        Change::EmptyTrash(made) => trash::verify(world, made),
        _ => match plan.obstacle_at(&action.address) {
            Some(it) if it.kind == Kind::Unknown && it.address == action.address => {
                Err(it.clone().into())
            }
            _ => is_settled(plan, action),
        },
    }
}

/// The facts behind the plan for the resource at `address`.
pub fn explain(desired: &Desired, facts: &Facts, address: &Address) -> Explanation {
    let world = &World::new(desired, facts);
    let facts = match address {
        Address::Workspace(branch) | Address::PullRequest(branch) => {
            return workspace::explain(&Workspace::new(world, branch));
        }
        Address::Agent(branch) => agent::explain(&Workspace::new(world, branch)),
        Address::Policy | Address::Tasks => policy::explain(world),
        Address::Hooks(host) => hooks::explain(world, *host),
        Address::App => app::explain(world),
        Address::Store => store::explain(world),
        Address::Mesh(id) => mailbox::explain(world, id),
        Address::Retention => retention::explain(world),
        Address::Unit(name) => unit::explain(world, name),
        Address::Trash => trash::explain(world),
        Address::Setup => {
            vec![
                ("include", list(&desired.policy.setup.include)),
                ("ports", list(&desired.policy.setup.ports)),
            ]
        }
        Address::Ledger => {
            facts.ledger.iter().map(|ledger| ("records", list(ledger.keys()))).collect()
        }
        _ => Vec::new(),
    };
    Explanation { facts, conditions: Vec::new() }
}
