//! What keeps a workspace from being archived or deleted, whatever its state.

use super::Workspace;
use crate::facts::{Unknown, Worktree};
use crate::plan::finding::{Finding, Kind};
use crate::text::quoted;

impl Workspace<'_> {
    /// The recorded policy counts too, so that lifting `protect` takes an apply of its own.
    pub fn unprotected(&self) -> Result<(), Finding> {
        let recorded = self.known(
            "whether it is protected",
            self.world.facts.policy.as_ref().map_err(Unknown::clone),
        )?;
        let (message, hint) = if self.world.desired.policy.protected.contains(self.branch) {
            ("it is protected", "remove its `protect = true`, and apply that first")
        } else if !recorded.as_ref().is_some_and(|policy| policy.protected.contains(self.branch)) {
            return self.has_no_other_owner();
        } else if self.declared.is_some() {
            (
                "the recorded policy still protects it",
                "apply the policy change first, then plan again",
            )
        } else {
            (
                "the recorded policy protects it",
                "declare it without `protect`, and apply that first",
            )
        };
        Err(self.finding(Kind::Blocked, "protected", message, hint))
    }

    /// An agent may switch its worktree to this branch, and that must not hand the worktree over.
    fn has_no_other_owner(&self) -> Result<(), Finding> {
        let Some(Worktree { path, .. }) = self.worktree() else { return Ok(()) };
        let is_from_elsewhere = self.record.is_some_and(|it| it.deleted || it.path != *path);
        let owner = self.world.recorded_at(path).iter().find(|&other| {
            let is_protected = self.world.policies().any(|it| it.protected.contains(other));
            other != self.branch
                && self.world.worktree_of(other).is_none()
                && (is_protected
                    || is_from_elsewhere && self.world.desired.workspaces.contains_key(other))
        });
        let Some(owner) = owner else { return Ok(()) };
        let message = format!("it is checked out in the worktree of `{owner}`");
        let hint = format!("git -C {} switch {}", quoted(path.display()), quoted(owner));
        Err(self.finding(Kind::Blocked, "borrowed", message, hint))
    }
}
