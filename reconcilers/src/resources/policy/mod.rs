//! Keeping the recorded policy in step with the manifest.

pub mod change;

use std::collections::HashSet;

use super::anti_hall;
use crate::facts::Unknown;
use crate::manifest::Remote;
use crate::manifest::policy::{Policy, Resolved};
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, RecordPolicy};
use crate::plan::explanation::Labelled;
use crate::plan::finding::Finding;
use crate::plan::verify::{Verified, require};
use crate::plan::world::World;
use crate::plan::{Decision, Plan};
use crate::resources::net_change::guards;
use crate::text::unified_diff;

impl RecordPolicy {
    fn into_action(self, reason: &str) -> Action {
        let text = |policy: &Option<Policy>| policy.as_ref().map(shown).unwrap_or_default();
        let diff = unified_diff(&text(&self.from), &text(&self.to));
        Action::new(Address::Policy, Change::RecordPolicy(Box::new(self)), reason, diff)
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
    plan.actions
        .insert(0, RecordPolicy { from: recorded.clone(), to: Some(wanted) }.into_action(reason));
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
            RecordPolicy { from: made.to.clone(), to: made.from.clone() }.into_action(reason),
        )),
        Ok(_) => {
            let (message, hint) =
                ("a newer policy has been recorded since", "edit the manifest and apply that");
            Err(Finding::newer_work(Address::Policy, message, hint))
        }
    }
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
