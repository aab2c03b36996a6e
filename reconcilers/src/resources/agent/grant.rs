//! What an agent is allowed, and what it is told of its role.

use std::path::Path;

use crate::facts::Trust;
use crate::manifest::{Allowed, HookHost, LaunchMethod};
use crate::names::GateName;
use crate::plan::change::Grant;
use crate::status::gates::Gates;
use crate::text::{list, quoted};

/// Enough to commit and to merge its source in. Nothing here pushes.
const GIT: [&str; 11] =
    ["add", "commit", "diff", "fetch", "log", "merge", "mv", "restore", "rm", "show", "status"];
const VERBS: [&str; 8] = ["done", "gate", "heartbeat", "inbox", "merge", "mesh", "roster", "send"];

impl Grant {
    /// The standard grant, plus `own`: the workspace's checks and its `allow` list.
    pub(super) fn new(own: &[Allowed], refuses_the_rest: bool) -> Self {
        let git = GIT.map(|verb| Allowed::starting(["git", verb]));
        let verbs = VERBS.map(|verb| Allowed::starting(["hiveform", verb]));
        Self { commands: [&git[..], &verbs, own].concat(), refuses_the_rest }
    }

    /// The grant in words, as the plan shows it.
    pub(super) fn describe(&self, host: Option<HookHost>) -> String {
        let own = self.commands[GIT.len() + VERBS.len()..].iter().map(|it| format!(", run `{it}`"));
        let rest = if self.refuses_the_rest { "is refused" } else { "asks you" };
        let scope = if host == Some(HookHost::Codex) { " that leaves its sandbox" } else { "" };
        format!(
            "edit its worktree, commit, merge, use the agents' verbs{}; anything else{scope} {rest}",
            String::from_iter(own)
        )
    }
}

impl Trust {
    /// The missing trust that would stop an agent of this host, and the step that gives it. Dialogs
    /// appear only in a terminal, but Codex needs trust in both modes, since it reads the grant
    /// only in a trusted folder.
    pub fn lacking(
        self,
        host: HookHost,
        launch: LaunchMethod,
        primary: &Path,
    ) -> Option<(String, String)> {
        let (what, step) = match (self, launch) {
            (Self::Missing, _) if host == HookHost::Codex || launch == LaunchMethod::Tmux => {
                ("does not trust this repository yet", "say that you trust the folder")
            }
            (Self::NotItsHooks, LaunchMethod::Tmux) => {
                ("has hooks that you have not reviewed", "review them")
            }
            _ => return None,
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
