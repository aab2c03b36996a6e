//! `clean`.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use reconcilers::manifest::desired::{Cleaning, Desired, Goal};
use reconcilers::names::Branch;
use reconcilers::plan::action::Action;
use reconcilers::plan::change::Change;
use reconcilers::text::count;

use crate::adapters::manifest::{self, ManifestFile, Tables};
use crate::adapters::site::Site;
use crate::adapters::state::Status;
use crate::cli::{Exit, Global, render, terminal};
use crate::engine::apply::{self, Approved, Consent};
use crate::engine::observe;
use crate::engine::plan_file::PlanFile;
use crate::engine::planner::Planner;

#[derive(Args)]
pub struct Arguments {
    /// Delete only their `disposable` paths, and keep the worktrees
    #[arg(long)]
    caches: bool,
    /// Also take their tables out of the manifest, and move their branches to the trash
    #[arg(long, conflicts_with = "caches")]
    forget: bool,
}

pub fn run(global: &Global, Arguments { caches, forget }: &Arguments) -> Result<Exit> {
    let site = Site::here()?;
    let mut facts = observe::cheap_facts(&site)?;
    let declared =
        manifest::desired_if_any(&site, global.manifest.as_deref(), &facts.repository.primary)?;
    let desired = declared.map_or_else(|| site.policy().map(Desired::from), Ok)?;
    let cleaning = match (caches, forget) {
        (true, _) => Cleaning::Caches,
        (_, true) => Cleaning::Everything,
        _ => Cleaning::Worktrees,
    };
    let planner = Planner::new(&site, Desired { goal: Goal::Clean(cleaning), ..desired });
    let plan = planner.plan(&mut facts, None);
    terminal::print(&render::plan::plan(&plan));
    if plan.actions.is_empty() {
        terminal::remark(
            "`clean` takes only archived workspaces that have landed or were dropped.\n",
        );
        return Ok(if plan.has_drift() { Exit::WorkRemains } else { Exit::Done });
    }
    let shown = PlanFile::new(&planner, &plan, facts.now);
    let Some(consent) = Consent::by_asking(
        &shown,
        &format!("Go ahead with {}?", count(plan.actions.len(), "action")),
    )?
    else {
        terminal::remark(
            "Nothing was deleted. A person at a terminal answers `yes` to go ahead.\n",
        );
        return Ok(Exit::WorkRemains);
    };
    // Observe again, since things may have changed while the person was answering.
    let lock = apply::lock(&site)?;
    let mut facts = observe::cheap_facts(&site)?;
    let approved = Approved::saved(planner.plan(&mut facts, None), &shown, Some(consent));
    let report = apply::run(
        &planner,
        &facts,
        &approved,
        &apply::OnTerminal::new(plan.actions.len()),
        Some(lock),
    )?;
    for (action, outcome) in approved.plan.actions.iter().zip(&report.outcomes) {
        if let (Change::Forget(forget), Status::Done) = (&action.change, outcome.status) {
            remove_tables(global, &planner, &facts.repository.primary, &forget.tasks)?;
        }
    }
    let results = Vec::from_iter(
        approved
            .plan
            .actions
            .iter()
            .map(Action::id)
            .zip(report.outcomes)
            .chain(approved.stale.clone()),
    );
    let outcomes = render::apply::outcomes(results.iter().map(|(id, outcome)| (id, Some(outcome))));
    terminal::print(&format!(
        "\n{outcomes}\n{}",
        render::apply::total(report.apply, results.iter().map(|it| it.1.status))
    ));
    Ok(if results.iter().all(|it| it.1.status == Status::Done) { Exit::Done } else { Exit::Failed })
}

/// This comes last, so after a kill the tables are still there and are forgotten again.
fn remove_tables(
    global: &Global,
    planner: &Planner,
    primary: &Path,
    tasks: &[Branch],
) -> Result<()> {
    let site = planner.site;
    let _alone = site.state.lock_manifest()?;
    let Some(now) = manifest::desired_if_any(site, global.manifest.as_deref(), primary)? else {
        return Ok(());
    };
    let file = ManifestFile::read(manifest::locate(global.manifest.as_deref(), primary))?;
    let mut tables = Tables::of(&file)?;
    // A table that was edited meanwhile may ask for a new attempt.
    let is_as_planned = |branch: &&Branch| {
        let table = now.policy.workspaces.get(*branch);
        table.is_some() && table == planner.desired.policy.workspaces.get(*branch)
    };
    tasks.iter().filter(is_as_planned).try_for_each(|branch| tables.remove(branch))?;
    let edited = tables.into_file();
    edited.desired(Some(site))?;
    edited.replace()
}
