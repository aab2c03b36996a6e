//! The repository itself: one that was moved, and one that is a copy.

use crate::facts::Relocation;
use crate::manifest::desired::Goal;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::Change;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::text::{count, quoted, swap};

/// If the repository was moved, a plan that holds only the move. Nothing else is planned, since the
/// other facts still refer to the old path.
pub(crate) fn after_move(world: &World, may_act: bool) -> Option<Plan> {
    let relocation @ Relocation { from, to, .. } = world.facts.repository.relocation.as_ref()?;
    let from = from.display().to_string();
    let mut plan = world.empty_plan();
    if may_act && world.desired.goal == Goal::Manifest {
        let reason = "the repository was moved; its worktrees, mail, history and trash follow";
        let diff = swap("path", &from, &to.display().to_string());
        plan.actions.push(Action::new(
            Address::Project,
            Change::Relocate(relocation.clone()),
            reason,
            diff,
        ));
    } else {
        let message = format!("the repository was moved from {from}");
        let hint = "hiveform apply --confirm";
        plan.find(Finding::new(Address::Project, Kind::Blocked, Code::Moved, message, hint));
    }
    Some(plan)
}

/// Reports worktrees that a copy inherited from the original repository. They are in the way,
/// because git refuses a second worktree on their branches.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let foreign = &world.facts.repository.foreign;
    if !foreign.is_empty() && world.plans(&Address::Project) {
        let message = format!(
            "git lists {} of the repository that this one was copied from; they are left alone",
            count(foreign.len(), "worktree")
        );
        let folders = Vec::from_iter(foreign.iter().map(|admin| quoted(admin.display()))).join(" ");
        let hint = format!("free their branches in this copy with: rm -r {folders}");
        plan.find(Finding::new(
            Address::Project,
            Kind::Unhealthy,
            Code::ForeignWorktrees,
            message,
            hint,
        ));
    }
}
