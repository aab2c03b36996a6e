//! What makes and removes worktrees. The ledger, the trash index and the mesh are the same for all.

mod git;

use anyhow::Result;
use reconcilers::names::InnerPath;
use reconcilers::workspace::Create;

pub use git::Git;

use crate::apply::Job;
use crate::state::Held;
use crate::trash::Entry;

/// Each step is harmless to repeat after a crash.
pub trait Provider {
    /// Takes a create that the ledger has recorded to its end, and says where it started from.
    fn create(&self, job: &Job, create: &Create, busy: Held) -> Result<String>;

    /// Removes a worktree, and leaves its files in the trash.
    fn discard(&self, entry: &Entry, disposable: &[InnerPath]) -> Result<()>;
}
