//! Exactly these events are answered by `hiveform hook`, and installed.

use reconcilers::manifest::HookHost;

/// A hook event of a host.
#[derive(Clone, Copy)]
pub enum EventKind {
    PreToolUse,
    SessionStart,
    UserPromptSubmit,
    PostToolUse,
    /// Claude Code sends it in place of `PostToolUse` when a command fails.
    PostToolUseFailure,
    Stop,
}

impl EventKind {
    pub const ALL: [Self; 6] = [
        Self::PostToolUseFailure,
        Self::PreToolUse,
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PostToolUse,
        Self::Stop,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::PreToolUse => "PreToolUse",
            Self::SessionStart => "SessionStart",
            Self::UserPromptSubmit => "UserPromptSubmit",
            Self::PostToolUse => "PostToolUse",
            Self::PostToolUseFailure => "PostToolUseFailure",
            Self::Stop => "Stop",
        }
    }

    pub(super) fn is_sent_by(self, host: HookHost) -> bool {
        host == HookHost::Claude || !matches!(self, Self::PostToolUseFailure)
    }

    /// The tools that the hook is called for.
    pub(super) fn matcher(self, host: HookHost) -> Option<&'static str> {
        match (self, host) {
            (Self::PreToolUse, HookHost::Claude) => Some("Bash|Read|Grep|SendMessage"),
            (Self::PreToolUse | Self::PostToolUse | Self::PostToolUseFailure, _) => Some("Bash"),
            _ => None,
        }
    }

    pub(super) fn timeout_seconds(self) -> u64 {
        if matches!(self, Self::Stop) { 30 } else { 10 }
    }
}
