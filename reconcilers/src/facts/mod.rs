//! The world as it was observed. A fact is known, or unknown with its cause.

mod agent;
mod app;
mod contents;
mod costly;
mod health;
mod ledger;
mod merge;
mod mesh;
mod repository;
mod retention;
mod units;

use std::path::PathBuf;

use jiff::Timestamp;

pub use agent::*;
pub use app::*;
pub use contents::*;
pub use costly::*;
pub use health::*;
pub use ledger::*;
pub use merge::*;
pub use mesh::*;
pub use repository::*;
pub use retention::*;
pub use units::*;

use crate::anti_hall::Stated;
use crate::hooks::Installed;
use crate::policy::Policy;

pub type Fact<T> = Result<T, Unknown>;

/// Why a fact could not be observed.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
pub struct Unknown(pub String);

#[derive(Clone)]
pub struct Facts {
    pub now: Timestamp,
    pub repository: Repository,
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
    pub hooks: Fact<Installed>,
    /// What is in force until a policy is recorded.
    pub fallback_policy: Policy,
    pub anti_hall: Fact<Stated>,
    pub costly: Costly,
}
