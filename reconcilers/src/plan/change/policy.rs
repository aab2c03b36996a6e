//! Changes to the recorded policy. Both sides are held, so that they can be reversed. The journal
//! stores them.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::manifest::policy::{Policy, TaskPolicy};
use crate::names::Branch;

/// Replaces the recorded policy. Its tasks change in the same step, so that the timer never applies
/// new rules to old tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordPolicy {
    pub from: Option<Policy>,
    /// None only when the first recording is undone.
    pub to: Option<Policy>,
}

/// Changes the recorded tasks, under rules that stay as they are.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordTasks {
    /// Only those that differ.
    pub tasks: IndexMap<Branch, TaskChange>,
    /// The order of all tasks, unless the new ones just go to the end.
    pub order: Option<Vec<Branch>>,
}

/// What the policy says of one task, before and after.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskChange {
    /// Before.
    pub from: TaskPolicy,
    /// After.
    pub to: TaskPolicy,
}

impl RecordPolicy {
    /// The same change, if it leaves the rules alone.
    pub fn as_tasks(&self) -> Option<RecordTasks> {
        let (from, to) = self.from.as_ref().zip(self.to.as_ref())?;
        (from.without_tasks() == to.without_tasks()).then(|| RecordTasks::between(from, to))
    }
}

impl RecordTasks {
    /// What leads from the tasks of one policy to those of another.
    pub(crate) fn between(from: &Policy, to: &Policy) -> Self {
        let names = IndexSet::<_>::from_iter(to.task_names().chain(from.task_names()));
        let changes = names
            .into_iter()
            .map(|name| (name.clone(), TaskChange { from: from.task(name), to: to.task(name) }));
        let tasks = changes.filter(|(_, change)| change.from != change.to).collect();
        let kept = from.workspaces.keys().filter(|it| to.workspaces.contains_key(*it));
        let added = to.workspaces.keys().filter(|it| !from.workspaces.contains_key(*it));
        let is_in_order = kept.chain(added).eq(to.workspaces.keys());
        Self { tasks, order: (!is_in_order).then(|| to.workspaces.keys().cloned().collect()) }
    }

    /// Makes the change.
    pub fn apply_to(&self, policy: &mut Policy) {
        policy.set_tasks(self.tasks.iter().map(|(branch, change)| (branch, change.to.clone())));
        if let Some(order) = &self.order {
            let places = HashMap::<_, usize>::from_iter(order.iter().zip(0..));
            policy.workspaces.sort_by_cached_key(|branch, _| places.get(branch).copied());
        }
    }
}
