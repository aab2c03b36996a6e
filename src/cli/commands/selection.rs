//! The flags that choose what `plan` and `apply` cover.

use anyhow::Result;
use clap::Args;
use reconcilers::facts::Facts;
use reconcilers::manifest::nearest;
use reconcilers::plan::address::Address;
use reconcilers::plan::{Pattern, Plan, Scope};
use reconcilers::text::quoted;

use crate::adapters::site::Site;
use crate::cli::Global;
use crate::engine::planner::Planner;
use crate::sys::error::refuse;

// What to plan. As a doc comment, this would replace the help line of each command that has it.
#[derive(Args, Default)]
pub struct Selection {
    /// Only these addresses or branches, and what they depend on; `*` matches anything
    #[arg(long, value_name = "GLOB")]
    target: Vec<String>,
    /// Not these addresses or branches, nor what depends on them
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Fetch the sources, and ask about the pull requests, first
    #[arg(long)]
    pub fetch: bool,
    /// Retry failed checks, landings and teardowns at the same HEAD
    #[arg(long)]
    retry: bool,
}

impl Selection {
    pub fn open<'a>(&self, site: &'a Site, global: &Global) -> Result<(Planner<'a>, Facts)> {
        let (mut planner, facts) = Planner::open(site, global.manifest.as_deref())?;
        planner.desired.retry = self.retry;
        let facts = if self.fetch { planner.catch_up(&facts, || Ok(()))? } else { facts };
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

/// The error for an address that the plan does not have, with the nearest one.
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
