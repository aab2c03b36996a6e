//! Changing a workspace that exists.

use anyhow::Result;
use reconcilers::plan::change::Update;

use crate::engine::apply::Job;
use crate::sys::crash_point;

impl Job<'_> {
    pub fn update(&self, update: &Update) -> Result<String> {
        self.provider(update.builder.is_some())?.update(self, update)?;
        crash_point("update:provided");
        if let Some(title) = &update.title {
            let ids = self.registered(&update.ids, &update.path)?;
            self.executor.mesh.write(|mesh| {
                ids.iter().try_for_each(|id| mesh.set_title(id, title.to.as_deref()))
            })?;
        }
        Ok(String::new())
    }
}
