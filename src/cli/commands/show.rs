//! Showing a plan, with the command that would apply it.

use std::path::Path;

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::plan::Plan;
use reconcilers::text::quoted;

use crate::cli::{Global, render, suggest, terminal};
use crate::engine::plan_file::PlanFile;
use crate::engine::planner::Planner;

/// How to say again what was asked for.
pub struct Commands<'a> {
    pub global: &'a Global,
    /// The subcommand that takes `--confirm`.
    pub confirm: &'a str,
    /// The subcommand that takes `--out`.
    pub save: &'a str,
    pub arguments: String,
}

impl Commands<'_> {
    /// Suggests the command that would apply the plan.
    pub fn offer(&self, plan: &Plan) {
        let command = |verb, flag| self.global.command(&format!("{verb}{} {flag}", self.arguments));
        if plan.actions.iter().any(|action| !action.change.is_destructive()) {
            suggest("To apply it", &command(self.confirm, "--confirm"));
        }
        if plan.actions.iter().any(|action| action.change.is_destructive()) {
            suggest(
                "Destructive actions need a saved plan",
                &command(self.save, "--out plan.json"),
            );
        }
    }

    pub fn offer_saved(&self, saved: &PlanFile, path: &Path) {
        let destructive = saved.actions.iter().filter(|action| action.destructive);
        let addresses: Vec<_> = destructive.map(|action| action.address.to_string()).collect();
        let values = if addresses.iter().any(|address| address.contains(',')) {
            addresses
        } else {
            vec![addresses.join(",")]
        };
        let ids: String = values
            .iter()
            .filter(|value| !value.is_empty())
            .map(|v| format!(" --confirm-ids {}", quoted(v)))
            .collect();
        let purpose =
            if ids.is_empty() { "To apply it" } else { "To apply all of it, within 15 minutes" };
        if !saved.actions.is_empty() {
            let command =
                self.global.command(&format!("apply {} --confirm{ids}", quoted(path.display())));
            terminal::print(&format!("{purpose}: {}\n", terminal::paint(terminal::CYAN, command)));
        }
    }
}

pub fn show(
    planner: &Planner,
    plan: &Plan,
    facts: &Facts,
    json: bool,
    out: Option<&Path>,
    commands: &Commands,
) -> Result<()> {
    let mut file = (json || out.is_some()).then(|| PlanFile::new(planner, plan, facts.now));
    if let (Some(file), Some(out)) = (&mut file, out) {
        file.save(planner.site, out)?;
    }
    match (file, out) {
        (Some(file), _) if json => terminal::print_data(&file.to_json()),
        (Some(file), Some(out)) => {
            terminal::print(&render::plan::plan(plan));
            commands.offer_saved(&file, out);
        }
        _ => {
            terminal::print(&render::plan::plan(plan));
            commands.offer(plan);
        }
    }
    Ok(())
}
