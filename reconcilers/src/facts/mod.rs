//! The world as it was observed.

mod agent;
mod app;
mod contents;
mod costly;
mod fact;
mod health;
mod hooks;
mod includes;
mod ledger;
mod merge;
mod mesh;
mod questions;
mod repository;
mod retention;
mod units;

use std::path::PathBuf;

use jiff::Timestamp;

pub use agent::*;
pub use app::*;
pub use contents::*;
pub use costly::*;
pub use fact::*;
pub use health::*;
pub use hooks::*;
pub use includes::*;
pub use ledger::*;
pub use merge::*;
pub use mesh::*;
pub use questions::*;
pub use repository::*;
pub use retention::*;
pub use units::*;

use crate::anti_hall::Stated;
use crate::policy::Policy;

#[derive(Clone)]
pub struct Facts {
    pub now: Timestamp,
    pub repository: Repository,
    /// Whether the remotes were fetched just before this was observed.
    pub is_fetched: bool,
    /// `project.worktree_root` as a real path.
    pub worktree_root: PathBuf,
    /// None if there is no DevSwarm app, or it does not know this repository.
    pub app: Fact<Option<App>>,
    /// In id order.
    pub members: Fact<Vec<Member>>,
    pub ledger: Fact<Ledger>,
    pub trash: Fact<Vec<(TrashId, Trashed)>>,
    pub units: Fact<Installations>,
    pub policy: Fact<Option<Policy>>,
    pub hooks: Fact<HookFiles>,
    /// What is in force until a policy is recorded.
    pub fallback_policy: Policy,
    pub anti_hall: Fact<Stated>,
    pub costly: Costly,
}
