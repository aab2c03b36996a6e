//! The second half of the loop: run what was approved, then verify it.

mod approval;
mod executor;
pub mod fact_cache;
mod job;
mod mesh;
mod perform;
mod progress;
mod queue;
mod recheck;
mod resources;
mod schedule;

use anyhow::Result;
use reconcilers::facts::{ApplyId, Facts};
use reconcilers::manifest::desired::Goal;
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

/// What an apply did, and what remains.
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
    site.allow_downloads();
    site.state
        .lock_apply(|what| crate::sys::progress::remark(format!("Waiting for {what} to end.")))
}

/// The caller has held the apply `lock` since before it observed `facts`. It is released before the
/// checks and the queue, which have locks of their own, so a plan of nothing else needs none.
pub fn run(
    planner: &Planner,
    facts: &Facts,
    approved: &Approved,
    progress: &dyn Progress,
    lock: Option<Held>,
) -> Result<Report> {
    let (state, actions) = (&planner.site.state, &approved.plan.actions);
    git::version::require()?;
    if lock.is_some() {
        planner
            .remember(facts, planner.desired.goal == Goal::Manifest && planner.undo.is_none())?;
    }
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
    let mut outcomes = executor.mesh.keeping_pace(|| schedule::run(&executor, lock));
    let summarised = executor.mesh.settle_summary();
    drop(executor);
    let remaining = verified(planner, actions, &mut outcomes);
    state.end_apply(apply, actions.iter().zip(&outcomes))?;
    crash_point("apply:ended");
    approved.use_up(state)?;
    summarised?;
    Ok(Report { apply: Some(apply), outcomes, remaining: remaining? })
}

/// Observes again, and marks each successful action whose effect does not show as partial.
fn verified(planner: &Planner, actions: &[Action], outcomes: &mut [Outcome]) -> Result<Plan> {
    resume_after_interrupt();
    let mut facts = planner
        .site
        .state
        .lock_worktrees(false)
        .and_then(|_steady| observe::cheap_facts(planner.site))?;
    let remaining = planner.plan(&mut facts, None);
    // A later run notes what this one cannot.
    let _ = planner.remember_tasks(&mut facts);
    planner.site.record_verdicts();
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
