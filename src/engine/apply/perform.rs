//! Takes one approved action through its recheck and the journal to its resource's steps.

use anyhow::{Result, anyhow};
use reconcilers::plan::action::Action;
use reconcilers::plan::finding::Kind;
use reconcilers::plan::op::Op;

use super::executor::Executor;
use super::recheck::what_moved;
use super::{Job, resources};
use crate::adapters::state::{Outcome, Status};
use crate::sys::parallel::locked;
use crate::sys::{crash_point, error, name_steps_after};

pub fn perform(executor: &Executor, action: &Action) -> Outcome {
    name_steps_after((&action.change).into());
    let job = Job { executor, site: executor.site, action };
    let outcome =
        attempt(executor, &job).unwrap_or_else(|error| Status::Failed.because(with_hint(&error)));
    executor.facts.ran(&action.change);
    // The end of the apply records it again, and reports a journal that cannot be written.
    let _ = executor.site.state.end_step(executor.apply, action, &outcome);
    outcome
}

fn attempt(executor: &Executor, job: &Job) -> Result<Outcome> {
    let action = job.action;
    let _one_land_at_a_time = (action.change.op() == Op::Land).then(|| locked(&executor.landing));
    if action.change.needs_fetch() {
        executor
            .fetched
            .get_or_init(|| executor.fetch().map_err(|error| with_hint(&error)))
            .clone()
            .map_err(|cause| anyhow!(cause))?;
    }
    let fresh = match recheck(executor, action)? {
        Ok(fresh) => fresh,
        Err(Moved::Settled(_)) if job.has_had_its_effect() => {
            return Ok(Status::Done.because("it was so already"));
        }
        Err(Moved::Settled(why) | Moved::Otherwise(why)) => {
            return Ok(Status::Skipped.because(why));
        }
    };
    executor.site.state.begin_step(executor.apply, &fresh)?;
    crash_point("apply:journalled");
    job.step(&action.change.op().to_string());
    let note = resources::run(job, &fresh.change, executor.approved.consent_to(&action.address))?;
    crash_point("apply:performed");
    Ok(Status::Done.because(note))
}

/// The action as a fresh plan holds it, or the fact that moved.
fn recheck(executor: &Executor, action: &Action) -> Result<Result<Action, Moved>> {
    let mut facts = executor.facts.facts_for(action)?;
    let plan = executor.planner.plan_again(&mut facts, action);
    let (id, fresh) = (action.id(), plan.action(&action.id()));
    let moved = what_moved(&id, &action.change.payload(), fresh, &plan);
    let waits = fresh
        .and_then(|fresh| fresh.after.first())
        .map(|earlier| format!("it now depends on {earlier}"));
    Ok(match (moved.or(waits), fresh) {
        (None, Some(fresh)) => Ok(fresh.clone()),
        (Some(why), None)
            if plan.obstacle_at(&id.address).is_none_or(|it| it.kind == Kind::Waiting) =>
        {
            Err(Moved::Settled(why))
        }
        (why, _) => Err(Moved::Otherwise(why.unwrap_or_default())),
    })
}

/// Why an approved action no longer stands.
enum Moved {
    /// It is not planned, and nothing is in its way, so its effect may hold already.
    Settled(String),
    Otherwise(String),
}

fn with_hint(error: &anyhow::Error) -> String {
    let hint = error::hint(error).map(|hint| format!("\nnext: {hint}")).unwrap_or_default();
    format!("{error:#}{hint}")
}
