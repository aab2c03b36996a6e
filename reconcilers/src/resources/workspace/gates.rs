//! Gates, and the two commands that move a workspace through them: checks and `land`.

use std::collections::BTreeMap;

use super::source::FETCH;
use super::{Workspace, merge, rest};
use crate::facts::{Run, Verdict, Worktree};
use crate::manifest::Argv;
use crate::names::{CommitId, GateName};
use crate::plan::Decision;
use crate::plan::change::{Change, Check, Land};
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
        timeout: policy.timeout,
        head_is_own_work: merge::verdict(workspace)
            .is_ok_and(|verdict| verdict != Verdict::NotStarted),
        ids: workspace.ids(),
    };
    Ok(Some(workspace.action(Change::Check(check), reason, lines.added())))
}

/// For a workspace whose other gates hold, and which has work that is not merged.
pub(super) fn land(
    workspace: &Workspace,
    command: &Argv,
    worktree: &Worktree,
    head: &CommitId,
) -> Decision {
    let (command, into) =
        (workspace.expand(command, &worktree.path, Some(head))?, workspace.deciding_source()?);
    match run_that_stands(
        workspace,
        workspace.record.and_then(|record| record.land.as_ref()),
        head,
        &command,
    ) {
        Some(Run { failure: None, log, .. }) => {
            let message =
                format!("`land` succeeded at {}, but {into} does not hold the work", head.short());
            let hint = format!(
                "if the merge was queued, run `{FETCH}` later; else read {}",
                log.display()
            );
            return Err(workspace.finding(Kind::Blocked, Code::LandUnproven, message, hint));
        }
        Some(run) => return Err(failed(workspace, Code::LandFailed, "`land`", run)),
        None => rest::clean(workspace, worktree)?,
    };
    if command.merges_what_is_pushed() {
        is_pushed(workspace, worktree, head)?;
    }
    let diff = Description::default().with("land", &command).added();
    let land = Land {
        branch: workspace.branch.clone(),
        path: worktree.path.clone(),
        source: workspace.source()?.clone(),
        remote: workspace.remote()?.cloned(),
        head: head.clone(),
        command,
        timeout: workspace.world.policy.gates.timeout,
        ids: workspace.ids(),
    };
    let reason = format!("every other gate holds at {}; not yet in {into}", head.short());
    Ok(Some(workspace.action(Change::Land(land), reason, diff)))
}

/// A forge would merge its own copy of the branch, so that must be the commit that was checked.
fn is_pushed(workspace: &Workspace, worktree: &Worktree, head: &CommitId) -> Result<(), Finding> {
    let remotes = workspace.world.facts.repository.remotes.iter();
    let copies =
        remotes.filter_map(|(name, refs)| Some((name, refs.branches.get(workspace.branch)?)));
    let copies = Vec::from_iter(copies);
    match copies.first() {
        Some((remote, pushed)) if copies.iter().all(|(_, pushed)| *pushed != head) => {
            let message = format!(
                "`land` would merge {remote}/{} at {}, but its gates hold at {}",
                workspace.branch,
                pushed.short(),
                head.short()
            );
            let hint = format!("pull and push in {}", quoted(worktree.path.display()));
            Err(workspace.finding(Kind::Blocked, Code::NotPushed, message, hint))
        }
        _ => Ok(()),
    }
}

/// Work that reached the source without passing the gates is for a person to look at.
pub(super) fn landed_only_what_was_checked(workspace: &Workspace) -> Result<(), Finding> {
    let land = workspace.record.and_then(|record| record.land.as_ref());
    let Some(land) = land.filter(|land| land.overtaken) else { return Ok(()) };
    let Verdict::Merged(proof) = merge::verdict(workspace)? else { return Ok(()) };
    let message = format!(
        "it gained commits while `land` ran at {}, and they were merged {proof} unchecked",
        land.head.short()
    );
    let hint = "look at them; `hiveform done` in its worktree has them checked";
    Err(workspace.finding(Kind::Blocked, Code::LandedUnchecked, message, hint))
}

/// A result stands until HEAD or the command changes.
fn run_that_stands<'a>(
    workspace: &Workspace<'a>,
    run: Option<&'a Run>,
    head: &CommitId,
    command: &Argv,
) -> Option<&'a Run> {
    let is_retried = |run: &Run| workspace.world.desired.retry && run.failure.is_some();
    run.filter(|run| run.head == *head && run.command == *command && !is_retried(run))
}

fn failed(workspace: &Workspace, code: Code, what: &str, run: &Run) -> Finding {
    let how = run.failure.as_deref().unwrap_or_default();
    let message = format!("{what} failed at {}: {how}", run.head.short());
    let hint =
        format!("read {}; it runs again at a new commit, or with `{RETRY}`", run.log.display());
    workspace.finding(Kind::Blocked, code, message, hint)
}
