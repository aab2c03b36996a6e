//! The back half of the loop: run what was approved, then verify it.

mod approval;
mod executor;
pub mod fact_cache;
mod job;
mod mesh;
mod perform;
mod progress;
mod recheck;
mod resources;
mod schedule;

use anyhow::Result;
use reconcilers::facts::{ApplyId, Facts};
use reconcilers::plan::Plan;
use reconcilers::plan::action::Action;
use reconcilers::resources::verify_all;

pub use approval::{Approved, Consent, refuse_automation};
use executor::Executor;
use job::Job;
pub use progress::{OnTerminal, Progress};

use super::observe;
use super::planner::Planner;
use crate::adapters::git;
use crate::adapters::site::Site;
use crate::adapters::state::{Held, Outcome, Status};
use crate::sys::crash_point;
use crate::sys::interrupt::{catch_interrupts, resume_after_interrupt};

pub struct Report {
    /// None if nothing was approved.
    pub apply: Option<ApplyId>,
    /// One for each action of the approved plan, in its order.
    pub outcomes: Vec<Outcome>,
    /// The plan for the world as it is now.
    pub remaining: Plan,
}

/// Waits for the apply lock. An old git is refused first, so that it leaves no trace.
pub fn lock(site: &Site) -> Result<Held> {
    git::version::require()?;
    site.state
        .lock_apply(|what| crate::sys::progress::remark(format!("Waiting for {what} to end.")))
}

/// The caller has held the apply lock since before it observed `facts`.
pub fn run(
    planner: &Planner,
    facts: &Facts,
    approved: &Approved,
    progress: &dyn Progress,
    _lock: &Held,
) -> Result<Report> {
    let (state, actions) = (&planner.site.state, &approved.plan.actions);
    git::version::require()?;
    planner.remember(facts)?;
    let withheld: Option<Vec<_>> = actions.iter().map(|action| approved.withheld(action)).collect();
    if let Some(outcomes) = withheld {
        return Ok(Report {
            apply: None,
            outcomes,
            remaining: planner.plan(&mut facts.clone(), None),
        });
    }
    catch_interrupts()?;
    let apply = state.begin_apply(planner.undo.as_ref().map(|undo| undo.apply))?;
    crash_point("apply:begun");
    let executor = Executor::new(planner, approved, apply, facts, progress);
    let perform = |action: &Action, unmet| {
        let outcome = approved
            .withheld(action)
            .or(unmet)
            .unwrap_or_else(|| perform::perform(&executor, action));
        progress.ended(action);
        outcome
    };
    let mut outcomes = executor.mesh.keeping_pace(|| schedule::run(actions, perform));
    let summarised = executor.mesh.settle_summary();
    drop(executor);
    let remaining = verified(planner, actions, &mut outcomes);
    state.end_apply(apply, actions.iter().zip(&outcomes))?;
    crash_point("apply:ended");
    approved.use_up(state)?;
    summarised?;
    Ok(Report { apply: Some(apply), outcomes, remaining: remaining? })
}

/// Observes again, and turns each success that does not show into a partial one.
fn verified(planner: &Planner, actions: &[Action], outcomes: &mut [Outcome]) -> Result<Plan> {
    resume_after_interrupt();
    let mut facts = observe::cheap_facts(planner.site)?;
    let remaining = planner.plan(&mut facts, None);
    let done = actions.iter().zip(outcomes).filter(|(_, outcome)| outcome.status == Status::Done);
    let (ran, outcomes): (Vec<_>, Vec<_>) = done.unzip();
    let verify_all =
        planner.settle(&mut facts, |facts| verify_all(&planner.desired, facts, &remaining, &ran));
    for (outcome, shortfall) in outcomes.into_iter().zip(verify_all) {
        if let Some(shortfall) = shortfall {
            *outcome = Status::Partial.because(format!("it ran, but {shortfall}"));
        }
    }
    Ok(remaining)
}
