//! The name of a resource.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::facts::ConfigFile;
use crate::manifest::HookHost;
use crate::names::{Branch, UnitName, WorkspaceId};

/// The name of a resource in plans and on the command line, such as `workspace.feat/api`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Address {
    /// The repository itself.
    Project,
    /// The recorded policy.
    Policy,
    /// The tasks as a whole: the recorded copy of their tables, and what finished ones leave.
    Tasks,
    /// This project's hook entries in one host's settings.
    Hooks(HookHost),
    /// The manifest's `[setup]`.
    Setup,
    /// The DevSwarm app.
    App,
    /// Another program's settings file.
    Config(ConfigFile),
    /// The mesh store.
    Store,
    /// hiveform's own records of the workspaces.
    Ledger,
    /// The workspace on this branch.
    Workspace(Branch),
    /// The agent of the workspace on this branch.
    Agent(Branch),
    /// A host that runs agents, by its name.
    Host(String),
    /// The pull request of the workspace on this branch.
    PullRequest(Branch),
    /// A branch that work lands on. As a focus, it stands for every workspace.
    Base(Branch),
    /// The deleted worktrees that can still be restored.
    Trash,
    /// One timer or daemon.
    Unit(UnitName),
    /// The scheduler, and the record of what is installed in it.
    Units,
    /// The pruning and archiving of old mail.
    Retention,
    /// One id in the mesh store, with its mailbox.
    Mesh(WorkspaceId),
}

impl Address {
    /// The resources that every project has one of.
    pub(crate) const SINGLE: &[Self] = &[
        Self::Config(ConfigFile::AntiHall),
        Self::App,
        Self::Project,
        Self::Config(ConfigFile::DevSwarm),
        Self::Policy,
        Self::Tasks,
        Self::Setup,
        Self::Store,
        Self::Ledger,
        Self::Trash,
        Self::Retention,
    ];

    /// The branch of the workspace, if this is the address of a workspace, its agent or its pull request.
    pub fn concerns(&self) -> Option<&Branch> {
        match self {
            Self::Workspace(branch) | Self::Agent(branch) | Self::PullRequest(branch) => {
                Some(branch)
            }
            _ => None,
        }
    }

    /// The branch, if this is the address of a workspace.
    pub fn branch(&self) -> Option<&Branch> {
        match self {
            Self::Workspace(branch) => Some(branch),
            _ => None,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Project => f.pad("project"),
            Self::Policy => f.pad("policy"),
            Self::Tasks => f.pad("tasks"),
            Self::Hooks(host) => f.pad(&format!("hooks.{host}")),
            Self::Setup => f.pad("setup"),
            Self::App => f.pad("app"),
            Self::Config(file) => f.pad(&format!("config.{file}")),
            Self::Store => f.pad("store"),
            Self::Ledger => f.pad("ledger"),
            Self::Workspace(branch) => f.pad(&format!("workspace.{branch}")),
            Self::Agent(branch) => f.pad(&format!("agent.{branch}")),
            Self::Host(name) => f.pad(&format!("host.{name}")),
            Self::PullRequest(branch) => f.pad(&format!("pull_request.{branch}")),
            Self::Base(branch) => f.pad(&format!("base.{branch}")),
            Self::Trash => f.pad("trash"),
            Self::Unit(name) => f.pad(&format!("unit.{name}")),
            Self::Units => f.pad("units"),
            Self::Retention => f.pad("retention"),
            Self::Mesh(id) => f.pad(&format!("mesh.{id}")),
        }
    }
}

impl FromStr for Address {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('.') {
            Some(("hooks", host)) => {
                serde_json::from_value(host.into()).map(Self::Hooks).map_err(|bad| bad.to_string())
            }
            Some(("workspace", branch)) => {
                branch.parse().map(Self::Workspace).map_err(|bad| bad.to_string())
            }
            Some(("agent", branch)) => {
                branch.parse().map(Self::Agent).map_err(|bad| bad.to_string())
            }
            Some(("host", name)) => Ok(Self::Host(name.into())),
            Some(("pull_request", branch)) => {
                branch.parse().map(Self::PullRequest).map_err(|bad| bad.to_string())
            }
            Some(("base", branch)) => branch.parse().map(Self::Base).map_err(|bad| bad.to_string()),
            Some(("unit", name)) => name.parse().map(Self::Unit).map_err(|bad| bad.to_string()),
            None if text == "units" => Ok(Self::Units),
            Some(("mesh", id)) => id.parse().map(Self::Mesh).map_err(|bad| bad.to_string()),
            _ => (Self::SINGLE.iter().find(|address| address.to_string() == text).cloned())
                .ok_or_else(|| {
                    format!("{text:?} is not an address such as `workspace.feat/api` or `policy`")
                }),
        }
    }
}

impl TryFrom<String> for Address {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}
