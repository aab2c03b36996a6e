//! Bringing the mesh in step with the DevSwarm app, and changing other programs' settings.

use anyhow::{Result, anyhow};
use reconcilers::address::ConfigFile;
use reconcilers::change::{Align, Configure, Enrol};
use reconcilers::facts::Retirement;

use crate::apply::Job;
use crate::config;
use crate::store::UnreadMail;
use crate::sys::crash_point;
use crate::sys::files::{Durability, real_path, write_atomic};

impl Job<'_> {
    pub fn align(&self, align: &Align) -> Result<String> {
        self.mesh(|mesh| {
            align.retire.iter().try_for_each(|id| mesh.archive(id, UnreadMail::Keep))?;
            for Enrol { branch, path, ids, restored_at } in &align.enrol {
                if restored_at.is_some() {
                    let sticks = Retirement { head: restored_at.clone(), complete: true };
                    self.site
                        .state
                        .update(branch, path, |record| record.archived = Some(sticks))?;
                }
                crash_point("align:recorded");
                ids.iter().try_for_each(|id| mesh.register(id, path))?;
            }
            Ok(String::new())
        })
    }

    pub fn configure(&self, Configure { file, edits }: &Configure) -> Result<String> {
        let path = self.site.config_file(*file, self.executor.primary);
        let _lock =
            (*file == ConfigFile::AntiHall).then(|| self.site.store.lock_settings()).transpose()?;
        let mut document = config::read(&path)?;
        for edit in edits {
            edit.make(&mut document).map_err(|cause| anyhow!("in {}, {cause}", path.display()))?;
        }
        let text = serde_json::to_string_pretty(&document)? + "\n";
        crash_point("config:edited");
        write_atomic(&real_path(&path), text, Durability::Synced)?;
        Ok(String::new())
    }
}
