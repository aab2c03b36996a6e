//! `on`: a workspace that builds on another's work before that has landed.

use std::iter::successors;

use super::{Presence, Workspace, landed, merge, start};
use crate::facts::TaskOutcome;
use crate::landing_rules::Objection;
use crate::manifest::State;
use crate::names::{Branch, CommitId};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::net_change;
use crate::resources::task::{self, Look};
use crate::status::gates::Progress;
use crate::text::quoted;

/// The workspace that its `on` names.
pub(crate) fn named_parent<'a>(workspace: &Workspace<'a>) -> Option<&'a Branch> {
    let world = workspace.world;
    let written = workspace.declared?.on.as_ref()?;
    let parent = world.present_name(written);
    // A rename can close a circle that the manifest's own check does not see.
    let next = |it: &&Branch| Some(world.present_name(world.declared.get(*it)?.on.as_ref()?));
    let is_circle =
        parent != written && successors(Some(parent), next).nth(world.declared.len()).is_some();
    (!is_circle).then_some(parent)
}

/// The workspaces below it in its stack, the nearest first.
pub(crate) fn ancestors<'a>(
    workspace: &Workspace<'a>,
) -> impl Iterator<Item = Workspace<'a>> + use<'a> {
    let parent = |it: &Workspace<'a>| Some(Workspace::new(it.world, named_parent(it)?));
    successors(parent(workspace), parent)
}

/// The workspace that has to land before it. One that needed no change is passed over. Fails if that
/// workspace is never going to land.
pub(crate) fn parent<'a>(workspace: &Workspace<'a>) -> Result<Option<Workspace<'a>>, Finding> {
    for parent in ancestors(workspace) {
        if task::is_new_attempt(&parent)? {
            return Ok(Some(parent));
        }
        let outcome = task::ending(&parent, Look::Quick)?.map(|it| it.outcome);
        let has_landed =
            outcome == Some(TaskOutcome::Landed) || !landed::landings(&parent)?.is_empty();
        let what_happened = match outcome {
            Some(TaskOutcome::NoChange) => continue,
            Some(TaskOutcome::Reverted) => "is reverted",
            _ if parent.state() == Some(State::Reverted) => "is reverted",
            _ if has_landed => return Ok(None),
            _ if start::is_retired(&parent) => "was dropped",
            _ if parent.source()? != workspace.source()? => {
                let message = format!("it is on `{}`, which has another source", parent.branch);
                let hint = "give both the same `source`";
                return Err(workspace.finding(Kind::Blocked, Code::After, message, hint));
            }
            _ => return Ok(Some(parent)),
        };
        let message = format!("it is on `{}`, which {what_happened}", parent.branch);
        let hint = format!(
            "run `hiveform restart {}`, or take `on` out to have this one do without that work",
            quoted(parent.branch)
        );
        return Err(workspace.finding(Kind::Blocked, Code::After, message, hint));
    }
    Ok(None)
}

/// Its parent with the commit to build on, if it has a parent that is still to land. Fails while
/// that commit may still change.
pub(crate) fn foundation<'a>(
    workspace: &Workspace<'a>,
) -> Result<Option<(Workspace<'a>, &'a CommitId)>, Finding> {
    let Some(nearest) = parent(workspace)? else { return Ok(None) };
    let head = finished_head(workspace, &nearest)?;
    let (mut above, mut above_head) = (nearest, head);
    // Each workspace further down would pass its revision up to this one.
    while let Some(below) = parent(&above).map_err(|why| held_up(workspace, &above, why))? {
        let below_head = finished_head(workspace, &below)?;
        if !workspace.is_ancestor(below_head, above_head)? {
            return Err(waiting_for(workspace, &above));
        }
        (above, above_head) = (below, below_head);
    }
    if !merge::is_to_land(&nearest)? || !net_change::of(&nearest)?.objections().is_empty() {
        return Err(waiting_for(workspace, &nearest));
    }
    Ok(Some((nearest, head)))
}

/// Fails if it cannot go on to its review and its landing, because of what it is stacked on.
pub(super) fn is_ready(workspace: &Workspace, done: bool) -> Result<(), Finding> {
    let below = if done { foundation(workspace).map(drop) } else { parent(workspace).map(drop) };
    if below.is_err() {
        let is_over = landed::has_landed(workspace)? || done && merge::has_no_work(workspace)?;
        return if is_over { Ok(()) } else { below };
    }
    // Otherwise the queue sends it back.
    let has_queue = workspace.world.policy.gates.land.is_some();
    if !has_queue && done && named_parent(workspace).is_some() && merge::is_to_land(workspace)? {
        let pending = net_change::of(workspace)?;
        if let Some(behind @ Objection::Behind { parent, .. }) = pending.objections().first() {
            let advice = behind.advice(parent.as_str());
            let message = format!("{behind}. {}", advice.trim_end_matches('.'));
            let hint = "then run `hiveform done` in its worktree";
            return Err(workspace.finding(Kind::Waiting, Code::SentBack, message, hint));
        }
    }
    Ok(())
}

/// Whether its change may still be altered by a revision below it.
pub(super) fn is_in_flux(workspace: &Workspace) -> bool {
    let holds = |head| {
        let own = workspace.copies(workspace.branch).local;
        own.is_some_and(|own| workspace.is_ancestor(head, own) == Ok(true))
    };
    !foundation(workspace).is_ok_and(|it| it.is_none_or(|(_, head)| holds(head)))
}

/// The commit at which `other` is done. The finding is about `workspace`, which waits for that.
fn finished_head<'a>(
    workspace: &Workspace,
    other: &Workspace<'a>,
) -> Result<&'a CommitId, Finding> {
    let is_open = matches!(other.presence, Presence::Open(_)) && !task::is_new_attempt(other)?;
    if let Some(head) = other.copies(other.branch).local.filter(|_| is_open) {
        let gates = other.gates(Some(head));
        let is_sent_back = matches!(gates.progress(), Progress::Failed(_));
        if gates.is_done() && !is_sent_back && task::amendment(other)?.is_none() {
            return Ok(head);
        }
    }
    Err(start::stalled_by(workspace, other).unwrap_or_else(|| waiting_for(workspace, other)))
}

fn waiting_for(workspace: &Workspace, other: &Workspace) -> Finding {
    let message = format!("until `{}` is done", other.branch);
    let hint = format!("hiveform explain {}", quoted(other.address()));
    workspace.finding(Kind::Waiting, Code::After, message, hint)
}

/// A person is asked once, at the workspace whose own parent is gone.
fn held_up(workspace: &Workspace, other: &Workspace, why: Finding) -> Finding {
    let kind = if why.kind == Kind::Unknown { why.kind } else { Kind::Waiting };
    let message = format!("until `{}` can land: {}", other.branch, why.message);
    workspace.finding(kind, Code::After, message, why.hint)
}
