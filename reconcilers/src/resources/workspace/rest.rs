//! The conditions of being finished other than the gates and the merge, such as being clean and
//! idle.

use jiff::Timestamp;

use super::{Workspace, app, protect};
use crate::facts::{Activity, Mailboxes, Signal, Worktree};
use crate::manifest::Interval;
use crate::names::CommitId;
use crate::plan::code::Code;
use crate::plan::explanation::Condition;
use crate::plan::finding::{Answer, Finding, Kind};
use crate::text::{count, quoted, roughly, some_of};

type Outcome = Result<String, Finding>;

pub(super) fn at_rest(
    workspace: &Workspace,
    worktree: &Worktree,
    head: &CommitId,
) -> [Condition; 6] {
    app::expect_to_retire(workspace);
    let activity = workspace.known(
        "its mail",
        workspace.world.costly.activity.ask((
            worktree.path.clone(),
            workspace.ids(),
            Mailboxes::All,
        )),
    );
    let committed =
        workspace.known("its last commit", workspace.world.costly.commit_times.ask(head.clone()));
    let checked_out = worktree.head.as_ref().unwrap_or(head);
    let unprotected = protect::unprotected(workspace)
        .required()
        .map(|()| "no `protect`".to_owned())
        .map_err(|finding| match finding.kind {
            Kind::Blocked => Finding { kind: Kind::Waiting, ..finding },
            _ => finding,
        });
    let idle = activity.clone().and_then(|activity| idle(workspace, activity, *committed?));
    // The supervisor plans at every event, so it reads no files until they can decide something.
    let is_too_early = idle.is_err() && workspace.world.desired.is_unattended();
    let clean = if is_too_early { idle.clone() } else { clean(workspace, worktree).required() };
    [
        condition("unprotected", unprotected),
        condition(
            "not restored",
            activity.clone().and_then(|activity| not_restored(workspace, activity, checked_out)),
        ),
        condition("clean", clean),
        condition("mail read", activity.and_then(|activity| mail_read(workspace, activity))),
        condition("unfocused", unfocused(workspace, worktree)),
        condition("idle", idle),
    ]
}

/// Whether all of its work is committed.
pub(super) fn clean(workspace: &Workspace, worktree: &Worktree) -> Answer<String> {
    has_nothing_uncommitted(workspace, worktree).into()
}

fn has_nothing_uncommitted(workspace: &Workspace, worktree: &Worktree) -> Outcome {
    let work = workspace.known(
        "whether it is clean",
        workspace.world.costly.uncommitted.ask(worktree.path.clone()),
    )?;
    if work.is_empty() {
        return Ok("nothing is uncommitted".into());
    }
    let message = format!(
        "it has uncommitted work: {}",
        some_of(work.iter().map(|obstacle| &obstacle.name), 3)
    );
    let hint =
        format!("commit or discard it; see `git -C {} status`", quoted(worktree.path.display()));
    Err(workspace.finding(Kind::Waiting, Code::Dirty, message, hint))
}

pub(super) fn not_restored(workspace: &Workspace, activity: &Activity, head: &CommitId) -> Outcome {
    let archived = workspace
        .record
        .and_then(|record| record.life.archived.as_ref())
        .filter(|archive| archive.complete);
    if archived.and_then(|archive| archive.head.as_ref()) != Some(head)
        && !activity.auto_archived_at.contains(head)
        && !workspace.was_restored_in_app()
    {
        return Ok(format!("never archived at {}", head.short()));
    }
    let message = format!("it was archived at {} and then restored", head.short());
    Err(workspace.finding(
        Kind::Waiting,
        Code::Restored,
        message,
        "it stays open until a new commit, or `state = \"archived\"`",
    ))
}

/// Fails while it has unread mail, since that mail may change what the work should be.
pub(super) fn has_read_its_mail(workspace: &Workspace, worktree: &Worktree) -> Outcome {
    let activity = workspace.world.costly.activity.ask((
        worktree.path.clone(),
        workspace.ids(),
        Mailboxes::Own,
    ));
    let unread_to = workspace.known("its mail", activity)?.unread_to;
    mail_read(workspace, &Activity { unread_to, ..Activity::default() })
}

fn mail_read(workspace: &Workspace, activity: &Activity) -> Outcome {
    let (message, hint) = match (activity.unread_to, activity.unread_from) {
        (0, 0) => return Ok("nothing to it or from it is unread".into()),
        (0, from) => (
            format!("{} from it", count(from, "unread message")),
            "its recipient takes that mail with `hiveform inbox read-primary`",
        ),
        (to, _) => (
            format!("{} to it", count(to, "unread message")),
            "its agent reads and acknowledges that mail",
        ),
    };
    let hint = format!("wait until {hint}, or set `state = \"archived\"`");
    Err(workspace.finding(Kind::Waiting, Code::Unread, format!("the mesh holds {message}"), hint))
}

fn unfocused(workspace: &Workspace, worktree: &Worktree) -> Outcome {
    let needed = workspace.world.policy.archive.unfocused;
    if let Some(builder) = workspace.builder {
        return match workspace.known("whether it is in focus", builder.selected_at.clone())? {
            None => Ok("it was never selected in the app".into()),
            Some(at) => {
                quiet_since(workspace, at, "it was selected in the app", needed, Code::Focused)
            }
        };
    }
    match workspace
        .known("whether it is in focus", workspace.world.costly.focus.ask(worktree.path.clone()))?
    {
        None => Ok("no terminal is open in it".into()),
        Some(at) => {
            quiet_since(workspace, *at, "a terminal in it was last used", needed, Code::Focused)
        }
    }
}

fn idle(workspace: &Workspace, activity: &Activity, committed: Timestamp) -> Outcome {
    let created =
        workspace.record.and_then(|record| record.life.created_at).map(|at| (at, Signal::Creation));
    let (at, signal) = [created, activity.last_signal]
        .into_iter()
        .flatten()
        .fold((committed, Signal::Commit), Ord::max);
    let what = match signal {
        Signal::Creation => "it was created",
        Signal::Commit => "its last commit was",
        Signal::Heartbeat => "its last heartbeat was",
        Signal::Transcript => "its agent last wrote",
        Signal::InboundMessage => "its last message came",
    };
    quiet_since(workspace, at, what, workspace.world.policy.archive.idle, Code::NotIdle)
}

fn quiet_since(
    workspace: &Workspace,
    at: Timestamp,
    what: &str,
    needed: Interval,
    code: Code,
) -> Outcome {
    let quiet = workspace.world.since(at);
    let evidence = format!("{what} {} ago", roughly(quiet));
    if quiet >= needed.0 || needed.0.is_zero() {
        return Ok(evidence);
    }
    let hint =
        format!("it needs {needed} of quiet: {} more", roughly(needed.0.saturating_sub(quiet)));
    Err(workspace.finding(Kind::Waiting, code, evidence, hint).until(at, needed.0))
}

pub(super) fn condition(name: &str, outcome: Outcome) -> Condition {
    Condition { name: name.to_owned(), outcome }
}
