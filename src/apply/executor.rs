//! Takes one approved action through its recheck, the journal and its own steps.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, RwLockWriteGuard};

use anyhow::{Context, Result, anyhow};
use reconcilers::action::Action;
use reconcilers::change::{Change, RecordPolicy, Start};
use reconcilers::facts::ApplyId;
use reconcilers::names::{Branch, RemoteName, WorkspaceId};
use reconcilers::op::Op;
use reconcilers::policy::Policy;
use reconcilers::resources::shortfalls;

use super::lookout::Lookout;
use super::mesh::Mesh;
use super::recheck::what_moved;
use super::{Approved, Progress};
use crate::planner::Planner;
use crate::project::child_id;
use crate::site::Site;
use crate::state::{Held, Outcome, Status};
use crate::store::Writer;
use crate::sys::{crash_point, name_steps_after};
use crate::{error, git};

pub struct Executor<'a> {
    planner: &'a Planner<'a>,
    approved: &'a Approved,
    progress: &'a dyn Progress,
    pub site: &'a Site,
    pub apply: ApplyId,
    pub primary: &'a Path,
    fetched: OnceLock<Result<(), String>>,
    lookout: Lookout<'a>,
    pub mesh: Mesh<'a>,
    /// Each land starts from what the one before it left.
    landing: Mutex<()>,
    pub taken_ports: Mutex<Option<BTreeSet<u16>>>,
    pub may_have_checkout_hook: OnceLock<bool>,
}

/// One action that is being run.
pub struct Job<'a> {
    pub executor: &'a Executor<'a>,
    pub site: &'a Site,
    action: &'a Action,
}

impl<'a> Executor<'a> {
    pub fn new(
        planner: &'a Planner,
        approved: &'a Approved,
        apply: ApplyId,
        primary: &'a Path,
        progress: &'a dyn Progress,
    ) -> Self {
        Self {
            planner,
            approved,
            progress,
            site: planner.site,
            apply,
            primary,
            fetched: OnceLock::new(),
            lookout: Lookout::new(planner.site),
            mesh: Mesh::new(planner.site, approved.plan.actions.len()),
            landing: Mutex::default(),
            taken_ports: Mutex::default(),
            may_have_checkout_hook: OnceLock::new(),
        }
    }

    pub fn perform(&self, action: &Action) -> Outcome {
        name_steps_after(&action.change);
        let job = Job { executor: self, site: self.site, action };
        let outcome =
            self.attempt(&job).unwrap_or_else(|error| Status::Failed.because(with_hint(&error)));
        self.lookout.ran(&action.change);
        // The end of the apply records it again, and reports a journal that cannot be written.
        let _ = self.site.state.end_step(self.apply, action, &outcome);
        outcome
    }

    fn attempt(&self, job: &Job) -> Result<Outcome> {
        let action = job.action;
        let _one_land_at_a_time = (action.change.op() == Op::Land).then(|| locked(&self.landing));
        if fetches(&action.change).is_some() {
            self.fetched
                .get_or_init(|| self.fetch().map_err(|error| with_hint(&error)))
                .clone()
                .map_err(|cause| anyhow!(cause))?;
        }
        let fresh = match self.recheck(action)? {
            Ok(fresh) => fresh,
            Err(moved) => return Ok(Status::Skipped.because(moved)),
        };
        self.site.state.begin_step(self.apply, &fresh)?;
        crash_point("apply:journalled");
        job.step(&action.change.op().to_string());
        let consent = || {
            self.approved
                .consent_to(&action.address)
                .context("it is destructive, and was not confirmed")
        };
        let note = match &fresh.change {
            Change::RecordPolicy(record) => job.record_policy(record),
            Change::SetHooks(set) => job.set_hooks(set),
            Change::Align(align) => job.align(align),
            Change::Configure(configure) => job.configure(configure),
            Change::Create(create) => job.create(create),
            Change::Update(update) => job.update(update),
            Change::Check(check) => job.check(check),
            Change::Land(land) => job.land(land),
            Change::Archive(archive) => job.archive(archive),
            Change::Restore(restore) => job.restore(restore),
            Change::Delete(delete) => job.delete(delete, consent()?),
            Change::EmptyTrash(empty) => job.empty_trash(empty, consent()?),
            Change::Unit(change) => crate::scheduler::change(self.site, change),
            Change::Prune(prune) if prune.archive => job.prune(prune),
            Change::Prune(prune) => job.discard(prune, consent()?),
            Change::RestoreBodies(restore) => job.restore_bodies(restore),
            Change::Evict(evict) => job.evict(evict, consent()?),
            Change::Reap(reap) => job.reap(reap, consent()?),
            Change::Repair(repair) => job.repair(repair),
            Change::Migrate(_) => job.migrate(),
            Change::RefreshSummary(_) => job.refresh_summary(),
        }?;
        crash_point("apply:performed");
        Ok(Status::Done.because(note))
    }

    /// One fetch serves every action of the apply.
    fn fetch(&self) -> Result<()> {
        let wanted: Vec<_> = self
            .approved
            .plan
            .actions
            .iter()
            .filter_map(|action| fetches(&action.change))
            .collect();
        let Some((remote, _)) = wanted.first() else { return Ok(()) };
        let branches = wanted.iter().flat_map(|(_, branches)| *branches).collect();
        let steady = self.changing_worktrees();
        let fetched = git::worktree::fetch(self.primary, remote, &branches);
        drop(steady);
        self.lookout.forget();
        fetched
    }

    /// The action as a fresh plan holds it, or the fact that moved.
    fn recheck(&self, action: &Action) -> Result<Result<Action, String>> {
        let mut facts = self.lookout.facts_for(action)?;
        let plan = self.planner.plan_again(&mut facts, action);
        let (id, fresh) = (action.id(), plan.action(&action.id()));
        let moved = what_moved(&id, &action.change.payload(), fresh, &plan);
        let waits = fresh
            .and_then(|fresh| fresh.after.first())
            .map(|earlier| format!("it now depends on {earlier}"));
        Ok(match (moved.or(waits), fresh) {
            (None, Some(fresh)) => Ok(fresh.clone()),
            (moved, _) => Err(moved.unwrap_or_default()),
        })
    }

    pub fn changing_worktrees(&self) -> RwLockWriteGuard<'_, ()> {
        self.lookout.changing_worktrees()
    }
}

impl Job<'_> {
    pub fn step(&self, step: &str) {
        self.executor.progress.step(self.action, step);
    }

    pub fn notice(&self, notice: &str) {
        self.executor.progress.notice(self.action, notice);
    }

    /// Whether a fresh observation shows the action's effect, whatever its command said.
    pub fn has_had_its_effect(&self) -> bool {
        let planner = self.executor.planner;
        self.executor.lookout.afresh().is_ok_and(|mut facts| {
            let plan = planner.plan(&mut facts, Some(&self.action.address));
            let verify = |facts: &_| shortfalls(&planner.desired, facts, &plan, &[self.action]);
            planner.settle(&mut facts, verify) == [None]
        })
    }

    /// Changes the mesh store, and then its summary.
    pub fn mesh<T>(&self, change: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        self.executor.mesh.write(|mesh| {
            let result = change(mesh)?;
            mesh.refresh_summary().map(|()| result)
        })
    }

    /// The ids of the workspace at `path`, after registering it if it has none.
    pub fn registered(&self, ids: &[WorkspaceId], path: &Path) -> Result<Vec<WorkspaceId>> {
        if !ids.is_empty() {
            return Ok(ids.to_vec());
        }
        let id = child_id(path);
        self.mesh(|mesh| mesh.register(&id, path))?;
        Ok(vec![id])
    }

    pub fn lock_workspace(&self, branch: &Branch) -> Result<Held> {
        self.site.state.lock_workspace(branch, || {
            self.notice("waiting for a command that an earlier apply started")
        })
    }

    fn record_policy(&self, record: &RecordPolicy) -> Result<String> {
        // The summary judges readiness by the recorded gates, which a writer reads when it opens.
        let was_open = {
            let mut writer = locked(&self.executor.mesh.writer);
            self.site.state.record_policy(record.to.as_ref())?;
            writer.take().is_some()
        };
        crash_point("policy:recorded");
        let summarised = |policy: &Option<Policy>| {
            let policy = policy.clone().unwrap_or_else(|| self.site.fallback_policy());
            (policy.held.clone(), crate::store::RequiredGates::from(policy))
        };
        let has_members =
            || was_open || self.site.store.members().is_ok_and(|members| !members.is_empty());
        if summarised(&record.from) != summarised(&record.to) && has_members() {
            // The policy is recorded whether or not the store can be written.
            let _ = self.mesh(|_| Ok(()));
        }
        Ok(String::new())
    }
}

fn with_hint(error: &anyhow::Error) -> String {
    let hint = error::hint(error).map(|hint| format!("\nnext: {hint}")).unwrap_or_default();
    format!("{error:#}{hint}")
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no action panics")
}

/// The remote and the branches that must be fresh before a change is judged again.
fn fetches(change: &Change) -> Option<(&RemoteName, [&Branch; 2])> {
    match change {
        Change::Create(create) if create.start != Start::Resume => {
            Some((create.remote.as_ref()?, [&create.source, &create.branch]))
        }
        Change::Land(land) => Some((land.remote.as_ref()?, [&land.source; 2])),
        _ => None,
    }
}
