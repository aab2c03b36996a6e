//! `project.max_active`.

use std::collections::HashSet;

use super::{Presence, Workspace, merge};
use crate::manifest::Unmanaged;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;

/// Lets creates into the plan by their rank while there is room. An archive in the same plan makes
/// room for one create, which then depends on it.
pub(super) fn admit(
    world: &World,
    workspaces: &[Workspace],
    mut creates: Vec<Action>,
    plan: &mut Plan,
) {
    let limit = world.policy.project.max_active.map(usize::from);
    // A person's plan is easier to read in the manifest's order.
    if limit.is_some() || world.desired.is_unattended() {
        creates.sort_by_cached_key(|it| it.address.branch().map(|branch| world.rank(branch)));
    }
    let Some(limit) = limit else {
        return plan.actions.extend(creates);
    };
    let counts = |workspace: &&Workspace| {
        matches!(workspace.presence, Presence::Open(_))
            && (workspace.declared.is_some() || world.policy.project.unmanaged != Unmanaged::Ignore)
    };
    let mut open = Vec::from_iter(workspaces.iter().filter(counts));
    // Merged work does not count. Finding that out takes a merge proof for each workspace, so it is
    // done only when the limit is in the way.
    if !creates.is_empty() && open.len() + creates.len() > limit {
        open.retain(|workspace| !merge::merged(workspace).is_yes());
    }
    let open: HashSet<_> = open.into_iter().map(Workspace::address).collect();
    let planned = |op| plan.actions.iter().map(Action::id).filter(move |id| id.op == op);
    let mut taken = open.len() + planned(Op::Restore).count();
    let mut archives = planned(Op::Archive)
        .filter(|id| open.contains(&id.address))
        .collect::<Vec<_>>()
        .into_iter();
    // Archives that only bring the count back down to the limit come before every create.
    let surplus: Vec<_> = archives.by_ref().take(taken.saturating_sub(limit)).collect();
    for create in creates {
        if taken < limit {
            taken += 1;
            plan.actions.push(create);
        } else if let Some(archive) = archives.next() {
            plan.actions.push(create.after(surplus.clone()).after([archive]));
        } else {
            let message = format!("for room under `max_active = {limit}`");
            let hint = "it is created once another is merged or archived; or raise `max_active`";
            plan.find(Finding::new(create.address, Kind::Waiting, Code::MaxActive, message, hint));
        }
    }
}
