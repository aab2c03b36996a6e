//! Archiving and restoring. Neither touches a worktree's files.

use jiff::Timestamp;

use super::Workspace;
use crate::facts::{Mailboxes, Proof, Worktree};
use crate::manifest::Interval;
use crate::names::CommitId;
use crate::plan::action::Action;
use crate::plan::change::{Archive, Change, Restore};
use crate::plan::finding::{Finding, Kind};
use crate::plan::{Decision, Plan};
use crate::text::{count, roughly, swap};

impl Workspace<'_> {
    /// An archive that a person asked for, whatever the state of the work.
    pub(crate) fn archive(&self, worktree: &Worktree, reason: &str) -> Result<Action, Finding> {
        self.unprotected()?;
        self.has_one_worktree()?;
        self.expect_to_retire();
        let activity = self.known(
            "its mail",
            self.world.costly.activity.ask((worktree.path.clone(), self.ids(), Mailboxes::Own)),
        )?;
        if let Some(head) = worktree.head.as_ref().filter(|_| self.world.desired.is_unattended()) {
            self.not_restored(activity, head)?;
        }
        let reason = match activity.unread_to {
            0 => reason.to_owned(),
            unread => format!("{reason}; its mailbox keeps {}", count(unread, "unread message")),
        };
        self.archive_action(worktree, None, reason)
    }

    pub(super) fn archive_finished(
        &self,
        worktree: &Worktree,
        head: &CommitId,
        proof: Proof,
    ) -> Result<Action, Finding> {
        let reason = format!("finished: merged {proof}");
        self.archive_action(worktree, Some((head.clone(), proof)), reason)
    }

    fn archive_action(
        &self,
        worktree: &Worktree,
        finished: Option<(CommitId, Proof)>,
        reason: String,
    ) -> Result<Action, Finding> {
        let builder = self.target_to_archive()?;
        let (branch, path, head) =
            (self.branch.clone(), worktree.path.clone(), worktree.head.clone());
        let archive = Archive { branch, path, finished, builder, head, ids: self.ids() };
        Ok(self.action(Change::Archive(archive), reason, swap("state", "open", "archived")))
    }

    pub(crate) fn archive_leftover(&self) -> Decision {
        let ids = self.leftover_ids();
        let Some(record) = self.record.filter(|_| !ids.is_empty()) else { return Ok(None) };
        self.unprotected()?;
        let (branch, path) = (self.branch.clone(), record.path.clone());
        let archive = Change::Archive(Archive {
            branch,
            path,
            finished: None,
            builder: None,
            head: None,
            ids,
        });
        let reason = "it is on the roster, but has no worktree";
        Ok(Some(self.action(archive, reason, swap("state", "open", "archived"))))
    }

    pub(crate) fn restore(&self, worktree: &Worktree, reason: &str) -> Result<Action, Finding> {
        self.can_restore()?;
        Ok(self.reopen(worktree, true, reason))
    }

    pub(super) fn reopen(&self, worktree: &Worktree, sticks: bool, reason: &str) -> Action {
        let (branch, path, ids) = (self.branch.clone(), worktree.path.clone(), self.ids());
        let restore = Restore { branch, path, from_trash: None, reopen: true, sticks, ids };
        self.action(Change::Restore(restore), reason, swap("state", "archived", "open"))
    }

    /// An archived workspace is left alone until `retention.archived_workspace_days` have passed.
    pub(super) fn stay_archived(&self, worktree: &Worktree, since: Timestamp) -> Decision {
        if let Some(record) = self.record.filter(|_| self.is_half_archived()) {
            let finished =
                record.finished.clone().filter(|(tip, _)| Some(tip) == worktree.head.as_ref());
            return Ok(Some(self.archive_action(
                worktree,
                finished,
                "an earlier archive did not finish".into(),
            )?));
        }
        let days = self
            .world
            .desired
            .retention
            .as_ref()
            .and_then(|retention| retention.archived_workspace_days);
        let age = self.world.since(since);
        if days.is_none_or(|days| age < Interval::days(days).0) {
            return Ok(None);
        }
        match self.unprotected().and_then(|()| self.merged()) {
            Ok(proof) => {
                self.delete(worktree, &format!("archived {} ago, and merged {proof}", roughly(age)))
            }
            Err(finding) if finding.kind == Kind::Unknown => Err(finding),
            Err(_) => Ok(None),
        }
    }

    pub(crate) fn archive_and_delete(&self, worktree: &Worktree, reason: &str, plan: &mut Plan) {
        let archive = match self.archive(worktree, reason) {
            Ok(archive) => archive,
            Err(finding) => return plan.find(finding),
        };
        let delete =
            self.delete(worktree, reason).map(|delete| Some(delete?.after([archive.id()])));
        plan.actions.push(archive);
        plan.take(delete);
    }
}
