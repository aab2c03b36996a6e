//! `explain`, `graph` and `history`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use reconcilers::facts::{ApplyId, Facts};
use reconcilers::plan::Plan;
use reconcilers::plan::address::Address;

use super::selection::no_such_address;
use super::undo::no_such_apply;
use crate::adapters::site::Site;
use crate::cli::{Exit, Global, render, terminal};
use crate::engine::planner::Planner;

#[derive(Args)]
pub struct ExplainArguments {
    /// Such as `workspace.feat/api` or `policy`; a branch will do
    address: String,
}

pub fn explain(
    global: &Global,
    ExplainArguments { address: typed }: &ExplainArguments,
) -> Result<Exit> {
    let site = Site::here()?;
    let (planner, mut facts) = Planner::open(&site, global.manifest.as_deref())?;
    let plan = planner.plan(&mut facts, None);
    let readings = [typed.parse().ok(), typed.parse().ok().map(Address::Workspace)];
    let is_on_record = |address: &Address| {
        address.concerns().is_some_and(|it| site.state.task(it).is_ok_and(|task| task.is_some()))
    };
    let is_known = |address: &Address| plan.addresses().contains(address) || is_on_record(address);
    let address = readings.into_iter().flatten().find(is_known);
    let address = address.ok_or_else(|| no_such_address(typed, &plan))?;
    Ok(print_explanation(&planner, &mut facts, plan, &address))
}

pub fn print_explanation(
    planner: &Planner,
    facts: &mut Facts,
    mut plan: Plan,
    address: &Address,
) -> Exit {
    let explanation = planner
        .settle(facts, |facts| reconcilers::resources::explain(&planner.desired, facts, address));
    plan.actions.retain(|action| action.address == *address);
    plan.findings.retain(|finding| finding.address == *address || finding.concerns_all());
    terminal::print(&render::explain::explanation(address, &explanation, &plan));
    Exit::Done
}

#[derive(Args)]
pub struct GraphArguments {
    /// The language to write it in
    #[arg(long, default_value = "dot", ignore_case = true)]
    format: GraphFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum GraphFormat {
    Dot,
    Mermaid,
}

pub fn graph(global: &Global, arguments: &GraphArguments) -> Result<Exit> {
    let site = Site::here()?;
    let (planner, mut facts) = Planner::open(&site, global.manifest.as_deref())?;
    let graph = render::graph::graph(&planner.plan(&mut facts, None));
    terminal::print_data(&match arguments.format {
        GraphFormat::Dot => render::graph::dot(&graph),
        GraphFormat::Mermaid => render::graph::mermaid(&graph),
    });
    Ok(Exit::Done)
}

#[derive(Args)]
pub struct HistoryArguments {
    /// Show each action of this apply
    id: Option<u32>,
    /// How many applies to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn history(HistoryArguments { id, limit, json }: &HistoryArguments) -> Result<Exit> {
    let state = Site::here()?.state;

    let applies = match id.map(ApplyId) {
        Some(id) => vec![state.applied(id)?.ok_or_else(|| no_such_apply(Some(id)))?],
        None => state.history(*limit)?,
    };
    match id {
        _ if *json => terminal::print_json(&applies)?,
        Some(_) => terminal::print(&render::history::one(&applies[0])),
        None => terminal::print(&render::history::list(&applies)),
    }
    Ok(Exit::Done)
}
