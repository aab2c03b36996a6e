//! Gates, and the two commands that move a workspace through them: checks and `land`.

use std::collections::BTreeMap;

use super::{Presence, Workspace, landed, merge, rest, review};
use crate::facts::{Landing, LongJob, Run, Verdict, Worktree};
use crate::names::{CommitId, GateName};
use crate::plan::Decision;
use crate::plan::change::{Change, Check};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::net_change::{self, Pending};
use crate::status::gates::GateState;
use crate::text::{Description, list, quoted};

const RETRY: &str = "hiveform apply --retry --confirm";

/// The evidence that a gate holds at `head`, or the finding that says why it does not.
pub fn gate<'a>(
    workspace: &Workspace<'a>,
    gate: &GateName,
    head: &'a CommitId,
) -> Result<String, Finding> {
    let message = match state(workspace, gate, head)? {
        GateState::Set(None) => return Ok("set, for no particular commit".into()),
        GateState::Set(Some(at)) => return Ok(format!("set at {}", at.short())),
        GateState::CheckPassed => return Ok(format!("its check passed at {}", head.short())),
        GateState::CheckFailed(run) => {
            return Err(failed(workspace, Code::CheckFailed, &format!("the check `{gate}`"), run));
        }
        GateState::CheckDue => {
            let message = format!("the check `{gate}` has not run at {}", head.short());
            let hint = "apply runs it once `done` holds and the worktree is clean";
            return Err(workspace.finding(Kind::Waiting, Code::CheckDue, message, hint));
        }
        GateState::Unapproved => {
            let approved = workspace.record.and_then(|it| it.review.approval.as_ref());
            let message = match approved {
                Some(earlier) if earlier.head == *head => {
                    format!("`{gate}` was approved for another change than it would make now")
                }
                _ => format!("`{gate}` is not approved at {}", head.short()),
            };
            return Err(workspace.finding(
                Kind::Waiting,
                Code::Review,
                message,
                review::hint(workspace),
            ));
        }
        GateState::Unset => format!("the gate `{gate}` is not set"),
        GateState::Outdated(at) => {
            format!("the gate `{gate}` was set at {}, and HEAD is now {}", at.short(), head.short())
        }
    };
    let hint = match workspace.members().next() {
        _ if *gate == GateName::done() => "run `hiveform done` in its worktree".to_owned(),
        Some(member) => format!("hiveform gate {} --set {}", member.id, quoted(gate)),
        None => format!("run `hiveform gate --set {}` in its worktree", quoted(gate)),
    };
    Err(workspace.finding(Kind::Waiting, Code::Gate, message, hint))
}

/// Under `--retry`, a check that failed is due again. While there is work to land, an approval
/// holds for its change, whatever the commit.
fn state<'a>(
    workspace: &Workspace<'a>,
    gate: &GateName,
    head: &'a CommitId,
) -> Result<GateState<'a>, Finding> {
    let record = workspace.record.filter(|it| it.review.approval.is_some());
    if let Some(approved) = record.and_then(|it| it.results.approvals.get(gate))
        && workspace.world.policy.gates.manual.contains(gate)
        && merge::is_to_land(workspace)?
    {
        let Pending { candidate, change } = net_change::of(workspace)?;
        let holds = candidate.is_approved(change);
        return Ok(if holds { GateState::Set(Some(approved)) } else { GateState::Unapproved });
    }
    Ok(match workspace.gates(Some(head)).state(gate) {
        GateState::CheckFailed(_) if workspace.world.desired.retry => GateState::CheckDue,
        // The queue landed it under the gates of that time, and it is too late for a review.
        GateState::Unapproved if has_landed_by_queue(workspace, head)? => {
            GateState::Set(Some(head))
        }
        state => state,
    })
}

fn has_landed_by_queue(workspace: &Workspace, head: &CommitId) -> Result<bool, Finding> {
    let is_it = |landing: &Landing| landing.head == *head && landing.onto.is_some();
    let may_have = workspace.record.is_some_and(|record| record.work.landings.iter().any(is_it));
    Ok(may_have && landed::landings(workspace)?.iter().any(is_it))
}

/// Whether a person has still to approve it.
pub(crate) fn awaits_review<'a>(
    workspace: &Workspace<'a>,
    head: &'a CommitId,
) -> Result<bool, Finding> {
    for gate in workspace.gates(None).required() {
        if state(workspace, gate, head)? == GateState::Unapproved {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Fails until the checks have passed on work that reached the source outside the queue.
pub(super) fn has_passed_its_checks(workspace: &Workspace) -> Result<(), Finding> {
    let Presence::Open(Worktree { head: Some(head), gone: false, .. }) = workspace.presence else {
        return Ok(());
    };
    if landed::last(workspace)?.is_some_and(|it| it.head == *head) {
        return Ok(());
    }
    let gates = workspace.gates(None);
    let mut checked = gates.required().filter(|it| gates.check(it).is_some());
    checked.try_for_each(|name| gate(workspace, name, head).map(drop))
}

pub(super) fn due_checks<'a>(
    workspace: &Workspace<'a>,
    worktree: &'a Worktree,
    head: &'a CommitId,
) -> Decision {
    let policy = &workspace.world.policy.gates;
    let mut checks = BTreeMap::new();
    let mut as_written = BTreeMap::new();
    let gates = workspace.gates(None);
    for (gate, command) in gates.required().filter_map(|it| Some((it, gates.check(it)?))) {
        if state(workspace, gate, head)? != GateState::CheckDue {
            continue;
        }
        checks.insert(gate.clone(), workspace.expand(command, &worktree.path, Some(head))?);
        as_written.insert(gate.clone(), command.clone());
    }
    if checks.is_empty() {
        return Ok(None);
    }
    workspace.head(worktree)?;
    is_not_running(workspace, LongJob::Checks(workspace.branch.clone()), "its checks are running")?;
    rest::clean(workspace, worktree).required()?;
    let reason = format!("done at {}; {} not checked there", head.short(), list(checks.keys()));
    let lines = checks
        .iter()
        .fold(Description::default(), |lines, (gate, command)| lines.with(gate.as_str(), command));
    let check = Check {
        branch: workspace.branch.clone(),
        path: worktree.path.clone(),
        source: workspace.source()?.clone(),
        head: head.clone(),
        checks,
        as_written,
        answers: workspace.gates(Some(head)).done_at(),
        timeout: policy.timeout,
        head_is_own_work: matches!(merge::verdict(workspace), Ok(known) if known != Verdict::NotStarted),
        ids: workspace.ids(),
    };
    Ok(Some(workspace.action(Change::Check(check), reason, lines.added())))
}

/// Fails with a `waiting` finding if another process is running the job. A recheck, which has a
/// focus, skips the test because it holds the job's lock itself.
pub(super) fn is_not_running(
    workspace: &Workspace,
    job: LongJob,
    message: &str,
) -> Result<(), Finding> {
    let world = workspace.world;
    if world.focus.is_none()
        && *workspace.known("what is running", world.costly.running.ask(job))?
    {
        let hint = format!("hiveform logs {}", quoted(workspace.branch));
        return Err(workspace.finding(Kind::Waiting, Code::InProgress, message, hint));
    }
    Ok(())
}

pub(super) fn failed(workspace: &Workspace, code: Code, what: &str, run: &Run) -> Finding {
    let how = run.failure.as_deref().unwrap_or_default();
    let message = format!("{what} failed at {}: {how}", run.head.short());
    let hint = format!(
        "read {}; a new `hiveform done` in its worktree, or `{RETRY}`, runs it again",
        run.log.display()
    );
    workspace.finding(Kind::Blocked, code, message, hint)
}
