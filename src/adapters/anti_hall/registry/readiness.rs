//! What anti-hall's `archive_ready` is worked out from. hiveform writes that field and never reads it.

use std::collections::BTreeMap;
use std::path::Path;

use reconcilers::manifest::policy::Policy;
use reconcilers::names::{Branch, CommitId, GateName};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::adapters::anti_hall::Store;
use crate::adapters::git::refs::Refs;

/// The gate that records whether git confirmed the `merged` gate.
pub const MERGED_VERIFIED: &str = "merged_verified";

/// The gates that workspaces must pass: the usual list, and those that have their own.
#[derive(Clone, PartialEq)]
pub struct RequiredGates {
    pub usual: Vec<GateName>,
    own: BTreeMap<Branch, Vec<GateName>>,
}

impl From<Vec<GateName>> for RequiredGates {
    fn from(usual: Vec<GateName>) -> Self {
        Self { usual, own: BTreeMap::new() }
    }
}

impl From<Policy> for RequiredGates {
    fn from(policy: Policy) -> Self {
        Self { usual: policy.gates.required, own: policy.gates.workspaces }
    }
}

impl RequiredGates {
    /// The refs that [`Self::judge`] needs, which are none unless a branch has gates of its own.
    pub fn refs(&self, store: &Store) -> Option<Refs> {
        (!self.own.is_empty()).then(|| Refs::open(&store.common_dir).ok())?
    }

    /// With `head`, a gate that is stamped with another commit does not hold.
    pub fn judge(
        &self,
        gates: &[Gate],
        worktree: Option<(&Refs, &Path)>,
        head: Option<&CommitId>,
    ) -> Readiness {
        let own = worktree.and_then(|(refs, path)| self.own.get(&refs.branch_of(path)?));
        let find = |name: &str| gates.iter().find(|gate| gate.name.as_str() == name);
        let holds = |gate: &Gate| {
            gate.set && gate.commit.as_ref().zip(head).is_none_or(|(at, head)| at == head)
        };
        let passed = |name: &GateName| {
            find(name.as_str()).is_some_and(holds)
                && (*name != GateName::merged() || find(MERGED_VERIFIED).is_none_or(holds))
        };
        // An empty list never counts as passed, or anti-hall would archive a workspace that has
        // just begun.
        let all_passed =
            |required: &[GateName]| !required.is_empty() && required.iter().all(passed);
        Readiness {
            gates: gates.iter().map(|gate| (gate.name.to_string(), gate.set.into())).collect(),
            archive_ready: !gates.is_empty() && all_passed(own.unwrap_or(&self.usual)),
        }
    }
}

/// An id's gates, and whether anti-hall should consider it ready to archive.
#[derive(Serialize)]
pub struct Readiness {
    /// In the order in which they first appeared.
    pub gates: Map<String, Value>,
    pub archive_ready: bool,
}

/// The present state of one gate.
pub struct Gate {
    pub name: GateName,
    pub set: bool,
    pub commit: Option<CommitId>,
    pub at: Option<i64>,
}
