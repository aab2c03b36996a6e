//! Whether the declared tasks can still land without a person.

use jiff::SignedDuration;

use super::{Presence, Workspace, attendance, merge, task};
use crate::facts::Facts;
use crate::manifest::State;
use crate::manifest::desired::Desired;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::resources::queue;

/// Where the tasks stand as a whole.
#[derive(Debug, PartialEq)]
pub enum Outlook {
    /// Every one has landed.
    Landed,
    /// At least one is on its way.
    Going,
    /// Nothing more can land. There is a reason for each that has not.
    Stuck(Vec<Finding>),
}

/// `will_run` says whether the supervisor is still going to take an action.
pub fn outlook(desired: &Desired, facts: &Facts, will_run: impl Fn(&Action) -> bool) -> Outlook {
    let world = World::new(desired, facts);
    let mut plan = world.empty_plan();
    super::reconcile(&world, &mut plan);
    queue::reconcile(&world, &mut plan);
    let is_task = |it: &Workspace| {
        matches!(it.state(), Some(State::UntilDone | State::Active))
            && !matches!(it.presence, Presence::Archived(..))
    };
    let tasks = Workspace::all(&world).into_iter().filter(is_task);
    let unfinished =
        tasks.filter(|it| merge::merged(it).is_err() || task::is_new_task(it) != Ok(false));
    let reasons = Vec::from_iter(unfinished.map(|it| is_going(&it, &plan, &will_run).err()));
    match reasons.into_iter().collect::<Option<Vec<_>>>() {
        None => Outlook::Going,
        Some(reasons) if reasons.is_empty() => Outlook::Landed,
        Some(mut reasons) => {
            reasons.extend(
                plan.findings.into_iter().filter(|it| matches!(it.address, Address::Base(_))),
            );
            reasons.sort_by_key(|finding| finding.kind);
            reasons.dedup();
            Outlook::Stuck(reasons)
        }
    }
}

fn is_going(
    workspace: &Workspace,
    plan: &Plan,
    will_run: impl Fn(&Action) -> bool,
) -> Result<(), Finding> {
    let address = workspace.address();
    let mut actions =
        plan.actions.iter().filter(|it| it.address == address && it.change.op() != Op::Update);
    if let Some(action) = actions.next() {
        let message =
            format!("its `{}` is still to be done: {}", action.change.op(), action.reason);
        let undone =
            workspace.finding(Kind::Blocked, Code::Failed, message, "hiveform apply --confirm");
        return if will_run(action) { Ok(()) } else { Err(undone) };
    }
    let is_attended = || {
        workspace.worktree().map(|it| attendance::is_attended(workspace, it, SignedDuration::ZERO))
    };
    let Some(finding) = plan.obstacle_at(&address) else {
        let unmerged = || merge::merged(workspace).map(drop);
        let is_done =
            workspace.gates(workspace.worktree().and_then(|it| it.head.as_ref())).is_done();
        return is_attended().filter(|_| !is_done).unwrap_or_else(unmerged);
    };
    let goes_on = match (finding.kind, finding.code) {
        (Kind::Waiting, Code::InProgress | Code::PullRequestOpen | Code::LandUnproven) => true,
        (Kind::Waiting, code) if attendance::is_for_its_agent(code) => {
            is_attended() == Some(Ok(()))
        }
        // Its agent was told, and may mend it.
        (_, Code::CheckFailed | Code::Conflict | Code::PullRequestBlocked | Code::LandFailed) => {
            is_attended() == Some(Ok(()))
        }
        _ => false,
    };
    if goes_on { Ok(()) } else { Err(finding.clone()) }
}
