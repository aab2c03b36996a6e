//! The workspaces and their rules. The timer, the hooks and the agents' verbs obey only the copy
//! that an apply has recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU8;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::agents::AgentRules;
use super::anti_hall::Values;
use super::{
    Agent, AgentCommand, Archive, Argv, DEFAULT_TIMEOUT, Duty, Hooks, Host, Interval, LandMethod,
    LandWith, LaunchMethod, Liveness, Manifest, Project, PullRequestRules, Remote, Retention,
    ReviewerKeys, SchedulerChoice, Setup, State, Supervisor, Unmanaged, Way, WorkspaceKeys,
};
use crate::names::{Branch, FilePattern, GateName, ShortCommit, TaskDigest, WorkspaceId};

/// The declared workspaces and the rules for them. This is a stored format, so a new field needs a
/// default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub protected: BTreeSet<Branch>,
    /// `mesh.held`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub held: BTreeSet<WorkspaceId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rules: AgentRules,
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
    /// `scheduler = "none"`: no sweep is expected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unscheduled: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,
    /// In the manifest's order.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub workspaces: IndexMap<Branch, Declared>,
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

/// The gates that workspaces must pass, and how their work lands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GatePolicy {
    pub required: Vec<GateName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub land: Option<LandWith>,
    /// The gates that only a person sets. The lists say which workspaces need them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manual: Vec<GateName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jobs: Option<NonZeroU8>,
    pub timeout: Interval,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checks: BTreeMap<GateName, Argv>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pull_request: PullRequestRules,
    /// The workspaces whose own list replaces `required`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub workspaces: BTreeMap<Branch, Vec<GateName>>,
    /// What `gates.protected` adds to the default list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub protected: Vec<FilePattern>,
    /// What `gates.pinned` adds to the default list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pinned: Vec<FilePattern>,
    /// The workspaces that have guards or checks of their own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub guards: BTreeMap<Branch, TaskGuards>,
    /// `[gates.reviewer]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<Reviewer>,
}

impl GatePolicy {
    /// How many merge results are checked at once, and how many reviews run at once.
    pub fn jobs(&self) -> usize {
        self.jobs.map_or(1, |it| it.get().into())
    }
}

/// The agent that reviews each change, with the defaults applied. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reviewer {
    /// Its program and arguments.
    pub agent: Argv,
    /// None to go by the program's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<Host>,
    /// What it is told beside its built-in brief.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// How many reviews in a row may fail.
    pub rounds: NonZeroU8,
}

impl Reviewer {
    fn of(keys: &ReviewerKeys, defaults: &WorkspaceKeys) -> Self {
        Self {
            agent: keys.agent.clone().or(defaults.agent.clone()).unwrap_or_default().0,
            host: keys.host.or(defaults.host.filter(|_| keys.agent.is_none())),
            prompt: keys.prompt.clone(),
            rounds: keys.rounds.unwrap_or(const { NonZeroU8::new(3).unwrap() }),
        }
    }

    /// Its `agent` with its `host`.
    pub fn command(&self) -> AgentCommand {
        AgentCommand { argv: self.agent.clone(), host: self.host }
    }
}

/// What one workspace's change is held to, beyond the project's gates. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskGuards {
    /// The only files that it may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<FilePattern>>,
    /// Files that are neither protected nor pinned for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unlock: Vec<FilePattern>,
    /// Its own checks.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub checks: BTreeMap<GateName, Argv>,
}

impl TaskGuards {
    fn of(keys: &WorkspaceKeys, defaults: &WorkspaceKeys) -> Self {
        Self {
            scope: keys.scope.clone().or_else(|| defaults.scope.clone()),
            unlock: keys.unlock.clone().or_else(|| defaults.unlock.clone()).unwrap_or_default(),
            checks: keys.checks.clone().or_else(|| defaults.checks.clone()).unwrap_or_default(),
        }
    }
}

/// One workspace of the manifest, with the defaults applied. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Declared {
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Branch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Branch>,
    /// The workspace that it is stacked on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on: Option<Branch>,
    #[serde(skip_serializing_if = "is_first_attempt")]
    pub attempt: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "is_default_agent")]
    pub agent: Argv,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<Prompt>,
    #[serde(flatten)]
    pub rules: AgentRules,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<Branch>,
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
    /// `merged_as`. The ledger records it with the HEAD that the workspace had when it was applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_as: Option<ShortCommit>,
}

/// All that a policy says of one task. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskPolicy {
    /// Its table, if the policy keeps the tables.
    pub declared: Option<Declared>,
    /// Its own list of gates.
    pub gates: Option<Vec<GateName>>,
    /// Its own guards and checks.
    pub guards: Option<TaskGuards>,
    /// Whether it has `protect`.
    pub is_protected: bool,
}

impl Default for Declared {
    fn default() -> Self {
        Self {
            state: State::default(),
            source: None,
            after: Vec::new(),
            on: None,
            attempt: 1,
            title: None,
            agent: Agent::default().0,
            prompt: None,
            rules: AgentRules::default(),
            renamed_from: None,
            paused: false,
            merged_as: None,
        }
    }
}

impl Declared {
    /// The workspaces whose work it needs.
    pub fn needs(&self) -> impl Iterator<Item = &Branch> {
        self.after.iter().chain(&self.on)
    }

    /// Its `agent` with its `host`.
    pub fn agent_command(&self) -> AgentCommand {
        AgentCommand { argv: self.agent.clone(), host: self.rules.host }
    }

    /// The digest of its prompt.
    pub fn task(&self) -> TaskDigest {
        TaskDigest::of(self.prompt.as_ref().map(|prompt| &*prompt.0))
    }
}

/// An agent's task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prompt(pub Arc<str>);

pub(crate) fn is_first_attempt(attempt: &u32) -> bool {
    *attempt == 1
}

fn is_default_agent(agent: &Argv) -> bool {
    *agent == Agent::default().0
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The keys of a flat table that differ from their defaults, as a manifest would write them.
pub fn stated_keys<T: Default + Serialize>(table: &T) -> String {
    stated_table(table).to_string()
}

fn stated_table<T: Default + Serialize>(table: &T) -> toml::Table {
    let keys = |table: &T| toml::Table::try_from(table).expect("a plain table");
    let mut stated = keys(table);
    let defaults = keys(&T::default());
    stated.retain(|key, value| defaults.get(key) != Some(value));
    stated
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
        let has_own_gates = |keys: &WorkspaceKeys| {
            keys.gates.is_some() || keys.manual.is_some() || keys.checks.is_some()
        };
        let guards = workspaces
            .iter()
            .map(|(branch, keys)| (branch.clone(), TaskGuards::of(keys, defaults)));
        let own_gates = workspaces
            .iter()
            .filter(|(_, keys)| has_own_gates(keys) || has_own_gates(defaults))
            .map(|(branch, keys)| (branch.clone(), manifest.gates_of(keys, defaults)));
        Self {
            protected: protected.map(|(branch, _)| branch.clone()).collect(),
            held: manifest.mesh.held.clone(),
            agent: defaults.agent.clone().filter(|it| it.0 != Agent::default().0).map(|it| it.0),
            source: defaults.source.clone(),
            rules: AgentRules::of(defaults, defaults),
            project: manifest.project.clone(),
            resolved: Resolved::default(),
            setup: manifest.setup.clone(),
            gates: GatePolicy {
                required: manifest.required_gates(),
                land: gates.land.clone(),
                manual: manifest.manual_gates().into_iter().cloned().collect(),
                retries: gates.retries,
                jobs: gates.jobs,
                timeout: gates.timeout.unwrap_or(DEFAULT_TIMEOUT),
                checks: gates.checks.clone(),
                pull_request: gates.pull_request.clone(),
                workspaces: own_gates.collect(),
                protected: gates.protected.clone(),
                pinned: gates.pinned.clone(),
                guards: guards.filter(|(_, it)| !is_default(it)).collect(),
                reviewer: gates.reviewer.as_ref().map(|keys| Reviewer::of(keys, defaults)),
            },
            archive: manifest.archive.clone(),
            hooks: manifest.hooks.clone(),
            liveness: manifest.liveness.clone(),
            supervisor: manifest.units.as_ref().and_then(|units| units.supervisor.clone()),
            unscheduled: manifest
                .units
                .as_ref()
                .is_some_and(|units| units.scheduler == SchedulerChoice::None),
            retention: manifest.retention.clone(),
            workspaces: IndexMap::new(),
            anti_hall: Values::new(),
        }
    }

    /// The policy as it is recorded. What is never read from the record is left out, so that
    /// editing it needs no new approval.
    pub(crate) fn for_record(&self) -> Self {
        let mut policy = self.clone();
        let may = |duty| self.duties().contains(&duty);
        if !matches!(policy.gates.land, Some(LandWith::Method(_))) {
            policy.project.disposable.clear();
        }
        // The other retention keys lead only to destructive actions, which the timer never takes.
        policy.retention = policy.retention.filter(|_| may(Duty::Retention)).map(|all| Retention {
            archive_max_mb: 0,
            archived_workspace_days: None,
            trash_days: None,
            ..all
        });
        if !self.acts_unattended() {
            policy.project.unmanaged = Unmanaged::default();
            policy.workspaces.clear();
        }
        let quotes_tasks =
            may(Duty::Land) && self.gates.land == Some(Way::Method(LandMethod::PullRequest));
        let reads_tasks =
            may(Duty::Create) || may(Duty::Agents) || quotes_tasks || self.gates.reviewer.is_some();
        for declared in policy.workspaces.values_mut().filter(|_| !reads_tasks) {
            let Declared { agent, after, title, prompt, .. } = Declared::default();
            *declared = Declared { agent, after, title, prompt, ..declared.clone() };
        }
        policy
    }

    /// The policy without what it says of single tasks.
    pub(crate) fn without_tasks(&self) -> Self {
        let mut rules = self.clone();
        rules.workspaces.clear();
        rules.gates.workspaces.clear();
        rules.gates.guards.clear();
        rules.protected.clear();
        rules
    }

    /// The tasks of which it says anything. A name may come twice.
    pub(crate) fn task_names(&self) -> impl Iterator<Item = &Branch> {
        let gates = self.gates.workspaces.keys().chain(self.gates.guards.keys());
        self.workspaces.keys().chain(gates).chain(&self.protected)
    }

    /// What it says of one task.
    pub fn task(&self, branch: &Branch) -> TaskPolicy {
        TaskPolicy {
            declared: self.workspaces.get(branch).cloned(),
            gates: self.gates.workspaces.get(branch).cloned(),
            guards: self.gates.guards.get(branch).cloned(),
            is_protected: self.protected.contains(branch),
        }
    }

    /// Replaces what it says of these tasks. New ones go to the end.
    pub fn set_tasks<'a>(&mut self, tasks: impl IntoIterator<Item = (&'a Branch, TaskPolicy)>) {
        let mut removed = BTreeSet::new();
        for (branch, TaskPolicy { declared, gates, guards, is_protected }) in tasks {
            match declared {
                Some(declared) => _ = self.workspaces.insert(branch.clone(), declared),
                None => _ = removed.insert(branch),
            }
            self.gates.workspaces.remove(branch);
            self.gates.workspaces.extend(gates.map(|gates| (branch.clone(), gates)));
            self.gates.guards.remove(branch);
            self.gates.guards.extend(guards.map(|guards| (branch.clone(), guards)));
            self.protected.remove(branch);
            self.protected.extend(is_protected.then(|| branch.clone()));
        }
        self.workspaces.retain(|branch, _| !removed.contains(branch));
    }

    /// Like `==`, but the order of the workspaces counts too, since they are created in it.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self == other && self.workspaces.keys().eq(other.workspaces.keys())
    }

    /// The programs that its checks, lands and agents start with.
    pub fn programs(&self) -> BTreeSet<&str> {
        let land = self.gates.land.as_ref();
        let launch = self.setup.launch.as_ref();
        let declared = self.workspaces.values().filter(|_| launch.is_some());
        let agents = declared.flat_map(|it| [&it.agent].into_iter().chain(&it.rules.fallback));
        let commands = self
            .gates
            .checks
            .values()
            .chain(self.gates.guards.values().flat_map(|it| it.checks.values()))
            .chain(self.gates.reviewer.as_ref().map(|it| &it.agent))
            .chain(land.and_then(Way::command))
            .chain(launch.and_then(Way::command))
            .chain(agents);
        let built_in = [
            ("gh", land == Some(&Way::Method(LandMethod::PullRequest))),
            ("tmux", launch == Some(&Way::Method(LaunchMethod::Tmux))),
        ];
        commands
            .map(Argv::program)
            .chain(built_in.into_iter().filter_map(|(name, is_used)| is_used.then_some(name)))
            .collect()
    }

    /// The supervisor, if a scheduler is to run it.
    pub fn timer(&self) -> Option<&Supervisor> {
        self.supervisor.as_ref().filter(|_| !self.unscheduled)
    }

    /// Whether the timer may change any resource.
    pub fn acts_unattended(&self) -> bool {
        self.duties().iter().any(|duty| *duty != Duty::Nudge)
    }

    /// What the supervisor may do unattended. Empty if there is no supervisor.
    pub fn duties(&self) -> &BTreeSet<Duty> {
        static NONE: BTreeSet<Duty> = BTreeSet::new();
        self.supervisor.as_ref().map_or(&NONE, |supervisor| &supervisor.unattended)
    }

    /// What differs from the defaults, with a line for each key and each workspace.
    pub(crate) fn stated(&self) -> String {
        fn lines(prefix: &str, table: toml::Table, usual: Option<&toml::Value>, text: &mut String) {
            for (key, value) in table {
                let usual = usual.and_then(|usual| usual.get(&key));
                match value {
                    _ if usual == Some(&value) => {}
                    toml::Value::Array(list) if list.is_empty() && usual.is_none() => {}
                    toml::Value::Table(inner) => {
                        lines(&format!("{prefix}{key}."), inner, usual, text)
                    }
                    value => *text += &format!("{prefix}{key} = {value}\n"),
                }
            }
        }
        let rules = Self { workspaces: IndexMap::new(), ..self.clone() };
        let rules = toml::Table::try_from(rules);
        let usual = toml::Value::try_from(Self::default());
        let mut text = String::new();
        lines("", rules.expect("a policy is plain tables"), usual.ok().as_ref(), &mut text);
        for (branch, declared) in &self.workspaces {
            text += &format!(
                "workspaces.{} = {}\n",
                toml::Value::from(branch.as_str()),
                toml::Value::from(stated_table(declared))
            );
        }
        text
    }

    /// The whole policy as TOML text.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a policy is plain tables")
    }
}
