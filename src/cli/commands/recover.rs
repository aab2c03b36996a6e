//! `recover`: a plan of one action, which starts a workspace's agent again.

use std::env;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use reconcilers::facts::agent_state::{Ending, Phase};
use reconcilers::facts::{NextStart, SessionState};
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::{Duty, Interval, State, Way};
use reconcilers::plan::address::Address;
use reconcilers::plan::change::{Change, StartAgent};
use reconcilers::plan::op::Op;
use reconcilers::resources::workspace::Located;
use reconcilers::status::liveness::Verdict;
use reconcilers::text::{inert, quote_last_lines};

use super::named::Named;
use crate::adapters::anti_hall::presence::liveness;
use crate::adapters::commands::AUTOMATION;
use crate::adapters::site::Site;
use crate::adapters::state::Status;
use crate::adapters::{hosts, manifest};
use crate::cli::{Exit, Global, terminal};
use crate::engine::agent::control;
use crate::engine::apply::{self, Approved};
use crate::engine::observe;
use crate::engine::planner::Planner;
use crate::sys::error::refuse;
use crate::sys::lineage::ancestors;
use crate::sys::occupants::Occupants;
use crate::sys::parallel::comes_true;

/// For a `launch` command's agent to appear.
const APPEAR: Duration = Duration::from_secs(15);
/// How long a new agent is watched. One that cannot resume or sign in ends within this time.
const WATCH: Duration = Duration::from_secs(4);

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
    let Located { branch, worktree, ids, .. } = workspace;
    refuse_if_untimely(&site, workspace)?;
    let desired = Desired {
        agent_arguments: arguments.clone(),
        agent_grace: grace.to_std(),
        ..desire(global, &site, workspace)?
    };
    let lock = apply::lock(&site)?;
    let planner = Planner::new(&site, desired);
    let mut facts = observe::cheap_facts(&site)?;
    let plan = planner.plan(&mut facts, None);
    let Some(Change::StartAgent(start)) = plan.actions.first().map(|it| it.change.clone()) else {
        let obstacle = plan.obstacle_at(&Address::Agent(branch.clone())).or(plan.findings.first());
        let (cause, hint) = obstacle
            .map_or(("it is to have no agent now", "hiveform plan"), |it| (&it.message, &it.hint));
        return Err(refuse(format!("`{branch}`: {cause}"), hint));
    };
    if ancestors(std::process::id()).any(|pid| Some(pid) == start.stranger) {
        return Err(under_the_agent(workspace));
    }
    let progress = apply::OnTerminal::new(1);
    let report = apply::run(&planner, &facts, &Approved::plan(plan), &progress, Some(lock))?;
    let outcome = &report.outcomes[0];
    let failure = match start.launch {
        _ if outcome.status != Status::Done => Some(outcome.detail.clone()),
        Some(Way::Method(_)) => None,
        _ => watch(&site, &start)?,
    };
    if let Some(failure) = failure {
        // The extra arguments may grant permissions, which a later `start` must not inherit.
        site.state.update(branch, &worktree.path, |it| it.session.next = NextStart::default())?;
        bail!("its agent did not start: {failure}");
    }
    ids.iter().try_for_each(|id| liveness::set_verdict(&site.store, id, &Verdict::default()))?;
    terminal::print(&format!("Started the agent of {} ({}).\n", inert(branch), outcome.detail));
    Ok(Exit::Done)
}

fn refuse_if_untimely(site: &Site, workspace: &Located) -> Result<()> {
    let branch = &workspace.branch;
    let record = site.state.record(branch)?.unwrap_or_default();
    if let Some(agent) = &record.session.id {
        ensure!(!control::is_under(&site.state.agent_folder(agent))?, under_the_agent(workspace));
    }
    if !record.session.is_managed && site.state.try_lock_workspace(branch)?.is_none() {
        let cause = format!("`{branch}` is busy with a setup, check, land or recovery");
        return Err(refuse(cause, "try again when that has ended"));
    }
    let hint = "finish its create with `hiveform apply --confirm`";
    ensure!(record.life.creating.is_none(), refuse(format!("`{branch}` is not set up yet"), hint));
    Ok(())
}

fn under_the_agent(workspace: &Located) -> anyhow::Error {
    let cause = format!("this command runs under the agent of `{}`", workspace.branch);
    refuse(cause, "run it from the Primary")
}

/// The recorded policy takes precedence. The manifest gives only the provider, the prompt and the host.
fn desire(global: &Global, site: &Site, workspace: &Located) -> Result<Desired> {
    let mut policy = site.state.whole_policy()?.unwrap_or_default();
    let holds_prompts = [Duty::Create, Duty::Agents].iter().any(|it| policy.duties().contains(it));
    let written = if holds_prompts {
        policy.clone()
    } else {
        let primary = site.project.repository()?.primary;
        manifest::desired_if_any(site, global.manifest.as_deref(), &primary)?
            .unwrap_or_default()
            .policy
    };
    let recorded = policy.workspaces.get(&workspace.branch).cloned();
    let mut own = recorded.unwrap_or_else(|| policy.declare(State::Active));
    own.agent = workspace.agent.clone().unwrap_or(own.agent);
    let declared = written.workspaces.get(&workspace.branch);
    own.prompt = declared.and_then(|it| it.prompt.clone());
    own.rules.host = match declared.filter(|it| it.agent == own.agent) {
        Some(declared) => declared.rules.host,
        None => site.state.record(&workspace.branch)?.and_then(|it| it.session.host),
    };
    policy.project.provider = written.project.provider;
    Ok(policy.one_off(Op::Start, workspace.branch.clone(), own))
}

/// How an agent that nothing will restart has failed in its first moments, if it has.
fn watch(site: &Site, start: &StartAgent) -> Result<Option<String>> {
    let session = || anyhow::Ok(site.state.record(&start.branch)?.unwrap_or_default().session);
    let Some(agent) = session()?.id else { return Ok(None) };
    let folder = site.state.agent_folder(&agent);
    let own_state = || {
        anyhow::Ok(Some(folder.published()?.state).filter(|it| it.turn == start.call.tries.turn))
    };
    // A launcher need not call `hiveform start`.
    let runs_by_itself = || anyhow::Ok(Occupants::scan()?.include(&start.path, start.agent.name()));
    if !comes_true(APPEAR, || Ok(own_state()?.is_some() || runs_by_itself()?))? {
        return Ok(Some("no agent appeared".into()));
    }
    let has_ended = comes_true(WATCH, || match own_state()? {
        Some(state) => Ok(state.phase == Phase::Exited),
        None => Ok(!runs_by_itself()?),
    })?;
    let at_once = || Some("the agent ended at once".to_owned());
    let Some(state) = own_state()?.filter(|_| has_ended) else {
        return Ok(at_once().filter(|_| has_ended));
    };
    let has_terminal = start.launch.is_some() && hosts::abilities(&start.command()).converses;
    Ok(match (&state.ending, session()?.state) {
        (_, SessionState::Failed(cause)) => Some(cause),
        (Ending::Finished, _) => at_once().filter(|_| has_terminal && !state.has_answered),
        (ending, _) => Some(format!(
            "{ending}{}",
            state.last_words.as_deref().map(quote_last_lines).unwrap_or_default()
        )),
    })
}
