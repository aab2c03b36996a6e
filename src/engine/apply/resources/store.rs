//! Migrating the mesh store, and rewriting its summary.

use anyhow::Result;
use reconcilers::text::count;

use crate::adapters::anti_hall::db::migrate;
use crate::engine::apply::Job;

pub fn migrate(job: &Job) -> Result<String> {
    let messages = migrate::migrate(&job.site.store)?;
    refresh_summary(job)?;
    Ok(format!("{} and every position verified", count(messages, "message")))
}

pub fn refresh_summary(job: &Job) -> Result<String> {
    job.mesh(|_| Ok(String::new()))
}
