//! `[hooks]`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::keyword;

/// Makes Claude Code and Codex call `hiveform hook`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    /// `"claude"`, `"codex"` or both. Dropping one uninstalls its hooks.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub agents: BTreeSet<HookHost>,
    /// Single rules to switch off.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub disable: BTreeSet<Rule>,
}

impl Hooks {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

keyword! {
    pub enum HookHost {
        /// Claude Code.
        #[default]
        Claude = "claude",
        /// Codex.
        Codex = "codex",
    }
}

impl HookHost {
    /// Every host that takes hooks.
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];
}

keyword! {
    pub enum Rule {
        /// Denies draining the DevSwarm app's own queue.
        #[default]
        NativeRead = "native_read",
        /// Denies sending through the DevSwarm app's own queue.
        NativeSend = "native_send",
        /// Denies reading inbox and store files directly.
        RawRead = "raw_read",
        /// Denies `SendMessage` to another workspace's session.
        PeerMessage = "peer_message",
        /// Denies a subagent the verbs that change its workspace's mailbox.
        SubagentMailbox = "subagent_mailbox",
        /// Denies a child creating a workspace.
        ChildCreate = "child_create",
        /// Denies a child `hiveform recover`, which stops another workspace's agent.
        ChildRecover = "child_recover",
        /// Denies a mutating `git stash` where that guard is armed.
        GitStash = "git_stash",
        /// Denies passing `--confirm` to hiveform, and `hiveform approve`.
        Confirm = "confirm",
        /// Registers a new session, and tells it its role.
        Role = "role",
        /// Shows the Primary its mail, its questions and its children at each prompt.
        ParentInbox = "parent_inbox",
        /// Keeps the Primary from stopping while mail, a question or a stuck child waits.
        ParentGate = "parent_gate",
        /// Reminds the Primary of the questions that it has not answered.
        ReplyTracker = "reply_tracker",
        /// Registers a child, writes its heartbeat and reminds it of mail at each prompt.
        ChildTurn = "child_turn",
        /// Tells a child of new mail after a shell command.
        ChildDrain = "child_drain",
        /// Keeps a child from stopping with unread mail or without a report.
        ChildGate = "child_gate",
        /// Wakes an idle Claude Code session when mail arrives, and lets `wake-watch` run.
        WakePath = "wake_path",
    }
}
