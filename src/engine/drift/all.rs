//! The reports of every project of the user's.

use std::path::PathBuf;

use anyhow::{Context, Result};
use reconcilers::names::RepoKey;

use super::{DriftSnapshot, Item, Report, Subject};
use crate::adapters::site::{self, Site};
use crate::adapters::state::State;
use crate::sys::error::refuse;
use crate::sys::parallel;

/// With `last`, the timers' reports in place of a fresh look.
pub fn of_every_project(last: bool) -> Result<Vec<Report>> {
    let projects = State::all(&site::home()?)?;
    let reports = parallel::map(&projects, |(key, state)| of_project(key, state, last));
    Ok(reports.into_iter().flatten().collect())
}

/// A project that cannot be read is reported, and does not hide the others.
fn of_project(key: &RepoKey, state: &State, last: bool) -> Option<Report> {
    let mut primary = PathBuf::new();
    let mut report = || {
        let place = state.place()?.context("its folder is not recorded")?;
        primary = place.primary;
        if last {
            let report = Report::last(state)?;
            if report.is_none()
                && state.policy().ok().flatten().is_some_and(|it| it.timer().is_some())
            {
                let hint = "run `hiveform supervise` in it, and check the scheduler";
                return Err(refuse("its timer has left no report", hint));
            }
            return Ok(report);
        }
        let site = Site::containing(&primary).ok().filter(|site| site.project.key == *key);
        let site = site.ok_or_else(|| {
            let hint = format!("if it is gone for good, delete {}", state.folder().display());
            refuse(format!("its repository is no longer at {}", primary.display()), hint)
        })?;
        Ok(Some(Report::live(&site, place.manifest.as_deref())))
    };
    report().unwrap_or_else(|error| {
        let cause = Item::unreadable("project", &error);
        Some(Report::new(DriftSnapshot::blind(Subject::new(key, &primary, None), cause), None))
    })
}
