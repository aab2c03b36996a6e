//! The actions that the recorded policy lets the timer take, through the same loop as `apply`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::manifest::Duty;
use reconcilers::manifest::desired::Desired;
use reconcilers::plan::action::Action;
use reconcilers::plan::unattended;

use super::Sweep;
use crate::adapters::state::{Held, Status};
use crate::engine::apply::{self, Approved, Progress};
use crate::engine::drift::Item;
use crate::engine::planner::Planner;
use crate::sys::interrupt::interrupted;

/// One round's check lets the next land, the next archive, and the next create.
const MOST_ROUNDS: usize = 8;
/// No round starts later than this; the next sweep goes on.
const LAST_START: Duration = Duration::from_mins(10);

/// Gives `facts` back if nothing was done that could have changed them.
pub fn act(
    sweep: &Sweep,
    desired: Desired,
    mut facts: Facts,
    lock: &Held,
) -> Result<Option<Facts>> {
    let started = Instant::now();
    let planner = Planner::new(sweep.site, desired);
    let policy = &planner.desired.policy;
    let may = |duty| policy.duties().contains(&duty);
    let mut plan = planner.plan(&mut facts, None);
    planner.remember(&facts)?;
    let mut rounds = unattended::Sweep::default();
    if facts.costly.merges.was_asked()
        && [Duty::Land, Duty::Create, Duty::Archive].map(may).contains(&true)
    {
        match sweep.duty("fetch", planner.fetch(&facts)) {
            Some(fetched) => facts = fetched,
            None => rounds.is_offline = true,
        }
        plan = planner.plan(&mut facts, None);
    }

    let log = Log { sweep, stopping: AtomicBool::new(false) };
    for _ in 0..MOST_ROUNDS {
        let approved = Approved::unattended(rounds.next_round(plan, policy), policy);
        if approved.plan.actions.is_empty() {
            break;
        }
        let report = apply::run(&planner, &facts, &approved, &log, lock)?;
        for (action, outcome) in approved.plan.actions.iter().zip(&report.outcomes) {
            sweep.log(format!("{}: {} {}", action.id(), outcome.status, outcome.detail).trim_end());
            // A failed check or land is a finding of the plan already.
            let shows = report.remaining.obstacle_at(&action.address).is_some();
            if matches!(outcome.status, Status::Failed | Status::Partial) && !shows {
                sweep.failed(Item::failed_action(action, &outcome.detail));
            }
        }
        if log.stopping.load(Ordering::Relaxed) || started.elapsed() > LAST_START {
            break;
        }
        (plan, facts.is_fetched) = (report.remaining, false);
    }
    Ok((!rounds.has_acted()).then_some(facts))
}

struct Log<'a> {
    sweep: &'a Sweep<'a>,
    /// The scheduler asked the sweep to stop, which an apply forgets once it has wound down.
    stopping: AtomicBool,
}

impl Progress for Log<'_> {
    fn step(&self, _: &Action, _: &str) {}

    fn notice(&self, action: &Action, notice: &str) {
        self.sweep.log(&format!("{}: {notice}", action.id()));
    }

    fn ended(&self, _: &Action) {
        self.stopping.fetch_or(interrupted(), Ordering::Relaxed);
    }
}
