//! The part of the manifest that acts when no person is there. Only its recorded copy is obeyed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Agent, Archive, Argv, DEFAULT_TIMEOUT, Duty, Hooks, Interval, Liveness, Manifest, Project,
    Remote, Retention, Setup, State, Supervisor, Unmanaged,
};
use crate::names::{Branch, GateName, WorkspaceId};
use crate::resources::anti_hall::settings::Values;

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
    pub resolved: Resolved,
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

/// The base and the remote that a person approved, where `[project]` does not name them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Resolved {
    pub base: Option<Branch>,
    pub remote: Option<Remote>,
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

/// What the `unattended` duties read beyond the rest of the policy. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mandate {
    pub(crate) unmanaged: Unmanaged,
    pub(crate) retention: Option<Retention>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) workspaces: Vec<Covered>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Covered {
    pub(crate) branch: Branch,
    pub(crate) state: State,
    pub(crate) source: Option<Branch>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) after: Vec<Branch>,
    pub(crate) title: Option<String>,
    pub(crate) agent: Option<Argv>,
    pub(crate) prompt: Option<Arc<str>>,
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
            // `spawn` cannot tell which workspaces are declared, so `max_active` must count all.
            project: Project {
                unmanaged: Default::default(),
                disposable: Vec::new(),
                ..manifest.project.clone()
            },
            resolved: Resolved::default(),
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

    pub(crate) fn gates_of(&self, branch: &Branch) -> &[GateName] {
        self.gates.workspaces.get(branch).unwrap_or(&self.gates.required)
    }

    pub fn duties(&self) -> &BTreeSet<Duty> {
        static NONE: BTreeSet<Duty> = BTreeSet::new();
        self.supervisor.as_ref().map_or(&NONE, |supervisor| &supervisor.unattended)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a policy is plain tables")
    }
}
