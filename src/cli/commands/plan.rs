//! `plan`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::selection::Selection;
use super::show::{Commands, show};
use crate::adapters::anti_hall::db::database;
use crate::adapters::site::Site;
use crate::cli::{Exit, Global};

#[derive(Args)]
pub struct Arguments {
    /// Save the plan, for `apply FILE`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
    /// Exit with 2 if there is drift
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<Exit> {
    let mut site = Site::here()?;
    let _reader = database::share_reader(&mut site.store);
    let (planner, mut facts) = arguments.selection.open(&site, global)?;
    let plan = arguments.selection.narrow(planner.plan(&mut facts, None))?;
    let commands =
        Commands { global, confirm: "apply", save: "plan", arguments: arguments.selection.flags() };
    show(&planner, &plan, &facts, arguments.json, arguments.out.as_deref(), &commands)?;
    Ok(if arguments.detailed_exitcode && plan.has_drift() { Exit::WorkRemains } else { Exit::Done })
}
