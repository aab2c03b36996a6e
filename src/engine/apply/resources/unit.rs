//! Installing, replacing and removing a unit.

use anyhow::Result;
use reconcilers::facts::Scheduler;
use reconcilers::plan::change::ChangeUnit;

use crate::adapters::scheduler;
use crate::engine::apply::Job;
use crate::sys::crash_point;

/// Changes a unit. It is recorded before it is installed and forgotten after it is removed, so that
/// a crash never leaves a unit that hiveform does not know of.
pub fn change_unit(job: &Job, ChangeUnit { name, from, to }: &ChangeUnit) -> Result<String> {
    let _one_at_a_time = job.site.state.lock_schedulers()?;
    let is_left = |old: &Scheduler| to.as_ref().is_none_or(|to| to.scheduler != *old);
    if let Some(left) = from.as_ref().map(|from| from.scheduler).filter(is_left) {
        scheduler::uninstall(job.site, left, name)?;
    }
    crash_point("unit:removed");
    job.site.state.record_unit(name, to.as_ref())?;
    crash_point("unit:recorded");
    if let Some(to) = to {
        scheduler::install(job.site, to.scheduler, name, &to.texts)?;
    }
    Ok(String::new())
}
