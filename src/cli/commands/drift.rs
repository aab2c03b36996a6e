//! `drift` and `watch`: the commands that keep an eye on a project.

use std::io::{IsTerminal, Write, stdout};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use jiff::{SignedDuration, Timestamp};

use crate::adapters::site::Site;
use crate::cli::terminal::{self, DIM, paint};
use crate::cli::{Exit, Global, events, render};
use crate::engine::drift::{self, Report};
use crate::engine::planner::Planner;
use crate::engine::report::{TaskReport, report};
use crate::sys::error::refuse;

#[derive(Args)]
pub struct Arguments {
    /// How to write the report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Show the supervisor's last saved report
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
        drift::of_every_project(last)?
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
        Format::Html => terminal::print_data(&render::drift::html(
            &reports,
            &Vec::from_iter(reports.iter().map(tasks_of)),
        )?),
        Format::Prometheus => terminal::print_data(&render::drift::prometheus(&reports)),
    }
    Ok(if reports.iter().all(|it| it.items.is_empty()) { Exit::Done } else { Exit::WorkRemains })
}

/// Runs until it is interrupted or its reader goes away.
pub fn watch(global: &Global) -> Result<Exit> {
    let manifest = global.manifest.as_deref();
    let mut shown = String::new();
    events::follow(manifest, || {
        let text = plan_text(manifest).unwrap_or_else(|error| render::error::error(&error));
        let is_read = text == shown || show(&text);
        shown = text;
        // Time alone changes a plan, as when a workspace has been idle long enough.
        is_read.then_some(Duration::from_secs(60))
    })?;
    Ok(Exit::Done)
}

fn plan_text(manifest: Option<&Path>) -> Result<String> {
    // The site is opened again each time, because it caches settings that may have changed.
    let site = Site::here()?;
    let (planner, mut facts) = Planner::open(&site, manifest)?;
    Ok(render::plan::plan(&planner.plan(&mut facts, None)))
}

/// False once nobody reads.
fn show(text: &str) -> bool {
    if stdout().is_terminal() {
        terminal::print_data("\x1b[H\x1b[2J");
    }
    let heading = paint(DIM, format!("Plan at {:.0}; Ctrl-C stops watching.", Timestamp::now()));
    let mut out = anstream::stdout();
    write!(out, "{heading}\n\n{text}\n").and_then(|()| out.flush()).is_ok()
}

/// The project's tasks. Errors are ignored, since the drift already lists what cannot be read.
fn tasks_of(Report { project, .. }: &Report) -> TaskReport {
    let manifest = Some(&*project.manifest).filter(|it| it.exists());
    Site::containing(&project.primary)
        .and_then(|site| report(&site, manifest, SignedDuration::from_hours(24)))
        .unwrap_or_default()
}
