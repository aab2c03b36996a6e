//! `clean`.

use anyhow::Result;
use clap::Args;
use reconcilers::manifest::desired::{Desired, Goal};
use reconcilers::plan::action::Action;
use reconcilers::text::count;

use crate::adapters::manifest;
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
}

pub fn run(global: &Global, Arguments { caches }: &Arguments) -> Result<Exit> {
    let site = Site::here()?;
    let mut facts = observe::cheap_facts(&site)?;
    let declared = manifest::desired_if_any(global.manifest.as_deref(), &facts.repository.primary)?;
    let desired = declared.map_or_else(|| site.policy().map(Desired::from), Ok)?;
    let planner =
        Planner::new(&site, Desired { goal: Goal::Clean { only_caches: *caches }, ..desired });
    let plan = planner.plan(&mut facts, None);
    terminal::print(&render::plan::plan(&plan));
    if plan.actions.is_empty() {
        terminal::remark("`clean` takes only workspaces that are merged and archived.\n");
        return Ok(if plan.has_drift() { Exit::WorkRemains } else { Exit::Done });
    }
    let shown = PlanFile::new(&planner, &plan, facts.now);
    let Some(consent) = Consent::by_asking(
        &shown,
        &format!("Go ahead with {}?", count(plan.actions.len(), "workspace")),
    )?
    else {
        terminal::remark(
            "Nothing was deleted. A person at a terminal answers `yes` to go ahead.\n",
        );
        return Ok(Exit::WorkRemains);
    };
    // Observe again, since things may have changed while the person was answering.
    let (lock, mut facts) = (apply::lock(&site)?, observe::cheap_facts(&site)?);
    let approved = Approved::saved(planner.plan(&mut facts, None), &shown, Some(consent));
    let report = apply::run(
        &planner,
        &facts,
        &approved,
        &apply::OnTerminal::new(plan.actions.len()),
        Some(lock),
    )?;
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
