//! `hiveform.toml` as it is written. The doc comments become the schema that editors show.

mod after;
mod agents;
pub mod anti_hall;
pub mod bounds;
mod command;
pub mod desired;
mod diagnostic;
mod each;
mod gates;
mod hooks;
mod parse;
pub mod policy;
mod supervision;
mod units;
mod validate;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU32, NonZeroUsize};

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use agents::{AgentCommand, AgentRules, Allowed, Host, LaunchMethod, LaunchWith};
pub use command::{Argv, Placeholders};
pub(crate) use diagnostic::Problem;
pub use diagnostic::{Diagnostic, nearest};
pub use each::{EACH, FOR_EACH};
pub use gates::{Gates, LandMethod, LandWith, PullRequestRules, ReviewerKeys};
pub use hooks::{HookHost, Hooks, Rule};
pub(crate) use parse::parse;
pub use supervision::{Duty, Liveness};
pub use units::{CustomUnit, SchedulerChoice, Supervisor, Units};
pub(crate) use values::DEFAULT_TIMEOUT;
use values::keyword;
pub use values::{Agent, Interval, MemorySize, Remote, Version, Way};

use crate::names::{
    Branch, BranchPattern, FilePattern, GateName, InnerPath, PathPattern, ShortCommit,
    VariableName, WorkspaceId,
};

/// The workspaces of one project, and the rules that they live by.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hiveform.toml")]
pub struct Manifest {
    /// The manifest's format.
    pub version: Version,
    #[serde(default)]
    pub project: Project,
    #[serde(default)]
    pub setup: Setup,
    /// Keys for every workspace that does not set them itself.
    #[serde(default)]
    pub defaults: WorkspaceKeys,
    /// One table per workspace, named by its branch.
    #[serde(default)]
    pub workspaces: IndexMap<Branch, WorkspaceKeys>,
    #[serde(default)]
    pub gates: Gates,
    #[serde(default)]
    pub archive: Archive,
    #[serde(default)]
    pub liveness: Liveness,
    #[serde(default)]
    pub hooks: Hooks,
    /// Without this table, nothing is removed for its age.
    pub retention: Option<Retention>,
    /// Without this table, nothing is scheduled.
    pub units: Option<Units>,
    #[serde(default)]
    pub mesh: Mesh,
    #[serde(default)]
    pub anti_hall: AntiHall,
}

impl Manifest {
    /// The gates of a workspace that the manifest does not declare.
    pub(crate) fn required_gates(&self) -> Vec<GateName> {
        self.gates_of(&WorkspaceKeys::default(), &WorkspaceKeys::default())
    }

    /// The gates of a workspace with these keys. Only `manual` can free it of a manual gate.
    pub(crate) fn gates_of(&self, keys: &WorkspaceKeys, defaults: &WorkspaceKeys) -> Vec<GateName> {
        let manual =
            keys.manual.as_ref().or(defaults.manual.as_ref()).unwrap_or(&self.gates.manual);
        let shared = defaults.gates.clone().or_else(|| self.gates.required.clone());
        let mut shared = shared.unwrap_or_else(GateName::defaults);
        shared.retain(|gate| manual.contains(gate) || !self.gates.manual.contains(gate));
        let mut list = keys.gates.clone().unwrap_or(shared);
        let own_checks = keys.checks.as_ref().or(defaults.checks.as_ref());
        for gate in manual.iter().chain(own_checks.into_iter().flat_map(BTreeMap::keys)) {
            if !list.contains(gate) {
                list.push(gate.clone());
            }
        }
        list
    }

    /// Every gate that only a person sets, for any workspace.
    pub(crate) fn manual_gates(&self) -> IndexSet<&GateName> {
        let tables = self.workspaces.values().chain([&self.defaults]);
        self.gates
            .manual
            .iter()
            .chain(tables.flat_map(|keys| keys.manual.iter().flatten()))
            .collect()
    }
}

/// Where workspaces come from and where they go.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    /// What creates the workspaces.
    pub provider: ProviderChoice,
    /// The branch that workspaces fork from and merge into. Default: the remote's HEAD, else the Primary's branch.
    pub base: Option<Branch>,
    /// The remote whose copy of the base decides what is merged, or `false` to judge by the local base. Default: `origin`, else the only remote, else `false`.
    pub remote: Option<Remote>,
    /// The folder for new worktrees, relative to the Primary. Default: `../{repo}.worktrees`.
    pub worktree_root: Option<String>,
    /// What to do about open workspaces that are not declared here.
    pub unmanaged: Unmanaged,
    /// The most workspaces with unmerged work that may be open at once.
    pub max_active: Option<NonZeroUsize>,
    /// The most agents that may be at work at once. One that is done, asking or blocked takes no place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_agents: Option<NonZeroUsize>,
    /// How many tokens all agents together may use in 24 hours. Then they stop until some of that time has passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_per_day: Option<u64>,
    /// Ignored paths that a delete does not keep in the trash. A bare name matches at any depth.
    pub disposable: Vec<InnerPath>,
}

keyword! {
    pub enum ProviderChoice {
        /// `devswarm` if the app knows this repository, else `git`.
        #[default]
        Auto = "auto",
        /// Plain git worktrees.
        Git = "git",
        /// The DevSwarm app, through its `hivecontrol` command.
        DevSwarm = "devswarm",
    }
}

keyword! {
    pub enum Unmanaged {
        /// Say nothing about them.
        Ignore = "ignore",
        /// List each as a finding.
        #[default]
        Report = "report",
        /// Treat each as if it were declared with `state = "until_done"`.
        UntilDone = "until_done",
    }
}

/// What a new workspace gets, in the order of these keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// Ignored files, folders or patterns to copy from the Primary into each workspace that lacks them. A `.worktreeinclude` file adds to them.
    pub include: Vec<PathPattern>,
    /// Variables that each get one stable, free port per workspace.
    pub ports: Vec<VariableName>,
    /// A shell script that runs once in each new worktree. It stops at the first command that fails.
    pub run: Option<String>,
    /// `"tmux"` or `"headless"` lets hiveform run the agents. Or give a command that starts each once, in the background.
    pub launch: Option<LaunchWith>,
    /// A file of `NAME=value` lines that is read at each start of an agent or a command, and never copied or recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env_file: Option<String>,
    /// A shell script that stops what `run` started. It runs each time a workspace is archived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub teardown: Option<String>,
    /// How long `run` and `teardown` may each take. Default: `30m`.
    pub timeout: Option<Interval>,
}

impl Setup {
    /// How long `run` may take.
    pub fn timeout(&self) -> Interval {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }
}

/// One workspace. NAME is its branch, in quotes.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkspaceKeys {
    /// Default: `until_done`.
    pub state: Option<State>,
    /// The branch that it forks from and merges into. Default: `project.base`.
    pub source: Option<Branch>,
    /// Its display name, and the subject of its squashed commit.
    pub title: Option<String>,
    /// The program that `hiveform start` runs, alone or with arguments. Default: `claude`.
    pub agent: Option<Agent>,
    /// How `agent` is driven. Default: by the program's name.
    pub host: Option<Host>,
    /// Agents that take over in turn at a usage limit, a refused login or the end of the restarts. Write each as `agent` is written.
    pub fallback: Option<Vec<Agent>>,
    /// The agent's task. If you edit it, the agent is told.
    pub prompt: Option<String>,
    /// A file that holds the prompt, relative to the manifest.
    pub prompt_file: Option<String>,
    /// Tasks that must have landed before this one is created. `*` matches anything.
    pub after: Option<Vec<BranchPattern>>,
    /// A task whose work this one starts from as soon as that is done, and which lands first.
    pub on: Option<Branch>,
    /// A higher number starts the task afresh. Default: 1.
    pub attempt: Option<NonZeroU32>,
    /// Makes one workspace for each item. `{each}` stands for the item in the name and in every value.
    #[schemars(with = "Option<Vec<serde_json::Value>>")]
    pub for_each: Option<Vec<String>>,
    /// Replaces `gates.required` for this workspace.
    pub gates: Option<Vec<GateName>>,
    /// Replaces `gates.manual` for this workspace.
    pub manual: Option<Vec<GateName>>,
    /// Checks of this task's own, which are further gates for it.
    pub checks: Option<BTreeMap<GateName, Argv>>,
    /// The only files that it may change.
    pub scope: Option<Vec<FilePattern>>,
    /// Files that are neither protected nor pinned for this task.
    pub unlock: Option<Vec<FilePattern>>,
    /// Extra commands its agent may run without asking, such as `"npm run *"`.
    pub allow: Option<Vec<Allowed>>,
    /// How long its agent may work before hiveform stops it.
    pub time_limit: Option<Interval>,
    /// How many tokens its agent may use, not counting cache reads.
    pub token_limit: Option<u64>,
    /// How much memory its agent and all that it starts may take.
    pub memory_limit: Option<MemorySize>,
    /// Never archive or delete it. Removing this needs a separate apply.
    pub protect: Option<bool>,
    /// Run no agent, check or landing for it.
    pub paused: Option<bool>,
    /// Declares that this commit of the source contains all the work that it has when you apply.
    pub merged_as: Option<ShortCommit>,
    /// Its previous branch name. It keeps its record, mail, ports and agent.
    pub renamed_from: Option<Branch>,
}

keyword! {
    pub enum State {
        /// Create it once, and archive it when it is finished.
        #[default]
        UntilDone = "until_done",
        /// Keep it open: create or restore it.
        Active = "active",
        /// Close it, and keep its files.
        Archived = "archived",
        /// Archive it, then move its worktree to the trash. The branch stays.
        Absent = "absent",
        /// Archive it, and land the reverse of what it has landed.
        Reverted = "reverted",
    }
}

impl State {
    /// Whether it asks for the task's work, and not for the workspace to be retired.
    pub fn is_wanted(self) -> bool {
        matches!(self, Self::UntilDone | Self::Active)
    }
}

/// How quiet a workspace must be before it is archived.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Archive {
    /// The time since its last commit, heartbeat, transcript entry or inbound message.
    pub idle: Interval,
    /// The time since a person last used it.
    pub unfocused: Interval,
    /// The most workspaces that one unattended sweep archives.
    pub max_per_sweep: NonZeroUsize,
}

impl Default for Archive {
    fn default() -> Self {
        let max_per_sweep = NonZeroUsize::new(3).expect("three is not zero");
        Self { idle: Interval::minutes(30), unfocused: Interval::minutes(10), max_per_sweep }
    }
}

/// How long old mail and trash are kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// Prune the bodies of read messages after this many days. `0` turns pruning off, for size too.
    pub days: u16,
    /// Above this store size in MiB, prune younger bodies too, oldest first. `0` is no limit.
    pub max_store_mb: u32,
    /// How many of each mailbox's newest messages to keep.
    pub keep_per_partition: u32,
    /// Write each body to the archive before it is pruned. Without it, pruning is destructive.
    pub archive: bool,
    /// Over this many MiB, propose deleting the archive's oldest months. `0` is no limit.
    pub archive_max_mb: u32,
    /// Propose deleting merged workspaces, declared or not, that have been archived this many days.
    pub archived_workspace_days: Option<u16>,
    /// Propose emptying what has been in the trash this many days.
    pub trash_days: Option<u16>,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            days: 30,
            max_store_mb: 100,
            keep_per_partition: 200,
            archive: true,
            archive_max_mb: 0,
            archived_workspace_days: None,
            trash_days: None,
        }
    }
}

/// The project's mailboxes.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mesh {
    /// Mailboxes whose unread mail is kept although they have no reader. Removing one needs a separate apply.
    pub held: BTreeSet<WorkspaceId>,
}

/// Sharing a machine with anti-hall.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AntiHall {
    /// What to do where its `settings.json` would override this file.
    pub settings: SettingsChoice,
}

keyword! {
    pub enum SettingsChoice {
        /// List the differences as a finding.
        #[default]
        Report = "report",
        /// Change those settings, which hold for every project on the machine.
        Manage = "manage",
    }
}
