//! What a person is asked to decide about a workspace's change.

use super::{Workspace, gates, merge, reviewer, stack};
use crate::facts::{Approval, Cause, Facts, NetChange};
use crate::landing_rules::Objection;
use crate::manifest::desired::Desired;
use crate::names::{Branch, CommitId, GateName};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::resources::net_change::{self, Pending};
use crate::text::{quoted, some_of};

/// What `approve` records.
#[derive(Debug, Clone)]
pub struct ToApprove {
    /// The commit that the workspace is at.
    pub head: CommitId,
    /// None if its work is in the source already.
    pub approval: Option<Approval>,
    /// The protected and pinned files that it changes.
    pub held: Vec<String>,
    /// What still stands against it, and is for its agent to answer.
    pub objections: Vec<Objection>,
}

/// Whether the workspace on `branch` is known to have nothing to land, and to have landed nothing.
pub fn is_unchanged(desired: &Desired, facts: &Facts, branch: &Branch) -> Result<bool, Finding> {
    merge::has_no_work(&Workspace::new(&World::new(desired, facts), branch))
}

/// What an approval of the workspace on `branch` would be of, or why there can be none.
pub fn to_approve(desired: &Desired, facts: &Facts, branch: &Branch) -> Result<ToApprove, Finding> {
    let world = World::new(desired, facts);
    let workspace = Workspace::new(&world, branch);
    let worktree = workspace.worktree().ok_or_else(|| {
        let hint = "`hiveform plan` says what to do";
        workspace.finding(Kind::Blocked, Code::WorktreeGone, "it has no worktree", hint)
    })?;
    let head = workspace.head(worktree)?;
    let gates = workspace.gates(Some(head));
    if !gates.is_done() && gates.listed().contains(&GateName::done()) {
        let message = format!("its agent has not reported {} as done", head.short());
        let hint = "wait for that, or run `hiveform done` in its worktree";
        return Err(workspace.finding(Kind::Waiting, Code::Gate, message, hint));
    }
    if !merge::is_to_land(&workspace)? {
        return Ok(ToApprove {
            head: head.clone(),
            approval: None,
            held: Vec::new(),
            objections: Vec::new(),
        });
    }
    let pending = net_change::of(&workspace)?;
    let mut objections = pending.objections();
    let mut overrules = pending.candidate.overruled(pending.change).to_vec();
    if is_disputed(&workspace, head, &objections) {
        overrules.extend(objections.drain(..).map(|it| it.to_string()));
    }
    overrules.extend(reviewer::unreviewed(&workspace)?.map(|it| it.objection()));
    let approval = Some(Approval::of(head, pending.change, overrules));
    Ok(ToApprove { head: head.clone(), approval, held: pending.held(), objections })
}

/// The change that a rejection of the workspace on `branch` would be of, if it has one.
pub fn to_reject(
    desired: &Desired,
    facts: &Facts,
    branch: &Branch,
) -> Result<Option<NetChange>, Finding> {
    let world = World::new(desired, facts);
    let workspace = Workspace::new(&world, branch);
    if let Some(proof) = merge::merged(&workspace).known()? {
        let message = format!("its work has landed already, {proof}");
        let hint = format!(
            "take it back with `hiveform revert {0}`, or ask for more with `hiveform reply {0}`",
            quoted(branch)
        );
        return Err(workspace.finding(Kind::Blocked, Code::NewerWork, message, hint));
    }
    if !merge::is_to_land(&workspace)? {
        return Ok(None);
    }
    Ok(Some(net_change::of(&workspace)?.change.clone()))
}

/// Fails if its agent has heard these objections, and has reported the work as done all the same.
pub(super) fn is_undisputed<'a>(
    workspace: &Workspace<'a>,
    head: &'a CommitId,
    objections: &[Objection],
) -> Result<(), Finding> {
    if !is_disputed(workspace, head, objections) {
        return Ok(());
    }
    let code = if gates::awaits_review(workspace, head)? { Code::Review } else { Code::Disputed };
    let message = format!("{}, and its agent stands by it", Objection::summary(objections));
    Err(workspace.finding(Kind::Blocked, code, message, hint(workspace)))
}

/// Fails if it changes a protected file, and no person has approved that.
pub(super) fn is_unprotected(workspace: &Workspace, pending: &Pending) -> Result<(), Finding> {
    let files = pending.candidate.unapproved_files(pending.change);
    if files.is_empty() || !pending.objections().is_empty() {
        return Ok(());
    }
    let message =
        format!("it changes {}, which only a person may let through", some_of(&files, 10));
    Err(workspace.finding(Kind::Blocked, Code::Protected, message, hint(workspace)))
}

fn is_disputed<'a>(workspace: &Workspace<'a>, head: &'a CommitId, all: &[Objection]) -> bool {
    let last = workspace.record.and_then(|record| record.results.setback.as_ref());
    let answered = last.filter(|it| {
        it.cause == Cause::Objection && workspace.gates(Some(head)).setback().is_none()
    });
    let was_heard = |objection: &Objection| {
        *objection == Objection::Rejected(None)
            || answered.is_some_and(|it| it.message.contains(&objection.to_string()))
    };
    !all.is_empty() && all.iter().all(|it| it.may_be_overruled() && was_heard(it))
}

/// How a person gives their decision.
pub(super) fn hint(workspace: &Workspace) -> String {
    let name = quoted(workspace.branch);
    format!(
        "read `hiveform diff {name}`, then `hiveform approve {name}` or `hiveform reject {name} -m TEXT`"
    )
}

/// For an approval that the ledger has at the wrong commit: whether it holds at the present one.
/// The roster and the hooks go by the commit alone.
pub(super) fn outdated_approval(workspace: &Workspace) -> Option<(Approval, Option<CommitId>)> {
    let record = workspace.record?;
    let approval = record.review.approval.as_ref()?;
    let head = workspace.copies(workspace.branch).local?;
    let noted = record.results.approvals.values().next()?;
    if merge::is_to_land(workspace) != Ok(true) {
        return None;
    }
    let pending = net_change::of(workspace).ok()?;
    let holds = pending.candidate.is_approved(pending.change);
    if !holds && stack::is_in_flux(workspace) {
        return None;
    }
    (holds != (noted == head)).then(|| (approval.clone(), holds.then(|| head.clone())))
}
