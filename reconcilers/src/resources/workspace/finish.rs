//! When an open workspace is finished.

use super::rest::{self, condition};
use super::{Workspace, gates, merge, retire};
use crate::facts::Worktree;
use crate::manifest::State;
use crate::names::{CommitId, GateName};
use crate::plan::Decision;
use crate::plan::code::Code;
use crate::plan::explanation::Condition;
use crate::plan::finding::{Finding, Kind};
use crate::resources::anti_hall::duties::is_archiving;
use crate::status::health;
use crate::status::health::AgentHealth;
use crate::text::{list, quoted, roughly};

/// The next step towards being archived. Cheap conditions come first, so that a workspace whose
/// agent is still at work costs nothing to plan and prints nothing.
pub(super) fn progress<'a>(workspace: &Workspace<'a>, worktree: &'a Worktree) -> Decision {
    workspace.source_exists()?;
    let head = merge::final_head(workspace, worktree)?;
    let done = workspace.gates(Some(head)).is_done();
    let step = next_step(workspace, worktree, head, done)?;
    if step.is_none() && !done {
        agent_is_at_work(workspace, worktree, head)?;
    }
    Ok(step)
}

/// For a workspace that is not `done`. If no agent was ever seen in it, it passes.
fn agent_is_at_work(
    workspace: &Workspace,
    worktree: &Worktree,
    head: &CommitId,
) -> Result<(), Finding> {
    let (world, process) = (workspace.world, workspace.record.and_then(|it| it.session.process()));
    let signs = world.costly.signs.ask((worktree.path.clone(), workspace.ids(), process.cloned()));
    let committed = || world.costly.commit_times.ask(head.clone()).copied();
    let health = signs.and_then(|it| {
        health::judge(&world.policy.liveness, workspace.record, it, world.facts.now, committed)
    });
    let (code, message, first) = match workspace.known("its agent's activity", health)? {
        AgentHealth::Active | AgentHealth::Quiet => return Ok(()),
        AgentHealth::Exited => (
            Code::AgentExited,
            format!("its agent `{}` exited before it was done", list(process.map(|it| &it.name))),
            format!("`hiveform recover {}`", quoted(workspace.branch)),
        ),
        AgentHealth::Silent(since) => (
            Code::AgentSilent,
            format!(
                "its agent has been silent for {}, and is not done",
                roughly(world.since(since))
            ),
            "see whether it waits for an answer".into(),
        ),
    };
    let hint = format!("{first}; or run `hiveform done` in its worktree, or archive it");
    Err(workspace.finding(Kind::Unhealthy, code, message, hint))
}

fn next_step<'a>(
    workspace: &Workspace<'a>,
    worktree: &'a Worktree,
    head: &'a CommitId,
    done: bool,
) -> Decision {
    let check = if done { gates::due_checks(workspace, worktree, head) } else { Ok(None) };
    if let Ok(Some(_)) = check {
        return check;
    }
    let land = workspace.record.and_then(|record| record.land.as_ref());
    let has_stopped = done || land.is_some_and(|run| run.failure.is_none());
    let unless_at_work = |unmet: Finding| {
        if has_stopped || unmet.kind != Kind::Waiting { Err(unmet) } else { Ok(None) }
    };
    let gates = workspace
        .gates(None)
        .required()
        .filter_map(|gate| gates::gate(workspace, gate, head).err());
    if let Some(unmet) = check.err().into_iter().chain(gates).min_by_key(|f| f.kind) {
        if unmet.kind == Kind::Waiting {
            gates::landed_only_what_was_checked(workspace)?;
        }
        return unless_at_work(unmet);
    }
    let land = workspace.world.policy.gates.land.as_ref();
    let retires = workspace.state() == Some(State::UntilDone);
    if !retires && land.is_none() {
        return Ok(None);
    }
    // The `merged` mark proves nothing, but makes a merge likely. So the later questions are
    // asked now, to be looked up in parallel with the proof.
    if retires && workspace.gates(Some(head)).state(&GateName::merged()).holds() {
        rest::at_rest(workspace, worktree, head);
    }
    let proof = match (merge::merged(workspace), land) {
        (Err(unmet), Some(land)) if unmet.code == Code::NotMerged => {
            return gates::land(workspace, land, worktree, head);
        }
        (Err(unmet), _) => return unless_at_work(unmet),
        (Ok(_), _) if !retires => return Ok(None),
        (Ok(proof), _) => proof,
    };
    if let Some(unmet) = rest::at_rest(workspace, worktree, head)
        .into_iter()
        .filter_map(|c| c.outcome.err())
        .min_by_key(|f| f.kind)
    {
        return Err(Finding { message: format!("merged {proof}, but {}", unmet.message), ..unmet });
    }
    if workspace.world.desired.is_unattended()
        && workspace.builder.is_some()
        && workspace.known("whether anti-hall archives it", is_archiving(workspace.world))?
    {
        return Ok(None);
    }
    Ok(Some(retire::archive_finished(workspace, worktree, head, proof)?))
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
        .and_then(|proof| Ok(format!("into {} {proof}", workspace.deciding_source()?)));
    gates
        .chain([condition("merged", merged)])
        .chain(rest::at_rest(workspace, worktree, head))
        .collect()
}
