//! Takes one approved action through its recheck and the journal to its resource's steps.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, RwLockWriteGuard};

use anyhow::{Result, anyhow};
use reconcilers::facts::{ApplyId, Facts};
use reconcilers::plan::action::Action;
use reconcilers::plan::finding::Kind;
use reconcilers::plan::op::Op;

use super::fact_cache::FactCache;
use super::mesh::Mesh;
use super::recheck::what_moved;
use super::{Approved, Job, Progress, resources};
use crate::adapters::site::Site;
use crate::adapters::state::{Outcome, Status};
use crate::engine::planner::Planner;
use crate::sys::{crash_point, error, name_steps_after};

pub struct Executor<'a> {
    pub planner: &'a Planner<'a>,
    approved: &'a Approved,
    pub progress: &'a dyn Progress,
    pub site: &'a Site,
    pub apply: ApplyId,
    pub primary: &'a Path,
    fetched: OnceLock<Result<(), String>>,
    pub facts: FactCache<'a>,
    pub mesh: Mesh<'a>,
    /// Each land starts from what the one before it left.
    landing: Mutex<()>,
    pub taken_ports: Mutex<Option<BTreeSet<u16>>>,
    pub may_have_checkout_hook: OnceLock<bool>,
}

impl<'a> Executor<'a> {
    pub fn new(
        planner: &'a Planner,
        approved: &'a Approved,
        apply: ApplyId,
        facts: &'a Facts,
        progress: &'a dyn Progress,
    ) -> Self {
        Self {
            planner,
            approved,
            progress,
            site: planner.site,
            apply,
            primary: &facts.repository.primary,
            fetched: if facts.is_fetched { Ok(()).into() } else { OnceLock::new() },
            facts: FactCache::new(planner.site),
            mesh: Mesh::new(planner.site, approved.plan.actions.len()),
            landing: Mutex::default(),
            taken_ports: Mutex::default(),
            may_have_checkout_hook: OnceLock::new(),
        }
    }

    pub fn perform(&self, action: &Action) -> Outcome {
        name_steps_after((&action.change).into());
        let job = Job { executor: self, site: self.site, action };
        let outcome =
            self.attempt(&job).unwrap_or_else(|error| Status::Failed.because(with_hint(&error)));
        self.facts.ran(&action.change);
        // The end of the apply records it again, and reports a journal that cannot be written.
        let _ = self.site.state.end_step(self.apply, action, &outcome);
        outcome
    }

    fn attempt(&self, job: &Job) -> Result<Outcome> {
        let action = job.action;
        let _one_land_at_a_time = (action.change.op() == Op::Land).then(|| locked(&self.landing));
        if action.change.needs_fetch() {
            self.fetched
                .get_or_init(|| self.fetch().map_err(|error| with_hint(&error)))
                .clone()
                .map_err(|cause| anyhow!(cause))?;
        }
        let fresh = match self.recheck(action)? {
            Ok(fresh) => fresh,
            Err(Moved::Settled(_)) if job.has_had_its_effect() => {
                return Ok(Status::Done.because("it was so already"));
            }
            Err(Moved::Settled(why) | Moved::Otherwise(why)) => {
                return Ok(Status::Skipped.because(why));
            }
        };
        self.site.state.begin_step(self.apply, &fresh)?;
        crash_point("apply:journalled");
        job.step(&action.change.op().to_string());
        let note = resources::run(job, &fresh.change, self.approved.consent_to(&action.address))?;
        crash_point("apply:performed");
        Ok(Status::Done.because(note))
    }

    /// One fetch serves every action of the apply.
    pub fn fetch(&self) -> Result<()> {
        let facts = self.facts.afresh()?;
        let steady = self.changing_worktrees();
        let fetched = self.planner.fetch(&facts);
        drop(steady);
        self.facts.forget();
        fetched.map(drop)
    }

    /// The action as a fresh plan holds it, or the fact that moved.
    fn recheck(&self, action: &Action) -> Result<Result<Action, Moved>> {
        let mut facts = self.facts.facts_for(action)?;
        let plan = self.planner.plan_again(&mut facts, action);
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

    pub fn changing_worktrees(&self) -> RwLockWriteGuard<'_, ()> {
        self.facts.changing_worktrees()
    }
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

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no action panics")
}
