//! `report`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use reconcilers::manifest::Interval;

use crate::adapters::site::Site;
use crate::cli::{Exit, Global, render, terminal};
use crate::engine::report::report;

#[derive(Args)]
pub struct Arguments {
    /// Cover the tasks that ended within this time, such as 12h or 30d
    #[arg(long, value_name = "TIME", default_value = "24h")]
    since: Interval,
    /// How to write it
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

pub fn run(global: &Global, Arguments { since, format }: &Arguments) -> Result<Exit> {
    let report = report(&Site::here()?, global.manifest.as_deref(), since.0)?;
    match format {
        Format::Text => terminal::print(&render::report::text(&report)),
        Format::Markdown => terminal::print_data(&render::report::markdown(&report)),
        Format::Json => terminal::print_json(&report)?,
    }
    Ok(Exit::Done)
}
