//! `exec`.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use clap::Args;
use reconcilers::resources::workspace::Located;
use reconcilers::text::{inert, list};

use super::named::Named;
use crate::adapters::commands::Identity;
use crate::adapters::env_file;
use crate::adapters::site::Site;
use crate::cli::render::column_width;
use crate::cli::terminal::{self, CYAN, paint};
use crate::cli::{Exit, Global};
use crate::sys::interrupt::stop_on_interrupt;
use crate::sys::parallel;

#[derive(Args)]
pub struct Arguments {
    /// The workspaces' branches; `*` matches anything
    #[arg(value_name = "BRANCH", required_unless_present = "all")]
    names: Vec<String>,
    /// Run it in every open workspace
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(global: &Global, Arguments { names, all, command }: &Arguments) -> Result<Exit> {
    let site = Site::here()?;
    let mut chosen = Named::several(names, global, &site)?
        .iter()
        .map(|named| named.find(global, &site))
        .collect::<Result<Vec<_>>>()?;
    if *all {
        chosen = Named::all(global, &site)?
            .into_iter()
            .filter(|it| !it.archived && !it.worktree.gone)
            .collect();
    }
    let mut named = HashSet::new();
    chosen.retain(|it| named.insert(it.worktree.path.clone()));
    let primary = &site.project.repository()?.primary;
    let ledger = site.state.ledger()?;
    let variables = env_file::read(&site.home, primary, site.policy()?.setup.env_file.as_deref())?;
    let width = column_width(chosen.iter().map(|it| &it.branch));
    stop_on_interrupt()?;
    let failed = parallel::map_on(
        parallel::cores().max(8),
        &chosen,
        |Located { branch, worktree, source, ids, .. }| {
            let ports = ledger.get(branch).map(|record| record.ports.clone()).unwrap_or_default();
            let identity = Identity {
                branch,
                path: &worktree.path,
                source: source.as_ref(),
                primary,
                id: ids.first(),
                ports,
                variables: variables.clone(),
            };
            let label = paint(CYAN, format!("{:width$} |", branch.as_str()));
            let say = |line: &str| terminal::print(&format!("{label} {}\n", inert(line)));
            let ended = identity.process(&command[0]).args(&command[1..]).each_line(say);
            let failure = ended.map_or_else(
                |error| Some(format!("{error:#}")),
                |it| (!it.success()).then(|| it.to_string()),
            );
            failure.map(|how| format!("{branch} ({how})"))
        },
    );
    let failed = list(failed.into_iter().flatten());
    ensure!(failed.is_empty(), "it failed in {failed}");
    Ok(Exit::Done)
}
