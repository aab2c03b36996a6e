//! The timer's source of desire: the recorded policy, and nothing else.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::action::{Action, Change, Op};
use crate::address::Address;
use crate::anti_hall;
use crate::desired::{Declared, Desired, Prompt};
use crate::facts::Facts;
use crate::finding::{Finding, Kind};
use crate::manifest::{Agent, Argv, Duty, Interval, Project, Retention, State, Unmanaged};
use crate::names::Branch;
use crate::plan::Plan;
use crate::policy::Policy;
use crate::text::roughly;
use crate::world::World;
use crate::{retention, workspace};

/// What the `unattended` duties read beyond the rest of the policy. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mandate {
    unmanaged: Unmanaged,
    retention: Option<Retention>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    workspaces: Vec<Covered>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Covered {
    branch: Branch,
    state: State,
    source: Option<Branch>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    after: Vec<Branch>,
    title: Option<String>,
    agent: Option<Argv>,
    prompt: Option<Arc<str>>,
}

impl Mandate {
    /// None if the timer changes no resource.
    pub(crate) fn of(desired: &Desired) -> Option<Self> {
        let duties = desired.policy.duties();
        let creates = duties.contains(&Duty::Create);
        let cover = |(branch, declared): (&Branch, &Declared)| {
            let for_create = Some(declared).filter(|_| creates);
            Covered {
                branch: branch.clone(),
                state: declared.state,
                source: declared.source.clone(),
                after: for_create.map(|it| it.after.clone()).unwrap_or_default(),
                title: for_create.and_then(|it| it.title.clone()),
                agent: for_create.map(|it| it.agent.clone()),
                prompt: for_create.and_then(|it| Some(it.prompt.clone()?.0)),
            }
        };
        let retention = desired.retention.clone().filter(|_| duties.contains(&Duty::Retention));
        // The other keys only ever propose what is destructive.
        let pruning = |all| Retention {
            archive_max_mb: 0,
            archived_workspace_days: None,
            trash_days: None,
            ..all
        };
        duties.iter().any(|duty| *duty != Duty::Nudge).then(|| Self {
            unmanaged: desired.project.unmanaged,
            retention: retention.map(pruning),
            workspaces: desired.workspaces.iter().map(cover).collect(),
        })
    }
}

impl Policy {
    pub fn duties(&self) -> &BTreeSet<Duty> {
        static NONE: BTreeSet<Duty> = BTreeSet::new();
        self.supervisor.as_ref().map_or(&NONE, |supervisor| &supervisor.unattended)
    }

    /// Whether a person's standing approval covers the action. It never covers a destructive one.
    pub fn covers(&self, action: &Action) -> bool {
        let duty = match &action.change {
            change if change.is_destructive() => return false,
            Change::Check(_) => Duty::Check,
            Change::Land(_) => Duty::Land,
            Change::Create(_) => Duty::Create,
            Change::Archive(_) => Duty::Archive,
            Change::Prune(_) => Duty::Retention,
            _ => return false,
        };
        self.duties().contains(&duty)
    }

    /// What the timer works towards, if it may change anything.
    pub fn standing_desire(mut self) -> Option<Desired> {
        let Mandate { unmanaged, retention, workspaces } = self.unattended.take()?;
        let declare = |Covered { branch, state, source, after, title, agent, prompt }| {
            let (agent, prompt) = (agent.unwrap_or(Agent::default().0), prompt.map(Prompt));
            (branch, Declared { state, source, title, agent, prompt, after })
        };
        Some(Desired {
            project: Project { unmanaged, ..self.project.clone() },
            setup: self.setup.clone(),
            workspaces: workspaces.into_iter().map(declare).collect(),
            retention,
            policy: self,
            unattended: true,
            ..Desired::default()
        })
    }
}

/// Only the actions that the policy covers.
pub(crate) fn plan(desired: &Desired, facts: &Facts, focus: Option<&Address>) -> Plan {
    let world = World::new(desired, facts).focused(focus);
    let mut plan = Plan::default();
    workspace::reconcile(&world, &mut plan);
    if !anti_hall::is_pruning(&world) {
        retention::reconcile(&world, &mut plan);
    }
    // An update waits for a person, and a changed title is no reason to hold up a check.
    for action in &mut plan.actions {
        action.after.retain(|earlier| earlier.op != Op::Update);
    }
    plan.ordered().keeping(|action| desired.policy.covers(action))
}

/// A timer that has stopped reports nothing, so its silence is drift.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let recorded = world.facts.policy.iter().flatten().find_map(|it| it.supervisor.as_ref());
    let Some(supervisor) = recorded.filter(|_| world.plans(&address())) else { return };
    plan.findings.extend(match world.costly.sweep_expected_since.ask(()) {
        Ok(since) => overdue(supervisor.every, *since, world.facts.now),
        Err(unknown) => Some(Finding::unknown(address(), "when it last ran", &unknown)),
    });
}

pub fn overdue(every: Interval, since: Timestamp, now: Timestamp) -> Option<Finding> {
    let waited = now.duration_since(since);
    (waited > every.0.saturating_mul(4).max(Interval::minutes(5).0)).then(|| {
        let message = format!("no sweep has run for {}; one is due every {every}", roughly(waited));
        let hint = "run `hiveform supervise` to see whether it works, and check the scheduler";
        Finding::new(address(), Kind::Unhealthy, "sweep_overdue", message, hint)
    })
}

fn address() -> Address {
    Address::Unit("supervisor".parse().expect("a valid unit name"))
}
