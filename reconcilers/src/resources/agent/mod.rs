//! The agents that hiveform runs. An open workspace with work to do has one, and no other workspace
//! does.

pub mod change;
mod decide;
pub mod facts;
mod grant;
pub mod session;
mod view;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

pub use grant::role;
pub use view::AgentState;
pub(crate) use view::AgentView;

use super::hooks;
use super::workspace::{self, Presence, Workspace};
use crate::facts::{AgentProcess, Trust, Worktree};
use crate::manifest::{Allowed, Argv, Duty, HookHost, LaunchMethod, State};
use crate::plan::action::{Action, ActionId};
use crate::plan::address::Address;
use crate::plan::change::{Call, Change, Grant, StartAgent, StopAgent};
use crate::plan::code::Code;
use crate::plan::explanation::Labelled;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::plan::{Decision, Plan};
use crate::text::{Description, roughly};

/// Runs after the workspaces, so that a new one gets its agent in the same plan.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let has_own = world
        .facts
        .ledger
        .iter()
        .flatten()
        .any(|(_, it)| it.session.process().is_some_and(|it| it.launch.is_some()));
    if !has_own
        && world.launch().is_none()
        && ![Duty::Land, Duty::Agents].iter().any(|it| world.policy.duties().contains(it))
    {
        return;
    }
    let workspaces = match world.focus {
        Some(Address::Agent(branch)) => vec![Workspace::new(world, branch)],
        Some(_) => return,
        None => Workspace::all(world),
    };
    let creates =
        HashMap::<_, _>::from_iter(plan.actions.iter().filter_map(|action| match &action.change {
            Change::Create(create) if create.is_managed => {
                Some((create.branch.clone(), (action.id(), create.path.clone())))
            }
            _ => None,
        }));
    let (mut limits, mut is_mending) = (BTreeMap::new(), HashSet::new());
    for workspace in &workspaces {
        if let Some((create, path)) = creates.get(workspace.branch) {
            stop_before(workspace, create, plan);
            start_after(workspace, create, path, plan);
            continue;
        }
        let agent = match wanted(workspace) {
            Ok(worktree) => AgentView::of(workspace, worktree, false),
            Err(reason) => {
                plan.take(stop_if_running(workspace, reason));
                continue;
            }
        };
        let Ok(agent) = agent.map_err(|unknown| plan.find(unknown)) else { continue };
        if !workspace.has_managed_agent() {
            plan.take(agent.is_not_asking().map(|()| None));
            continue;
        }
        let decision = agent.decide();
        if let Some((host, end)) =
            agent.host().zip(agent.limited_until()).filter(|(_, end)| *end > world.facts.now)
        {
            limits
                .entry(host)
                .and_modify(|latest: &mut Timestamp| *latest = end.max(*latest))
                .or_insert(end);
        }
        is_mending.extend(is_going(&agent, &decision).then(|| workspace.address()));
        plan.has_agents |= agent.is_there();
        plan.take(decision);
    }
    hold_back(&limits, plan);
    // A problem that the agent is about to fix is normal progress, so it is not reported as drift.
    for finding in plan
        .findings
        .iter_mut()
        .filter(|it| is_mending.contains(&it.address) && workspace::is_chore(it.code))
    {
        finding.kind = Kind::Waiting;
    }
}

/// Whether the agent is working, or will be without a person's help.
pub(crate) fn is_going(agent: &AgentView, decision: &Decision) -> bool {
    match decision {
        Ok(Some(action)) => action.change.op() != Op::Stop,
        Ok(None) => agent.is_busy() || agent.is_there() && agent.host().is_none() && !agent.is_done,
        Err(finding) => {
            finding.kind == Kind::Waiting || finding.code == Code::Question && agent.is_busy()
        }
    }
}

/// The worktree in which it should have an agent, or the reason why it should have none.
pub(crate) fn wanted<'a>(workspace: &Workspace<'a>) -> Result<&'a Worktree, Option<&'static str>> {
    match (workspace.presence, workspace.state()) {
        (Presence::Unknown, _) => Err(None),
        (Presence::Archived(..), _) | (_, Some(State::Archived | State::Absent)) => {
            Err(Some("its workspace is retired"))
        }
        _ if workspace.is_paused() => Err(Some("its workspace is paused")),
        // A move or a rename comes first.
        _ if workspace.is_moving() => Err(None),
        (Presence::Open(worktree), _) if !worktree.gone => {
            if workspace.is_half_created() {
                Err(None)
            } else {
                Ok(worktree)
            }
        }
        _ => Err(Some("its worktree is gone")),
    }
}

fn stop_if_running(workspace: &Workspace, reason: Option<&str>) -> Decision {
    let process = workspace
        .record
        .and_then(|record| record.session.process())
        .filter(|it| it.launch.is_some());
    let Some((process, reason)) = process.zip(reason) else { return Ok(None) };
    let path = workspace.record.map(|record| record.path.clone()).unwrap_or_default();
    let runs = workspace.known(
        "whether its agent runs",
        workspace.world.costly.processes.ask((process.clone(), path)),
    )?;
    Ok(runs.then(|| stop(workspace, process, reason)))
}

fn stop(workspace: &Workspace, process: &AgentProcess, reason: &str) -> Action {
    let (branch, path) = (
        workspace.branch.clone(),
        workspace.record.map(|record| record.path.clone()).unwrap_or_default(),
    );
    let agent =
        workspace.worktree().and_then(|worktree| AgentView::of(workspace, worktree, false).ok());
    let worked_seconds = agent.map_or(0, |agent| agent.worked().as_secs());
    let change = Change::StopAgent(StopAgent {
        branch: branch.clone(),
        path,
        process: process.clone(),
        worked_seconds,
    });
    Action::new(Address::Agent(branch), change, reason, String::new())
}

/// A create forgets the agent of a worktree that was removed, so that agent is stopped first.
fn stop_before(workspace: &Workspace, create: &ActionId, plan: &mut Plan) {
    let stop = stop_if_running(workspace, wanted(workspace).err().flatten());
    if let Ok(Some(stop)) = &stop {
        let creates = plan.actions.iter_mut().filter(|action| action.id() == *create);
        creates.for_each(|create| create.after.push(stop.id()));
    }
    plan.take(stop);
}

/// Plans the agent's start after the create. If the agent could not start, the create is held back
/// too, so that no workspace is left without its agent.
fn start_after(workspace: &Workspace, create: &ActionId, path: &Path, plan: &mut Plan) {
    let Some(declared) = workspace.declared else { return };
    let has_task = declared.prompt.is_some() || HookHost::running(&declared.agent).is_none();
    match start(workspace, &declared.agent, path) {
        Ok(start) if has_task || start.launch == LaunchMethod::Tmux => {
            plan.actions
                .push(start.into_action("it has work to do".into()).after([create.clone()]));
        }
        Ok(_) => {}
        Err(finding) => {
            plan.actions.retain(|action| action.id() != *create);
            plan.find(Finding { address: workspace.address(), ..finding });
        }
    }
}

/// The first start of an agent, or a finding if something on this machine prevents it.
fn start(workspace: &Workspace, agent: &Argv, path: &Path) -> Result<StartAgent, Finding> {
    let (world, host) = (workspace.world, HookHost::running(agent));
    let (policy, launch) = (world.policy, world.launch().unwrap_or_default());
    let blocked = |code, message, hint| {
        Finding::new(Address::Agent(workspace.branch.clone()), Kind::Blocked, code, message, hint)
    };
    let programs =
        [agent.program()].into_iter().chain((launch == LaunchMethod::Tmux).then_some("tmux"));
    for program in programs.filter(|it| it.starts_with('/') || !it.contains('/')) {
        if workspace
            .known("where its agent is", world.costly.programs.ask((program.into(), None)))?
            .is_none()
        {
            return Err(blocked(
                Code::NoProgram,
                format!("its agent needs `{program}`, which is not on PATH"),
                "install it, and apply again".into(),
            ));
        }
    }
    if let Some(host) = host {
        let mut trust =
            *workspace.known("whether its host trusts it", world.costly.trust.ask(host))?;
        // Hooks that this plan is about to install have not been reviewed either.
        if host == HookHost::Codex && trust == Trust::Given && hooks::need_trust(world, host) {
            trust = Trust::NotItsHooks;
        }
        if let Some((message, hint)) = trust.lacking(host, launch, &world.facts.repository.primary)
        {
            return Err(blocked(Code::Untrusted, message, hint));
        }
    }
    let checks = policy
        .gates
        .checks
        .values()
        .map(|check| Ok(Allowed::starting(workspace.expand(check, path, None)?.words())));
    let rules = workspace.declared.map_or(&policy.rules, |declared| &declared.rules);
    let own =
        checks.chain(rules.allow.iter().cloned().map(Ok)).collect::<Result<Vec<_>, Finding>>()?;
    Ok(StartAgent {
        branch: workspace.branch.clone(),
        path: path.to_owned(),
        agent: agent.clone(),
        launch,
        grant: host.map(|_| {
            Grant::new(
                &own,
                launch == LaunchMethod::Headless || policy.duties().contains(&Duty::Agents),
            )
        }),
        env_file: policy.setup.env_file.clone(),
        is_wake: false,
        replaces: None,
        resume: None,
        task: workspace.declared.and_then(|declared| declared.prompt.clone()),
        role: role(&workspace.gates(None), "`hiveform inbox read-primary --ack-after-print`"),
        call: Call::default(),
    })
}

impl StartAgent {
    fn into_action(self, reason: String) -> Action {
        let diff = Description::default()
            .with("agent", format!("{} ({})", self.agent, self.launch))
            .with_some("resumes", self.resume.as_ref())
            .with_some(
                "may",
                self.grant.as_ref().map(|it| it.describe(HookHost::running(&self.agent))),
            )
            .with_some("env", self.env_file.as_ref());
        Action::new(
            Address::Agent(self.branch.clone()),
            Change::StartAgent(Box::new(self)),
            reason,
            diff.added(),
        )
    }
}

/// While a host is at its provider's limit, none of its agents is started or woken.
fn hold_back(limits: &BTreeMap<HookHost, Timestamp>, plan: &mut Plan) {
    let limit = |action: &Action| match &action.change {
        Change::StartAgent(start) => limits.get_key_value(&HookHost::running(&start.agent)?),
        Change::WakeAgent(wake) => limits.get_key_value(&HookHost::running(&wake.agent)?),
        _ => None,
    };
    for action in Vec::from_iter(plan.actions.extract_if(.., |action| limit(action).is_some())) {
        let Some((host, end)) = limit(&action) else { continue };
        let message = format!("for the provider's limit on `{host}` to end, at {end:.0}");
        plan.find(
            Finding::new(
                action.address,
                Kind::Waiting,
                Code::Limited,
                message,
                "hiveform goes on by itself then",
            )
            .until(*end, SignedDuration::ZERO),
        );
    }
}

pub(crate) fn explain(workspace: &Workspace) -> Labelled {
    let Some(Ok(agent)) =
        workspace.worktree().map(|worktree| AgentView::of(workspace, worktree, true))
    else {
        return Vec::new();
    };
    let known = [
        ("state", Some(agent.state().to_string())),
        ("command", Some(agent.command.to_string())),
        (
            "process",
            agent.session.process().filter(|_| agent.seen.is_running).map(|it| it.pid.to_string()),
        ),
        ("conversation", agent.seen.conversation.clone()),
        ("worked", Some(roughly(agent.worked()))),
        ("tokens", agent.tokens().map(|tokens| tokens.to_string())),
        ("restarts", Some(agent.session.restarts_at(agent.worktree.head.as_ref()).to_string())),
    ];
    known.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}
