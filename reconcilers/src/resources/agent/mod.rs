//! The agents that hiveform runs. An open workspace with work to do has one, and no other workspace
//! does.

pub mod decide;
pub mod judge;
pub mod message;
pub mod next;
mod places;
mod recover;
mod start;
mod view;
pub mod words;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::facts::agent_state::Ending;
use next::Next;
pub(crate) use start::can_run;
pub use view::AgentStatus;
pub(crate) use view::{AgentView, is_over_daily_tokens};
pub use words::role;

use super::task;
use super::workspace::{self, Presence, Workspace};
use crate::facts::{AgentQuestion, Worktree};
use crate::manifest::desired::Goal;
use crate::manifest::{Duty, State};
use crate::plan::action::{Action, ActionId};
use crate::plan::address::Address;
use crate::plan::change::{Change, StopAgent};
use crate::plan::code::Code;
use crate::plan::explanation::Labelled;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::plan::{Decision, Plan};
use crate::text::{clipped, roughly};

/// Runs after the workspaces, so that a new one gets its agent in the same plan.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let is_recovery = matches!(world.desired.goal, Goal::OneOff(Op::Start, _));
    let reports_questions = world.launch().is_some()
        || [Duty::Land, Duty::Agents].iter().any(|it| world.policy.duties().contains(it));
    let has_run_one = world.facts.ledger.iter().flatten().any(|(_, it)| it.session.is_managed);
    if !is_recovery && !reports_questions && !has_run_one {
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
    let amendments =
        HashMap::<_, _>::from_iter(plan.actions.iter().filter_map(|action| match &action.change {
            Change::Update(it) if it.prompt.is_some() => Some((it.branch.clone(), action.id())),
            _ => None,
        }));
    let mut shared = Vec::new();
    let mut is_mending = HashSet::new();
    for workspace in &workspaces {
        if let Some((create, path)) = creates.get(workspace.branch) {
            stop_before(workspace, create, plan);
            start_after(workspace, create, path, plan, &mut shared);
            continue;
        }
        let worktree = match wanted(workspace) {
            Ok(worktree) => worktree,
            Err(reason) => {
                plan.take(stop_if_running(workspace, reason));
                continue;
            }
        };
        let agent = AgentView::of(workspace, worktree, false);
        let Ok(agent) = agent.map_err(|unknown| plan.find(unknown)) else { continue };
        if is_recovery {
            plan.take(recover::decide(&agent, &worktree.path));
        } else if workspace.has_managed_agent() {
            let decision = agent.decide(&worktree.path, &mut shared);
            is_mending.extend(is_going(&agent, &decision).then(|| workspace.address()));
            plan.has_agents |= agent.state.is_there();
            // Until the amendment has run, a start would be given the old prompt.
            let amendment = amendments.get(workspace.branch).cloned();
            plan.take(decision.map(|action| {
                let is_start = action.as_ref()?.change.op() == Op::Start;
                Some(action?.after(amendment.filter(|_| is_start)))
            }));
        } else if agent.state.is_run_by_hiveform() {
            plan.take(stop_if_running(workspace, Some("hiveform is no longer to run agents")));
        } else {
            plan.findings.extend(agent.asking());
        }
    }
    plan.findings.extend(shared);
    if !is_recovery {
        places::admit(world, plan);
    }
    // A problem that the agent is about to fix is normal progress, so it is not reported as drift.
    for finding in plan
        .findings
        .iter_mut()
        .filter(|it| is_mending.contains(&it.address) && workspace::is_chore(it.code))
    {
        finding.kind = Kind::Waiting;
    }
}

impl AgentView<'_> {
    /// The decision as an action or a finding. A finding that agents share goes to `shared`, once.
    pub(crate) fn decide(&self, path: &Path, shared: &mut Vec<Finding>) -> Decision {
        match self.situation().decide(self)? {
            Next::Nothing => Ok(None),
            Next::Start(turn) => {
                let start = start::managed(self, &turn, path)?;
                Ok(Some(start::action(self, &turn, start)))
            }
            Next::Wake(turn) => Ok(start::wake(self, &turn, path)),
            Next::Stop(cause) => {
                Ok(stop(self.workspace, words::stop_reason(self, &cause), cause.ending()))
            }
            Next::Held(hold) => {
                let is_new = |new: &Finding| shared.iter().all(|it| it.address != new.address);
                let finding = words::shared_finding(self.workspace.world, &self.commands, &hold)
                    .filter(is_new);
                shared.extend(finding);
                Err(words::finding(self, &hold))
            }
        }
    }

    /// The finding for a dialog or a question at which it waits.
    pub(crate) fn asking(&self) -> Option<Finding> {
        self.situation().asking().map(|hold| words::finding(self, &hold))
    }
}

/// Whether a finding is, or waits for, one that agents share.
pub(crate) fn is_shared(code: Code) -> bool {
    matches!(code, Code::Login | Code::TokensPerDay)
}

/// Whether the agent is working, or will be without a person's help.
pub(crate) fn is_going(agent: &AgentView, decision: &Decision) -> bool {
    match decision {
        Ok(Some(action)) => action.change.op() != Op::Stop,
        Ok(None) => agent.state.is_busy(),
        Err(finding) if finding.code == Code::Question => agent.state.is_busy(),
        Err(finding) => finding.kind == Kind::Waiting && !is_shared(finding.code),
    }
}

/// The worktree in which it should have an agent, or the reason why it should have none.
pub(crate) fn wanted<'a>(workspace: &Workspace<'a>) -> Result<&'a Worktree, Option<&'static str>> {
    match (workspace.presence, workspace.state()) {
        (Presence::Unknown, _) => Err(None),
        (Presence::Archived(..), _)
        | (_, Some(State::Archived | State::Absent | State::Reverted)) => {
            Err(Some("its workspace is retired"))
        }
        _ if task::is_new_attempt(workspace) == Ok(true) => Err(Some("its task starts afresh")),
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
    let record = workspace.record.filter(|it| it.session.is_managed && it.session.id.is_some());
    let Some((record, reason)) = record.zip(reason) else { return Ok(None) };
    let state = workspace.world.costly.agents.ask(AgentQuestion {
        id: record.session.id.clone(),
        path: record.path.clone(),
        ids: Vec::new(),
        stranger: None,
        observed: None,
    });
    if workspace.known("whether its agent runs", state)?.is_run_by_hiveform() {
        Ok(stop(workspace, reason.into(), Ending::Stopped))
    } else {
        Ok(None)
    }
}

/// None for an agent that never had an owner.
fn stop(workspace: &Workspace, reason: String, ending: Ending) -> Option<Action> {
    let record = workspace.record?;
    let branch = workspace.branch;
    let id = record.session.id.clone()?;
    let change = Change::StopAgent(StopAgent {
        branch: branch.clone(),
        path: record.path.clone(),
        id,
        ending,
    });
    Some(Action::new(Address::Agent(branch.clone()), change, reason, String::new()))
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

/// Plans the agent's start after the create. If this machine cannot run the agent, the create is
/// held back too, so that no workspace is left without its agent.
fn start_after(
    workspace: &Workspace,
    create: &ActionId,
    path: &Path,
    plan: &mut Plan,
    shared: &mut Vec<Finding>,
) {
    let possible = AgentView::before_create(workspace)
        .and_then(|agent| start::is_possible(&agent, 0).map(|()| agent));
    match possible {
        Ok(agent) => {
            let decision = agent.decide(path, shared);
            plan.take(decision.map(|start| start.map(|it| it.after([create.clone()]))));
        }
        Err(finding) => {
            plan.actions.retain(|action| action.id() != *create);
            plan.find(Finding { address: workspace.address(), ..finding });
        }
    }
}

pub(crate) fn explain(workspace: &Workspace) -> Labelled {
    let Some(Ok(agent)) =
        workspace.worktree().map(|worktree| AgentView::of(workspace, worktree, true))
    else {
        return task::explain::explain_agent(workspace);
    };
    let state = &agent.state;
    let situation = agent.situation();
    let current = situation.current();
    let known = [
        ("state", Some(agent.status().to_string())),
        ("command", Some(agent.commands[current].argv.to_string())),
        ("host", Some(agent.host(current).host.to_string())),
        ("process", state.pid.filter(|_| state.is_there()).map(|pid| pid.to_string())),
        ("conversation", state.conversation.clone()),
        ("worked", Some(roughly(situation.worked()))),
        ("tokens", agent.tokens().map(|tokens| tokens.to_string())),
        ("restarts", Some(agent.session.tries.restarts.to_string())),
        ("said", state.last_words.as_ref().map(|words| clipped(words, 2000))),
        ("refused", words::refusals(state.refused, &state.refusals)),
    ];
    known.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}
