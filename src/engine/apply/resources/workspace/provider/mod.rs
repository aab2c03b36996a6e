//! What makes and removes worktrees. The ledger, the trash index and the mesh are the same for all.

mod devswarm;
mod git;

use anyhow::Result;
use reconcilers::plan::change::{Archive, Create, Delete, Update};

use devswarm::DevSwarm;
use git::Git;

use crate::adapters::state::Held;
use crate::adapters::trash::TrashEntry;
use crate::engine::apply::Job;

/// Each step is harmless to repeat after a crash.
pub trait Provider {
    /// Takes a create that the ledger has recorded to its end, and returns a note on it.
    fn create(&self, job: &Job, create: &Create, busy: Held) -> Result<String>;

    fn update(&self, job: &Job, update: &Update) -> Result<()>;

    /// The provider's part of an archive. It runs after the mesh's part, which can be rolled back
    /// if this fails.
    fn archive(&self, archive: &Archive) -> Result<()>;

    /// Removes a worktree, and leaves its files in the trash.
    fn discard(&self, entry: &TrashEntry, delete: &Delete) -> Result<()>;
}

pub(super) fn provider<'a>(job: &Job<'a>, in_app: bool) -> Result<Box<dyn Provider + 'a>> {
    Ok(if in_app {
        Box::new(DevSwarm::new(job.site, job.executor.primary)?)
    } else {
        Box::new(Git)
    })
}
