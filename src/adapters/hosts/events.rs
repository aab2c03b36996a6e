//! Exactly these events are answered by `hiveform hook`, and installed.

use std::path::Path;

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

/// How the hooks of one host differ from those of the other.
#[derive(Clone, Copy)]
pub struct HookDialect {
    pub host: HookHost,
    /// Whether one project's entries answer for others too, since a person must review each.
    pub shares_entries: bool,
    /// Whether a stop that is allowed needs an answer too.
    pub answers_every_stop: bool,
    /// Whether a hook can wake an idle session.
    pub can_wake: bool,
}

impl HookDialect {
    pub fn of(host: HookHost) -> Self {
        let is_codex = host == HookHost::Codex;
        Self { host, shares_entries: is_codex, answers_every_stop: is_codex, can_wake: !is_codex }
    }

    /// That of the host with this name. No hook wakes one that is not known.
    pub fn named(name: &str) -> Self {
        let known = HookHost::ALL.into_iter().find(|host| host.to_string() == name);
        Self::of(known.unwrap_or(HookHost::Codex))
    }

    /// That of an event's sender. Claude Code always names a transcript. Codex names a rollout or
    /// none, and numbers its turns.
    pub fn of_event(transcript: Option<&Path>, has_turn_id: bool) -> Self {
        let name = transcript.and_then(|path| path.file_name()?.to_str());
        let is_claudes = name.is_some_and(|name| !name.starts_with("rollout-")) && !has_turn_id;
        Self::of(if is_claudes { HookHost::Claude } else { HookHost::Codex })
    }

    /// What is left for a person to do once new entries are installed.
    pub fn next_step(self) -> &'static str {
        if self.shares_entries { "trust it in Codex's `/hooks`" } else { "" }
    }
}
