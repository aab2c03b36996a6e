//! `supervise`.

use anyhow::Result;
use clap::Args;

use crate::adapters::site::Site;
use crate::cli::render::{self, column_width};
use crate::cli::{Exit, Global, terminal};
use crate::engine::supervisor;

#[derive(Args)]
pub struct Arguments {
    /// Keep running, and act on each event at once
    #[arg(long)]
    watch: bool,
    /// Like --watch, until every task has landed (exit 0) or the rest need a person (exit 2)
    #[arg(long, conflicts_with = "watch")]
    until_done: bool,
}

pub fn run(global: &Global, Arguments { watch, until_done }: &Arguments) -> Result<Exit> {
    let manifest = global.manifest.as_deref();
    supervisor::take_after_the_shell(&Site::here()?)?;
    if *watch {
        return supervisor::watch(manifest).map(|()| Exit::Done);
    } else if !until_done {
        return supervisor::once(&Site::here()?, manifest).map(|()| Exit::Done);
    }
    let reasons = supervisor::until_done(manifest)?;
    if reasons.is_empty() {
        terminal::print("Every task has landed.\n");
        return Ok(Exit::Done);
    }
    let lines =
        render::plan::findings(&reasons, column_width(reasons.iter().map(|it| &it.address)));
    terminal::print(&format!("Nothing more can land without you.\n\n{lines}"));
    Ok(Exit::WorkRemains)
}
