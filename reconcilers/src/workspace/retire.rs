//! Archiving and restoring. Neither touches a worktree's files.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::{Decision, Workspace};
use crate::action::{Action, Change};
use crate::facts::{Mailboxes, Proof, TrashId, Unknown, Worktree};
use crate::finding::{Finding, Kind};
use crate::manifest::Interval;
use crate::names::{Branch, BuilderId, CommitId, WorkspaceId};
use crate::policy::Policy;
use crate::text::{count, quoted, roughly, swap};

/// Until its last step it is planned again, and every step is harmless to repeat.
#[derive(Debug, Clone, Serialize)]
pub struct Archive {
    pub branch: Branch,
    pub path: PathBuf,
    /// The tip and its proof, when it is archived for being finished.
    pub finished: Option<(CommitId, Proof)>,
    pub builder: Option<BuilderId>,
    #[serde(skip)]
    pub head: Option<CommitId>,
    #[serde(skip)]
    pub ids: Vec<WorkspaceId>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Restore {
    pub branch: Branch,
    pub path: PathBuf,
    /// Brings the worktree back from the trash.
    pub from_trash: Option<TrashId>,
    /// Puts it back on the roster.
    pub reopen: bool,
    /// Whether that keeps it from being archived again at this commit.
    #[serde(skip)]
    pub sticks: bool,
    #[serde(skip)]
    pub ids: Vec<WorkspaceId>,
}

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
            return self.has_no_other_owner(recorded.as_ref());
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
    fn has_no_other_owner(&self, recorded: Option<&Policy>) -> Result<(), Finding> {
        let Some(Worktree { path, .. }) = self.worktree() else { return Ok(()) };
        let is_from_elsewhere = self.record.is_some_and(|it| it.deleted || it.path != *path);
        let policies = [Some(&self.world.desired.policy), recorded];
        let owner = self.world.recorded_at(path).iter().find(|&other| {
            let is_protected = policies.iter().flatten().any(|it| it.protected.contains(other));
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

    /// An archive that a person asked for, whatever the state of the work.
    pub(crate) fn archive(&self, worktree: &Worktree, reason: &str) -> Result<Action, Finding> {
        self.unprotected()?;
        self.has_one_worktree()?;
        self.expect_to_retire();
        let activity = self.known(
            "its mail",
            self.world.costly.activity.ask((worktree.path.clone(), self.ids(), Mailboxes::Own)),
        )?;
        if let Some(head) = worktree.head.as_ref().filter(|_| self.world.desired.unattended) {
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
}
