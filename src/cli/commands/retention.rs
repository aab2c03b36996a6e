//! `retention status` and `retention restore`.

use anyhow::{Result, anyhow};
use clap::Subcommand;
use reconcilers::facts::{Facts, Unknown};
use reconcilers::manifest::desired::Goal;
use reconcilers::names::Month;
use reconcilers::plan::address::Address;
use reconcilers::resources::retention::{archived_months, prunable};
use serde_json::json;

use super::inspect;
use crate::adapters::site::Site;
use crate::adapters::state::Status;
use crate::cli::{Exit, Global, render, terminal};
use crate::engine::apply::{self, Approved};
use crate::engine::planner::Planner;
use crate::sys::error::refuse;

#[derive(Subcommand)]
pub enum Command {
    /// Show the store's size, what can be pruned, what is protected, and the archive
    Status {
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Put a month's archived bodies back, and keep them for 7 days
    Restore {
        /// The month in which they were sent, in UTC
        #[arg(long, value_name = "YYYY-MM")]
        month: Month,
    },
}

pub fn run(global: &Global, command: Command) -> Result<Exit> {
    let site = Site::here()?;
    match command {
        Command::Status { json } => status(global, &site, json),
        Command::Restore { month } => restore(global, &site, month),
    }
}

fn status(global: &Global, site: &Site, json: bool) -> Result<Exit> {
    let (planner, mut facts) = Planner::open(site, global.manifest.as_deref())?;
    let look = |facts: &Facts| {
        let found = prunable(&planner.desired, facts);
        let archive = archived_months(facts);
        Ok((found?.cloned().unwrap_or_default(), archive?.clone()))
    };
    let (found, archive) =
        planner.settle(&mut facts, look).map_err(|Unknown(cause)| anyhow!(cause))?;
    if !json {
        let plan = planner.plan(&mut facts, Some(&Address::Retention));
        return Ok(inspect::print_explanation(&planner, &mut facts, plan, &Address::Retention));
    }
    let status = json!({
        "rules": planner.desired.policy.retention.map(|retention| retention.rules()),
        "store_bytes": found.size,
        "going": found.going(),
        "kept": found.kept(),
        "partitions": found.partitions,
        "archive_bytes": archive,
    });
    terminal::print_data(&format!("{status:#}\n"));
    Ok(Exit::Done)
}

/// Restores a month without `--confirm`. That is safe, since it only fills rows that have no body.
fn restore(global: &Global, site: &Site, month: Month) -> Result<Exit> {
    apply::refuse_automation("`retention restore`")?;
    let lock = apply::lock(site)?;
    let (mut planner, mut facts) = Planner::open(site, global.manifest.as_deref())?;
    planner.desired.goal = Goal::RestoreMonth(month.clone());
    let mut plan = planner.plan(&mut facts, Some(&Address::Retention));
    plan.actions.retain(|action| action.address == Address::Retention);
    if plan.actions.is_empty() {
        let at_store = || plan.obstacle_at(&Address::Store);
        if let Some(finding) = plan.obstacle_at(&Address::Retention).or_else(at_store) {
            return Err(refuse(&finding.message, &finding.hint));
        }
        terminal::print(&format!("The archive for {month} has no body that the store lacks.\n"));
        return Ok(Exit::Done);
    }
    terminal::print(&render::plan::body(&plan));
    let id = plan.actions[0].id();
    let approved = Approved::plan(plan);
    let report = apply::run(&planner, &facts, &approved, &apply::OnTerminal::new(1), Some(lock))?;
    let outcome = &report.outcomes[0];
    terminal::print(&render::apply::outcomes([(&id, Some(outcome))].into_iter()));
    Ok(if outcome.status == Status::Done { Exit::Done } else { Exit::Failed })
}
