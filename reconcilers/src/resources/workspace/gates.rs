//! Gates, and the two commands that move a workspace through them: checks and `land`.

use std::collections::BTreeMap;

use super::{Workspace, merge, rest};
use crate::facts::{LongJob, Run, Verdict, Worktree};
use crate::names::{CommitId, GateName};
use crate::plan::Decision;
use crate::plan::change::{Change, Check};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::status::gates::GateState;
use crate::text::{Description, list, quoted};

const RETRY: &str = "hiveform apply --retry --confirm";

/// The evidence that a gate holds at `head`, or the finding that says why it does not.
pub fn gate<'a>(
    workspace: &Workspace<'a>,
    gate: &GateName,
    head: &'a CommitId,
) -> Result<String, Finding> {
    let message = match state(workspace, gate, head) {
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
            let (message, name) =
                (format!("`{gate}` is not approved at {}", head.short()), quoted(workspace.branch));
            let hint = format!(
                "read `hiveform diff {name}`, then `hiveform approve {name}` or `hiveform reject {name} -m TEXT`"
            );
            return Err(workspace.finding(Kind::Waiting, Code::Review, message, hint));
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

/// Under `--retry`, a check that failed is due again.
fn state<'a>(workspace: &Workspace<'a>, gate: &GateName, head: &'a CommitId) -> GateState<'a> {
    match workspace.gates(Some(head)).state(gate) {
        GateState::CheckFailed(_) if workspace.world.desired.retry => GateState::CheckDue,
        state => state,
    }
}

pub(super) fn due_checks<'a>(
    workspace: &Workspace<'a>,
    worktree: &'a Worktree,
    head: &'a CommitId,
) -> Decision {
    let policy = &workspace.world.policy.gates;
    let (mut checks, mut as_written) = (BTreeMap::new(), BTreeMap::new());
    for gate in workspace
        .gates(None)
        .required()
        .filter(|it| state(workspace, it, head) == GateState::CheckDue)
    {
        checks.insert(
            gate.clone(),
            workspace.expand(&policy.checks[gate], &worktree.path, Some(head))?,
        );
        as_written.insert(gate.clone(), policy.checks[gate].clone());
    }
    if checks.is_empty() {
        return Ok(None);
    }
    workspace.head(worktree)?;
    is_not_running(workspace, LongJob::Checks(workspace.branch.clone()), "its checks are running")?;
    rest::clean(workspace, worktree)?;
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
        head_is_own_work: merge::verdict(workspace)
            .is_ok_and(|verdict| verdict != Verdict::NotStarted),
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
