//! When an open workspace is finished.

use super::rest::{self, condition};
use super::{Workspace, attendance, gates, land, merge, retire, reviewer, stack};
use crate::facts::{Task, TaskOutcome, Worktree};
use crate::manifest::{LandWith, State};
use crate::names::{CommitId, GateName};
use crate::plan::Decision;
use crate::plan::code::Code;
use crate::plan::explanation::Condition;
use crate::plan::finding::{Finding, Kind};
use crate::resources::anti_hall::duties::is_archiving;
use crate::resources::{net_change, task};

/// The next step towards being archived. Cheap conditions come first, so that a workspace whose
/// agent is still at work costs nothing to plan and prints nothing.
pub(super) fn progress<'a>(workspace: &Workspace<'a>, worktree: &'a Worktree) -> Decision {
    workspace.source_exists()?;
    if workspace.is_paused() {
        return Err(workspace.paused());
    }
    // Its work was done for another prompt. The update tells its agent, and takes `done` back.
    if task::amendment(workspace)?.is_some() {
        return Ok(None);
    }
    let step = merge::final_head(workspace, worktree).and_then(|head| {
        let done = workspace.gates(Some(head)).is_done();
        Ok((next_step(workspace, worktree, head, done)?, done))
    });
    let waits = match step {
        Ok((None, false)) => None,
        Err(waits)
            if waits.kind == Kind::Waiting
                && (attendance::is_chore(waits.code) || waits.code == Code::Unread) =>
        {
            Some(waits)
        }
        step => return step.map(|(action, _)| action),
    };
    attendance::watch_for_stall(workspace, worktree, waits).map(|()| None)
}

fn next_step<'a>(
    workspace: &Workspace<'a>,
    worktree: &'a Worktree,
    head: &'a CommitId,
    done: bool,
) -> Decision {
    let task = workspace.task;
    let is_approved = task.and_then(Task::outcome) == Some(TaskOutcome::NoChange);
    let is_claimed = done && task.and_then(Task::attempt).is_some_and(|it| it.claims_no_change);
    if (is_approved || is_claimed) && merge::has_no_work(workspace)? {
        return if is_approved {
            retire_unchanged(workspace, worktree, head)
        } else {
            Err(land::no_work(workspace))
        };
    }
    let way = workspace.world.policy.gates.land.as_ref();
    let is_to_land = way.is_some() && done && merge::is_to_land(workspace)?;
    stack::is_ready(workspace, done)?;
    // Nobody is asked to review work that is going to be sent back.
    if let Some(way) = way.filter(|_| is_to_land)
        && !net_change::of(workspace)?.objections().is_empty()
    {
        return land::land(workspace, way, worktree, head);
    }
    let unreviewed = if is_to_land { reviewer::unreviewed(workspace)? } else { None };
    // The queue checks the merge result, so the branch alone is normally not checked. It is checked
    // before a review, to save the reviewer's time, and if it was merged outside the queue.
    let leaves_checks = matches!(way, Some(LandWith::Method(_)))
        && done
        && unreviewed.is_none()
        && !gates::awaits_review(workspace, head)?
        && merge::merged(workspace).known()?.is_none();
    let check = if done && !leaves_checks {
        gates::due_checks(workspace, worktree, head)
    } else {
        Ok(None)
    };
    if let Ok(Some(_)) = check {
        return check;
    }
    let land = workspace.record.and_then(|record| record.results.land.as_ref());
    let has_stopped = done || land.is_some_and(|run| run.failure.is_none());
    let unless_at_work = |unmet: Finding| {
        if has_stopped || unmet.kind != Kind::Waiting { Err(unmet) } else { Ok(None) }
    };
    let gates = workspace
        .gates(None)
        .required()
        .filter_map(|gate| gates::gate(workspace, gate, head).err());
    let gates = gates.filter(|unmet| !(leaves_checks && unmet.code == Code::CheckDue));
    let unmet =
        check.err().into_iter().chain(gates).min_by_key(|f| (f.kind, f.code == Code::Review));
    // The reviewer comes after every gate but a person's.
    if let Some(unreviewed) = unreviewed
        && unmet.as_ref().is_none_or(|it| it.code == Code::Review)
    {
        return unreviewed.next_step(workspace, worktree, head);
    }
    if let Some(unmet) = unmet {
        // Only a person can move it on now.
        if unmet.code == Code::Review && done {
            return Err(Finding { kind: Kind::Blocked, ..unmet });
        }
        if unmet.kind == Kind::Waiting {
            land::landed_only_what_was_checked(workspace)?;
        }
        return unless_at_work(unmet);
    }
    let retires = workspace.state() == Some(State::UntilDone);
    if !retires && way.is_none() {
        return Ok(None);
    }
    // The `merged` mark proves nothing, but makes a merge likely. So the later questions are
    // asked now, to be looked up in parallel with the proof.
    if retires && workspace.gates(Some(head)).state(&GateName::merged()).holds() {
        rest::at_rest(workspace, worktree, head);
    }
    let proof = match (merge::merged(workspace).required(), way) {
        (Err(unmet), Some(way)) if unmet.code == Code::NotMerged => {
            return land::land(workspace, way, worktree, head);
        }
        (Err(unmet), _) if unmet.code == Code::NotStarted && done => {
            return Err(land::no_work(workspace));
        }
        (Err(unmet), _) => return unless_at_work(unmet),
        (Ok(_), _) if !retires => return Ok(None),
        (Ok(proof), _) => proof,
    };
    is_at_rest(workspace, worktree, head, &format!("merged {proof}"))?;
    if workspace.world.desired.is_unattended()
        && workspace.builder.is_some()
        && workspace.known("whether anti-hall archives it", is_archiving(workspace.world))?
    {
        return Ok(None);
    }
    Ok(Some(retire::archive_finished(workspace, worktree, head, proof)?))
}

fn retire_unchanged(workspace: &Workspace, worktree: &Worktree, head: &CommitId) -> Decision {
    if workspace.state() != Some(State::UntilDone) {
        return Ok(None);
    }
    is_at_rest(workspace, worktree, head, "it needs no change")?;
    retire::archive(workspace, worktree, "finished: it needs no change").map(Some)
}

fn is_at_rest(
    workspace: &Workspace,
    worktree: &Worktree,
    head: &CommitId,
    how_finished: &str,
) -> Result<(), Finding> {
    let unmet =
        rest::at_rest(workspace, worktree, head).into_iter().filter_map(|it| it.outcome.err());
    match unmet.min_by_key(|it| it.kind) {
        Some(unmet) => {
            Err(Finding { message: format!("{how_finished}, but {}", unmet.message), ..unmet })
        }
        None => Ok(()),
    }
}

/// Every condition, for `explain`.
pub(crate) fn conditions<'a>(workspace: &Workspace<'a>, worktree: &'a Worktree) -> Vec<Condition> {
    let head = match workspace
        .in_good_order(worktree)
        .and_then(|()| merge::final_head(workspace, worktree))
    {
        Ok(head) => head,
        Err(unmet) => return vec![condition("on its branch", Err(unmet))],
    };
    let gates = workspace
        .gates(None)
        .required()
        .map(|gate| condition(&format!("gate {gate}"), gates::gate(workspace, gate, head)));
    let merged = merge::merged(workspace)
        .required()
        .and_then(|proof| Ok(format!("into {} {proof}", workspace.deciding_source()?)));
    gates
        .chain(reviewer::condition(workspace).map(|outcome| condition("reviewer", outcome)))
        .chain([condition("merged", merged)])
        .chain(rest::at_rest(workspace, worktree, head))
        .collect()
}
