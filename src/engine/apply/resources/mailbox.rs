//! Reaping and repairing one id's mailbox.

use anyhow::Result;
use reconcilers::plan::change::{Reap, Remedy, Repair};

use crate::adapters::anti_hall::UnreadMail;
use crate::engine::apply::{Consent, Job};

pub fn reap(job: &Job, reap: &Reap, _: &Consent) -> Result<String> {
    Ok(format!("saved in {}", job.mesh(|mesh| mesh.reap(reap))?.display()))
}

pub fn repair(job: &Job, Repair { id, remedy }: &Repair) -> Result<String> {
    job.mesh(|mesh| match remedy {
        Remedy::Retire => mesh.archive(id, UnreadMail::Refuse),
        Remedy::Register => mesh.mend(id),
    })?;
    Ok(String::new())
}
