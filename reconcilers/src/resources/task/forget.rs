//! `clean --forget`: finished tasks leave the manifest, and their branches go to the trash.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexSet;

use super::{Look, outcome, revert};
use crate::facts::{ApplyId, Task, TaskOutcome, TrashState, Unknown};
use crate::manifest::State;
use crate::names::Branch;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, Forget, RestoreBranches};
use crate::plan::finding::Finding;
use crate::plan::op::Op;
use crate::plan::verify::{Verified, require};
use crate::plan::world::World;
use crate::plan::{Decision, Plan};
use crate::resources::net_change;
use crate::resources::workspace::{Presence, Workspace};
use crate::text::{Description, count, some_of};

/// Plans one action for all of them, after the deletes that `plan` has.
pub(crate) fn plan(world: &World, plan: &Plan) -> Decision {
    let deletes =
        Vec::from_iter(plan.actions.iter().map(Action::id).filter(|id| id.op == Op::Delete));
    let deleted = HashSet::<_>::from_iter(deletes.iter().filter_map(|id| id.address.branch()));
    let repository = &world.facts.repository;
    let recorded = world.facts.ledger.iter().flat_map(|ledger| ledger.keys());
    let names = world.declared.keys().copied().chain(recorded).chain(repository.branches.keys());
    let workspaces = Vec::from_iter(
        IndexSet::<_>::from_iter(names).into_iter().map(|it| Workspace::new(world, it)),
    );
    let outcomes = Vec::from_iter(workspaces.iter().map(|it| finished(it, &deleted)));
    let mut awaited = HashSet::new();
    let mut lent = BTreeSet::new();
    for (workspace, _) in workspaces.iter().zip(&outcomes).filter(|(_, it)| it.is_none()) {
        awaited.extend(workspace.declared.iter().flat_map(|it| it.needs()));
        if matches!(workspace.presence, Presence::Open(_)) {
            lent.extend(net_change::lending_branches(workspace)?);
        }
    }
    let mut forget = Forget { tasks: Vec::new(), branches: BTreeMap::new() };
    for (workspace, outcome) in workspaces.iter().zip(outcomes) {
        let earlier = workspace
            .task
            .into_iter()
            .flat_map(Task::attempts)
            .filter_map(|it| it.kept_as.as_ref());
        let own = workspace.record.map(|_| workspace.branch);
        let branches = Vec::from_iter(
            own.into_iter().chain(earlier).filter_map(|it| repository.branches.get_key_value(it)),
        );
        // A fresh clone knows only of landings, and only a branch says whose commits those are.
        let is_needed = outcome != Some(TaskOutcome::Landed) && awaited.contains(workspace.branch)
            || branches.iter().any(|(branch, _)| lent.contains(branch));
        let is_checked_out = |branch: &Branch| {
            repository.primary_branch.as_ref() == Some(branch)
                || branch != workspace.branch && !world.worktrees_on(branch).is_empty()
        };
        let is_there = workspace.declared.is_some()
            || !branches.is_empty()
            || workspace.record.is_some_and(|it| !it.life.is_forgotten);
        if outcome.is_some()
            && is_there
            && !is_needed
            && !branches.iter().any(|(it, _)| is_checked_out(it))
        {
            forget.tasks.push(workspace.branch.clone());
            forget
                .branches
                .extend(branches.into_iter().map(|(name, tip)| (name.clone(), tip.clone())));
        }
    }
    if forget.tasks.is_empty() {
        return Ok(None);
    }
    forget.tasks.sort();
    let tables = forget.tasks.iter().filter(|it| world.declared.contains_key(it));
    let diff = Description::default()
        .with("tables", some_of(tables, 20))
        .with("branches", some_of(forget.branches.keys(), 20));
    let reason = format!(
        "{}; their branches go to the trash, and their records stay",
        count(forget.tasks.len(), "finished task")
    );
    Ok(Some(
        Action::new(Address::Tasks, Change::Forget(forget), reason, diff.removed()).after(deletes),
    ))
}

/// The outcome of a task that has no worktree once those are `deleted`, and that nothing holds on to.
fn finished(workspace: &Workspace, deleted: &HashSet<&Branch>) -> Option<TaskOutcome> {
    let is_task = workspace.declared.is_some() || workspace.record.is_some();
    let is_gone =
        matches!(workspace.presence, Presence::Missing) || deleted.contains(workspace.branch);
    let is_free = is_task
        && is_gone
        && workspace.state() != Some(State::Active)
        && !workspace.world.is_protected(workspace.branch)
        && revert::is_due(workspace) == Ok(false);
    is_free.then(|| Some(outcome(workspace, Look::Quick).ok()??.outcome))?
}

pub(crate) fn verify(world: &World, made: &Forget) -> Verified {
    let branches = &world.facts.repository.branches;
    require(
        made.branches.keys().all(|it| !branches.contains_key(it)),
        "some branches are still there",
    )
}

/// Brings back the branches that `apply` moved to the trash.
pub(crate) fn undo(world: &World, apply: ApplyId, reason: &str) -> Decision {
    let unknown = |cause: Unknown| Finding::unknown(Address::Tasks, "the trash", &cause);
    let mut entries = world.costly.trash.ask(()).map_err(unknown)?.iter();
    let found = entries
        .find(|(_, it)| it.apply == apply && it.branches > 0 && it.state != TrashState::Emptying);
    Ok(found.map(|(id, entry)| {
        let diff = Description::default().with("branches", entry.branches).added();
        Action::new(
            Address::Tasks,
            Change::RestoreBranches(RestoreBranches { from_trash: *id }),
            reason,
            diff,
        )
    }))
}
