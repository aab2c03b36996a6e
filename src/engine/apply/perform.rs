//! Takes one approved action through its recheck and the journal to its resource's steps.

use anyhow::Result;
use reconcilers::facts::LongJob;
use reconcilers::plan::Plan;
use reconcilers::plan::action::Action;
use reconcilers::plan::finding::Kind;
use reconcilers::plan::op::Op;

use super::executor::Executor;
use super::hold::Hold;
use super::job::Job;
use super::recheck::what_moved;
use super::resources;
use crate::adapters::state::{ApplyLock, Held, Outcome, Status};
use crate::sys::error::with_hint;
use crate::sys::parallel::locked;
use crate::sys::process::Keepers;
use crate::sys::{crash_point, name_steps_after};

/// Rechecks, journals and runs one action. It gives back the apply lock, if it ends with that.
pub fn perform(executor: &Executor, action: &Action, hold: Hold) -> (Outcome, Option<ApplyLock>) {
    name_steps_after((&action.change).into());
    let (_alone, keepers) =
        match action.change.long_job().map(|job| claim(executor, action, &job)).transpose() {
            Ok(claimed) => claimed.unzip(),
            Err(outcome) => return (outcome, None),
        };
    let keepers = keepers.unwrap_or_else(|| executor.site.state.keepers());
    let job = Job { executor, site: executor.site, action, keepers, hold };
    let outcome = attempt(&job).unwrap_or_else(|error| failed(&error));
    executor.facts.ran(&action.change);
    // An error is ignored here. The end of the apply records the outcome again, and reports a
    // journal that cannot be written.
    let _ = executor.site.state.end_steps(executor.apply, [(action, &outcome)].into_iter());
    (outcome, job.hold.into_lock())
}

pub fn failed(error: &anyhow::Error) -> Outcome {
    Status::Failed.because(with_hint(error))
}

/// Takes a job's lock, and waits for what a killed run left of the job.
pub fn claim(
    executor: &Executor,
    action: &Action,
    job: &LongJob,
) -> Result<(Held, Keepers), Outcome> {
    let claimed = executor.site.state.claim(job).map_err(|error| failed(&error))?;
    let (held, keepers) =
        claimed.ok_or_else(|| Status::Skipped.because("another run of hiveform has it in hand"))?;
    let say =
        || executor.progress.notice(action, "waiting for a command that an earlier apply started");
    keepers.wait(say).map_err(|error| failed(&error))?;
    Ok((held, keepers))
}

fn attempt(job @ Job { executor, action, .. }: &Job) -> Result<Outcome> {
    if action.change.long_job().is_none() {
        job.take_hold()?;
    }
    if action.address.concerns().is_some_and(|it| locked(&executor.outdated).contains(it)) {
        return Ok(Status::Skipped.because("another apply has changed its task since"));
    }
    if action.change.needs_fetch() {
        executor.fetch_once()?;
    }
    let plan = executor.planner.plan_again(&mut executor.facts.facts_for(action)?, action);
    let fresh = match judge(job, &plan) {
        Ok(fresh) => fresh,
        Err(outcome) => return Ok(outcome),
    };
    executor.site.state.begin_steps(executor.apply, [fresh].into_iter())?;
    crash_point("apply:journalled");
    job.step(&action.change.op().to_string());
    let note = resources::run(job, &fresh.change, executor.approved.consent_to(&action.address))?;
    crash_point("apply:performed");
    Ok(Status::Done.because(note))
}

/// The job's action as the fresh `plan` has it. If that is not the approved action, the outcome to
/// report instead.
pub fn judge<'p>(job: &Job, plan: &'p Plan) -> Result<&'p Action, Outcome> {
    let id = job.action.id();
    let fresh = plan.action(&job.action.id());
    let waits = fresh
        .and_then(|fresh| fresh.after.first())
        .map(|earlier| format!("it now depends on {earlier}"));
    let is_unopposed = || plan.obstacle_at(&id.address).is_none_or(|it| it.kind == Kind::Waiting);
    // The policy approves a create whatever it starts from, and landings keep moving that.
    let is_any_approved = job.executor.planner.desired.is_unattended() && id.op == Op::Create;
    let approved = fresh.filter(|_| is_any_approved).unwrap_or(job.action);
    match (what_moved(&id, &approved.change.payload(), fresh, plan).or(waits), fresh) {
        (None, Some(fresh)) => Ok(fresh),
        (_, None) if is_unopposed() && job.has_had_its_effect() => {
            Err(Status::Done.because("it was so already"))
        }
        (why, _) => Err(Status::Skipped.because(why.unwrap_or_default())),
    }
}
