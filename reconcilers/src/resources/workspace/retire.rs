//! Archiving and restoring. Neither touches a worktree's files.

use jiff::Timestamp;

use super::{Workspace, app, delete, gates, merge, protect, rest};
use crate::facts::{LongJob, Mailboxes, Proof, Step, Verdict, Worktree};
use crate::manifest::Interval;
use crate::names::CommitId;
use crate::plan::action::Action;
use crate::plan::change::{Archive, Change, Restore};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::{Decision, Plan};
use crate::text::{Description, count, quoted, roughly, swap};

/// An archive that a person asked for, whatever the state of the work.
pub(crate) fn archive(
    workspace: &Workspace,
    worktree: &Worktree,
    reason: &str,
) -> Result<Action, Finding> {
    protect::unprotected(workspace).required()?;
    workspace.has_one_worktree()?;
    app::expect_to_retire(workspace);
    let activity = workspace.known(
        "its mail",
        workspace.world.costly.activity.ask((
            worktree.path.clone(),
            workspace.ids(),
            Mailboxes::Own,
        )),
    )?;
    if let Some(head) = worktree.head.as_ref().filter(|_| workspace.world.desired.is_unattended()) {
        rest::not_restored(workspace, activity, head)?;
    }
    let reason = match activity.unread_to {
        0 => reason.to_owned(),
        unread => format!("{reason}; its mailbox keeps {}", count(unread, "unread message")),
    };
    archive_action(workspace, worktree, None, reason)
}

pub(super) fn archive_finished(
    workspace: &Workspace,
    worktree: &Worktree,
    head: &CommitId,
    proof: Proof,
) -> Result<Action, Finding> {
    let reason = format!("finished: merged {proof}");
    archive_action(workspace, worktree, Some((head.clone(), proof)), reason)
}

fn archive_action(
    workspace: &Workspace,
    worktree: &Worktree,
    finished: Option<(CommitId, Proof)>,
    reason: String,
) -> Result<Action, Finding> {
    let builder = app::target_to_archive(workspace)?;
    let branch = workspace.branch.clone();
    let path = worktree.path.clone();
    let head = worktree.head.clone();
    let was_set_up = workspace.record.is_some_and(|it| {
        it.life.created_by.is_some()
            && (it.life.creating.is_none() || it.life.is_past(Step::Checkout))
    });
    let teardown = workspace.world.policy.setup.teardown.clone().filter(|_| was_set_up);
    let (teardown, reason) = match teardown {
        Some(_) if worktree.gone => (None, format!("{reason}; `teardown` has no folder to run in")),
        teardown => (teardown, reason),
    };
    let state = |state| Description::default().with("state", state);
    let diff = state("open").diff_to(&state("archived").with_some("teardown", teardown.as_ref()));
    let archive = Archive { branch, path, finished, builder, teardown, head, ids: workspace.ids() };
    Ok(workspace.action(Change::Archive(archive), reason, diff))
}

/// What an archived workspace still needs before it may be deleted. A teardown that failed runs
/// again when a person asks for that, or has changed it.
pub(super) fn finish_archiving(workspace: &Workspace, worktree: &Worktree) -> Decision {
    if workspace.is_half_archived() {
        let teardown = LongJob::Setup(workspace.branch.clone());
        gates::is_not_running(workspace, teardown, "its teardown is running")?;
        return archive_again(workspace, worktree, "an earlier archive did not finish");
    }
    let record = workspace.record;
    let failed = record.and_then(|it| it.life.archived.as_ref()?.failed_teardown.as_ref());
    let Some((failed, script)) =
        failed.zip(workspace.world.policy.setup.teardown.as_ref()).filter(|_| !worktree.gone)
    else {
        return Ok(None);
    };
    if workspace.world.desired.retry || failed.script != *script {
        return archive_again(workspace, worktree, "its teardown failed");
    }
    let message =
        format!("`teardown` failed ({}), so what it should end may still run", failed.failure);
    let hint = format!(
        "see {}; then run `hiveform apply --retry --confirm`, or change `teardown`",
        failed.log.display()
    );
    Err(workspace.finding(Kind::Unhealthy, Code::TeardownFailed, message, hint))
}

fn archive_again(workspace: &Workspace, worktree: &Worktree, reason: &str) -> Decision {
    let finished = workspace
        .record
        .and_then(|it| it.work.finished.clone())
        .filter(|(tip, _)| Some(tip) == worktree.head.as_ref());
    archive_action(workspace, worktree, finished, reason.into()).map(Some)
}

pub(crate) fn archive_leftover(workspace: &Workspace) -> Decision {
    let ids = workspace.leftover_ids();
    let Some(record) = workspace.record.filter(|_| !ids.is_empty()) else { return Ok(None) };
    protect::unprotected(workspace).required()?;
    let branch = workspace.branch.clone();
    let path = record.path.clone();
    let archive = Change::Archive(Archive {
        branch,
        path,
        finished: None,
        builder: None,
        teardown: None,
        head: None,
        ids,
    });
    let reason = "it is on the roster, but has no worktree";
    Ok(Some(workspace.action(archive, reason, swap("state", "open", "archived"))))
}

pub(crate) fn restore(
    workspace: &Workspace,
    worktree: &Worktree,
    reason: &str,
) -> Result<Action, Finding> {
    app::can_restore(workspace)?;
    Ok(reopen(workspace, worktree, true, reason))
}

pub(super) fn reopen(
    workspace: &Workspace,
    worktree: &Worktree,
    sticks: bool,
    reason: &str,
) -> Action {
    let branch = workspace.branch.clone();
    let path = worktree.path.clone();
    let ids = workspace.ids();
    let restore = Restore { branch, path, from_trash: None, reopen: true, sticks, ids };
    workspace.action(Change::Restore(restore), reason, swap("state", "archived", "open"))
}

/// An archived workspace is left alone until `retention.archived_workspace_days` have passed.
pub(super) fn stay_archived(
    workspace: &Workspace,
    worktree: &Worktree,
    since: Timestamp,
) -> Decision {
    if let Some(archive) = finish_archiving(workspace, worktree)? {
        return Ok(Some(archive));
    }
    has_no_late_work(workspace, worktree, since)?;
    let days = workspace
        .world
        .policy
        .retention
        .as_ref()
        .and_then(|retention| retention.archived_workspace_days);
    let age = workspace.world.since(since);
    if days.is_none_or(|days| age < Interval::days(days).0) {
        return Ok(None);
    }
    let Some(proof) = delete::is_spare(workspace)? else { return Ok(None) };
    let reason = format!("archived {} ago, and merged {proof}", roughly(age));
    delete::delete(workspace, worktree, &reason)
}

/// Fails if commits were made after the archive. Nobody looks at an archived workspace, so they
/// would be overlooked.
fn has_no_late_work(
    workspace: &Workspace,
    worktree: &Worktree,
    since: Timestamp,
) -> Result<(), Finding> {
    let archive = workspace
        .record
        .and_then(|record| record.life.archived.as_ref())
        .filter(|it| since <= it.at);
    let Some((then, now)) =
        archive.and_then(|it| it.head.as_ref()).zip(workspace.head(worktree).ok())
    else {
        return Ok(());
    };
    if then == now || merge::verdict(workspace)? != Verdict::NotMerged {
        return Ok(());
    }
    let message = format!(
        "it was archived at {}, and has gained unmerged work up to {}",
        then.short(),
        now.short()
    );
    let hint = format!("hiveform unarchive {}", quoted(workspace.branch));
    Err(workspace.finding(Kind::Unhealthy, Code::WorkInArchived, message, hint))
}

pub(crate) fn archive_and_delete(
    workspace: &Workspace,
    worktree: &Worktree,
    reason: &str,
    plan: &mut Plan,
) {
    let archive = match archive(workspace, worktree, reason) {
        Ok(archive) => archive,
        Err(finding) => return plan.find(finding),
    };
    let delete = delete::delete(workspace, worktree, reason)
        .map(|delete| Some(delete?.after([archive.id()])));
    plan.actions.push(archive);
    plan.take(delete);
}
