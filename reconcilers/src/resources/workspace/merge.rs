//! Whether a workspace's work has arrived in its source.

use super::Workspace;
use super::source::FETCH;
use crate::facts::{MergeQuestion, Proof, Verdict, Worktree};
use crate::names::{CommitId, GateName};
use crate::plan::finding::{Finding, Kind};
use crate::text::quoted;

/// The code of the finding that `land` can mend.
pub(super) const NOT_MERGED: &str = "not_merged";

impl<'a> Workspace<'a> {
    fn own_work(&self) -> Option<&'a CommitId> {
        self.record?.own_work.as_ref()
    }

    fn done_at(&self) -> Option<&'a CommitId> {
        self.marks(&GateName::done()).find_map(|mark| mark.commit.as_ref())
    }

    /// The branch's tip, or the last that is known of a branch that has been deleted here.
    fn tip(&self) -> Option<&'a CommitId> {
        let own = self.copies(self.branch);
        own.local.or_else(|| match (own.remote, self.own_work().or(self.done_at())) {
            (Some(pushed), Some(work)) if self.is_ancestor(pushed, work) == Ok(true) => Some(work),
            (pushed, work) => pushed.or(work),
        })
    }

    /// Like `head`, but landing may have deleted the branch or moved the worktree to the source.
    /// The branch's last tip then stands in, if it is merged and the worktree holds nothing more.
    pub fn final_head(&self, worktree: &'a Worktree) -> Result<&'a CommitId, Finding> {
        let off_branch = match self.head(worktree) {
            Ok(head) => return Ok(head),
            Err(finding) => finding,
        };
        let was_final = |tip: &_| [self.own_work(), self.done_at()].contains(&Some(tip));
        let Some((tip, now)) = self.tip().filter(|tip| was_final(tip)).zip(worktree.head.as_ref())
        else {
            return Err(off_branch);
        };
        let source = self.copies(self.source()?);
        if let (Verdict::Merged(_), Some(source)) =
            (self.verdict()?, source.remote.or(source.local))
            && (now == tip || self.is_ancestor(now, source)?)
        {
            return Ok(tip);
        }
        if self.copies(self.branch).local.is_some() {
            return Err(off_branch);
        }
        let message = format!("its branch was deleted at {}", tip.short());
        let hint = format!(
            "if that was merged just now, run `{FETCH}`; else `git -C {} switch -c {} {tip}`",
            quoted(worktree.path.display()),
            quoted(self.branch)
        );
        Err(self.finding(Kind::Unhealthy, "branch_deleted", message, hint))
    }

    pub fn verdict(&self) -> Result<Verdict, Finding> {
        let finished = self.record.and_then(|record| record.finished.as_ref());
        let own = self.copies(self.branch);
        let Some(tip) = self.tip() else {
            return Ok(Verdict::NotStarted);
        };
        let (source, remote) = (self.source()?, self.remote()?);
        let copies = self.copies(source);
        let deciding =
            copies.remote.or(copies.local).ok_or_else(|| self.source_is_missing(source))?;
        let question = MergeQuestion {
            branch: self.branch.clone(),
            tip: tip.clone(),
            source: deciding.clone(),
            local_source: copies.local.filter(|local| *local != deciding).cloned(),
            fork: self.record.and_then(|record| record.fork.clone()),
            own_work: self.own_work().cloned(),
            done_at: self.done_at().cloned(),
        };
        let verdict = match (self.world.costly.merges.ask(question), finished) {
            // git collects a deleted branch's commits in time; the ledger's proof outlives them.
            (Err(_), Some((at, proof))) if at == tip && own.local.is_none() => {
                Ok(Verdict::Merged(proof.clone()))
            }
            (answer, _) => answer.cloned(),
        };
        Ok(match self.known("whether it is merged", verdict)? {
            Verdict::Merged(proof) if remote.is_some() && copies.remote.is_none() => {
                Verdict::MergedLocally(proof)
            }
            verdict => verdict,
        })
    }

    /// The proof, or why there is none.
    pub fn merged(&self) -> Result<Proof, Finding> {
        let (verdict, source, deciding) =
            (self.verdict()?, self.source()?, self.deciding_source()?);
        let (kind, code, message, hint) = match verdict {
            Verdict::Merged(proof) => return Ok(proof),
            Verdict::NotStarted => {
                let hint = "commit its work, or retire it with `state = \"archived\"`".to_owned();
                (Kind::Waiting, "not_started", "it has no work of its own yet".to_owned(), hint)
            }
            Verdict::NotMerged => {
                let hint = self
                    .remote()?
                    .map_or("merge it".into(), |_| format!("merge it, then run `{FETCH}`"));
                (Kind::Waiting, NOT_MERGED, format!("not merged into {deciding}"), hint)
            }
            Verdict::MergedLocally(proof) => {
                let hint = format!(
                    "git push {} {}",
                    self.remote()?.map(quoted).unwrap_or_default(),
                    quoted(source)
                );
                (
                    Kind::Blocked,
                    "merged_locally",
                    format!("merged {proof} into the local {source}, but not in {deciding}"),
                    hint,
                )
            }
            Verdict::Reverted { merged, by } => {
                let hint =
                    "land the work again, or retire it with `state = \"archived\"`".to_owned();
                (
                    Kind::Blocked,
                    "reverted",
                    format!("merged {merged}, then reverted by {}", by.short()),
                    hint,
                )
            }
        };
        Err(self.finding(kind, code, message, hint))
    }
}
