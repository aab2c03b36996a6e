//! The DevSwarm app as a resource: where its database, `hivecontrol` and the mesh store disagree.

mod listing;
mod registry;
pub mod setup;

use super::workspace::Workspace;
use crate::facts::Unknown;
use crate::names::Branch;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::change::Change;
use crate::plan::explanation::Labelled;
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::text::{count, list};

/// Runs after the workspaces are planned, because their actions wait for the ones added here.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let Ok(Some(app)) = world.app else { return };
    listing::compare(world, app, plan);
    setup::reconcile(world, plan);
    align(world, plan);
}

fn align(world: &World, plan: &mut Plan) {
    let Ok(Some(app)) = world.app else { return };
    if world.facts.members.is_ok() && world.facts.ledger.is_ok() && world.facts.policy.is_ok() {
        registry::reconcile(world, app, &Workspace::all(world), plan);
    }
}

pub(crate) fn explain(world: &World) -> Labelled {
    let Ok(app) = world.app else { return Vec::new() };
    let Some(app) = app else { return vec![("provider", "git".into())] };
    let archived = app.builders.iter().filter(|builder| builder.is_archived()).count();
    let tool = match world.costly.abilities.ask(()) {
        Ok(can) if can.archive && can.delete => format!("hivecontrol {}", can.version),
        Ok(can) => format!("hivecontrol {}, which cannot both archive and delete", can.version),
        Err(Unknown(cause)) => cause,
    };
    vec![
        ("provider", "devswarm".into()),
        ("id", app.repository.clone()),
        ("holds", format!("{}, {archived} archived", count(app.builders.len(), "workspace"))),
        ("tool", tool),
        ("lacks", list(&app.lacking)),
    ]
}

/// If a person has already made the change in the app, an action that changes only the roster.
pub(crate) fn follow(world: &World, branch: &Branch, op: Op) -> Option<Action> {
    let mut plan = Plan::default();
    align(world, &mut plan);
    let mut action = plan.actions.pop()?;
    let Change::Align(change) = &mut action.change else { return None };
    let own = Workspace::new(world, branch).ids();
    change.enrol.retain(|enrol| op == Op::Restore && enrol.branch == *branch);
    change.retire.retain(|id| op == Op::Archive && own.contains(id));
    action.reason = format!("the mesh differs from the app on `{branch}`");
    (change.enrol.len() + change.retire.len() > 0).then_some(action)
}
