//! Whether a workspace is at rest: the conditions of finishing beyond its gates and its merge.

use jiff::Timestamp;

use super::Workspace;
use crate::facts::{Activity, Mailboxes, Signal, Worktree};
use crate::manifest::Interval;
use crate::names::CommitId;
use crate::plan::explanation::Condition;
use crate::plan::finding::{Finding, Kind};
use crate::text::{count, quoted, roughly, some_of};

type Outcome = Result<String, Finding>;

impl Workspace<'_> {
    pub(super) fn at_rest(&self, worktree: &Worktree, head: &CommitId) -> [Condition; 6] {
        self.expect_to_retire();
        let activity = self.known(
            "its mail",
            self.world.costly.activity.ask((worktree.path.clone(), self.ids(), Mailboxes::All)),
        );
        let committed =
            self.known("its last commit", self.world.costly.commit_times.ask(head.clone()));
        let checked_out = worktree.head.as_ref().unwrap_or(head);
        let unprotected =
            self.unprotected().map(|()| "no `protect`".to_owned()).map_err(|finding| match finding
                .kind
            {
                Kind::Blocked => Finding { kind: Kind::Waiting, ..finding },
                _ => finding,
            });
        [
            condition("unprotected", unprotected),
            condition(
                "not restored",
                activity.clone().and_then(|activity| self.not_restored(activity, checked_out)),
            ),
            condition("clean", self.clean(worktree)),
            condition("mail read", activity.clone().and_then(|activity| self.mail_read(activity))),
            condition("unfocused", self.unfocused(worktree)),
            condition("idle", activity.and_then(|activity| self.idle(activity, *committed?))),
        ]
    }

    pub(super) fn clean(&self, worktree: &Worktree) -> Outcome {
        let work = self.known(
            "whether it is clean",
            self.world.costly.uncommitted.ask(worktree.path.clone()),
        )?;
        if work.is_empty() {
            return Ok("nothing is uncommitted".into());
        }
        let message = format!(
            "it has uncommitted work: {}",
            some_of(work.iter().map(|obstacle| &obstacle.name), 3)
        );
        let hint = format!(
            "commit or discard it; see `git -C {} status`",
            quoted(worktree.path.display())
        );
        Err(self.finding(Kind::Waiting, "dirty", message, hint))
    }

    pub(super) fn not_restored(&self, activity: &Activity, head: &CommitId) -> Outcome {
        let archived = self
            .record
            .and_then(|record| record.archived.as_ref())
            .filter(|archive| archive.complete);
        if archived.and_then(|archive| archive.head.as_ref()) != Some(head)
            && !activity.auto_archived_at.contains(head)
            && !self.was_restored_in_app()
        {
            return Ok(format!("never archived at {}", head.short()));
        }
        let message = format!("it was archived at {} and then restored", head.short());
        Err(self.finding(
            Kind::Waiting,
            "restored",
            message,
            "it stays open until a new commit, or `state = \"archived\"`",
        ))
    }

    fn mail_read(&self, activity: &Activity) -> Outcome {
        let (message, hint) = match (activity.unread_to, activity.unread_from) {
            (0, 0) => return Ok("nothing to it or from it is unread".into()),
            (0, from) => (
                format!("{} from it", count(from, "unread message")),
                "its recipient takes that mail with `hiveform inbox read-primary`",
            ),
            (to, _) => (
                format!("{} to it", count(to, "unread message")),
                "its agent reads and acknowledges that mail",
            ),
        };
        let hint = format!("wait until {hint}, or set `state = \"archived\"`");
        Err(self.finding(Kind::Waiting, "unread", format!("the mesh holds {message}"), hint))
    }

    fn unfocused(&self, worktree: &Worktree) -> Outcome {
        let needed = self.world.desired.policy.archive.unfocused;
        if let Some(builder) = self.builder {
            return match self.known("whether it is in focus", builder.selected_at.clone())? {
                None => Ok("it was never selected in the app".into()),
                Some(at) => self.quiet_since(at, "it was selected in the app", needed, "focused"),
            };
        }
        match self
            .known("whether it is in focus", self.world.costly.focus.ask(worktree.path.clone()))?
        {
            None => Ok("no terminal is open in it".into()),
            Some(at) => self.quiet_since(*at, "a terminal in it was last used", needed, "focused"),
        }
    }

    fn idle(&self, activity: &Activity, committed: Timestamp) -> Outcome {
        let created =
            self.record.and_then(|record| record.created_at).map(|at| (at, Signal::Creation));
        let (at, signal) = [created, activity.last_signal]
            .into_iter()
            .flatten()
            .fold((committed, Signal::Commit), Ord::max);
        let what = match signal {
            Signal::Creation => "it was created",
            Signal::Commit => "its last commit was",
            Signal::Heartbeat => "its last heartbeat was",
            Signal::Transcript => "its agent last wrote",
            Signal::InboundMessage => "its last message came",
        };
        self.quiet_since(at, what, self.world.desired.policy.archive.idle, "not_idle")
    }

    fn quiet_since(
        &self,
        at: Timestamp,
        what: &str,
        needed: Interval,
        code: &'static str,
    ) -> Outcome {
        let quiet = self.world.since(at);
        let evidence = format!("{what} {} ago", roughly(quiet));
        if quiet >= needed.0 || needed.0.is_zero() {
            return Ok(evidence);
        }
        let hint =
            format!("it needs {needed} of quiet: {} more", roughly(needed.0.saturating_sub(quiet)));
        Err(self.finding(Kind::Waiting, code, evidence, hint))
    }
}

pub(super) fn condition(name: &str, outcome: Outcome) -> Condition {
    Condition { name: name.to_owned(), outcome }
}
