//! The actions that the recorded policy lets the supervisor take, through the same loop as `apply`.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use reconcilers::facts::{Facts, LongJob};
use reconcilers::manifest::Duty;
use reconcilers::manifest::desired::Desired;
use reconcilers::plan::Plan;
use reconcilers::plan::action::{Action, ActionId};
use reconcilers::resources::pull_request;

use super::Sweep;
use super::period::Period;
use crate::adapters::state::{Held, Status};
use crate::engine::apply::{self, Approved, Progress};
use crate::engine::drift::Item;
use crate::engine::observe;
use crate::engine::planner::Planner;

/// How soon after a push the forge is first asked.
const AFTER_PUSH: Duration = Duration::from_secs(5);

/// Fetches first, once in each period, if the plan rests on what is merged.
pub fn plan(
    sweep: &Sweep,
    planner: &Planner,
    facts: &mut Facts,
    period: &mut Period,
    has_lock: bool,
) -> Plan {
    let duties = planner.desired.policy.duties();
    let began = Instant::now();
    let mut plan = planner.plan(facts, None);
    if has_lock {
        sweep.duty("unattended", planner.remember(facts, false));
        // The report then records verdicts on the questions that later plans will ask.
        (facts.ledger, facts.tasks) = observe::ledger(sweep.site);
    }
    let needs_remote =
        [Duty::Land, Duty::Create, Duty::Archive].iter().any(|duty| duties.contains(duty));
    let rests_on_remote = facts.costly.merges.was_asked()
        || !pull_request::to_ask(&planner.desired, facts).is_empty();
    if needs_remote && !period.has_fetched && rests_on_remote {
        let fetched = planner.catch_up(facts, || sweep.site.state.lock_worktrees(false));
        let fetched = sweep.duty("fetch", fetched);
        period.note_fetch(fetched.is_some());
        if let Some(fetched) = fetched {
            *facts = fetched;
            plan = planner.plan(facts, None);
        }
    }
    // A forge has most to say soon after a push, so it is asked often at first.
    if let Some(pushed) = pull_request::last_push(facts).filter(|_| needs_remote) {
        period.end_within(Timestamp::now().duration_since(pushed).unsigned_abs() + AFTER_PUSH);
    }
    if plan.has_agents {
        // No file event marks the reaching of a limit, or the death of an owner.
        period.look_again_within(
            Duration::from_secs(2).max(began.elapsed() * 500).min(Duration::from_secs(10)),
        );
    }
    if let Some(due) = plan.findings.iter().filter_map(|finding| finding.due).min() {
        period
            .look_again_within(due.duration_since(Timestamp::now()).try_into().unwrap_or_default());
    }
    plan
}

/// A part of a plan, to be run on a thread of its own.
pub struct Work<'a> {
    pub sweep: Sweep<'a>,
    pub desired: Desired,
    pub facts: Facts,
    pub plan: Plan,
    pub job: Option<LongJob>,
    pub lock: Option<Held>,
}

impl Work<'_> {
    /// Gives its job, and the actions that got nowhere.
    pub fn run(self) -> (Option<LongJob>, Vec<ActionId>) {
        let Self { sweep, desired, facts, plan, job, lock } = self;
        let (approved, planner) =
            (Approved::unattended(plan, &desired.policy), Planner::new(sweep.site, desired));
        let actions = &approved.plan.actions;
        let Some(report) =
            sweep.duty("unattended", apply::run(&planner, &facts, &approved, &sweep, lock))
        else {
            return (job, actions.iter().map(Action::id).collect());
        };
        let mut in_vain = Vec::new();
        for (action, outcome) in actions.iter().zip(&report.outcomes) {
            let line = format!("{}: {}: {}", action.id(), outcome.status, outcome.detail);
            sweep.log(line.trim_end_matches([':', ' ']));
            let has_failed = matches!(outcome.status, Status::Failed | Status::Partial);
            // A failure that has left a finding is reported as that.
            if has_failed && report.remaining.obstacle_at(&action.address).is_none() {
                sweep.failed(Item::failed_action(action, &outcome.detail));
            }
            let again = report.remaining.action(&action.id());
            // An action counts as tried in vain only if it is planned again unchanged. A failed
            // agent start changes its count of restarts, which already spaces its tries.
            let is_same = |again: &Action| {
                again.change.payload() == action.change.payload() && again.reason == action.reason
            };
            if has_failed && again.is_some_and(is_same) {
                in_vain.push(action.id());
            }
        }
        (job, in_vain)
    }
}

impl Progress for Sweep<'_> {
    fn step(&self, _: &Action, _: &str) {}

    fn notice(&self, action: &Action, notice: &str) {
        self.log(&format!("{}: {notice}", action.id()));
    }

    fn ended(&self, _: &Action) {}
}
