//! Changing a workspace that exists.

use anyhow::Result;
use reconcilers::plan::change::Update;

use super::provider;
use crate::engine::apply::Job;
use crate::sys::crash_point;

pub fn update(job: &Job, update: &Update) -> Result<String> {
    provider::provider(job, update.builder.is_some())?.update(job, update)?;
    crash_point("update:provided");
    if let Some(title) = &update.title {
        let ids = job.registered(&update.ids, &update.path)?;
        job.executor
            .mesh
            .write(|mesh| ids.iter().try_for_each(|id| mesh.set_title(id, title.to.as_deref())))?;
    }
    Ok(String::new())
}
