//! What an agent is allowed, and what it is told of its role.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::facts::{HostAbilities, Trust};
use crate::manifest::{Allowed, Argv};
use crate::text::quoted;

/// git's verbs for working on one's own branch. Nothing here pushes or stashes.
const GIT: &str = "add checkout cherry-pick commit diff fetch log merge mv rebase reset restore \
                   revert rm show status switch";
const VERBS: &str = "diff done gate heartbeat inbox merge mesh propose roster send status";

/// What an agent is there for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It does a task.
    #[default]
    Author,
    /// It judges another's work.
    Reviewer,
}

/// What an agent may do without asking, beside working on the files of its worktree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// The commands that every agent gets.
    pub standard: Vec<Allowed>,
    /// The commands that the policy names: the checks, and the `allow` list.
    pub named: Vec<Allowed>,
    /// Whether anything else is refused without a dialog, because nobody is there to answer one.
    pub refuses_the_rest: bool,
    /// Whose grant it is.
    #[serde(default)]
    pub role: Role,
}

impl Grant {
    /// The grant of a workspace's agent.
    pub fn new(named: Vec<Allowed>, refuses_the_rest: bool) -> Self {
        let git = GIT.split(' ').map(|verb| Allowed::starting(["git", verb]));
        let verbs = VERBS.split(' ').map(|verb| Allowed::starting(["hiveform", verb]));
        Self { standard: git.chain(verbs).collect(), named, refuses_the_rest, role: Role::Author }
    }

    /// The grant of a reviewer, which changes nothing but the files of its own checkout.
    pub fn for_reviewer(checks: &[Argv]) -> Self {
        let git = ["diff", "log", "show", "status"].map(|verb| Allowed::starting(["git", verb]));
        Self {
            standard: git.into_iter().chain([Allowed::starting(["hiveform", "verdict"])]).collect(),
            named: checks.iter().map(|check| Allowed::starting(check.words())).collect(),
            refuses_the_rest: true,
            role: Role::Reviewer,
        }
    }

    /// Every command that it holds.
    pub fn commands(&self) -> impl Iterator<Item = &Allowed> {
        self.standard.iter().chain(&self.named)
    }

    /// The grant in words, as the plan shows it.
    pub(crate) fn describe(&self, host: &HostAbilities) -> String {
        let named = String::from_iter(self.named.iter().map(|it| format!(", run `{it}`")));
        let rest = if self.refuses_the_rest { "is refused" } else { "asks you" };
        let scope = if host.has_sandbox { " that leaves its sandbox" } else { "" };
        format!(
            "edit its worktree, commit, merge, use the agents' verbs{named}; anything else{scope} {rest}"
        )
    }
}

impl Trust {
    /// The missing trust that would stop an agent of this host, and the step that gives it.
    pub fn lacking(self, host: &str, primary: &Path) -> Option<(String, String)> {
        let (what, step) = match self {
            Self::Given => return None,
            Self::Missing => {
                ("does not trust this repository yet", "say that you trust the folder")
            }
            Self::NotItsHooks => ("has hooks that you have not reviewed", "review them"),
        };
        Some((
            format!("`{host}` {what}"),
            format!("run `{host}` once in {}, and {step}", quoted(primary.display())),
        ))
    }
}
