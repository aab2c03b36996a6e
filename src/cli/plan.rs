//! `plan`, and showing a plan for the commands that can go on to apply it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use reconcilers::address::Address;
use reconcilers::facts::Facts;
use reconcilers::manifest::nearest;
use reconcilers::plan::{Pattern, Plan, Scope};
use reconcilers::text::quoted;

use super::{Exit, Global, suggest};
use crate::error::refuse;
use crate::plan_file::PlanFile;
use crate::planner::Planner;
use crate::site::Site;
use crate::{render, terminal};

#[derive(Args)]
pub struct Arguments {
    /// Save the plan, for `apply FILE`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
    /// Exit with 2 if there is drift
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    selection: Selection,
}

// What to plan. As a doc comment, this would replace the help line of each command that has it.
#[derive(Args, Default)]
pub struct Selection {
    /// Only these addresses or branches, and what they depend on; `*` matches anything
    #[arg(long, value_name = "GLOB")]
    target: Vec<String>,
    /// Not these addresses or branches, nor what depends on them
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Fetch the sources from the remote first
    #[arg(long)]
    pub fetch: bool,
    /// Run failed checks and lands again, although HEAD has not moved
    #[arg(long)]
    retry: bool,
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<Exit> {
    let site = Site::here()?;
    let (planner, mut facts) = arguments.selection.open(&site, global)?;
    let plan = arguments.selection.narrow(planner.plan(&mut facts, None))?;
    let commands =
        Commands { global, confirm: "apply", save: "plan", arguments: arguments.selection.flags() };
    show(&planner, &plan, &facts, arguments.json, arguments.out.as_deref(), &commands)?;
    Ok(if arguments.detailed_exitcode && plan.has_drift() { Exit::WorkRemains } else { Exit::Done })
}

impl Selection {
    pub fn open<'a>(&self, site: &'a Site, global: &Global) -> Result<(Planner<'a>, Facts)> {
        let (mut planner, facts) = Planner::open(site, global.manifest.as_deref())?;
        planner.desired.retry = self.retry;
        let facts = if self.fetch { planner.fetch(facts)? } else { facts };
        Ok((planner, facts))
    }

    /// A pattern that matches nothing is a typing mistake, and a mistaken `--exclude` is dangerous.
    pub fn narrow(&self, plan: Plan) -> Result<Plan> {
        let scope = self.scope();
        for pattern in scope.targets.iter().chain(&scope.excludes) {
            if !plan.addresses().iter().any(|address| pattern.matches(address)) {
                return Err(no_such_address(&pattern.to_string(), &plan));
            }
        }
        Ok(plan.narrowed(&scope))
    }

    pub fn scope(&self) -> Scope {
        let patterns = |globs: &[String]| globs.iter().map(|glob| Pattern::new(glob)).collect();
        Scope { targets: patterns(&self.target), excludes: patterns(&self.exclude) }
    }

    /// The same selection, as flags.
    pub fn flags(&self) -> String {
        let targets = self.target.iter().map(|glob| format!(" --target={}", quoted(glob)));
        let excludes = self.exclude.iter().map(|glob| format!(" --exclude={}", quoted(glob)));
        targets.chain(excludes).chain(self.retry.then(|| " --retry".to_owned())).collect()
    }
}

pub fn no_such_address(typed: &str, plan: &Plan) -> anyhow::Error {
    let addresses = plan.addresses();
    let branches = addresses.iter().filter_map(Address::branch).map(ToString::to_string);
    let names: Vec<_> = addresses.iter().map(ToString::to_string).chain(branches).collect();
    let hint = match nearest(typed, names.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "an address looks like `workspace.feat/api` or `policy`; `hiveform graph` lists the workspaces".into(),
    };
    refuse(format!("nothing in this project is called `{typed}`"), hint)
}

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
