//! The reviewer: an agent that judges each change once its checks pass, before any person is asked.
//! `workspace::reviewer` plans one workspace's review, and this module what reviews share.

pub mod brief;

use super::agent::{self, words};
use super::workspace::{self, Workspace};
use crate::facts::LongJob;
use crate::manifest::LaunchMethod;
use crate::manifest::policy::Reviewer;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::Change;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;

/// Runs after the workspaces and their agents.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let Some(reviewer) = world.policy.gates.reviewer.as_ref().filter(|_| world.focus.is_none())
    else {
        return;
    };
    // It is said at once, so that the evening's plan shows it and not the first review of the night.
    plan.findings.extend(can_run(world, reviewer).err());
    keep_within_jobs(world, plan);
    add_shared_findings(world, reviewer, plan);
}

/// Fails if this machine lacks its program, or its host a person's trust.
pub(crate) fn can_run(world: &World, reviewer: &Reviewer) -> Result<(), Finding> {
    let command = reviewer.command();
    let address = Address::Host((world.facts.hosts)(&command).name.into());
    agent::can_run(world, &address, "the reviewer", &command, LaunchMethod::Headless)
}

/// Reviews beyond `gates.jobs` wait. One that a killed run has left comes first, and then they go in
/// the order of `done`.
fn keep_within_jobs(world: &World, plan: &mut Plan) {
    let in_progress = plan.findings.iter().filter(|it| it.code == Code::InProgress);
    let jobs = in_progress.filter_map(|it| Some(LongJob::Review(it.address.branch()?.clone())));
    let running = jobs.filter(|job| world.costly.running.ask(job.clone()) == Ok(&true)).count();
    let mut due = Vec::from_iter(plan.actions.extract_if(.., |it| it.change.op() == Op::Review));
    due.sort_by_key(|action: &Action| {
        let Change::Review(review) = &action.change else { return None };
        let begun = world.record(&review.branch).and_then(|it| it.reviews.begun());
        Some((begun.is_none(), review.done_at))
    });
    let room = world.policy.gates.jobs().saturating_sub(running).min(due.len());
    for Action { address, .. } in due.drain(room..) {
        let hint = "`gates.jobs` says how many run at once";
        let message = "for another review to end";
        plan.find(Finding::new(address, Kind::Waiting, Code::InProgress, message, hint));
    }
    plan.actions.extend(due);
}

/// A refused login and the day's tokens are one finding each, however many wait for them.
fn add_shared_findings(world: &World, reviewer: &Reviewer, plan: &mut Plan) {
    let waiting = plan.findings.iter().filter(|it| agent::is_shared(it.code));
    let waiting = Vec::from_iter(waiting.filter_map(|it| it.address.branch().cloned()));
    for branch in &waiting {
        let workspace = Workspace::new(world, branch);
        let hold = workspace::reviewer::hold(&workspace, reviewer, false).ok().flatten();
        let shared = hold.and_then(|it| words::shared_finding(world, &[reviewer.command()], &it));
        let is_new = |new: &Finding| {
            plan.findings.iter().all(|it| (&it.address, it.code) != (&new.address, new.code))
        };
        if let Some(finding) = shared.filter(is_new) {
            plan.find(finding);
        }
    }
}
