//! Installing and removing hooks. A file is recorded before it gets entries, and forgotten only
//! after it has lost them, so that a crash never leaves entries that hiveform cannot find.

use anyhow::Result;
use reconcilers::plan::change::{HooksEdit, SetHooks};

use crate::adapters::hosts::{HookDialect, settings};
use crate::engine::apply::Job;
use crate::sys::crash_point;

pub fn set_hooks(job: &Job, SetHooks { host, edits }: &SetHooks) -> Result<String> {
    for HooksEdit { file, to, .. } in edits {
        job.site.state.note_hooks(*host, file, true)?;
        crash_point("hooks:noted");
        settings::set(file, &job.site.project.key, to)?;
        crash_point("hooks:written");
        if to.is_empty() {
            job.site.state.note_hooks(*host, file, false)?;
        }
    }
    let is_new = edits.iter().any(|edit| !edit.to.is_empty() && edit.to != edit.from);
    Ok(if is_new { HookDialect::of(*host).next_step() } else { "" }.into())
}
