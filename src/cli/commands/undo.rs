//! `undo`: an apply whose goal is to take back an earlier one.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use reconcilers::facts::ApplyId;
use reconcilers::plan::Scope;
use reconcilers::planners::undo::Undo;

use super::confirm::{Run, lock};
use super::show::{Commands, show};
use crate::adapters::site::Site;
use crate::cli::{Exit, Global};
use crate::engine::apply::Approved;
use crate::engine::planner::Planner;
use crate::sys::error::refuse;

#[derive(Args)]
pub struct Arguments {
    /// The apply's number in `history` [default: the last that was not an undo]
    id: Option<u32>,
    /// Run the actions that are not destructive; without it, nothing changes
    #[arg(long)]
    confirm: bool,
    /// Save the plan, for `apply FILE`
    #[arg(long, value_name = "FILE", conflicts_with = "confirm")]
    out: Option<PathBuf>,
    /// Print the plan and its results as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<Exit> {
    let site = Site::here()?;
    let lock = arguments.confirm.then(|| lock(&site)).transpose()?;
    let undo = undo_of(&site, arguments.id.map(ApplyId))?;
    let commands = undo_commands(global, undo.apply);
    let (planner, mut facts) = Planner::undoing(&site, global.manifest.as_deref(), undo)?;
    let plan = planner.plan(&mut facts, None);
    if let Some(out) = &arguments.out {
        return show(&planner, &plan, &facts, arguments.json, Some(out), &commands)
            .map(|()| Exit::Done);
    }
    Run {
        planner,
        facts,
        approved: Approved::plan(plan),
        scope: Some(Scope::default()),
        json: arguments.json,
    }
    .finish(lock, &commands)
}

pub fn undo_commands(global: &Global, id: ApplyId) -> Commands<'_> {
    Commands { global, confirm: "undo", save: "undo", arguments: format!(" {id}") }
}

pub fn undo_of(site: &Site, id: Option<ApplyId>) -> Result<Undo> {
    let applied = id.map_or_else(|| site.state.last_to_undo(), |id| site.state.applied(id))?;
    Ok(applied.ok_or_else(|| no_such_apply(id))?.into_undo())
}

pub fn no_such_apply(id: Option<ApplyId>) -> anyhow::Error {
    let which = id.map_or("to undo".to_owned(), |id| id.to_string());
    refuse(format!("there is no apply {which}"), "`hiveform history` lists them")
}
