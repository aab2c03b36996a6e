//! `drift` and `watch`: the commands that keep an eye on a project.

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::adapters::site::Site;
use crate::cli::{Exit, Global, render, terminal};
use crate::engine::drift::{self, Report};
use crate::sys::error::refuse;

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
        Format::Html => terminal::print_data(&render::drift::html(&reports)?),
        Format::Prometheus => terminal::print_data(&render::drift::prometheus(&reports)),
    }
    Ok(if reports.iter().all(|it| it.items.is_empty()) { Exit::Done } else { Exit::WorkRemains })
}

pub fn watch(global: &Global) -> Result<Exit> {
    crate::cli::commands::watch::run(global.manifest.as_deref()).map(|()| Exit::Done)
}
