//! `wake-watch`.

use std::time::Duration;

use anyhow::Result;
use clap::{Args, value_parser};
use reconcilers::names::WorkspaceId;

use crate::agents::mesh::{Mesh, watcher};
use crate::cli::Exit;

#[derive(Args)]
pub struct Arguments {
    /// The mailbox, by id or mesh id; by default the caller's own
    id: Option<WorkspaceId>,
    /// How often to look, in milliseconds
    #[arg(long, value_name = "MS", default_value_t = 2000, value_parser = value_parser!(u64).range(250..=60_000))]
    poll: u64,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    // The mesh has the database open, which a watcher does not need.
    let (id, site) = {
        let mesh = Mesh::here()?;
        (mesh.target(arguments.id.as_ref())?.id, mesh.site)
    };
    watcher::watch(&site, &id, Duration::from_millis(arguments.poll)).map(|()| Exit::Done)
}
