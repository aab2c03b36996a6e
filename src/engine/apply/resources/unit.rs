//! Installing, replacing and removing a unit.

use anyhow::Result;
use reconcilers::facts::Scheduler;
use reconcilers::plan::change::ChangeUnit;

use crate::adapters::scheduler;
use crate::engine::apply::Job;
use crate::sys::crash_point;

impl Job<'_> {
    /// The record names a scheduler for as long as anything of the unit may be in it.
    pub fn change_unit(&self, ChangeUnit { name, from, to }: &ChangeUnit) -> Result<String> {
        let _one_at_a_time = self.site.state.lock_schedulers()?;
        let is_left = |old: &Scheduler| to.as_ref().is_none_or(|to| to.scheduler != *old);
        if let Some(left) = from.as_ref().map(|from| from.scheduler).filter(is_left) {
            scheduler::uninstall(self.site, left, name)?;
        }
        crash_point("unit:removed");
        self.site.state.record_unit(name, to.as_ref())?;
        crash_point("unit:recorded");
        if let Some(to) = to {
            scheduler::install(self.site, to.scheduler, name, &to.texts)?;
        }
        Ok(String::new())
    }
}
