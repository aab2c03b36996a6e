//! Bringing the mesh in step with the DevSwarm app.

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::plan::change::{Align, Enrol};

use crate::adapters::anti_hall::UnreadMail;
use crate::engine::apply::Job;
use crate::sys::crash_point;

pub fn align(job: &Job, align: &Align) -> Result<String> {
    job.mesh(|mesh| {
        align.retire.iter().try_for_each(|id| mesh.archive(id, UnreadMail::Keep))?;
        for Enrol { branch, path, ids, restored_at } in &align.enrol {
            if restored_at.is_some() {
                job.site.state.update(branch, path, |record| {
                    record.life.restore(restored_at.clone(), Timestamp::now())
                })?;
            }
            crash_point("align:recorded");
            ids.iter().try_for_each(|id| mesh.register(id, path))?;
        }
        Ok(String::new())
    })
}
