//! `doctor`.

use anyhow::Result;
use clap::Args;

use crate::adapters::site::Site;
use crate::cli::{Exit, Global, render, terminal};
use crate::engine::doctor;

#[derive(Args)]
pub struct Arguments {
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<Exit> {
    let checkup = doctor::examine(&Site::here()?, global.manifest.as_deref());
    if arguments.json {
        terminal::print_json(&checkup)?;
    } else {
        terminal::print(&render::doctor::checkup(&checkup));
    }
    Ok(if checkup.problems() == 0 { Exit::Done } else { Exit::WorkRemains })
}
