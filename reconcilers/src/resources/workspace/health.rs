//! An agent that stopped before its work was done.

use super::Workspace;
use crate::facts::{Signs, Worktree};
use crate::names::CommitId;
use crate::plan::finding::{Finding, Kind};
use crate::status::liveness::UNSEEN;
use crate::text::{quoted, roughly};

/// For a workspace that is not `done`. If no agent was ever seen in it, it passes.
pub(super) fn agent_is_at_work(
    workspace: &Workspace,
    worktree: &Worktree,
    head: &CommitId,
) -> Result<(), Finding> {
    let (costly, path) = (workspace.world.costly, &worktree.path);
    let signs =
        workspace.known("its agent's activity", costly.signs.ask((path.clone(), workspace.ids())));
    let process = workspace.record.and_then(|record| record.process.as_ref());
    let or_finish = "or run `hiveform done` in its worktree, or archive it";
    if let Some(process) = process {
        let runs = costly.agent_runs.ask((path.clone(), process.clone()));
        if !*workspace.known("whether its agent runs", runs)? {
            let message = format!("its agent `{}` exited before it was done", process.name);
            let hint = format!("`hiveform recover {}`; {or_finish}", quoted(workspace.branch));
            return Err(workspace.finding(Kind::Unhealthy, "agent_exited", message, hint));
        }
    }
    let Signs { heartbeat, transcript } = *signs?;
    let silent = workspace.world.desired.policy.liveness.silent;
    let patience = if transcript.is_some() { silent } else { silent.max(UNSEEN) };
    let is_long_ago = |at: &_| !silent.0.is_zero() && workspace.world.since(*at) > patience.0;
    let created = workspace.record.and_then(|record| record.created_at);
    let seen = heartbeat.max(transcript).max(process.map(|process| process.started));
    let Some(seen) = seen.and(seen.max(created)).filter(is_long_ago) else { return Ok(()) };
    let committed = workspace.known("its last commit", costly.commit_times.ask(head.clone()))?;
    if !is_long_ago(committed) {
        return Ok(());
    }
    let quiet = roughly(workspace.world.since(seen.max(*committed)));
    let message = format!("its agent has been silent for {quiet}, and is not done");
    let hint = format!("see whether it waits for an answer; {or_finish}");
    Err(workspace.finding(Kind::Unhealthy, "agent_silent", message, hint))
}
