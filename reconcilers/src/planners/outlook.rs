//! Whether the declared tasks can still land without a person.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use crate::facts::Facts;
use crate::manifest::desired::Desired;
use crate::names::Branch;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::resources::agent::{self, AgentView};
use crate::resources::task::remaining::{has_arrived, is_task};
use crate::resources::workspace::{self, Workspace};
use crate::text::quoted;

/// Where the tasks stand as a whole.
#[derive(Debug, Clone, PartialEq)]
pub enum Outlook {
    /// Every one has landed.
    Landed,
    /// At least one is on its way.
    Going,
    /// Nothing more can land. There is a reason for each that has not.
    Stuck(Vec<Finding>),
}

/// Judges whether the declared tasks can still land. `plan` is the timer's plan for `facts`, and
/// `will_run` says whether the supervisor is still going to take an action.
pub(crate) fn outlook(
    desired: &Desired,
    facts: &Facts,
    plan: &Plan,
    will_run: impl Fn(&Action) -> bool,
) -> Outlook {
    let world = World::new(desired, facts);
    let mut tasks = Workspace::all(&world);
    tasks.retain(is_task);
    // An open one is the most likely to be on its way, which spares the questions about the rest.
    tasks.sort_by_key(|it| it.worktree().is_none());
    let mut reasons = Vec::new();
    for workspace in &tasks {
        let agent_is_going = agent_is_going(workspace, &will_run);
        if has_arrived(workspace) {
            if agent_is_going == Some(true) {
                return Outlook::Going;
            }
            continue;
        }
        match goes_on(workspace, plan, agent_is_going, &will_run) {
            Ok(()) => return Outlook::Going,
            Err(reason) => reasons.push(reason),
        }
    }
    if reasons.is_empty() {
        return Outlook::Landed;
    }
    let is_shared = |it: &&Finding| {
        matches!(it.address, Address::Base(_) | Address::Host(_))
            || it.kind == Kind::Blocked && agent::is_shared(it.code)
    };
    reasons.extend(plan.findings.iter().filter(is_shared).cloned());
    reasons.sort_by_key(|finding| finding.kind);
    reasons.dedup();
    Outlook::Stuck(reasons)
}

/// The workspaces whose agents have reported them done, at the commit that they are at.
pub fn reported_done(desired: &Desired, facts: &Facts) -> BTreeSet<Branch> {
    let world = World::new(desired, facts);
    let is_done = |it: &&Workspace| {
        it.worktree().is_some_and(|worktree| it.gates(worktree.head.as_ref()).is_done())
    };
    Workspace::all(&world).iter().filter(is_done).map(|it| it.branch.clone()).collect()
}

/// Whether its agent is working, or will be without a person's help. None if hiveform does not run
/// its agent.
fn agent_is_going(workspace: &Workspace, will_run: impl Fn(&Action) -> bool) -> Option<bool> {
    let worktree = agent::wanted(workspace).ok().filter(|_| workspace.has_managed_agent())?;
    let Ok(agent) = AgentView::of(workspace, worktree, false) else { return Some(false) };
    Some(match agent.decide(&worktree.path, &mut Vec::new()) {
        Ok(Some(action)) => will_run(&action),
        decision => agent::is_going(&agent, &decision),
    })
}

fn goes_on(
    workspace: &Workspace,
    plan: &Plan,
    agent_is_going: Option<bool>,
    will_run: impl Fn(&Action) -> bool,
) -> Result<(), Finding> {
    let own = workspace.address();
    let agent = Address::Agent(workspace.branch.clone());
    let undone = |action: &Action| {
        let message =
            format!("its `{}` is still to be done: {}", action.change.op(), action.reason);
        Finding::new(
            action.address.clone(),
            Kind::Blocked,
            Code::Failed,
            message,
            "hiveform apply --confirm",
        )
    };
    let planned = |address: &Address| {
        let mut actions = plan.actions.iter().chain(&plan.left_to_a_person);
        actions.find(|it| it.address == *address && it.change.op() != Op::Update)
    };
    if let Some(action) = planned(&own) {
        return if will_run(action) { Ok(()) } else { Err(undone(action)) };
    }
    let finding = plan.obstacle_at(&own);
    match finding.map(|it| (it.kind, it.code)) {
        Some((
            Kind::Waiting,
            Code::InProgress
            | Code::Limited
            | Code::MaxAgents
            | Code::PullRequestOpen
            | Code::LandUnproven,
        )) => {
            return Ok(());
        }
        Some((_, code))
            if !workspace::is_chore(code)
                && !matches!(code, Code::Unread | Code::PullRequestBlocked) =>
        {
            return finding.cloned().map_or(Ok(()), Err);
        }
        _ => {}
    }
    // The rest is up to its agent.
    let of_agent = plan.obstacle_at(&agent).cloned().or(planned(&agent).map(undone));
    let absence = match (agent_is_going, workspace.worktree()) {
        (Some(true), _) => return Ok(()),
        (None, Some(worktree)) if of_agent.is_none() => {
            match workspace::is_attended(workspace, worktree, SignedDuration::ZERO) {
                Ok(())
                    if finding.is_some() || !workspace.gates(worktree.head.as_ref()).is_done() =>
                {
                    return Ok(());
                }
                attendance => attendance.err(),
            }
        }
        _ => None,
    };
    let unmerged = || {
        workspace.finding(
            Kind::Blocked,
            Code::NotMerged,
            "it has not landed",
            format!("hiveform explain {}", quoted(workspace.branch)),
        )
    };
    Err(of_agent.or(finding.cloned()).or(absence).unwrap_or_else(unmerged))
}
