//! The morning's page: what needs a person, and what became of each task. Nothing here writes.

use std::path::Path;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reconcilers::report::story::{Story, stories};
use reconcilers::report::table::{Need, Rows, Status};
use schemars::JsonSchema;
use serde::Serialize;

use super::status::Look;
use crate::adapters::site::Site;
use crate::sys::redact::redact;

/// What `hiveform report --format json` prints.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(title = "hiveform report")]
pub struct TaskReport {
    /// The version of this format.
    pub format: u32,
    /// The name of the project's folder.
    pub project: String,
    /// Tasks that ended before this time are left out.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// What only a person can settle. The `address` of a task's need is its branch.
    pub needs_you: Vec<Need>,
    /// The actions that only `hiveform apply` will take.
    pub to_apply: Vec<String>,
    /// Those that have ended, oldest first, and then the open ones.
    pub tasks: Vec<Story>,
    #[serde(skip)]
    pub status: Status,
}

/// Covers every open task, and those that ended within the last `period`.
pub fn report(site: &Site, manifest: Option<&Path>, period: SignedDuration) -> Result<TaskReport> {
    let mut look = Look::open(site, manifest)?;
    let status = look.status(Rows::Unmarked);
    let Look { planner, mut facts, .. } = look;
    let since = facts.now.checked_sub(period).unwrap_or(Timestamp::MIN);
    // A ledger that cannot be read is among the needs.
    let on_record = site.state.ended_since(since).unwrap_or_default();
    let mut tasks = planner.settle(&mut facts, |facts| {
        stories(&planner.desired, facts, &status.workspaces, &on_record, since)
    });
    // The manifest's own text has not been masked on its way here.
    tasks.iter_mut().flat_map(|it| &mut it.title).for_each(|title| *title = redact(title));
    Ok(TaskReport {
        format: 1,
        project: facts.repository.name,
        since,
        needs_you: status.needs().collect(),
        to_apply: status.to_apply.clone(),
        tasks,
        status,
    })
}
