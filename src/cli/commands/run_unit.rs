//! `run-unit`, which a crontab's line calls.

use anyhow::Result;
use clap::Args;
use reconcilers::names::UnitName;

use crate::adapters::scheduler::runner;
use crate::adapters::site::Site;
use crate::cli::Exit;

#[derive(Args)]
pub struct Arguments {
    /// The unit's name in the manifest
    name: UnitName,
    /// What it runs
    program: String,
    /// The program's arguments
    args: Vec<String>,
}

pub fn run(Arguments { name, program, args }: &Arguments) -> Result<Exit> {
    Ok(if runner::run(&Site::here()?, name, program, args)? { Exit::Done } else { Exit::Failed })
}
