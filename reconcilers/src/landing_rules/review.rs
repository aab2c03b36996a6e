//! Approvals and rejections, which are about a change and not about a commit.

use crate::facts::{Approval, NetChange, Rejection, Review};
use crate::names::CommitId;

/// This many lines tell a rejected change from any other.
const SAMPLE: usize = 64;
const REJECTIONS_KEPT: usize = 8;

impl Approval {
    /// An approval of `change`, as the branch makes it at `head`.
    pub fn of(head: &CommitId, change: &NetChange, overrules: Vec<String>) -> Self {
        Self {
            head: head.clone(),
            digest: change.digest.clone(),
            digest_in_context: change.digest_in_context.clone(),
            overrules,
        }
    }

    /// Whether it is of this change. A new commit may have moved lines about, so it must also leave
    /// them in the same places.
    pub fn covers(&self, head: &CommitId, change: &NetChange) -> bool {
        self.is_of_same_change(&Self::of(head, change, Vec::new()))
    }

    /// Whether it covers the change that `other` is of.
    pub fn is_of_same_change(&self, other: &Self) -> bool {
        self.digest == other.digest
            && (self.head == other.head || self.digest_in_context == other.digest_in_context)
    }
}

impl Rejection {
    /// Whether `change` has all of the rejected work in it.
    pub fn is_in(&self, change: &NetChange) -> bool {
        !self.lines.is_empty() && self.lines.iter().all(|it| change.lines.binary_search(it).is_ok())
    }
}

impl Review {
    /// Takes back the approval, and remembers the change as rejected.
    pub fn reject(&mut self, change: Option<&NetChange>) {
        self.approval = None;
        let Some(change) = change.filter(|it| !it.files.is_empty()) else { return };
        self.rejections.retain(|it| it.digest != change.digest);
        let lines = change.lines.iter().copied().take(SAMPLE).collect();
        self.rejections.push(Rejection { digest: change.digest.clone(), lines });
        if self.rejections.len() > REJECTIONS_KEPT {
            self.rejections.remove(0);
        }
    }
}
