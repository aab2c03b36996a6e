//! What an agent is allowed, and what it is told of its role.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::facts::{HostAbilities, Trust};
use crate::manifest::Allowed;
use crate::names::GateName;
use crate::status::gates::Gates;
use crate::text::{list, quoted};

/// git's verbs for working on one's own branch. Nothing here pushes or stashes.
const GIT: &str = "add checkout cherry-pick commit diff fetch log merge mv rebase reset restore \
                   revert rm show status switch";
const VERBS: &str = "diff done gate heartbeat inbox merge mesh roster send status";

/// What an agent may do without asking, beside working on the files of its worktree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// The commands that every agent gets.
    pub standard: Vec<Allowed>,
    /// The commands that the policy names: the checks, and the `allow` list.
    pub named: Vec<Allowed>,
    /// Whether anything else is refused without a dialog, because nobody is there to answer one.
    pub refuses_the_rest: bool,
}

impl Grant {
    /// The grant of a workspace's agent.
    pub fn new(named: Vec<Allowed>, refuses_the_rest: bool) -> Self {
        let git = GIT.split(' ').map(|verb| Allowed::starting(["git", verb]));
        let verbs = VERBS.split(' ').map(|verb| Allowed::starting(["hiveform", verb]));
        Self { standard: git.chain(verbs).collect(), named, refuses_the_rest }
    }

    /// Every command that it holds.
    pub fn commands(&self) -> impl Iterator<Item = &Allowed> {
        self.standard.iter().chain(&self.named)
    }

    /// The grant in words, as the plan shows it.
    pub(super) fn describe(&self, host: &HostAbilities) -> String {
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

/// The short instructions that a workspace's agent gets. `read` is the command that reads its mail.
pub fn role(gates: &Gates, read: &str) -> String {
    let rules = &gates.policy.gates;
    let others =
        gates.required().filter(|gate| **gate != GateName::done() && !rules.manual.contains(gate));
    let (checked, claimed): (Vec<_>, Vec<_>) =
        others.partition(|gate| rules.checks.contains_key(*gate));
    let mut finishing = "When finished, commit everything and run `hiveform done`. Run it again after any later commit.".to_owned();
    if !claimed.is_empty() {
        finishing +=
            &format!(" Once it is true, run `hiveform gate --set NAME` for: {}.", list(claimed));
    }
    if !checked.is_empty() {
        let checks = list(checked.iter().map(|gate| format!("`{}`", rules.checks[*gate])));
        finishing += &format!(" hiveform runs {checks} on your work, and mails you a failure.");
    }
    format!(
        "- {finishing}\n\
         - Read mail with {read}.\n\
         - Nobody watches this terminal. Decide what you can yourself. If you cannot go on, ask with \
         `hiveform send --to-primary --question --message TEXT`, and end your turn."
    )
}
