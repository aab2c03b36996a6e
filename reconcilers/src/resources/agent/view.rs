//! One workspace's agent, as the plan and the reports see it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::decide::{Candidate, Situation, Task};
use super::next::{Hold, Need};
use super::start;
use crate::facts::agent_state::{AgentState, DAY, Ending, Phase};
use crate::facts::{
    AgentQuestion, HostAbilities, Inbox, Observed, ProviderRefusal, Session, Worktree,
};
use crate::manifest::{AgentCommand, AgentRules, State};
use crate::names::TreeId;
use crate::plan::address::Address;
use crate::plan::finding::Finding;
use crate::plan::world::World;
use crate::resources::workspace::{self, Workspace};
use crate::status::gates::Progress;

/// What an agent is doing, in one word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AgentStatus {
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

/// A workspace's agent, with all that the decision about it takes.
pub(crate) struct AgentView<'a> {
    pub workspace: &'a Workspace<'a>,
    /// None for a workspace that this plan is about to create.
    pub worktree: Option<&'a Worktree>,
    pub session: Session,
    /// The manifest's `agent`, and then its `fallback`.
    pub commands: Vec<AgentCommand>,
    pub rules: &'a AgentRules,
    pub state: AgentState,
    pub inbox: Inbox,
    pub refusals: &'a [ProviderRefusal],
    pub is_done: bool,
}

impl<'a> AgentView<'a> {
    /// The agent of a workspace that is still to be created.
    pub fn before_create(workspace: &'a Workspace<'a>) -> Result<Self, Finding> {
        let world = workspace.world;
        let rules = workspace.declared.map_or(&world.policy.rules, |declared| &declared.rules);
        let first = first_command(workspace);
        let fallback =
            rules.fallback.iter().map(|it| AgentCommand { argv: it.clone(), host: None });
        let refusals = world.costly.provider_refusals.ask(());
        Ok(Self {
            workspace,
            worktree: None,
            session: Session::default(),
            commands: [first].into_iter().chain(fallback).collect(),
            rules,
            state: AgentState::default(),
            inbox: Inbox::default(),
            refusals: refusals.map_err(|it| unknown(workspace, "what its provider says", &it))?,
            is_done: false,
        })
    }

    /// With `counts_tokens`, those of an agent that has no owner are counted too.
    pub fn of(
        workspace: &'a Workspace<'a>,
        worktree: &'a Worktree,
        counts_tokens: bool,
    ) -> Result<Self, Finding> {
        let world = workspace.world;
        let session = workspace.record.map(|it| it.session.clone()).unwrap_or_default();
        let command = first_command(workspace);
        let host = (world.facts.hosts)(&command);
        let rules = workspace.declared.map_or(&world.policy.rules, |declared| &declared.rules);
        // A program's name may be a shell's, so it counts only for one that never had an owner.
        let stranger = match session.id {
            _ if host.converses => Some(host.name),
            None => session.started(),
            Some(_) => None,
        };
        let state = world.costly.agents.ask(AgentQuestion {
            id: session.id.clone(),
            path: worktree.path.clone(),
            ids: Vec::new(),
            stranger: stranger.map(String::from),
            observed: host.converses.then(|| Observed {
                command,
                since: workspace.record.and_then(|record| record.life.created_at),
                counts_tokens: counts_tokens || rules.token_limit.is_some(),
            }),
        });
        let inbox = world.costly.inboxes.ask((worktree.path.clone(), workspace.ids()));
        let blank = Self::before_create(workspace);
        let mut state = state.map_err(|it| unknown(workspace, "what it is doing", &it))?.clone();
        // Its reviews are part of what its task costs.
        let reviews = workspace.record.map_or(0, |it| it.reviews.tokens());
        state.tokens = state.tokens.saturating_add(reviews);
        let gates = workspace.gates(worktree.head.as_ref());
        let is_done = gates.is_done();
        let mut inbox = inbox.map_err(|it| unknown(workspace, "its mail", &it))?.clone();
        // `done` ends a question, but work that has been sent back may raise a new one.
        let asks_anew = matches!(gates.progress(), Progress::Failed(_))
            && Some(inbox.asked_at) > gates.done_at();
        inbox.question.take_if(|_| is_done && !asks_anew);
        Ok(Self { worktree: Some(worktree), session, state, inbox, is_done, ..blank? })
    }

    /// The abilities of the host of the candidate with this index.
    pub fn host(&self, candidate: usize) -> &'static HostAbilities {
        (self.workspace.world.facts.hosts)(&self.commands[candidate])
    }

    pub fn situation(&self) -> Situation<'_> {
        let Self { workspace, .. } = self;
        let world = workspace.world;
        let candidates = self.commands.iter().enumerate().map(|(index, command)| Candidate {
            command: &command.argv,
            host: self.host(index).name,
            converses: self.host(index).converses,
        });
        let has_prompt = workspace.declared.is_some_and(|it| it.prompt.is_some());
        let record = workspace.record.filter(|_| self.worktree.is_some());
        let head = self.worktree.and_then(|it| it.head.as_ref());
        Situation {
            now: world.facts.now,
            agent: &self.state,
            tries: &self.session.tries,
            inbox: &self.inbox,
            candidates: candidates.collect(),
            refusals: self.refusals,
            rules: self.rules,
            liveness: &world.policy.liveness,
            launch: world.launch().filter(|_| workspace.builder.is_none()),
            has_task: has_prompt || self.session.has_task || !self.host(0).converses,
            is_done: self.is_done,
            setbacks: record.and_then(|it| it.results.setback.as_ref()).map_or(0, |it| it.count),
            is_sent_back: head.is_some() && workspace.gates(head).setback().is_some(),
            retries_logins: world.desired.retry,
        }
    }

    pub fn status(&self) -> AgentStatus {
        let situation = self.situation();
        let refusal = || situation.refusal(situation.current(), &Need::Unfinished);
        if situation.asking().is_some() {
            AgentStatus::Asking
        } else if self.state.is_busy() {
            AgentStatus::Busy
        } else if matches!(self.state.ending, Ending::Limited(_))
            && matches!(refusal(), Some(Hold::Limited(..)))
        {
            AgentStatus::Limited
        } else if self.state.is_there() {
            AgentStatus::Idle
        } else if self.state.phase == Phase::Exited && self.state.ending != Ending::Stopped {
            AgentStatus::Exited
        } else {
            AgentStatus::None
        }
    }

    /// None for a program whose use of tokens is not known.
    pub fn tokens(&self) -> Option<u64> {
        Some(self.state.tokens).filter(|tokens| *tokens > 0 || self.host(0).converses)
    }
}

/// The manifest's `agent`, or for a workspace that it does not declare the approved one.
fn first_command(workspace: &Workspace) -> AgentCommand {
    if let Some(declared) = workspace.declared {
        return declared.agent_command();
    }
    let session = workspace.record.map(|record| &record.session);
    match session.and_then(|it| Some((it.command.clone()?, it.host))) {
        Some((argv, host)) => AgentCommand { argv, host },
        None => workspace.world.policy.declare(State::Active).agent_command(),
    }
}

fn unknown(workspace: &Workspace, what: &str, cause: &crate::facts::Unknown) -> Finding {
    Finding::unknown(Address::Agent(workspace.branch.clone()), what, cause)
}

/// The tokens that the project's agents have used in the last day.
pub(super) fn tokens_of_the_day(world: &World) -> Result<u64, Finding> {
    let spent = world.costly.recent_tokens.ask(());
    let spent = spent.map_err(|it| Finding::unknown(Address::Ledger, "the day's tokens", &it))?;
    let recent = spent.iter().filter(|(at, _)| world.since(**at) < DAY);
    Ok(recent.fold(0, |sum, (_, tokens)| sum.saturating_add(*tokens)))
}

/// Whether the project's agents have used up `tokens_per_day`.
pub(crate) fn is_over_daily_tokens(world: &World) -> Result<bool, Finding> {
    match world.policy.project.tokens_per_day {
        None | Some(0) => Ok(false),
        Some(limit) => Ok(tokens_of_the_day(world)? >= limit),
    }
}

impl Task for AgentView<'_> {
    type Unknown = Finding;

    fn chore(&self) -> Result<Option<String>, Finding> {
        let Some(worktree) = self.worktree else { return Ok(None) };
        Ok(workspace::chore(self.workspace, worktree)?.map(|chore| chore.message))
    }

    fn has_landed(&self) -> bool {
        workspace::has_landed(self.workspace) == Ok(true)
    }

    fn is_clean(&self) -> bool {
        self.worktree.is_none_or(|it| workspace::is_clean(self.workspace, it))
    }

    fn committed(&self) -> Result<Timestamp, Finding> {
        self.worktree.map_or(Ok(Timestamp::MIN), |it| workspace::committed(self.workspace, it))
    }

    fn tree(&self) -> Result<Option<TreeId>, Finding> {
        let Some(head) = self.worktree.and_then(|it| it.head.clone()) else { return Ok(None) };
        let tree = self.workspace.world.costly.head_trees.ask(head);
        Ok(Some(tree.map_err(|it| unknown(self.workspace, "its last commit", &it))?.clone()))
    }

    fn is_over_daily_tokens(&self) -> Result<bool, Finding> {
        is_over_daily_tokens(self.workspace.world)
    }

    fn can_start(&self, candidate: usize) -> bool {
        start::is_possible(self, candidate).is_ok()
    }
}
