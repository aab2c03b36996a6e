//! The second half of the loop: run what was approved, then verify it.

mod approval;
mod executor;
pub mod fact_cache;
mod hold;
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
use crate::adapters::state::{ApplyLock, Outcome, State, Status};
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
pub fn lock(site: &Site) -> Result<ApplyLock> {
    git::version::require()?;
    site.allow_downloads();
    site.state
        .lock_apply(|what| crate::sys::progress::remark(format!("Waiting for {what} to end.")))
}

/// Runs what was approved, and verifies it. The caller has held the apply `lock` since before it
/// observed `facts`. A plan of only checks and landings needs none, since they have their own.
pub fn run(
    planner: &Planner,
    facts: &Facts,
    approved: &Approved,
    progress: &dyn Progress,
    lock: Option<ApplyLock>,
) -> Result<Report> {
    let state = &planner.site.state;
    let actions = &approved.plan.actions;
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
    let mut ran = perform_all(planner, facts, approved, progress, lock)?;
    resume_after_interrupt();
    let remaining = observe::steady_facts(planner.site).map(|mut facts| {
        let remaining = planner.plan(&mut facts, None);
        // A later run notes what this one cannot.
        let _ = planner.remember_tasks(&mut facts);
        planner.site.record_verdicts();
        ran.verify(planner, &mut facts, &remaining, actions);
        remaining
    });
    ran.close_journal(state, actions)?;
    approved.use_up(state)?;
    Ok(Report { apply: Some(ran.apply), outcomes: ran.outcomes, remaining: remaining? })
}

/// An apply whose actions have ended. It has yet to be verified, and its journal closed.
pub struct Ran {
    apply: ApplyId,
    /// One for each action of the approved plan, in its order.
    pub outcomes: Vec<Outcome>,
    summary_error: Option<anyhow::Error>,
}

/// The first half of [`run`], for a caller that is about to plan again anyway.
pub fn perform_all(
    planner: &Planner,
    facts: &Facts,
    approved: &Approved,
    progress: &dyn Progress,
    lock: Option<ApplyLock>,
) -> Result<Ran> {
    git::version::require()?;
    catch_interrupts()?;
    let apply = planner.site.state.begin_apply(planner.undo.as_ref().map(|undo| undo.apply))?;
    crash_point("apply:begun");
    let executor = Executor::new(planner, approved, apply, facts, progress);
    let outcomes = executor.mesh.keeping_pace(|| schedule::run(&executor, lock));
    Ok(Ran { apply, outcomes, summary_error: executor.mesh.settle_summary().err() })
}

impl Ran {
    /// Marks each successful action whose effect does not show as partial. `facts` are from after
    /// the actions ended, and `plan` is the plan for them.
    pub fn verify(
        &mut self,
        planner: &Planner,
        facts: &mut Facts,
        plan: &Plan,
        actions: &[Action],
    ) {
        let ended = actions.iter().zip(&mut self.outcomes);
        let (done, outcomes): (Vec<_>, Vec<_>) =
            ended.filter(|(_, outcome)| outcome.status == Status::Done).unzip();
        let shortfalls =
            planner.settle(facts, |facts| verify_all(&planner.desired, facts, plan, &done));
        for (outcome, shortfall) in outcomes.into_iter().zip(shortfalls) {
            if let Some(shortfall) = shortfall {
                *outcome = Status::Partial.because(format!("it ran, but {shortfall}"));
            }
        }
    }

    /// Records the outcomes. It also fails if the mesh's summary could not be written.
    pub fn close_journal(&mut self, state: &State, actions: &[Action]) -> Result<()> {
        state.end_apply(self.apply, actions.iter().zip(&self.outcomes))?;
        crash_point("apply:ended");
        self.summary_error.take().map_or(Ok(()), Err)
    }
}
