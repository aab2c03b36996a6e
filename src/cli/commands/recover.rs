//! `recover`.

use std::env;

use anyhow::{Result, ensure};
use clap::Args;
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::{Duty, Interval, State, Way};
use reconcilers::names::Branch;
use reconcilers::plan::address::Address;
use reconcilers::plan::op::Op;
use reconcilers::plan::world::in_charge;
use reconcilers::text::inert;

use super::named::Named;
use crate::adapters::commands::AUTOMATION;
use crate::adapters::manifest;
use crate::adapters::site::Site;
use crate::adapters::state::Status;
use crate::cli::{Exit, Global, terminal};
use crate::engine::apply::{self, Approved};
use crate::engine::observe;
use crate::engine::planner::Planner;
use crate::engine::recover::Recovery;
use crate::sys::error::refuse;

#[derive(Args)]
pub struct Arguments {
    /// The workspace's id or branch
    id: String,
    /// How long the agent has between SIGTERM and SIGKILL
    #[arg(long, value_name = "TIME", default_value = "5s")]
    grace: Interval,
    /// Extra agent arguments for this start only
    #[arg(last = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
}

pub fn run(global: &Global, Arguments { id, grace, arguments }: &Arguments) -> Result<Exit> {
    let site = Site::here()?;
    if env::var_os(AUTOMATION).is_some() && !site.project.is_primary() {
        let cause = format!("{AUTOMATION} says that this is a child's agent, which recovers none");
        return Err(refuse(cause, "tell the Primary with `hiveform send --to-primary`"));
    }
    let workspace = &Named { name: id.clone() }.open(global, &site)?;
    let facts = observe::cheap_facts(&site)?;
    // The recorded policy takes precedence. The manifest gives only the provider and the prompt.
    let policy = site.state.whole_policy()?.unwrap_or_default();
    let holds_prompts =
        [Duty::Create, Duty::Agents].iter().any(|duty| policy.duties().contains(duty));
    let is_run_by_hiveform = matches!(policy.setup.launch, Some(Way::Method(_)));
    let rules = policy.clone();
    let desired = match policy.standing_desire().filter(|_| holds_prompts) {
        Some(approved) => approved,
        None => manifest::desired_if_any(global.manifest.as_deref(), &facts.repository.primary)?
            .unwrap_or_default(),
    };
    let declared = desired.policy.workspaces.get(&workspace.branch);
    let app = in_charge(&desired, &facts).ok().flatten();
    if is_run_by_hiveform && app.is_none() {
        let mut own = rules
            .workspaces
            .get(&workspace.branch)
            .cloned()
            .unwrap_or_else(|| rules.declare(State::Active));
        own.agent = workspace.agent.clone().unwrap_or(own.agent);
        own.prompt = declared.and_then(|declared| declared.prompt.clone());
        let desired = Desired {
            agent_arguments: arguments.clone(),
            agent_grace: grace.to_std(),
            ..rules.one_off(Op::Start, workspace.branch.clone(), own)
        };
        return as_planned(&site, desired, &workspace.branch);
    }
    let recovery = Recovery {
        site: &site,
        primary: &facts.repository.primary,
        app,
        workspace,
        task: declared.and_then(|declared| Some(&*declared.prompt.as_ref()?.0)),
        grace: grace.to_std(),
        arguments,
    };
    recovery.run().map(|()| Exit::Done)
}

/// An agent that hiveform runs is started again by a plan of that one action.
fn as_planned(site: &Site, desired: Desired, branch: &Branch) -> Result<Exit> {
    let (lock, planner) = (apply::lock(site)?, Planner::new(site, desired));
    let mut facts = observe::cheap_facts(site)?;
    let plan = planner.plan(&mut facts, None);
    if plan.actions.is_empty() {
        let obstacle = plan.obstacle_at(&Address::Agent(branch.clone())).or(plan.findings.first());
        let (cause, hint) = obstacle
            .map_or(("it is to have no agent now", "hiveform plan"), |it| (&it.message, &it.hint));
        return Err(refuse(format!("`{branch}`: {cause}"), hint));
    }
    let report = apply::run(
        &planner,
        &facts,
        &Approved::plan(plan),
        &apply::OnTerminal::new(1),
        Some(lock),
    )?;
    ensure!(
        report.outcomes[0].status == Status::Done,
        "its agent did not start: {}",
        report.outcomes[0].detail
    );
    terminal::print(&format!(
        "Started the agent of {} ({}).\n",
        inert(branch),
        report.outcomes[0].detail
    ));
    Ok(Exit::Done)
}
