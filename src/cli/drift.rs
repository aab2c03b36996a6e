//! `drift`, `watch` and `supervise`: the commands that keep an eye on a project.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use reconcilers::names::RepoKey;

use super::{Exit, Global};
use crate::drift::{self, Item, Report, Sighting, Subject};
use crate::error::refuse;
use crate::site::{self, Site};
use crate::state::State;
use crate::sys::parallel;
use crate::{render, supervisor, terminal};

#[derive(Args)]
pub struct Arguments {
    /// How to write the report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Show the timer's last report in place of looking now
    #[arg(long)]
    last: bool,
    /// Cover every project of yours on this machine
    #[arg(long, conflicts_with = "manifest")]
    all: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Html,
    Prometheus,
}

pub fn run(global: &Global, &Arguments { format, last, all }: &Arguments) -> Result<Exit> {
    let reports = if all {
        let projects = State::all(&site::home()?)?;
        let reports = parallel::map(&projects, |(key, state)| elsewhere(key, state, last));
        reports.into_iter().flatten().collect()
    } else if last {
        vec![Report::last(&Site::here()?.state)?.ok_or_else(|| {
            let hint = "declare `[units.supervisor]` and apply it, or leave out --last";
            refuse("no sweep has left a report for this project", hint)
        })?]
    } else {
        vec![Report::live(&Site::here()?, global.manifest.as_deref())]
    };

    match format {
        Format::Text => terminal::print(&render::drift::text(&reports)),
        Format::Json if all => terminal::print_json(&reports)?,
        Format::Json => terminal::print_json(&reports[0])?,
        Format::Markdown => terminal::print_data(&render::drift::markdown(&reports)),
        Format::Html => terminal::print_data(&render::drift::html(&reports)?),
        Format::Prometheus => terminal::print_data(&render::drift::prometheus(&reports)),
    }
    Ok(if reports.iter().all(|it| it.items.is_empty()) { Exit::Done } else { Exit::WorkRemains })
}

/// One project of `--all`. One that cannot be read is reported, and does not hide the others.
fn elsewhere(key: &RepoKey, state: &State, last: bool) -> Option<Report> {
    let mut primary = PathBuf::new();
    let mut report = || {
        let place = state.place()?.context("its folder is not recorded")?;
        primary = place.primary;
        if last {
            let report = Report::last(state)?;
            if report.is_none() && drift::supervisor(state).is_some() {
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
        Some(Report::new(Sighting::blind(Subject::new(key, &primary, None), cause), None))
    })
}

pub fn watch(global: &Global) -> Result<Exit> {
    crate::watch::run(global.manifest.as_deref()).map(|()| Exit::Done)
}

pub fn supervise(global: &Global) -> Result<Exit> {
    supervisor::sweep(&Site::here()?, global.manifest.as_deref()).map(|()| Exit::Done)
}
