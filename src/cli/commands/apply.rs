//! `apply`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::confirm::{Run, lock};
use super::selection::Selection;
use super::show::Commands;
use super::undo::{undo_commands, undo_of};
use crate::adapters::site::Site;
use crate::cli::{Exit, Global, terminal};
use crate::engine::apply::{Approved, Consent};
use crate::engine::plan_file::PlanFile;
use crate::engine::planner::Planner;
use crate::sys::error::refuse;

#[derive(Args)]
pub struct Arguments {
    /// Run only this saved plan's actions
    #[arg(conflicts_with_all = ["target", "exclude", "retry"])]
    file: Option<PathBuf>,
    /// Run the actions that are not destructive; without it, nothing changes
    #[arg(long)]
    confirm: bool,
    /// Also run the saved plan's destructive actions at these addresses
    #[arg(long, value_name = "A,B")]
    confirm_ids: Vec<String>,
    /// Print the plan and its results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<Exit> {
    let Arguments { file, confirm, confirm_ids, json, selection } = arguments;
    if !confirm_ids.is_empty() && (file.is_none() || !confirm) {
        let hint = format!(
            "run `{}`, read the plan, and run the command that it prints",
            global.command("plan --out plan.json")
        );
        return Err(refuse("--confirm-ids needs a saved plan and --confirm", hint));
    }
    let site = Site::here()?;
    let saved = file.as_ref().map(|file| PlanFile::load(&site, file)).transpose()?;
    let lock = confirm.then(|| lock(&site)).transpose()?;
    let (mut planner, mut facts) = match saved.as_ref().and_then(|saved| saved.undoes) {
        Some(id) => Planner::undoing(&site, global.manifest.as_deref(), undo_of(&site, Some(id))?)?,
        None => selection.open(&site, global)?,
    };
    let commands =
        Commands { global, confirm: "apply", save: "plan", arguments: selection.flags() };
    let (Some(file), Some(saved)) = (file, saved) else {
        let approved = Approved::plan(match lock {
            Some(_) => planner.plan_to_run(&mut facts, |plan| selection.narrow(plan))?,
            None => selection.narrow(planner.plan(&mut facts, None))?,
        });
        return Run { planner, facts, approved, scope: Some(selection.scope()), json: *json }
            .finish(lock, &commands);
    };
    let consent = (!confirm_ids.is_empty())
        .then(|| Consent::from_terminal(&site.state, &saved, confirm_ids))
        .transpose()?;
    planner.desired.retry = saved.retry;
    planner.desired.prune_within = saved.prune_bounds();
    let approved = Approved::saved(planner.plan(&mut facts, None), &saved, consent);
    let commands = saved.undoes.map_or(commands, |id| undo_commands(global, id));
    let run = Run { planner, facts, approved, scope: None, json: *json };
    if lock.is_none() && !json {
        terminal::print(&run.preview());
        commands.offer_saved(&saved, file);
        return Ok(run.exit_unconfirmed());
    }
    run.finish(lock, &commands)
}
