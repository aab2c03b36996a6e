//! The timer's plan, which follows the recorded policy and ignores the manifest.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use super::Plan;
use super::action::{Action, ActionId};
use super::change::Change;
use super::op::Op;
use super::world::World;
use crate::facts::LongJob;
use crate::manifest::Duty;
use crate::manifest::desired::{Desired, Goal};
use crate::manifest::policy::Policy;
use crate::resources::anti_hall::duties::is_pruning;
use crate::resources::{self, retention};

impl Policy {
    /// Whether the recorded policy lets the timer take the action. It never allows a destructive
    /// one.
    pub fn covers(&self, action: &Action) -> bool {
        let duty = match &action.change {
            change if change.is_destructive() => return false,
            Change::Check(_) => Duty::Check,
            Change::Review(_)
            | Change::Land(_)
            | Change::UpdatePullRequest(_)
            | Change::ClosePullRequest(_) => Duty::Land,
            Change::Create(_) => Duty::Create,
            Change::Archive(_) => Duty::Archive,
            Change::StartAgent(_) | Change::WakeAgent(_) | Change::StopAgent(_) => Duty::Agents,
            Change::Prune(_) => Duty::Retention,
            // This only updates hiveform's records after a move that somebody else made.
            Change::Move(it) => return !it.is_declared && self.acts_unattended(),
            _ => return false,
        };
        self.duties().contains(&duty)
    }

    /// What the timer works towards, if it may change anything.
    pub fn standing_desire(self) -> Option<Desired> {
        self.acts_unattended().then(|| Desired { goal: Goal::Unattended, ..self.into() })
    }
}

/// Only the actions that the policy covers.
pub(crate) fn plan(world: &World) -> Plan {
    let mut plan = resources::work(world);
    if !is_pruning(world) {
        retention::reconcile(world, &mut plan);
    }
    // Updates wait for a person, so nothing may depend on them: a changed title must not hold up a
    // check.
    for action in &mut plan.actions {
        action.after.retain(|earlier| earlier.op != Op::Update);
    }
    plan.ordered().keeping(|action| world.policy.covers(action))
}

/// An action is tried at most this often in one period, even if its payload keeps changing.
const MOST_TRIES: usize = 8;

/// The jobs that the supervisor is running, and the actions that it has tried in this period.
#[derive(Default)]
pub struct Attempts {
    /// The remote did not answer.
    pub is_offline: bool,
    /// The running actions, by their job. Those under `None` hold the apply lock.
    running: BTreeMap<Option<LongJob>, Vec<ActionId>>,
    tries: HashMap<ActionId, usize>,
    archives: usize,
}

impl Attempts {
    /// Forgets what was tried, so that what failed gets another try.
    pub fn begin_period(&mut self) {
        *self = Self { running: std::mem::take(&mut self.running), ..Self::default() };
    }

    /// The parts of `plan` to start now, one for each job. Actions that need the remote do not
    /// start while it is unreachable, and archives stop at `archive.max_per_sweep`.
    pub fn start(
        &mut self,
        plan: &Plan,
        policy: &Policy,
        has_lock: bool,
        most_jobs: usize,
    ) -> Vec<(Option<LongJob>, Plan)> {
        let mut started = Vec::new();
        for job in IndexSet::<_>::from_iter(plan.actions.iter().map(|it| it.change.long_job())) {
            let has_room = match job {
                None => has_lock,
                Some(LongJob::Queue | LongJob::Review(_)) => true,
                Some(LongJob::Checks(_)) => self.running.len() < most_jobs,
            };
            if !has_room || self.running.contains_key(&job) {
                continue;
            }
            let part = Plan { actions: plan.actions.clone(), ..Plan::default() };
            let part = part
                .keeping(|action| action.change.long_job() == job && self.admits(action, policy));
            if !part.actions.is_empty() {
                self.running.insert(job.clone(), part.actions.iter().map(Action::id).collect());
                started.push((job, part));
            }
        }
        started
    }

    fn admits(&mut self, action: &Action, policy: &Policy) -> bool {
        let op = action.change.op();
        let needs_remote = matches!(op, Op::Land | Op::Create | Op::Archive);
        let is_over_limit =
            op == Op::Archive && self.archives >= policy.archive.max_per_sweep.get();
        if is_over_limit || self.is_offline && needs_remote || self.has_given_up(action) {
            return false;
        }
        self.archives += usize::from(op == Op::Archive);
        // An agent's restarts are not counted here, since `liveness.restarts` limits them.
        *self.tries.entry(action.id()).or_default() +=
            usize::from(!matches!(op, Op::Start | Op::Wake));
        true
    }

    /// Notes the end of a job. The actions `in_vain` had no effect, and are not tried again until
    /// the next period.
    pub fn end(&mut self, job: &Option<LongJob>, in_vain: Vec<ActionId>) {
        self.running.remove(job);
        self.tries.extend(in_vain.into_iter().map(|id| (id, MOST_TRIES)));
    }

    /// Whether the action has had its tries for this period.
    pub fn has_given_up(&self, action: &Action) -> bool {
        self.tries.get(&action.id()).is_some_and(|tries| *tries >= MOST_TRIES)
    }

    /// Whether the actions that hold the apply lock are running.
    pub fn holds_lock(&self) -> bool {
        self.running.contains_key(&None)
    }

    /// The actions that are running.
    pub fn running(&self) -> impl Iterator<Item = &ActionId> {
        self.running.values().flatten()
    }
}
