//! Emptying the trash of what has been there long enough.

use bytesize::ByteSize;

use crate::facts::{TrashState, Trashed};
use crate::manifest::Interval;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, EmptyTrash};
use crate::plan::explanation::Labelled;
use crate::plan::finding::Finding;
use crate::plan::verify::{Verified, require};
use crate::plan::world::World;
use crate::text::{count, roughly, unified_diff};

pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let Some(days) = world
        .policy
        .retention
        .as_ref()
        .and_then(|retention| retention.trash_days)
        .filter(|_| world.plans(&Address::Trash))
    else {
        return;
    };
    let trash = match world.costly.trash.ask(()) {
        Ok(trash) => trash,
        Err(unknown) => return plan.find(Finding::unknown(Address::Trash, "the trash", &unknown)),
    };
    let is_due = |entry: &Trashed| match entry.state {
        TrashState::Kept => world.since(entry.at) >= Interval::days(days).0,
        TrashState::Emptying => true,
        TrashState::Entering | TrashState::Leaving => false,
    };
    let due: Vec<_> = trash.iter().filter(|(_, entry)| is_due(entry)).collect();
    if due.is_empty() {
        return;
    }
    let bytes = ByteSize(due.iter().map(|(_, entry)| entry.bytes).sum());
    let reason = format!(
        "{} deleted over {} ago; frees {bytes} for good",
        count(due.len(), "worktree"),
        count(days, "day")
    );
    let listing: String = due.iter().map(|(_, entry)| describe(world, entry) + "\n").collect();
    let change =
        Change::EmptyTrash(EmptyTrash { entries: due.iter().map(|(id, _)| *id).collect() });
    plan.actions.push(Action::new(Address::Trash, change, reason, unified_diff(&listing, "")));
}

pub(crate) fn verify(world: &World, made: &EmptyTrash) -> Verified {
    let trash = world.costly.trash.ask(())?;
    let is_gone = trash.iter().all(|(id, _)| !made.entries.contains(id));
    require(is_gone, "the trash still holds some of it")
}

pub(crate) fn explain(world: &World) -> Labelled {
    match world.costly.trash.ask(()).map(Vec::as_slice) {
        Ok([]) => vec![("holds", "nothing".into())],
        Ok(trash) => trash.iter().map(|(_, entry)| ("holds", describe(world, entry))).collect(),
        Err(_) => Vec::new(),
    }
}

fn describe(world: &World, entry: &Trashed) -> String {
    let Trashed { branch, apply, .. } = entry;
    if entry.branches > 0 {
        let age = roughly(world.since(entry.at));
        return format!(
            "{branch} and other branches, {} in all: forgotten {age} ago by apply {apply}",
            entry.branches
        );
    }
    format!(
        "{branch}: {}, deleted {} ago by apply {apply}",
        ByteSize(entry.bytes),
        roughly(world.since(entry.at))
    )
}
