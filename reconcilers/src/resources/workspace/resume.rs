//! What a crash left half done, where the manifest no longer leads back to the same action.

use super::Workspace;
use crate::facts::{TrashState, Worktree};
use crate::manifest::State;
use crate::plan::Decision;
use crate::plan::action::Action;
use crate::plan::finding::Kind;

impl Workspace<'_> {
    /// Its files are on their way into the trash or out of it. Nothing else is planned meanwhile.
    pub(super) fn half_moved(&self) -> Decision {
        if self.worktree().is_some_and(|worktree| !worktree.gone) {
            return Ok(None);
        }
        let entries = self.world.facts.trash.iter().flatten().map(|(_, entry)| entry);
        for entry in entries.filter(|entry| entry.branch == *self.branch) {
            let what = match entry.state {
                TrashState::Entering if self.state() != Some(State::Active) => {
                    return self.finish_deleting();
                }
                TrashState::Entering => "a delete",
                TrashState::Leaving if self.worktree().is_some() => "an undo",
                _ => continue,
            };
            let message = format!("{what} was cut short, and its files are in the trash");
            let hint = format!("to bring them back: hiveform undo {} --confirm", entry.apply);
            return Err(self.finding(Kind::Blocked, "half_moved", message, hint));
        }
        Ok(None)
    }

    /// Half an archive may have taken it off the roster, where no mail reaches it.
    pub(crate) fn take_back_archive(&self, worktree: &Worktree) -> Option<Action> {
        let reason = "an earlier archive did not finish, and it is to stay open";
        self.is_half_archived().then(|| self.reopen(worktree, false, reason))
    }
}
