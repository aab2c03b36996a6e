//! The world as it was observed.

mod agent;
pub mod agent_state;
mod app;
mod contents;
mod costly;
mod fact;
mod hooks;
mod includes;
mod ledger;
mod merge;
mod mesh;
mod net_change;
pub mod pull_request;
mod questions;
mod queue;
mod repository;
mod retention;
mod reviewer;
mod session;
mod store;
mod task;
mod unit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;

pub use agent::*;
pub use agent_state::{AgentSigns, AgentState};
pub use app::*;
pub use contents::*;
pub use costly::*;
pub use fact::*;
pub use hooks::*;
pub use includes::*;
pub use ledger::*;
pub use merge::*;
pub use mesh::*;
pub use net_change::*;
pub use questions::*;
pub use queue::*;
pub use repository::*;
pub use retention::*;
pub use reviewer::*;
pub use session::*;
pub use store::*;
pub use task::*;
pub use unit::*;

use crate::manifest::anti_hall::Stated;
use crate::manifest::policy::Policy;
use crate::names::Branch;

/// Everything that was observed of one project. The cheap facts are read up front.
#[derive(Clone)]
pub struct Facts {
    pub now: Timestamp,
    pub repository: Repository,
    /// Whether the remotes were fetched just before this was observed.
    pub is_fetched: bool,
    /// The workspaces that the observing supervisor is changing, or whose agents it is starting.
    pub under_way: BTreeSet<Branch>,
    /// `project.worktree_root` as a real path.
    pub worktree_root: PathBuf,
    /// None if there is no DevSwarm app, or it does not know this repository.
    pub app: Fact<Option<App>>,
    /// In id order.
    pub members: Fact<Vec<Member>>,
    /// Without the closed records, which are asked for by name.
    pub ledger: Fact<Ledger>,
    /// Likewise. Empty if the ledger is unknown.
    pub tasks: Tasks,
    /// The entries whose move into or out of the trash has not finished.
    pub trash: Fact<Vec<(TrashId, Trashed)>>,
    /// For each source whose own checks failed, the last such failure.
    pub failing_bases: BTreeMap<Branch, FailingBase>,
    pub units: Fact<Installations>,
    pub policy: Fact<Option<Policy>>,
    pub hooks: Fact<HookFiles>,
    /// The policy that applies until one is recorded.
    pub fallback_policy: Policy,
    pub anti_hall: Fact<Stated>,
    /// What each agent's host can do.
    pub hosts: Hosts,
    pub costly: Costly,
}
