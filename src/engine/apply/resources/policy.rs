//! Recording the policy.

use anyhow::{Context, Result};
use reconcilers::manifest::policy::Policy;
use reconcilers::plan::change::{RecordPolicy, RecordTasks};

use crate::adapters::anti_hall::RequiredGates;
use crate::adapters::anti_hall::registry::members;
use crate::engine::apply::Job;
use crate::sys::crash_point;
use crate::sys::parallel::locked;

pub fn record_tasks(job: &Job, record: &RecordTasks) -> Result<String> {
    let from = job.site.state.whole_policy()?.context("no policy is recorded")?;
    let mut to = from.clone();
    record.apply_to(&mut to);
    record_policy(job, &RecordPolicy { from: Some(from), to: Some(to) })
}

pub fn record_policy(job: &Job, record: &RecordPolicy) -> Result<String> {
    // The summary judges readiness by the recorded gates, which a writer reads when it opens.
    let was_open = {
        let mut writer = locked(&job.executor.mesh.writer);
        job.site.state.record_policy(record.to.as_ref())?;
        writer.take().is_some()
    };
    crash_point("policy:recorded");
    let summarised = |policy: &Option<Policy>| {
        let policy = policy.clone().unwrap_or_else(|| job.site.fallback_policy());
        (policy.held.clone(), RequiredGates::from(policy))
    };
    let has_members =
        || was_open || members::members(&job.site.store).is_ok_and(|members| !members.is_empty());
    if summarised(&record.from) != summarised(&record.to) && has_members() {
        // The policy is recorded whether or not the store can be written.
        let _ = job.mesh(|_| Ok(()));
    }
    Ok(String::new())
}
