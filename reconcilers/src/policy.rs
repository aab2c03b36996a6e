//! The part of the manifest that acts when no person is there. Only its recorded copy is obeyed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::action::{Action, Change};
use crate::address::Address;
use crate::anti_hall::{self, Values};
use crate::desired::DEFAULT_TIMEOUT;
use crate::finding::Finding;
use crate::manifest::{
    Agent, Archive, Argv, Hooks, Interval, Liveness, Manifest, Project, Setup, Supervisor,
};
use crate::names::{Branch, GateName, WorkspaceId};
use crate::plan::Plan;
use crate::text::unified_diff;
use crate::unattended::Mandate;
use crate::world::World;

/// This is a stored format: a new field needs a default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub protected: BTreeSet<Branch>,
    /// `mesh.held`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub held: BTreeSet<WorkspaceId>,
    /// These four are what `spawn`, and the supervisor's creates, make a workspace from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Argv>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Branch>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub project: Project,
    #[serde(default, skip_serializing_if = "is_default")]
    pub setup: Setup,
    pub gates: GatePolicy,
    pub archive: Archive,
    #[serde(default, skip_serializing_if = "Hooks::is_empty")]
    pub hooks: Hooks,
    #[serde(default)]
    pub liveness: Liveness,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supervisor: Option<Supervisor>,
    /// What the supervisor's unattended duties act on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unattended: Option<Mandate>,
    /// The settings of anti-hall's that this project manages, for other projects to see.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub anti_hall: Values,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GatePolicy {
    pub required: Vec<GateName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub land: Option<Argv>,
    pub timeout: Interval,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checks: BTreeMap<GateName, Argv>,
    /// The workspaces whose own list replaces `required`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub workspaces: BTreeMap<Branch, Vec<GateName>>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The keys of a flat table that differ from their defaults, as a manifest would write them.
pub fn stated_keys<T: Default + Serialize>(table: &T) -> String {
    let keys = |table: &T| toml::Table::try_from(table).expect("a plain table");
    let (mut stated, defaults) = (keys(table), keys(&T::default()));
    stated.retain(|key, value| defaults.get(key) != Some(value));
    stated.to_string()
}

impl Default for Policy {
    fn default() -> Self {
        Self::declared_in(&Manifest::default())
    }
}

impl Policy {
    pub(crate) fn declared_in(manifest: &Manifest) -> Self {
        let Manifest { workspaces, defaults, gates, .. } = manifest;
        let protected =
            workspaces.iter().filter(|(_, keys)| keys.protect.or(defaults.protect) == Some(true));
        let own_gates = workspaces.iter().filter_map(|(branch, keys)| {
            Some((branch.clone(), keys.gates.as_ref().or(defaults.gates.as_ref())?.clone()))
        });
        Self {
            protected: protected.map(|(branch, _)| branch.clone()).collect(),
            held: manifest.mesh.held.clone(),
            agent: defaults.agent.clone().filter(|it| it.0 != Agent::default().0).map(|it| it.0),
            source: defaults.source.clone(),
            // Without the manifest's list, `max_active` has to count every open workspace.
            project: Project {
                unmanaged: Default::default(),
                disposable: Vec::new(),
                ..manifest.project.clone()
            },
            setup: manifest.setup.clone(),
            gates: GatePolicy {
                required: manifest.required_gates(),
                land: gates.land.clone(),
                timeout: gates.timeout.unwrap_or(DEFAULT_TIMEOUT),
                checks: gates.checks.clone(),
                workspaces: own_gates.collect(),
            },
            archive: manifest.archive.clone(),
            hooks: manifest.hooks.clone(),
            liveness: manifest.liveness.clone(),
            supervisor: manifest.units.as_ref().and_then(|units| units.supervisor.clone()),
            unattended: None,
            anti_hall: Values::new(),
        }
    }

    pub fn gates_of(&self, branch: &Branch) -> &[GateName] {
        self.gates.workspaces.get(branch).unwrap_or(&self.gates.required)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a policy is plain tables")
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordPolicy {
    pub from: Option<Policy>,
    /// None only when the first recording is undone.
    pub to: Option<Policy>,
}

impl RecordPolicy {
    pub(crate) fn into_action(self, reason: &str) -> Action {
        let text =
            |policy: &Option<Policy>| policy.as_ref().map(Policy::to_toml).unwrap_or_default();
        let diff = unified_diff(&text(&self.from), &text(&self.to));
        Action::new(Address::Policy, Change::RecordPolicy(Box::new(self)), reason, diff)
    }
}

/// Runs after the other reconcilers: a first policy that only repeats what is already in force is
/// no drift by itself, and is recorded along with the first other change.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let recorded = match &world.facts.policy {
        Ok(recorded) => recorded,
        Err(unknown) => {
            return plan.find(Finding::unknown(Address::Policy, "the recorded policy", unknown));
        }
    };
    let mut wanted = world.desired.policy.clone();
    wanted.anti_hall = anti_hall::claims(world);
    wanted.unattended = Mandate::of(world.desired);
    let protected = recorded.iter().flat_map(|policy| &policy.protected);
    wanted.protected.extend(
        protected.filter(|branch| !world.desired.workspaces.contains_key(*branch)).cloned(),
    );
    let reason = match recorded {
        Some(recorded) if *recorded == wanted => return,
        Some(_) => "the manifest differs from the recorded copy",
        None if wanted == world.facts.fallback_policy
            && plan.actions.is_empty()
            && world.focus.is_none() =>
        {
            return;
        }
        None => "not recorded yet",
    };
    plan.actions
        .insert(0, RecordPolicy { from: recorded.clone(), to: Some(wanted) }.into_action(reason));
}
