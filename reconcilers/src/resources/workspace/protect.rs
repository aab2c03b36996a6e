//! What keeps a workspace from being archived or deleted, whatever its state.

use super::Workspace;
use crate::facts::{Unknown, Worktree};
use crate::plan::code::Code;
use crate::plan::finding::{Answer, Finding, Kind};
use crate::text::quoted;

/// The recorded policy counts too, so that lifting `protect` takes an apply of its own.
pub fn unprotected(workspace: &Workspace) -> Answer<()> {
    has_no_protection(workspace).into()
}

fn has_no_protection(workspace: &Workspace) -> Result<(), Finding> {
    let recorded = workspace.known(
        "whether it is protected",
        workspace.world.facts.policy.as_ref().map_err(Unknown::clone),
    )?;
    let (message, hint) = if workspace
        .world
        .is_protected_by(workspace.world.policy, workspace.branch)
    {
        ("it is protected", "remove its `protect = true`, and apply that first")
    } else if !recorded
        .as_ref()
        .is_some_and(|policy| workspace.world.is_protected_by(policy, workspace.branch))
    {
        return has_no_other_owner(workspace);
    } else if workspace.declared.is_some() {
        ("the recorded policy still protects it", "apply the policy change first, then plan again")
    } else {
        ("the recorded policy protects it", "declare it without `protect`, and apply that first")
    };
    Err(workspace.finding(Kind::Blocked, Code::Protected, message, hint))
}

/// Fails if the worktree belongs to another workspace. An agent may switch its worktree to this
/// branch, and that must not transfer the worktree.
fn has_no_other_owner(workspace: &Workspace) -> Result<(), Finding> {
    let Some(Worktree { path, .. }) = workspace.worktree() else { return Ok(()) };
    let is_from_elsewhere = workspace.record.is_some_and(|it| it.life.deleted || it.path != *path);
    let owner = workspace.world.recorded_at(path).iter().find(|&other| {
        let is_protected = workspace.world.is_protected(other);
        other != workspace.branch
            && workspace.world.worktree_of(other).is_none()
            && (is_protected || is_from_elsewhere && workspace.world.declared.contains_key(other))
    });
    let Some(owner) = owner else { return Ok(()) };
    let message = format!("it is checked out in the worktree of `{owner}`");
    let hint = format!("git -C {} switch {}", quoted(path.display()), quoted(owner));
    Err(workspace.finding(Kind::Blocked, Code::Borrowed, message, hint))
}
