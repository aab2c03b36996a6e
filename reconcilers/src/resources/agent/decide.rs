//! What happens next to the agent of an open workspace. This module only decides: it words nothing,
//! and asks a [`Task`] for what is costly to know.

use jiff::{SignedDuration, Timestamp};

use super::next::{Bound, Hold, Need, Next, Stop, Turn};
use crate::facts::agent_state::{AgentState, Ending, Phase, Runner};
use crate::facts::{Inbox, MOST_EXCUSED, ProviderRefusal, RefusalCause, Tries, end_of_limit};
use crate::manifest::{AgentRules, Argv, LaunchMethod, Liveness};
use crate::names::TreeId;

/// An agent gets this many times `liveness.restarts` in all, whatever it commits.
pub const RESTARTS_IN_ALL: u32 = 4;
/// An agent with no owner that has not acted on a wake within this time cannot be woken.
const WAKE_TIME: SignedDuration = SignedDuration::from_secs(30);
/// How long a host may go on after its work has landed.
const WIND_UP: SignedDuration = SignedDuration::from_secs(60);
/// How long another agent's refused login holds this one back.
pub(crate) const LOGIN_HOLD: SignedDuration = SignedDuration::from_hours(1);

/// What is costly to know of the agent's task, and so is asked only when it matters.
pub trait Task {
    /// Something that cannot be known now.
    type Unknown;

    /// What keeps its work from landing, if that is for the agent to mend.
    fn chore(&self) -> Result<Option<String>, Self::Unknown>;
    /// Whether its work is known to have landed.
    fn has_landed(&self) -> bool;
    /// Whether all of its work is committed.
    fn is_clean(&self) -> bool;
    /// When HEAD was committed.
    fn committed(&self) -> Result<Timestamp, Self::Unknown>;
    /// The tree of HEAD.
    fn tree(&self) -> Result<Option<TreeId>, Self::Unknown>;
    /// Whether the project's agents have used up `tokens_per_day`.
    fn is_over_daily_tokens(&self) -> Result<bool, Self::Unknown>;
    /// Whether this machine has all that the candidate with this index needs.
    fn can_start(&self, candidate: usize) -> bool;
}

/// The manifest's `agent`, or an entry of its `fallback`.
#[derive(Debug, Clone)]
pub struct Candidate<'a> {
    /// Its program and arguments.
    pub command: &'a Argv,
    /// The name of its host.
    pub host: &'a str,
    /// Whether it keeps a conversation.
    pub converses: bool,
}

/// All that is cheap to know.
pub struct Situation<'a> {
    /// The present time.
    pub now: Timestamp,
    /// The agent's state.
    pub agent: &'a AgentState,
    /// What it has been asked so far.
    pub tries: &'a Tries,
    /// Its mail.
    pub inbox: &'a Inbox,
    /// The manifest's `agent`, and then its `fallback`.
    pub candidates: Vec<Candidate<'a>>,
    /// The refusals that any agent of the project has met.
    pub refusals: &'a [ProviderRefusal],
    /// Its limits.
    pub rules: &'a AgentRules,
    /// Its restarts, and how long it may be silent.
    pub liveness: &'a Liveness,
    /// How hiveform runs it. None for an agent of the app, which hiveform only wakes.
    pub launch: Option<LaunchMethod>,
    /// Whether there is anything that it must finish.
    pub has_task: bool,
    /// Whether it has reported its HEAD as done.
    pub is_done: bool,
    /// How often in a row its work was sent back.
    pub setbacks: u32,
    /// Whether its HEAD is what was last sent back.
    pub is_sent_back: bool,
    /// Whether a person has asked to try refused logins again.
    pub retries_logins: bool,
}

/// What a turn costs the agent.
#[derive(Clone, Copy, PartialEq)]
enum Cost {
    /// It is the first, or a person has asked for it.
    Free,
    /// The last one was ended by the provider or by hiveform.
    Excused,
    Restart,
}

impl Situation<'_> {
    /// The one decision about an agent.
    pub fn decide<T: Task>(&self, task: &T) -> Result<Next, T::Unknown> {
        let agent = self.agent;
        let is_the_apps = self.launch.is_none() && agent.runner == Runner::Stranger;
        if agent.is_there() && !agent.is_run_by_hiveform() && !is_the_apps {
            return Ok(self.asking().map_or(Next::Nothing, Next::Held));
        }
        Ok(match self.decide_for_own(task)? {
            start @ Next::Start(_) => start,
            _ if agent.runner == Runner::Orphans => Next::Stop(Stop::Orphaned),
            next => next,
        })
    }

    /// The restart that a person asks for. It obeys no limit, and resets every count.
    pub fn restart<T: Task>(&self, task: &T) -> Result<Turn, T::Unknown> {
        let tries = self.tries_before(&Need::Asked, task.tree()?);
        Ok(self.turn(Need::Asked, self.current(), Cost::Free, tries))
    }

    fn decide_for_own<T: Task>(&self, task: &T) -> Result<Next, T::Unknown> {
        let need = self.need(task)?;
        if (need.is_some() || self.agent.is_busy())
            && let Some(limit) = self.limit(task)?
        {
            let can_stop = self.agent.is_run_by_hiveform();
            return Ok(if can_stop { Next::Stop(Stop::Limit(limit)) } else { Next::Held(limit) });
        }
        let is_news = matches!(need, Some(Need::First | Need::Reply | Need::MailFromPrimary));
        if let Some(asking) = self.asking().filter(|_| !is_news || self.agent.is_in_turn()) {
            return Ok(Next::Held(asking));
        }
        let Some(need) = need else { return Ok(self.stop_if_landed(task)) };
        if !self.agent.is_busy() {
            return self.call(need, task);
        }
        let quiet = self.agent.quiet;
        if !self.is_silence(quiet) || !self.is_silence(self.now.duration_since(task.committed()?)) {
            Ok(Next::Nothing)
        } else if self.agent.is_run_by_hiveform() {
            // A person's mail is no less a reason for a restart than it would be for a wake.
            let need = if need == Need::Reply { need } else { Need::Silent(quiet) };
            Ok(match self.call(need, task)? {
                Next::Held(Hold::GivenUp(..)) => Next::Stop(Stop::Silent(quiet)),
                next => next,
            })
        } else {
            Ok(Next::Held(Hold::Silent(quiet)))
        }
    }

    /// The index of the candidate that is at work.
    pub fn current(&self) -> usize {
        let is_current = |it: &Candidate| Some(it.command) == self.tries.fallback.as_ref();
        self.candidates.iter().rposition(is_current).unwrap_or(0)
    }

    /// The dialog or the question at which it waits for a person.
    pub fn asking(&self) -> Option<Hold> {
        if let Some(dialog) = self.agent.dialog() {
            return Some(Hold::Dialog(dialog.into()));
        }
        self.inbox.question.clone().map(Hold::Question)
    }

    /// How long it has worked in all.
    pub fn worked(&self) -> SignedDuration {
        self.agent.worked + SignedDuration::from_secs(self.tries.worked_seconds)
    }

    fn need<T: Task>(&self, task: &T) -> Result<Option<Need>, T::Unknown> {
        let Self { agent, tries, inbox, .. } = self;
        let has_run = tries.at.is_some() || agent.conversation.is_some();
        let is_in_terminal = self.launch == Some(LaunchMethod::Tmux);
        if !has_run && !self.is_done && (self.has_task || is_in_terminal) {
            return Ok(Some(Need::First));
        }
        if inbox.newest_from_person > tries.mail {
            return Ok(Some(Need::Reply));
        }
        if inbox.newest_from_primary > tries.mail {
            return Ok(Some(Need::MailFromPrimary));
        }
        if inbox.newest_personal.is_some() {
            return Ok(Some(Need::Mail));
        }
        if !self.is_done && self.has_task {
            return Ok(Some(Need::Unfinished));
        }
        if self.is_done
            && let Some(chore) = task.chore()?
        {
            return Ok(Some(Need::Chore(chore)));
        }
        let was_heard = agent.ending == Ending::Finished && self.has_taken_up_its_turn();
        let has_notice = inbox.newest > tries.mail || inbox.newest.is_some() && !was_heard;
        Ok((has_notice && !task.has_landed()).then_some(Need::Mail))
    }

    fn limit<T: Task>(&self, task: &T) -> Result<Option<Hold>, T::Unknown> {
        if let Some(limit) = self.rules.time_limit.filter(|limit| self.worked() >= limit.0) {
            return Ok(Some(Hold::TimeLimit(limit)));
        }
        if let Some(limit) = self.rules.token_limit.filter(|limit| self.agent.tokens >= *limit) {
            return Ok(Some(Hold::TokenLimit(limit)));
        }
        Ok(task.is_over_daily_tokens()?.then_some(Hold::DailyTokens))
    }

    fn is_silence(&self, quiet: SignedDuration) -> bool {
        let limit = self.liveness.silent.0;
        !limit.is_zero() && quiet > limit
    }

    fn stop_if_landed(&self, task: &impl Task) -> Next {
        let agent = self.agent;
        if !agent.is_run_by_hiveform() || !self.is_done || !task.has_landed() {
            return Next::Nothing;
        }
        // It may still be writing its last message or a follow-up, so it gets some time.
        let is_speaking = self.candidates[self.current()].converses && agent.quiet < WIND_UP;
        let is_winding_up =
            agent.is_busy() && !self.is_silence(agent.quiet) && (is_speaking || !task.is_clean());
        if is_winding_up { Next::Nothing } else { Next::Stop(Stop::Landed) }
    }

    /// Whether the last start or wake has reached the agent. A crash can lose one.
    fn has_taken_up_its_turn(&self) -> bool {
        match self.launch {
            Some(_) => self.agent.turn == self.tries.turn,
            None => self.agent.signs.transcript >= self.tries.at,
        }
    }

    /// Gives the turn to the agent at work, or else to the next one that can take it.
    fn call<T: Task>(&self, need: Need, task: &T) -> Result<Next, T::Unknown> {
        let cost = match (&need, &self.agent.ending) {
            (Need::First | Need::Reply, _) => Cost::Free,
            (_, Ending::Limited(_) | Ending::LoginRefused(_) | Ending::Stopped)
                if self.has_taken_up_its_turn() =>
            {
                Cost::Excused
            }
            _ => Cost::Restart,
        };
        let tree = if need == Need::First { None } else { task.tree()? };
        let mut tries = self.tries_before(&need, tree);
        let bound = self.bound(&need, &tries, cost);
        if let Some(hold) = self.needs_a_person(&need, &tries, cost, bound) {
            return Ok(Next::Held(hold));
        }
        let current = self.current();
        let hold = match bound {
            Some(bound) => Some(Hold::GivenUp(need.clone(), bound)),
            None => self.refusal(current, &need),
        };
        let Some(hold) = hold else { return Ok(self.go_on(need, cost, tries)) };
        let next = match self.successor(&need, &hold, &tries, task) {
            Ok(next) => next,
            Err(hold) => return Ok(Next::Held(hold)),
        };
        if bound.is_some() {
            tries.given_up.push(self.candidates[current].command.clone());
            tries.reset_restarts();
            tries.forgiven = self.setbacks;
        }
        let cost = if bound.is_some() { Cost::Excused } else { cost };
        let turn = self.turn(need, next, cost, tries);
        Ok(Next::Start(Turn { takes_over: Some((current, hold)), resumes: false, ..turn }))
    }

    /// The counts as they stand for this need, before the turn is charged.
    fn tries_before(&self, need: &Need, tree: Option<TreeId>) -> Tries {
        let mut tries = self.tries.clone();
        tries.forgiven = tries.forgiven.min(self.setbacks);
        let has_news = matches!(need, Need::Asked | Need::Reply | Need::MailFromPrimary);
        if has_news || tries.tree != tree {
            tries.without_progress = 0;
            tries.question = None;
        }
        if has_news {
            tries.forgiven = self.setbacks;
        }
        // The Primary may be an agent too, and two agents must not keep each other going for ever.
        if matches!(need, Need::Asked | Need::Reply) {
            tries.forgive();
        }
        tries.tree = tree;
        tries
    }

    fn bound(&self, need: &Need, tries: &Tries, cost: Cost) -> Option<Bound> {
        let most = self.liveness.restarts;
        let setbacks = self.setbacks - tries.forgiven;
        match cost {
            Cost::Free => None,
            _ if self.is_sent_back && setbacks > most.into() => Some(Bound::SentBack(setbacks)),
            Cost::Excused => None,
            Cost::Restart if tries.restarts >= RESTARTS_IN_ALL * u32::from(most.max(1)) => {
                Some(Bound::InAll(tries.restarts))
            }
            Cost::Restart if *need == Need::MailFromPrimary => None,
            Cost::Restart => (tries.without_progress >= most)
                .then_some(Bound::WithoutProgress(tries.without_progress)),
        }
    }

    /// What no other agent could mend either.
    fn needs_a_person(
        &self,
        need: &Need,
        tries: &Tries,
        cost: Cost,
        bound: Option<Bound>,
    ) -> Option<Hold> {
        let agent = self.agent;
        if cost == Cost::Free {
            return None;
        }
        if tries.excused >= MOST_EXCUSED {
            return Some(Hold::GivenUp(need.clone(), Bound::Excused(tries.excused)));
        }
        if let Ending::OutOfMemory(met) = agent.ending
            && tries.follows_memory_limit
            && self.rules.memory_limit.is_some_and(|limit| limit <= met)
        {
            return Some(Hold::MemoryLimit(met));
        }
        // Models often end with an offer, so a question in plain words first gets one more turn.
        let asked = agent.spoken_question();
        let insists = tries.question.is_some() && (asked.is_some() || !agent.has_acted);
        let has_stopped_to_ask = *need == Need::Unfinished && agent.ending == Ending::Finished;
        if has_stopped_to_ask && self.has_taken_up_its_turn() && (insists || bound.is_some()) {
            return asked.or(tries.question.as_deref()).map(|it| Hold::Question(it.into()));
        }
        None
    }

    /// The provider's refusal that holds this candidate back.
    pub fn refusal(&self, index: usize, need: &Need) -> Option<Hold> {
        let Self { agent, now, .. } = *self;
        let candidate = &self.candidates[index];
        let was_at_work = agent.command.as_ref() == Some(candidate.command);
        let holds = |refusal: &ProviderRefusal| match &refusal.cause {
            _ if !refusal.concerns(candidate.command, candidate.host) => None,
            RefusalCause::Limit { until, .. } => {
                (*until > now).then_some(Hold::Limited(index, *until))
            }
            RefusalCause::Login(_) if self.retries_logins || *need == Need::Reply => None,
            RefusalCause::Login(message) => {
                let stands = now.duration_since(refusal.at).abs() < LOGIN_HOLD
                    || was_at_work && matches!(agent.ending, Ending::LoginRefused(_));
                stands.then(|| Hold::Login(index, message.clone()))
            }
        };
        // With no owner, nobody has recorded its refusal.
        if let (None, Ending::Limited(stated), Some(at)) = (self.launch, &agent.ending, agent.since)
        {
            let until = end_of_limit(*stated, self.tries.excused + 1, at);
            return (until > now).then_some(Hold::Limited(index, until));
        }
        self.refusals.iter().find_map(holds)
    }

    /// The next candidate in turn that can work. If there is none, the hold that will end first.
    fn successor(
        &self,
        need: &Need,
        hold: &Hold,
        tries: &Tries,
        task: &impl Task,
    ) -> Result<usize, Hold> {
        let count = if self.launch.is_some() { self.candidates.len() } else { 1 };
        let mut first_to_end = hold.clone();
        for index in (1..count).map(|step| (self.current() + step) % count) {
            if tries.given_up.contains(self.candidates[index].command) || !task.can_start(index) {
                continue;
            }
            match (self.refusal(index, need), &first_to_end) {
                (None, _) => return Ok(index),
                (Some(Hold::Limited(_, until)), Hold::Limited(_, sooner)) if *sooner <= until => {}
                (Some(limited @ Hold::Limited(..)), _) => first_to_end = limited,
                (Some(_), _) => {}
            }
        }
        Err(first_to_end)
    }

    /// The turn of the agent that is at work, once its pause is over.
    fn go_on(&self, need: Need, cost: Cost, tries: Tries) -> Next {
        let agent = self.agent;
        if self.launch.is_none() && !self.has_taken_up_its_turn() {
            let due = self.tries.at.and_then(|at| at.checked_add(WAKE_TIME).ok());
            return match due {
                Some(due) if due > self.now => Next::Held(Hold::Waking(due)),
                _ if cost == Cost::Free && agent.is_there() && agent.conversation.is_some() => {
                    Next::Wake(self.turn(need, 0, cost, tries))
                }
                _ => Next::Held(Hold::CannotWake(need)),
            };
        }
        let pause = if cost == Cost::Restart { self.pause(&need, &tries) } else { None };
        if let Some((pause, since)) = pause.zip(agent.since.max(self.tries.at))
            // A time in the future means that the clock was set back.
            && (SignedDuration::ZERO..pause).contains(&self.now.duration_since(since))
        {
            return Next::Held(Hold::Pause(need, tries.restarts + 1, since, pause));
        }
        let turn = self.turn(need, self.current(), cost, tries);
        let is_waiting = agent.is_there() && agent.phase == Phase::Idle;
        if self.launch.is_none() {
            return match (is_waiting, &agent.conversation) {
                (true, Some(_)) => Next::Wake(turn),
                (true, None) => Next::Nothing,
                (false, _) => Next::Held(Hold::CannotWake(turn.need)),
            };
        }
        let is_as_declared = agent.launch == self.launch
            && agent.command.as_ref() == Some(self.candidates[turn.candidate].command);
        if is_waiting && agent.runner == Runner::Owner && is_as_declared && turn.resumes {
            Next::Wake(turn)
        } else {
            Next::Start(turn)
        }
    }

    /// The pause before a restart. It doubles from 1 to 8 seconds while the agent makes progress,
    /// and from 10 seconds to 5 minutes while it makes none.
    fn pause(&self, need: &Need, tries: &Tries) -> Option<SignedDuration> {
        if tries.without_progress > 0 {
            let seconds = (5 << tries.without_progress.min(6)).min(300);
            return Some(SignedDuration::from_secs(seconds));
        }
        // These answer something new, or make up for a start that a crash has lost.
        let is_answer = *need == Need::MailFromPrimary || self.is_done && self.is_sent_back;
        if is_answer || matches!(need, Need::Chore(_)) || !self.has_taken_up_its_turn() {
            return None;
        }
        Some(SignedDuration::from_secs(1 << tries.restarts.min(3)))
    }

    /// Charges the turn to `tries`.
    fn turn(&self, need: Need, candidate: usize, cost: Cost, mut tries: Tries) -> Turn {
        let agent = self.agent;
        let Candidate { command, host, .. } = self.candidates[candidate];
        tries.turn = tries.turn.wrapping_add(1);
        tries.at = Some(self.now);
        tries.mail = tries.mail.max(self.inbox.newest);
        tries.fallback = (candidate > 0).then(|| command.clone());
        match cost {
            Cost::Free => {}
            Cost::Excused => tries.excused += 1,
            Cost::Restart => {
                tries.restarts += 1;
                tries.without_progress = tries.without_progress.saturating_add(1);
                tries.follows_memory_limit = matches!(agent.ending, Ending::OutOfMemory(_));
                if need == Need::Unfinished {
                    tries.question = agent.spoken_question().map(String::from).or(tries.question);
                }
            }
        }
        // A takeover that a crash has lost must not resume the conversation of the agent before.
        let is_same_agent = agent.host == host
            && agent.command.as_ref().is_none_or(|last| {
                last == command || self.candidates.iter().all(|other| other.command != last)
            });
        let resumes = is_same_agent && agent.ending != Ending::ContextFull;
        Turn {
            need,
            candidate,
            takes_over: None,
            resumes,
            is_restart: cost == Cost::Restart,
            tries,
        }
    }
}
