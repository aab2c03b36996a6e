//! Changing other programs' settings.

use anyhow::{Result, anyhow};
use reconcilers::facts::ConfigFile;
use reconcilers::plan::change::Configure;

use crate::adapters::settings_file;
use crate::engine::apply::Job;
use crate::sys::crash_point;
use crate::sys::files::{Durability, real_path, write_atomic};

pub fn configure(job: &Job, Configure { file, edits }: &Configure) -> Result<String> {
    let path = job.site.config_file(*file, job.executor.primary);
    let _lock =
        (*file == ConfigFile::AntiHall).then(|| job.site.store.lock_settings()).transpose()?;
    let mut document = settings_file::read_to_edit(&path)?;
    for edit in edits {
        edit.make(&mut document).map_err(|cause| anyhow!("in {}, {cause}", path.display()))?;
    }
    let text = serde_json::to_string_pretty(&document)? + "\n";
    crash_point("config:edited");
    write_atomic(&real_path(&path), text, Durability::Synced)?;
    Ok(String::new())
}
