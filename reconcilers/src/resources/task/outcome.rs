//! How a task has ended. That follows from the facts, and is noted so that it need not be proved again.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{is_new_attempt, last_attempt, revert, wanted};
use crate::facts::{
    Ended, Extent, Facts, Observation, Proof, ProofKind, RevertTry, Task, TaskLanding, TaskOutcome,
    Usage, Verdict,
};
use crate::manifest::desired::{Desired, Goal};
use crate::manifest::{LandMethod, LandWith, State};
use crate::names::{Branch, CommitId};
use crate::plan::finding::Finding;
use crate::plan::world::World;
use crate::resources::agent::AgentView;
use crate::resources::workspace::{self, Presence, Workspace};

/// How much may be spent on finding a task's outcome.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Look {
    /// A retired task is as its record says, and work that is not done has not landed.
    Quick,
    /// git is asked in any case, which also finds a merge or a revert by hand.
    Close,
}

/// What the ledger should note of each task that a plan is about.
pub fn observations(desired: &Desired, facts: &Facts) -> Vec<(Branch, Observation)> {
    let world = World::new(desired, facts);
    let moving = workspace::moving(&world);
    let recorded = facts.ledger.iter().flat_map(|ledger| ledger.keys());
    let names = BTreeSet::from_iter(world.declared.keys().copied().chain(recorded));
    let names = names
        .into_iter()
        .filter(|it| facts.repository.relocation.is_none() && !moving.contains(it));
    // What cannot be observed now is noted by a later run.
    let seen = names.filter_map(|it| {
        Some((it.clone(), observe(&Workspace::new(&world, it), Look::Quick).ok()?))
    });
    seen.filter(|(_, it)| *it != Observation { attempts: it.attempts, ..Observation::default() })
        .collect()
}

/// Its record, with all that is still to be noted.
pub(crate) fn current(workspace: &Workspace, look: Look) -> Result<Task, Finding> {
    let seen = observe(workspace, look)?;
    let mut task = workspace.task.cloned().unwrap_or_default();
    task.take_in(seen);
    Ok(task)
}

/// How it has ended, unless it is about to start afresh.
pub(crate) fn outcome(workspace: &Workspace, look: Look) -> Result<Option<Ended>, Finding> {
    if is_new_attempt(workspace)? { Ok(None) } else { ending(workspace, look) }
}

fn observe(workspace: &Workspace, look: Look) -> Result<Observation, Finding> {
    let blank = Task::default();
    let task = workspace.task.unwrap_or(&blank);
    let ended = ending(workspace, look)?;
    let has_begun = workspace.record.is_some()
        || workspace.worktree().is_some()
        || ended.as_ref().is_some_and(|it| it.outcome != TaskOutcome::Dropped);
    // The recorded tasks may lack their prompts, so only the manifest says what a task is.
    let declared =
        workspace.declared.filter(|_| has_begun && workspace.world.desired.goal == Goal::Manifest);
    let mut adopted = None;
    if let Some(declared) = declared
        && task.attempt().is_none_or(|it| it.number.is_none() || it.digest.is_none())
    {
        let (number, digest) = last_attempt(workspace)?;
        adopted = Some((
            number.unwrap_or(declared.attempt),
            digest.cloned().unwrap_or_else(|| declared.task()),
        ));
    }
    Ok(Observation {
        attempts: task.attempts().len(),
        adopted,
        title: declared
            .and_then(|it| it.title.clone())
            .filter(|it| task.title.as_ref() != Some(it)),
        usage: usage_to_note(workspace, ended.is_some()),
        landings: new_landings(workspace, look)?,
        ended: (ended.as_ref() != task.ended()).then_some(ended),
    })
}

/// What its agent has used so far, unless the record has the last word on that.
pub(super) fn usage(workspace: &Workspace) -> Option<Usage> {
    let is_open = matches!(workspace.presence, Presence::Open(_));
    let attempt = workspace.task.and_then(Task::attempt);
    if !is_open && attempt.is_some_and(|it| it.usage.is_final) {
        return None;
    }
    let agent = AgentView::of(workspace, workspace.worktree()?, true).ok()?;
    let is_final = !is_open && !agent.state.is_there();
    Some(Usage { is_final, ..Usage::of(&agent.state, agent.situation().worked()) })
}

/// It is noted only at an attempt's end, since each write to the ledger wakes whoever watches it.
fn usage_to_note(workspace: &Workspace, has_ended: bool) -> Option<Usage> {
    let is_retired = matches!(workspace.presence, Presence::Archived(..));
    let is_leaving =
        workspace.state() == Some(State::Absent) || is_new_attempt(workspace) == Ok(true);
    if !(is_leaving || has_ended && is_retired) {
        return None;
    }
    let noted = workspace.task.and_then(Task::attempt).map(|it| &it.usage);
    usage(workspace).filter(|it| Some(it) != noted)
}

/// Whether a quick look has no reason to ask git.
fn is_as_recorded(workspace: &Workspace) -> bool {
    let task = workspace.task;
    let outcome = task.and_then(Task::outcome);
    if workspace.state() == Some(State::Reverted) && outcome != Some(TaskOutcome::Reverted) {
        return false;
    }
    match workspace.presence {
        Presence::Open(worktree) => {
            outcome.is_none()
                && workspace.record.is_none_or(|it| it.work.landings.is_empty())
                && workspace.state().is_none_or(State::is_wanted)
                && !workspace.gates(worktree.head.as_ref()).is_done()
                && !is_new_attempt(workspace).unwrap_or_default()
        }
        // One that was dropped before it began comes back with its table.
        _ => {
            outcome.is_some()
                && (task.and_then(Task::attempt).is_some() || wanted(workspace).is_none())
        }
    }
}

/// How its latest attempt has ended.
pub(crate) fn ending(workspace: &Workspace, look: Look) -> Result<Option<Ended>, Finding> {
    workspace.is_placed()?;
    let recorded = workspace.task.and_then(Task::ended);
    if look == Look::Quick && is_as_recorded(workspace) {
        return Ok(recorded.cloned());
    }
    let is_open = matches!(workspace.presence, Presence::Open(_));
    let had_no_change = recorded.is_some_and(|it| it.outcome == TaskOutcome::NoChange);
    if had_no_change && (!is_open || workspace::has_no_work(workspace)?) {
        return Ok(recorded.cloned());
    }
    let now = workspace.world.facts.now;
    let ended = |outcome, commit: Option<CommitId>, at| {
        let is_same =
            |it: &&Ended| it.outcome == outcome && (commit.is_none() || it.commit == commit);
        Ok(Some(recorded.filter(is_same).cloned().unwrap_or(Ended { outcome, at, commit })))
    };
    let verdict = workspace::verdict(workspace)?;
    let landed = match &verdict {
        Verdict::Reverted { by, .. } => {
            let is_own = workspace.state() == Some(State::Reverted) && workspace.record.is_some();
            let at = if is_own { now } else { time_of(workspace, by)? };
            if workspace.state() != Some(State::Reverted)
                || !revert::has_earlier_landings(workspace)
            {
                return ended(TaskOutcome::Reverted, Some(by.clone()), at);
            }
            None
        }
        Verdict::Merged(proof) => Some(proof.commit.clone()),
        Verdict::MergedLocally(_) => return Ok(None),
        _ if is_open => return Ok(None),
        _ => None,
    };
    let last = workspace.task.and_then(|it| it.standing_landings().next_back());
    if let Some(RevertTry::Pushed(commit)) = workspace.task.and_then(Task::revert)
        && landed.as_ref().is_none_or(|it| last.is_some_and(|last| last.commit == *it))
        && workspace::is_in_source(workspace, commit)?
    {
        return ended(TaskOutcome::Reverted, Some(commit.clone()), now);
    }
    if workspace.state() == Some(State::Reverted) && revert::leaves_nothing(workspace)? {
        return ended(TaskOutcome::Reverted, None, now);
    }
    // A follow-up that was given up leaves what had landed before it.
    let landed = landed.or(workspace::landings(workspace)?.pop().map(|it| it.proof.commit));
    if let Some(commit) = landed {
        let at = time_of(workspace, &commit)?;
        return ended(TaskOutcome::Landed, Some(commit), at);
    }
    match retired_at(workspace) {
        Some(at) => ended(TaskOutcome::Dropped, None, at),
        None if workspace.declared.is_none() => Ok(recorded.cloned()),
        None => Ok(None),
    }
}

/// When it was retired, unless it is still to be worked on.
fn retired_at(workspace: &Workspace) -> Option<Timestamp> {
    let life = workspace.record.map(|it| &it.life);
    let archived = life.and_then(|it| it.archived.as_ref()).map(|it| it.at);
    let is_given_up = match workspace.state() {
        Some(state) if workspace.declared.is_some() => !state.is_wanted(),
        _ => life.is_some(),
    };
    match workspace.presence {
        Presence::Archived(_, at) => Some(at),
        Presence::Missing
            if is_given_up || archived.is_some() || life.is_some_and(|it| it.deleted) =>
        {
            Some(archived.unwrap_or(workspace.world.facts.now))
        }
        _ => None,
    }
}

/// When a commit reached the source. Its own date may be older, as after a fast-forward.
fn time_of(workspace: &Workspace, commit: &CommitId) -> Result<Timestamp, Finding> {
    let made = workspace.world.costly.commit_times.ask(commit.clone());
    let made = *workspace.known("when it landed", made)?;
    let done = workspace.gates(None).done_at().and_then(|at| Timestamp::from_millisecond(at).ok());
    let created = workspace.record.and_then(|it| it.life.created_at);
    Ok([done, created].into_iter().flatten().fold(made, Ord::max).min(workspace.world.facts.now))
}

/// Its landings that are in the source and not in its record, oldest first.
pub(super) fn new_landings(workspace: &Workspace, look: Look) -> Result<Vec<TaskLanding>, Finding> {
    if look == Look::Quick && is_as_recorded(workspace) {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for landing in
        workspace::in_trailers(workspace)?.iter().rev().filter(|it| it.reverted_by.is_none())
    {
        let proof = Proof { kind: ProofKind::Trailer, commit: landing.commit.clone() };
        found.push((landing.commit.clone(), extent_of(workspace, &proof)?));
    }
    for landing in workspace::landings(workspace)? {
        let extent = landing
            .onto
            .map_or_else(|| extent_of(workspace, &landing.proof), |it| Ok(Extent::Since(it)));
        found.push((landing.proof.commit.clone(), extent?));
    }
    if let Verdict::Merged(merged) | Verdict::Reverted { merged, .. } =
        workspace::verdict(workspace)?
    {
        found.push((merged.commit.clone(), extent_of(workspace, &merged)?));
    }
    let recorded = workspace.task.map_or(&[][..], Task::landings);
    let mut known = BTreeSet::from_iter(recorded.iter().map(|it| it.commit.clone()));
    let attempt = workspace.task.map_or(0, |it| it.attempts().len().saturating_sub(1));
    found.retain(|(commit, _)| known.insert(commit.clone()));
    Ok(found.into_iter().map(|(commit, extent)| TaskLanding { attempt, commit, extent }).collect())
}

fn extent_of(workspace: &Workspace, proof: &Proof) -> Result<Extent, Finding> {
    let tip = workspace.copies(workspace.branch).local;
    let is_one = match proof.kind {
        ProofKind::Squash | ProofKind::PullRequest => true,
        // Only the last commit of a rebase has the trailers.
        ProofKind::Trailer => {
            workspace.world.policy.gates.land != Some(LandWith::Method(LandMethod::Rebase))
        }
        // A merge commit, and no fast-forward.
        ProofKind::Ancestry => {
            !tip.map_or(Ok(true), |tip| workspace.is_ancestor(&proof.commit, tip))?
        }
        ProofKind::Rebase | ProofKind::Stated => false,
    };
    Ok(if is_one { Extent::OneCommit } else { Extent::Unknown })
}
