//! One workspace's agent, as it stands.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::session::Prompted;
use crate::facts::Session;
use crate::facts::{AgentProcess, AgentQuestion, Inbox, Sighting, Turn, Worktree};
use crate::manifest::{AgentRules, LaunchMethod};
use crate::manifest::{Argv, HookHost, State};
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::workspace::Workspace;

/// A host that has done nothing this long after its start is assumed to be at a dialog.
const START_TIME: SignedDuration = SignedDuration::from_secs(45);
/// A finished program that has printed nothing for this long counts as idle.
const QUIET: SignedDuration = SignedDuration::from_secs(10);

/// What an agent is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AgentState {
    /// It is at work.
    Busy,
    /// Its turn has ended.
    Idle,
    /// It is at a dialog, or waits for the answer to its question.
    Asking,
    /// The provider has refused it for rate or usage.
    Limited,
    /// Its process has ended.
    Exited,
    /// hiveform knows of no agent.
    #[default]
    None,
}

pub(crate) struct AgentView<'a> {
    pub workspace: &'a Workspace<'a>,
    pub worktree: &'a Worktree,
    pub command: Argv,
    pub session: Session,
    pub rules: &'a AgentRules,
    pub seen: &'a Sighting,
    pub inbox: &'a Inbox,
    pub is_done: bool,
}

impl<'a> AgentView<'a> {
    pub fn of(
        workspace: &'a Workspace<'a>,
        worktree: &'a Worktree,
        counts_tokens: bool,
    ) -> Result<Self, Finding> {
        let (world, session) =
            (workspace.world, workspace.record.map(|it| it.session.clone()).unwrap_or_default());
        let declared = workspace.declared.map(|declared| declared.agent.clone());
        let command = declared
            .or(session.command.clone())
            .unwrap_or_else(|| world.policy.declare(State::Active).agent);
        let rules = workspace.declared.map_or(&world.policy.rules, |declared| &declared.rules);
        let question = AgentQuestion {
            branch: workspace.branch.clone(),
            path: worktree.path.clone(),
            host: HookHost::running(&command),
            process: session.process().cloned(),
            conversation: session.conversation.clone(),
            since: workspace.record.and_then(|record| record.life.created_at),
            counted: (counts_tokens || rules.token_limit.is_some()).then(|| session.tokens.clone()),
        };
        let (seen, inbox) = (
            world.costly.agents.ask(question),
            world.costly.inboxes.ask((worktree.path.clone(), workspace.ids())),
        );
        let unknown =
            |what, cause| Finding::unknown(Address::Agent(workspace.branch.clone()), what, &cause);
        let (seen, inbox) = (
            seen.map_err(|it| unknown("what it is doing", it))?,
            inbox.map_err(|it| unknown("its mail", it))?,
        );
        let is_done = workspace.gates(worktree.head.as_ref()).is_done();
        Ok(Self { workspace, worktree, command, session, rules, seen, inbox, is_done })
    }

    pub fn host(&self) -> Option<HookHost> {
        HookHost::running(&self.command)
    }

    /// The running process, if hiveform started it.
    pub fn own_process(&self) -> Option<&AgentProcess> {
        self.session.process().filter(|process| process.launch.is_some() && self.seen.is_running)
    }

    pub fn is_there(&self) -> bool {
        self.seen.is_running || self.seen.has_other
    }

    /// When it last did anything, or was asked to.
    pub fn last_seen(&self) -> Option<Timestamp> {
        self.seen.last_sign.max(self.session.prompted.at)
    }

    pub fn quiet_for(&self) -> SignedDuration {
        self.last_seen().map_or(SignedDuration::MAX, |at| self.workspace.world.since(at))
    }

    /// Whether it has done anything since it was last started or woken.
    pub fn has_answered(&self) -> bool {
        self.session.prompted.at.is_none() || self.seen.last_sign >= self.session.prompted.at
    }

    pub fn question(&self) -> Option<&'a String> {
        self.inbox.question.as_ref().filter(|_| !self.is_done)
    }

    pub fn dialog(&self) -> Option<&str> {
        let in_terminal =
            self.own_process().is_some_and(|it| it.launch == Some(LaunchMethod::Tmux));
        let is_stuck_at_start = || {
            self.host().is_some()
                && self.session.prompted.has_text
                && !self.session.prompted.is_wake
                && !self.has_answered()
                && self.quiet_for() > START_TIME
        };
        match &self.seen.turn {
            Turn::Dialog(text) if self.is_there() => Some(text),
            _ => (in_terminal && is_stuck_at_start()).then_some("a dialog at its start"),
        }
    }

    /// When the provider's limit ends, which may be in the past. If the provider gave no time, the
    /// pause doubles from 10 seconds to about 20 minutes.
    pub fn limited_until(&self) -> Option<Timestamp> {
        let Turn::Refused { times, until } = self.seen.turn else { return None };
        let pause = SignedDuration::from_secs(5 << times.clamp(1, 8));
        self.seen
            .last_sign
            .filter(|_| self.has_answered())
            .and_then(|at| at.checked_add(pause).ok())
            .map(|at| at.max(until.unwrap_or(at)))
    }

    /// Whether its process runs and is at work.
    pub fn is_busy(&self) -> bool {
        let is_headless =
            self.own_process().is_some_and(|it| it.launch == Some(LaunchMethod::Headless));
        let prompted = &self.session.prompted;
        self.is_there()
            && match (self.host(), &self.seen.turn) {
                (None, _) => {
                    self.quiet_for()
                        < if self.is_done || self.inbox.question.is_some() {
                            QUIET
                        } else {
                            self.workspace.world.policy.liveness.idle.0.max(QUIET)
                        }
                }
                _ if is_headless => true,
                (_, Turn::Dialog(_)) => false,
                _ if !self.has_answered() && prompted.has_text && !prompted.is_wake => {
                    self.dialog().is_none()
                }
                (_, Turn::Unknown) => prompted.has_text || self.own_process().is_none(),
                (_, turn) => *turn == Turn::Busy,
            }
    }

    pub fn state(&self) -> AgentState {
        match () {
            () if self.dialog().is_some() || self.question().is_some() => AgentState::Asking,
            () if self.is_busy() => AgentState::Busy,
            () if self.limited_until().is_some_and(|end| end > self.workspace.world.facts.now) => {
                AgentState::Limited
            }
            () if self.is_there() => AgentState::Idle,
            () if self.session.process().is_some() => AgentState::Exited,
            () => AgentState::None,
        }
    }

    /// How long it has worked in all.
    pub fn worked(&self) -> SignedDuration {
        let Prompted { at: Some(began), worked_seconds, .. } = self.session.prompted else {
            return SignedDuration::ZERO;
        };
        let ended =
            if self.is_busy() { Some(self.workspace.world.facts.now) } else { self.last_seen() };
        SignedDuration::from_secs(worked_seconds)
            + ended.map_or(SignedDuration::ZERO, |it| it.duration_since(began))
    }

    pub fn tokens(&self) -> Option<u64> {
        Some(
            self.seen
                .tokens
                .as_ref()?
                .values()
                .map(|(_, tokens)| *tokens)
                .fold(0, u64::saturating_add),
        )
    }

    pub fn finding(
        &self,
        kind: Kind,
        code: Code,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Finding {
        Finding::new(Address::Agent(self.workspace.branch.clone()), kind, code, message, hint)
    }

    /// The end of its output, on lines of their own.
    pub fn last_lines(&self) -> String {
        self.workspace
            .world
            .costly
            .last_output
            .ask(self.workspace.branch.clone())
            .cloned()
            .unwrap_or_default()
    }
}
