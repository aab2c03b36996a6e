//! When an open workspace is finished.

use super::Workspace;
use super::merge::NOT_MERGED;
use super::rest::condition;
use crate::facts::Worktree;
use crate::manifest::State;
use crate::names::{CommitId, GateName};
use crate::plan::Decision;
use crate::plan::explanation::Condition;
use crate::plan::finding::{Finding, Kind};
use crate::resources::anti_hall::duties::is_archiving;

impl<'a> Workspace<'a> {
    /// The next step towards being archived. Cheap conditions come first, so that a workspace whose
    /// agent is still at work costs nothing to plan and prints nothing.
    pub(super) fn progress(&self, worktree: &'a Worktree) -> Decision {
        self.source_exists()?;
        let head = self.final_head(worktree)?;
        let done = self.mark(&GateName::done(), head).is_ok();
        let step = self.next_step(worktree, head, done)?;
        if step.is_none() && !done {
            self.agent_is_at_work(worktree, head)?;
        }
        Ok(step)
    }

    fn next_step(&self, worktree: &'a Worktree, head: &'a CommitId, done: bool) -> Decision {
        let check = if done { self.due_checks(worktree, head) } else { Ok(None) };
        if let Ok(Some(_)) = check {
            return check;
        }
        let land = self.record.and_then(|record| record.land.as_ref());
        let has_stopped = done || land.is_some_and(|run| run.failure.is_none());
        let unless_at_work = |unmet: Finding| {
            if has_stopped || unmet.kind != Kind::Waiting { Err(unmet) } else { Ok(None) }
        };
        let gates = self.gates().filter_map(|gate| self.gate(gate, worktree, head).err());
        if let Some(unmet) = check.err().into_iter().chain(gates).min_by_key(|f| f.kind) {
            if unmet.kind == Kind::Waiting {
                self.landed_only_what_was_checked()?;
            }
            return unless_at_work(unmet);
        }
        let land = self.world.desired.policy.gates.land.as_ref();
        let retires = self.state() == Some(State::UntilDone);
        if !retires && land.is_none() {
            return Ok(None);
        }
        // The `merged` mark proves nothing, but makes a merge likely. So the later questions are
        // asked now, to be looked up in parallel with the proof.
        if retires && self.mark(&GateName::merged(), head).is_ok() {
            self.at_rest(worktree, head);
        }
        let proof = match (self.merged(), land) {
            (Err(unmet), Some(land)) if unmet.code == NOT_MERGED => {
                return self.land(land, worktree, head);
            }
            (Err(unmet), _) => return unless_at_work(unmet),
            (Ok(_), _) if !retires => return Ok(None),
            (Ok(proof), _) => proof,
        };
        if let Some(unmet) = self
            .at_rest(worktree, head)
            .into_iter()
            .filter_map(|c| c.outcome.err())
            .min_by_key(|f| f.kind)
        {
            return Err(Finding {
                message: format!("merged {proof}, but {}", unmet.message),
                ..unmet
            });
        }
        if self.world.desired.is_unattended()
            && self.builder.is_some()
            && self.known("whether anti-hall archives it", is_archiving(self.world))?
        {
            return Ok(None);
        }
        Ok(Some(self.archive_finished(worktree, head, proof)?))
    }

    /// Every condition, for `explain`.
    pub(crate) fn conditions(&self, worktree: &'a Worktree) -> Vec<Condition> {
        let head = match self.in_good_order(worktree).and_then(|()| self.final_head(worktree)) {
            Ok(head) => head,
            Err(unmet) => return vec![condition("on its branch", Err(unmet))],
        };
        let gates = self
            .gates()
            .map(|gate| condition(&format!("gate {gate}"), self.gate(gate, worktree, head)));
        let merged =
            self.merged().and_then(|proof| Ok(format!("into {} {proof}", self.deciding_source()?)));
        gates.chain([condition("merged", merged)]).chain(self.at_rest(worktree, head)).collect()
    }
}
