//! How a workspace is doing. The plan, the roster, the hooks and the reports all ask here.
//!
//! A [`Brief`] is the cheap part, which needs no merge proof and no look into the worktree.

pub mod gates;
pub mod health;
pub mod liveness;

use std::collections::BTreeMap;

use gates::{Failure, Progress};
use health::AgentHealth;
use liveness::Stuck;

use crate::names::GateName;

/// What the roster, the hooks and the supervisor know of an open workspace.
#[derive(Debug, Clone, Default)]
pub struct Brief {
    /// Each gate that is required or set, and whether it holds at HEAD.
    pub holds: BTreeMap<GateName, bool>,
    /// The gates that it must pass, `merged` included.
    pub required: Vec<GateName>,
    /// How far it is through those.
    pub progress: Progress,
    /// Whether its agent is at work.
    pub health: AgentHealth,
}

/// A workspace in one word. The most pressing comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Headline {
    Escalated,
    Stale,
    NotDraining,
    CheckFailed,
    Conflict,
    LandFailed,
    Exited,
    ArchiveReady,
    Done,
    Idle,
    Active,
    Dormant,
}

impl Brief {
    /// Sums the workspace up in one word. `stuck` says whether it leaves its mail unread.
    pub fn headline(&self, stuck: Option<Stuck>) -> Headline {
        match (stuck, self.progress, self.health) {
            (Some(Stuck::Escalated), ..) => Headline::Escalated,
            (Some(Stuck::Stale), ..) => Headline::Stale,
            (Some(Stuck::NotDraining), ..) => Headline::NotDraining,
            (_, Progress::Failed(Failure::Check), _) => Headline::CheckFailed,
            (_, Progress::Failed(Failure::Conflict), _) => Headline::Conflict,
            (_, Progress::Failed(Failure::Land), _) => Headline::LandFailed,
            (_, Progress::Passed, _) => Headline::ArchiveReady,
            (_, Progress::Done, _) => Headline::Done,
            (.., AgentHealth::Exited) => Headline::Exited,
            (.., AgentHealth::Silent(_)) => Headline::Dormant,
            (.., AgentHealth::Active) => Headline::Active,
            (.., AgentHealth::Quiet) => Headline::Idle,
        }
    }
}
