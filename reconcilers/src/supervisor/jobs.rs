//! Which parts of the timer's plan run now.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexMap;

use crate::facts::LongJob;
use crate::manifest::policy::Policy;
use crate::names::Branch;
use crate::plan::Plan;
use crate::plan::action::{Action, ActionId};
use crate::plan::op::Op;

/// An action is tried at most this often in one period, even if its payload keeps changing.
const MOST_TRIES: usize = 8;

/// Actions that run together. Jobs do not wait for each other.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Job {
    /// Checks or landings, which need no apply lock.
    Long(LongJob),
    /// The other actions on one workspace and its agent.
    Workspace(Branch),
    /// The actions on no workspace.
    Project,
}

impl Job {
    fn of(action: &Action) -> Self {
        match (action.change.long_job(), action.address.concerns()) {
            (Some(job), _) => Self::Long(job),
            (None, Some(branch)) => Self::Workspace(branch.clone()),
            (None, None) => Self::Project,
        }
    }

    /// Whether it runs under the apply lock.
    pub fn needs_lock(&self) -> bool {
        !matches!(self, Self::Long(_))
    }
}

/// The jobs that the supervisor is running, and the actions that it has tried in this period.
#[derive(Default)]
pub struct Jobs {
    running: BTreeMap<Job, Vec<ActionId>>,
    tries: HashMap<ActionId, usize>,
    archives: usize,
}

impl Jobs {
    /// Forgets what was tried, so that what failed gets another try.
    pub(super) fn begin_period(&mut self) {
        self.tries.clear();
        self.archives = 0;
    }

    /// The jobs of `plan` to start now. At most `most` run that begin with the same operation, so
    /// slow setups hold up nothing but other creates.
    pub(super) fn start(
        &mut self,
        plan: &Plan,
        policy: &Policy,
        is_offline: bool,
        most: usize,
    ) -> Vec<(Job, Vec<Action>)> {
        let mut wanted = IndexMap::<_, Vec<_>>::new();
        for action in &plan.actions {
            wanted.entry(Job::of(action)).or_default().push(action);
        }
        let mut started = Vec::new();
        for (job, actions) in wanted {
            let op = actions[0].change.op();
            let alike = self.running.values().filter(|ids| ids[0].op == op).count();
            if alike >= most || self.running.contains_key(&job) {
                continue;
            }
            let mut admitted = Vec::<Action>::new();
            for action in actions {
                let is_admitted = |id: &ActionId| admitted.iter().any(|it| it.id() == *id);
                if action.after.iter().all(is_admitted) && self.admits(action, policy, is_offline) {
                    admitted.push(action.clone());
                }
            }
            if !admitted.is_empty() {
                self.running.insert(job.clone(), admitted.iter().map(Action::id).collect());
                started.push((job, admitted));
            }
        }
        started
    }

    /// Actions that need the remote do not start while it is unreachable, and archives stop at
    /// `archive.max_per_sweep`.
    fn admits(&mut self, action: &Action, policy: &Policy, is_offline: bool) -> bool {
        let op = action.change.op();
        let needs_remote = matches!(op, Op::Land | Op::Create | Op::Archive);
        let is_over_limit =
            op == Op::Archive && self.archives >= policy.archive.max_per_sweep.get();
        if is_over_limit || is_offline && needs_remote || self.has_given_up(action) {
            return false;
        }
        self.archives += usize::from(op == Op::Archive);
        // An agent's restarts are not counted here, since `liveness.restarts` limits them.
        if !matches!(op, Op::Start | Op::Wake) {
            *self.tries.entry(action.id()).or_default() += 1;
        }
        true
    }

    pub(super) fn end(&mut self, job: &Job) {
        self.running.remove(job);
    }

    /// Notes a failed action. If the plan from `afterwards` has it unchanged, or there is no such
    /// plan, it is not tried again in this period. A failed agent start changes its count of
    /// restarts, which already spaces its tries.
    pub fn note_failure(&mut self, action: &Action, afterwards: Option<&Plan>) {
        let is_same = |again: &Action| {
            again.change.payload() == action.change.payload() && again.reason == action.reason
        };
        if afterwards.is_none_or(|plan| plan.action(&action.id()).is_some_and(is_same)) {
            self.tries.insert(action.id(), MOST_TRIES);
        }
    }

    /// Whether the action has had its tries for this period.
    pub fn has_given_up(&self, action: &Action) -> bool {
        self.tries.get(&action.id()).is_some_and(|tries| *tries >= MOST_TRIES)
    }

    /// Whether no job runs.
    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// The actions that are running.
    pub fn running(&self) -> impl Iterator<Item = &ActionId> {
        self.running.values().flatten()
    }

    /// The workspaces that a running job is changing.
    pub fn under_way(&self) -> BTreeSet<Branch> {
        let branch = |job: &Job| match job {
            Job::Workspace(branch) => Some(branch.clone()),
            _ => None,
        };
        self.running.keys().filter_map(branch).collect()
    }
}
