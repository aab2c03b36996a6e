//! Which of the declared tasks are still to land.

use super::{Look, is_new_attempt, outcome, revert};
use crate::facts::{Facts, TaskOutcome};
use crate::manifest::State;
use crate::manifest::desired::Desired;
use crate::plan::world::World;
use crate::resources::workspace::{self, Presence, Workspace};

/// Whether a declared task that is not paused has yet to land.
pub fn has_tasks_left(desired: &Desired, facts: &Facts) -> bool {
    let world = World::new(desired, facts);
    let is_left = |it: &Workspace| !it.is_paused() && !has_arrived(it);
    Workspace::all(&world).iter().filter(|it| is_task(it)).any(is_left)
}

/// Whether it is meant to land something, or has.
pub(crate) fn is_task(workspace: &Workspace) -> bool {
    let outcome = || outcome(workspace, Look::Quick).ok().flatten().map(|it| it.outcome);
    match workspace.presence {
        _ if workspace.state() == Some(State::Reverted) => revert::is_due(workspace) != Ok(false),
        _ if !workspace.state().is_some_and(State::is_wanted) => false,
        Presence::Archived(..) => is_new_attempt(workspace) == Ok(true),
        Presence::Open(_) => outcome() != Some(TaskOutcome::NoChange),
        Presence::Missing | Presence::Unknown => {
            outcome().is_none() || workspace.state() == Some(State::Active)
        }
    }
}

/// Whether it has landed, and is to stay so.
pub(crate) fn has_arrived(workspace: &Workspace) -> bool {
    workspace.state() != Some(State::Reverted) && workspace::has_landed(workspace) == Ok(true)
}
