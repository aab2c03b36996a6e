//! Emptying the trash.

use anyhow::Result;
use reconcilers::facts::TrashState;
use reconcilers::plan::change::EmptyTrash;

use crate::adapters::trash;
use crate::engine::apply::{Consent, Job};

pub fn empty_trash(job: &Job, empty: &EmptyTrash, _: &Consent) -> Result<String> {
    for id in &empty.entries {
        trash::empty(&job.site.state.mark_in_trash(*id, TrashState::Emptying)?)?;
    }
    // Last, so that after a crash the plan is the one that was approved.
    empty.entries.iter().try_for_each(|id| job.site.state.drop_from_trash(*id))?;
    Ok(String::new())
}
