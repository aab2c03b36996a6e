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
    // The entries leave the index last, so that after a crash the plan still matches the approved
    // one.
    empty.entries.iter().try_for_each(|id| job.site.state.drop_from_trash(*id))?;
    Ok(String::new())
}
