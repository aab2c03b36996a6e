//! What a crash left half done, where the manifest no longer leads back to the same action.

use super::{Workspace, delete, retire};
use crate::facts::{TrashState, Worktree};
use crate::manifest::State;
use crate::plan::Decision;
use crate::plan::action::Action;
use crate::plan::code::Code;
use crate::plan::finding::Kind;

/// Handles a worktree that is partly moved into or out of the trash. Nothing else is planned for it
/// meanwhile.
pub(super) fn half_moved(workspace: &Workspace) -> Decision {
    if workspace.worktree().is_some_and(|worktree| !worktree.gone) {
        return Ok(None);
    }
    let entries = workspace.world.facts.trash.iter().flatten().map(|(_, entry)| entry);
    for entry in entries.filter(|entry| entry.branch == *workspace.branch) {
        let what = match entry.state {
            TrashState::Entering if workspace.state() != Some(State::Active) => {
                return delete::finish_deleting(workspace);
            }
            TrashState::Entering => "a delete",
            TrashState::Leaving if workspace.worktree().is_some() => "an undo",
            _ => continue,
        };
        let message = format!("{what} was cut short, and its files are in the trash");
        let hint = format!("to bring them back: hiveform undo {} --confirm", entry.apply);
        return Err(workspace.finding(Kind::Blocked, Code::HalfMoved, message, hint));
    }
    Ok(None)
}

/// Reopens a half-archived workspace, which may be off the roster where no mail reaches it.
pub(crate) fn take_back_archive(workspace: &Workspace, worktree: &Worktree) -> Option<Action> {
    let reason = "an earlier archive did not finish, and it is to stay open";
    workspace.is_half_archived().then(|| retire::reopen(workspace, worktree, false, reason))
}
