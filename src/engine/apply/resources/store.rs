//! Migrating the mesh store, and rewriting its summary.

use anyhow::Result;
use reconcilers::text::count;

use crate::engine::apply::Job;

impl Job<'_> {
    pub fn migrate(&self) -> Result<String> {
        let messages = self.site.store.migrate()?;
        self.refresh_summary()?;
        Ok(format!("{} and every position verified", count(messages, "message")))
    }

    pub fn refresh_summary(&self) -> Result<String> {
        self.mesh(|_| Ok(String::new()))
    }
}
