//! The world as it was observed.

mod costly;
mod fact;
mod mesh;
mod questions;
mod repository;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;

pub use costly::*;
pub use fact::*;
pub use mesh::*;
pub use questions::*;
pub use repository::*;

use crate::manifest::policy::Policy;
use crate::names::Branch;
pub use crate::resources::agent::facts::*;
pub use crate::resources::agent::session::*;
pub use crate::resources::agent::state::{AgentSigns, AgentState};
use crate::resources::anti_hall::settings::Stated;
pub use crate::resources::app::facts::*;
pub use crate::resources::hooks::facts::*;
pub use crate::resources::net_change::facts::*;
pub use crate::resources::queue::facts::*;
pub use crate::resources::retention::facts::*;
pub use crate::resources::reviewer::record::*;
pub use crate::resources::store::facts::*;
pub use crate::resources::task::record::*;
pub use crate::resources::unit::facts::*;
pub use crate::resources::workspace::facts::contents::*;
pub use crate::resources::workspace::facts::includes::*;
pub use crate::resources::workspace::facts::ledger::*;
pub use crate::resources::workspace::facts::merge::*;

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
