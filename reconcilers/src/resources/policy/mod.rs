//! Keeping the recorded policy in step with the manifest.

use std::collections::HashSet;

use super::anti_hall;
use crate::facts::Unknown;
use crate::landing_rules::guards;
use crate::manifest::Remote;
use crate::manifest::policy::{Policy, Resolved};
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, RecordPolicy, RecordTasks};
use crate::plan::explanation::Labelled;
use crate::plan::finding::Finding;
use crate::plan::verify::{Verified, require};
use crate::plan::world::World;
use crate::plan::{Decision, Plan};
use crate::text::unified_diff;

impl RecordPolicy {
    /// The action for the policy, or only for its tasks if the rules stay. Its diff has the tasks
    /// that differ, without the prompts that `plan` shows elsewhere.
    fn into_action(self, reason: &str, plan: &Plan) -> Action {
        let nothing = Policy::default();
        let [from, to] = [&self.from, &self.to].map(|it| it.as_ref().unwrap_or(&nothing));
        let only_tasks = self.as_tasks();
        let [mut before, mut after] = [from, to]
            .map(|it| if only_tasks.is_some() { nothing.clone() } else { it.without_tasks() });
        let prompts_shown = plan.prompts_shown();
        let (mut old, mut new) = (Vec::new(), Vec::new());
        let changes = RecordTasks::between(from, to);
        for (branch, change) in &changes.tasks {
            let [was, is] = [&change.from, &change.to]
                .map(|it| it.declared.as_ref().and_then(|it| it.prompt.as_ref()));
            let hides_prompt = is.is_none() || was == is || prompts_shown.contains(branch);
            for (side, task) in [(&mut old, &change.from), (&mut new, &change.to)] {
                let mut task = task.clone();
                task.declared.iter_mut().filter(|_| hides_prompt).for_each(|it| it.prompt = None);
                side.push((branch, task));
            }
        }
        before.set_tasks(old);
        after.set_tasks(new);
        let diff = unified_diff(&shown(&before), &shown(&after));
        match only_tasks {
            Some(tasks) => Action::new(Address::Tasks, Change::RecordTasks(tasks), reason, diff),
            None => {
                Action::new(Address::Policy, Change::RecordPolicy(Box::new(self)), reason, diff)
            }
        }
    }
}

/// What it states, and the guards that this puts in force.
fn shown(policy: &Policy) -> String {
    let guards = policy.gates.land.as_ref().map(|_| guards::in_force(&policy.gates));
    policy.stated() + &guards.unwrap_or_default()
}

/// Runs after the other reconcilers. A first policy that only repeats the rules already in force is
/// not drift, so it is recorded only along with some other change.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let recorded = match &world.facts.policy {
        Ok(recorded) => recorded,
        Err(unknown) => {
            return plan.find(Finding::unknown(Address::Policy, "the recorded policy", unknown));
        }
    };
    let wanted = wanted(world, recorded);
    let reason = match recorded {
        Some(recorded) if recorded.is_same_as(&wanted) => return,
        Some(_) => "the manifest differs from the recorded copy",
        None if is_in_force(world, &wanted) && plan.actions.is_empty() && world.focus.is_none() => {
            return;
        }
        None => "not recorded yet",
    };
    let action =
        RecordPolicy { from: recorded.clone(), to: Some(wanted) }.into_action(reason, plan);
    plan.actions.insert(0, action);
}

/// Whether it is the policy that holds until one is recorded.
fn is_in_force(world: &World, policy: &Policy) -> bool {
    Policy { resolved: Resolved::default(), ..policy.clone() } == world.facts.fallback_policy
}

/// The policy to record. A workspace that is dropped from the manifest keeps its recorded
/// protection.
fn wanted(world: &World, recorded: &Option<Policy>) -> Policy {
    let mut wanted = world.policy.for_record();
    let remote = world.remote.as_ref().ok().map(|it| Remote(it.map(|(name, _)| name.clone())));
    wanted.resolved = Resolved {
        base: world.base().filter(|_| wanted.project.base.is_none()).cloned(),
        remote: remote.filter(|_| wanted.project.remote.is_none()),
    };
    wanted.anti_hall = anti_hall::claims(world);
    // A renamed workspace is still declared, so its old name does not keep a protection of its own.
    let renamed = world.declared.iter().flat_map(|(branch, declared)| {
        world.former_names(branch).iter().chain(&declared.renamed_from)
    });
    let declared: HashSet<_> = world.declared.keys().copied().chain(renamed).collect();
    let protected = recorded.iter().flat_map(|policy| &policy.protected);
    wanted.protected.extend(protected.filter(|branch| !declared.contains(branch)).cloned());
    wanted
}

pub(crate) fn undo(world: &World, made: &RecordPolicy, reason: &str) -> Decision {
    match &world.facts.policy {
        Err(unknown) => Err(Finding::unknown(Address::Policy, "the recorded policy", unknown)),
        Ok(now) if *now == made.from => Ok(None),
        Ok(now) if *now == made.to => Ok(Some(
            RecordPolicy { from: made.to.clone(), to: made.from.clone() }
                .into_action(reason, &Plan::default()),
        )),
        Ok(_) => Err(newer(Address::Policy)),
    }
}

pub(crate) fn undo_tasks(world: &World, made: &RecordTasks, reason: &str) -> Decision {
    let recorded = world.facts.policy.as_ref();
    let recorded =
        recorded.map_err(|it| Finding::unknown(Address::Tasks, "the recorded policy", it))?;
    let Some(now) = recorded else { return Ok(None) };
    if made.tasks.iter().any(|(branch, it)| ![&it.from, &it.to].contains(&&now.task(branch))) {
        return Err(newer(Address::Tasks));
    }
    let mut before = now.clone();
    before.set_tasks(made.tasks.iter().map(|(branch, change)| (branch, change.from.clone())));
    let change = RecordPolicy { from: Some(now.clone()), to: Some(before) };
    Ok((change.from != change.to).then(|| change.into_action(reason, &Plan::default())))
}

fn newer(address: Address) -> Finding {
    let message = "a newer policy has been recorded since";
    Finding::newer_work(address, message, "edit the manifest and apply that")
}

/// A note on what the unchanged manifest will plan for the policy after the undo.
pub(crate) fn after_undo(world: &World, undone_by: &RecordPolicy) -> Option<&'static str> {
    let wanted = wanted(world, &undone_by.to);
    let is_settled = undone_by.to.as_ref().map_or(is_in_force(world, &wanted), |to| *to == wanted);
    (!is_settled).then_some("the manifest will plan its own policy again")
}

pub(crate) fn verify(world: &World, made: &RecordPolicy) -> Verified {
    require(
        *world.facts.policy.as_ref().map_err(Unknown::clone)? == made.to,
        "another policy is recorded",
    )
}

pub(crate) fn verify_tasks(world: &World, made: &RecordTasks) -> Verified {
    let recorded = world.facts.policy.as_ref().map_err(Unknown::clone)?;
    let holds = |now: &Policy| made.tasks.iter().all(|(branch, it)| now.task(branch) == it.to);
    require(recorded.as_ref().is_some_and(holds), "other tasks are recorded")
}

pub(crate) fn explain(world: &World) -> Labelled {
    match &world.facts.policy {
        Ok(Some(policy)) => {
            vec![("recorded", policy.to_toml()), ("guards", guards::in_force(&policy.gates))]
        }
        Ok(None) => vec![
            ("recorded", "not yet".into()),
            ("in force", world.facts.fallback_policy.to_toml()),
        ],
        Err(_) => Vec::new(),
    }
}
