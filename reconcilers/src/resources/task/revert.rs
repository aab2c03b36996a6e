//! `state = "reverted"`: the reverse of a task's landings goes through the queue like any other work.

use super::outcome::{Look, ending, new_landings};
use crate::facts::{Cause, Extent, RevertTry, Task, TaskLanding, TaskOutcome};
use crate::landing_rules::Objection;
use crate::manifest::policy::Policy;
use crate::manifest::{LandMethod, LandWith, State};
use crate::plan::Decision;
use crate::plan::change::{Change, Land};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::net_change::{self, Pending};
use crate::resources::workspace::{self, Workspace};
use crate::text::{Description, list, quoted, some_of};

/// Its landings that are in the source, newest first.
fn landings(workspace: &Workspace) -> Result<Vec<TaskLanding>, Finding> {
    let recorded = workspace.task.into_iter().flat_map(Task::standing_landings).cloned();
    let mut found = Vec::new();
    for landing in recorded.chain(new_landings(workspace, Look::Close)?) {
        if workspace::is_in_source(workspace, &landing.commit)? {
            found.insert(0, landing);
        }
    }
    Ok(found)
}

/// Whether an attempt before its latest has landed, and was not taken back.
pub(super) fn has_earlier_landings(workspace: &Workspace) -> bool {
    workspace.task.is_some_and(|task| {
        task.standing_landings().any(|it| it.attempt + 1 < task.attempts().len())
    })
}

/// What reverting it would change. None if nothing of it has landed, or the commits are not known.
pub(crate) fn pending<'a>(workspace: &Workspace<'a>) -> Result<Option<Pending<'a>>, Finding> {
    let landings = landings(workspace)?;
    if landings.is_empty() || landings.iter().any(|it| it.extent == Extent::Unknown) {
        return Ok(None);
    }
    net_change::reverse_of(workspace, landings).map(Some)
}

/// Whether it has landed, and the source has nothing of that any more.
pub(super) fn leaves_nothing(workspace: &Workspace) -> Result<bool, Finding> {
    Ok(pending(workspace)?.is_some_and(|it| it.is_nothing()))
}

/// Whether the manifest asks for a revert that is still to be made.
pub(crate) fn is_due(workspace: &Workspace) -> Result<bool, Finding> {
    Ok(workspace.state() == Some(State::Reverted)
        && ending(workspace, Look::Quick)?.is_none_or(|it| it.outcome != TaskOutcome::Reverted)
        && !landings(workspace)?.is_empty())
}

/// How a revert lands under these rules, or why it cannot.
pub fn way_to_revert(policy: &Policy) -> Result<&LandWith, &'static str> {
    match &policy.gates.land {
        Some(LandWith::Method(LandMethod::PullRequest)) => {
            Err("hiveform opens no pull request for a revert, as GitHub's Revert button does")
        }
        Some(way @ LandWith::Method(_)) => Ok(way),
        _ => Err(
            "hiveform reverts only where it lands by itself, and `land` is a command or not set",
        ),
    }
}

/// The revert's turn in the queue, or what stands in its way.
pub(super) fn decide(workspace: &Workspace) -> Decision {
    if !is_due(workspace)? {
        return Ok(None);
    }
    let landings = landings(workspace)?;
    let commits = Vec::from_iter(landings.iter().map(|it| it.commit.short()));
    let by_hand = format!("`git revert {}`", commits.join(" "));
    let blocked = |message: String, hint: String| {
        Err(workspace.finding(Kind::Blocked, Code::RevertBlocked, message, hint))
    };
    let give_up = format!("or leave its work in with `hiveform drop {}`", quoted(workspace.branch));
    let way = match way_to_revert(workspace.world.policy) {
        Ok(way) => way,
        Err(cause) => {
            return blocked(cause.into(), format!("take it back with {by_hand}, {give_up}"));
        }
    };
    let Some(pending) = pending(workspace)? else {
        let message =
            format!("hiveform does not know which commits up to {} are its work", commits[0]);
        return blocked(message, "take them back with `git revert`, and push".into());
    };
    match &pending.objections()[..] {
        [] => {}
        [Objection::Conflict(files) | Objection::Incomplete(files)] => {
            return Err(in_the_way(workspace, &landings, files, &format!("{by_hand}; {give_up}"))?);
        }
        all => {
            return blocked(
                format!("its revert cannot land: {}", Objection::summary(all)),
                format!("use {by_hand}, {give_up}"),
            );
        }
    }
    let land = workspace::describe_revert(workspace, way, &pending)?;
    has_not_been_tried(workspace, &land, &give_up)?;
    let diff = Description::default()
        .with("revert", list(&commits))
        .with("change", &pending.change.size)
        .with("checks", list(land.checks.iter().map(|(gate, check)| format!("{gate}: {check}"))));
    let reason =
        format!("declared reverted; takes its work out of {}", workspace.deciding_source()?);
    Ok(Some(workspace.action(Change::Land(Box::new(land)), reason, diff.added())))
}

/// The finding that later work has changed the same lines.
fn in_the_way(
    workspace: &Workspace,
    landings: &[TaskLanding],
    files: &[String],
    or_else: &str,
) -> Result<Finding, Finding> {
    let world = workspace.world;
    let oldest = &landings[landings.len() - 1].commit;
    let tip = workspace.source_tip()?.unwrap_or(oldest);
    let later = world.costly.later_tasks.ask((oldest.clone(), tip.clone(), files.to_vec()));
    let later = workspace.known("what has landed since", later)?;
    let later = Vec::from_iter(later.iter().filter(|it| *it != workspace.branch));
    let files = some_of(files, 5);
    let mut are_leaving = !later.is_empty();
    let mut staying = Vec::new();
    for other in later.iter().map(|branch| Workspace::new(world, branch)) {
        let outcome = ending(&other, Look::Quick)?.map(|it| it.outcome);
        if outcome != Some(TaskOutcome::Reverted) {
            are_leaving &= other.state() == Some(State::Reverted);
            staying.push(other.branch);
        }
    }
    let names = some_of(&staying, 10);
    let (kind, message, hint) = if staying.is_empty() {
        let message = format!("its revert conflicts with later commits in {files}");
        (Kind::Blocked, message, format!("resolve that by hand with {or_else}"))
    } else if are_leaving {
        (
            Kind::Waiting,
            format!("until {names} is reverted too"),
            "it follows by itself then".into(),
        )
    } else {
        let message = format!("its revert conflicts with {names}, which landed later, in {files}");
        let first = Vec::from_iter(staying.iter().map(quoted)).join(" ");
        (
            Kind::Blocked,
            message,
            format!("run `hiveform revert {first}` too, or resolve it by hand with {or_else}"),
        )
    };
    Ok(workspace.finding(kind, Code::RevertBlocked, message, hint))
}

/// A revert that was turned away is tried again on another source, with other checks or on request.
fn has_not_been_tried(workspace: &Workspace, land: &Land, give_up: &str) -> Result<(), Finding> {
    match workspace.task.and_then(Task::revert).filter(|_| !workspace.world.desired.retry) {
        Some(RevertTry::SetBack(setback))
            if setback.head == land.candidate.question.source && setback.checks == land.checks =>
        {
            let kind =
                if matches!(setback.cause, Cause::Base(_)) { Kind::Waiting } else { Kind::Blocked };
            let read = list(setback.log.iter().map(|log| format!("read {}; ", log.display())));
            let hint = format!("{read}revert the later tasks that need it too, {give_up}");
            let message = format!("its revert did not land: {}", setback.message);
            Err(workspace.finding(kind, Code::RevertBlocked, message, hint))
        }
        _ => Ok(()),
    }
}
