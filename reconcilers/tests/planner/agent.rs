//! The decision about an agent, against made-up agents that go wrong in every way.

use std::convert::Infallible;

use jiff::{SignedDuration, Timestamp};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use reconcilers::facts::agent_state::{Ending, Event, Phase, Runner};
use reconcilers::facts::{AgentState, Inbox, ProviderRefusal, RefusalCause, Tries};
use reconcilers::manifest::{AgentRules, Argv, Interval, LaunchMethod, Liveness, MemorySize};
use reconcilers::names::TreeId;
use reconcilers::resources::agent::decide::{Candidate, Situation, Task};
use reconcilers::resources::agent::next::{Bound, Hold, Next, Turn};

const HOSTS: [&str; 3] = ["first", "second", "third"];
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const MEMORY: MemorySize = MemorySize(1 << 30);

/// What an agent does with one turn.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Act {
    Finish,
    /// Works for ten minutes with no sign of life, and finishes.
    FinishQuietly,
    /// Its work fails the check, and is sent back.
    FinishRed,
    Quit,
    Crash,
    CommitAndCrash,
    Hang,
    LoseItsOwner,
    /// A crash of hiveform's keeps the turn from reaching it.
    MissItsTurn,
    MeetLimit,
    MeetLimitOfAnHour,
    FailLogin,
    FillContext,
    Hog,
    Ask,
    AskInWords,
}

/// The last three are for a person to mend, and for no other agent.
const ACTS: [Act; 16] = {
    use Act::*;
    [
        Finish,
        FinishQuietly,
        FinishRed,
        Quit,
        Crash,
        CommitAndCrash,
        Hang,
        LoseItsOwner,
        MissItsTurn,
        MeetLimit,
        MeetLimitOfAnHour,
        FailLogin,
        FillContext,
        Hog,
        Ask,
        AskInWords,
    ]
};

#[derive(Debug, Clone)]
struct Night {
    /// Each candidate's command, and the acts that it repeats.
    agents: Vec<(Argv, Vec<Act>)>,
    launch: LaunchMethod,
    rules: AgentRules,
    liveness: Liveness,
    tokens_per_day: u64,

    now: Timestamp,
    agent: AgentState,
    tries: Tries,
    inbox: Inbox,
    refusals: Vec<ProviderRefusal>,
    /// When a quiet agent will finish.
    finishes: Option<Timestamp>,
    tree: u32,
    is_done: bool,
    has_landed: bool,
    setbacks: u32,
    /// When each turn was given, and to which candidate.
    turns: Vec<(Timestamp, usize)>,
}

impl Task for Night {
    type Unknown = Infallible;

    fn chore(&self) -> Result<Option<String>, Infallible> {
        Ok((self.is_done && !self.has_landed).then(|| "the check failed".into()))
    }

    fn has_landed(&self) -> bool {
        self.has_landed
    }

    fn is_clean(&self) -> bool {
        true
    }

    fn committed(&self) -> Result<Timestamp, Infallible> {
        Ok(Timestamp::UNIX_EPOCH)
    }

    fn tree(&self) -> Result<Option<TreeId>, Infallible> {
        Ok(Some(format!("{:040x}", self.tree).parse().unwrap()))
    }

    fn is_over_daily_tokens(&self) -> Result<bool, Infallible> {
        Ok(self.agent.tokens >= self.tokens_per_day)
    }

    fn can_start(&self, _: usize) -> bool {
        true
    }
}

impl Night {
    fn of(acts: &[&[Act]]) -> Self {
        let command = |host| Argv::of(&[host]).unwrap();
        Self {
            agents: HOSTS
                .iter()
                .zip(acts)
                .map(|(host, it)| (command(*host), it.to_vec()))
                .collect(),
            launch: LaunchMethod::Headless,
            rules: AgentRules { memory_limit: Some(MEMORY), ..AgentRules::default() },
            liveness: Liveness::default(),
            tokens_per_day: u64::MAX,
            now: "2027-01-01T22:00:00Z".parse().unwrap(),
            agent: AgentState::default(),
            tries: Tries::default(),
            inbox: Inbox::default(),
            refusals: Vec::new(),
            finishes: None,
            tree: 0,
            is_done: false,
            has_landed: false,
            setbacks: 0,
            turns: Vec::new(),
        }
    }

    fn decide(&self) -> Next {
        let candidates = self.agents.iter().zip(HOSTS);
        let situation = Situation {
            now: self.now,
            agent: &self.agent,
            tries: &self.tries,
            inbox: &self.inbox,
            candidates: candidates
                .map(|((command, _), host)| Candidate { command, host, converses: true })
                .collect(),
            refusals: &self.refusals,
            rules: &self.rules,
            liveness: &self.liveness,
            launch: Some(self.launch),
            has_task: true,
            is_done: self.is_done,
            setbacks: self.setbacks,
            is_sent_back: self.is_done && !self.has_landed,
            retries_logins: false,
        };
        let Ok(next) = situation.decide(self);
        next
    }

    /// Carries out each decision until the work has landed, or else gives what waits for a person.
    fn run(&mut self) -> Option<Hold> {
        for _ in 0..20_000 {
            match self.decide() {
                Next::Start(turn) => self.give(turn),
                Next::Wake(turn) => {
                    assert_eq!(
                        (self.agent.runner, &self.agent.phase),
                        (Runner::Owner, &Phase::Idle)
                    );
                    assert!(turn.resumes, "a wake cannot begin a new conversation");
                    self.give(turn);
                }
                Next::Stop(stop) => {
                    assert!(self.agent.is_there(), "nothing is there to stop");
                    self.exit(stop.ending());
                }
                Next::Held(Hold::Pause(_, _, since, pause)) => self.wait_until(since + pause),
                Next::Held(Hold::Limited(_, end)) => self.wait_until(end),
                Next::Held(hold) => {
                    assert!(!self.agent.is_busy(), "it is given up, and left at work");
                    return Some(hold);
                }
                Next::Nothing if self.agent.is_busy() => self.wait_until(self.now + MINUTE),
                Next::Nothing => {
                    assert!(self.has_landed, "it is neither landed nor named");
                    assert!(!self.agent.is_there(), "its agent is left running");
                    return None;
                }
            }
        }
        panic!("the night has no end");
    }

    fn wait_until(&mut self, end: Timestamp) {
        assert!(end > self.now, "it waits for a time that has passed");
        let end = if self.agent.is_busy() { end.min(self.now + MINUTE) } else { end };
        self.agent.pass(end.duration_since(self.now));
        self.now = end;
        if self.finishes.is_some_and(|at| at <= end) {
            self.act(Act::Finish);
        }
    }

    fn give(&mut self, turn: Turn) {
        self.check(&turn);
        let (command, acts) = self.agents[turn.candidate].clone();
        let taken = self.turns.iter().filter(|it| it.1 == turn.candidate).count();
        let act = acts[taken % acts.len()];
        self.turns.push((self.now, turn.candidate));
        self.tries = turn.tries;
        if act == Act::MissItsTurn {
            return self.exit(Ending::Stopped);
        }
        self.agent.exit(Ending::Stopped, self.now);
        self.agent.runner = Runner::Owner;
        self.agent.launch = Some(self.launch);
        self.agent.command = Some(command);
        self.agent.host = HOSTS[turn.candidate].into();
        self.agent.turn = self.tries.turn;
        self.note(Event::Began);
        self.note(Event::Conversation("id".into()));
        self.act(act);
    }

    /// What must hold whenever an agent gets a turn.
    fn check(&self, turn: &Turn) {
        let agent = &self.agent;
        let command = &self.agents[turn.candidate].0;
        assert!(!self.has_landed, "its work has landed");
        assert!(!agent.is_busy() || agent.quiet > self.liveness.silent.0, "it is at work");
        assert!(self.inbox.question.is_none(), "its question is open");
        assert!(agent.tokens < self.tokens_per_day);
        assert!(self.rules.time_limit.is_none_or(|limit| agent.worked < limit.0));
        let is_limited = |it: &ProviderRefusal| {
            it.command == *command
                && matches!(it.cause, RefusalCause::Limit { until, .. } if until > self.now)
        };
        assert!(!self.refusals.iter().any(is_limited), "its limit has not ended");

        let is_the_same = agent.command.as_ref() == Some(command);
        assert!(!turn.resumes || is_the_same, "that is another agent's conversation");
        assert!(!turn.resumes || agent.ending != Ending::ContextFull, "that conversation is full");
        let has_just_crashed = matches!(agent.ending, Ending::Failed(_))
            && agent.turn == self.tries.turn
            && agent.since == Some(self.now);
        assert!(!(has_just_crashed && turn.is_restart && !self.is_done), "a restart has no pause");
    }

    fn act(&mut self, act: Act) {
        self.finishes = None;
        match act {
            Act::MeetLimit => return self.be_refused(Ending::Limited(None)),
            Act::MeetLimitOfAnHour => {
                return self.be_refused(Ending::Limited(Some(self.now + MINUTE * 60)));
            }
            Act::FailLogin => return self.be_refused(Ending::LoginRefused("401".into())),
            _ => {}
        }
        self.refusals.retain(|it| Some(&it.command) != self.agent.command.as_ref());
        self.note(Event::Spent(1000));
        self.note(Event::Used("ls".into()));
        if matches!(act, Act::Finish | Act::FinishRed | Act::CommitAndCrash) {
            self.tree += 1;
            self.is_done = act != Act::CommitAndCrash;
            self.has_landed = act == Act::Finish;
            self.setbacks += u32::from(act == Act::FinishRed);
        }
        match act {
            Act::FinishQuietly => self.finishes = Some(self.now + MINUTE * 10),
            Act::Hang => {}
            Act::Crash | Act::CommitAndCrash => self.exit(Ending::Failed("exit 1".into())),
            Act::LoseItsOwner => {
                self.exit(Ending::Killed);
                self.agent.runner = Runner::Orphans;
            }
            Act::FillContext => self.end_turn(Ending::ContextFull),
            Act::Hog => self.exit(Ending::OutOfMemory(MEMORY)),
            Act::Ask if !self.is_done => {
                self.inbox.question = Some("Which?".into());
                self.end_turn(Ending::Finished);
            }
            Act::AskInWords => {
                self.note(Event::Said("Which?".into()));
                self.end_turn(Ending::Finished);
            }
            _ => self.end_turn(Ending::Finished),
        }
    }

    fn be_refused(&mut self, ending: Ending) {
        let command = self.agent.command.clone().unwrap();
        let earlier = self.refusals.iter().find(|it| it.command == command).map(|it| &it.cause);
        let cause = RefusalCause::of(&ending, earlier, self.now).unwrap();
        self.refusals.retain(|it| it.command != command);
        let host = self.agent.host.clone();
        self.refusals.push(ProviderRefusal { command, host, at: self.now, cause });
        self.end_turn(ending);
    }

    fn note(&mut self, event: Event) {
        self.agent.note(event, self.now);
    }

    fn end_turn(&mut self, ending: Ending) {
        match self.launch {
            LaunchMethod::Tmux => self.note(Event::Ended(ending)),
            LaunchMethod::Headless => self.exit(ending),
        }
    }

    fn exit(&mut self, ending: Ending) {
        self.agent.exit(ending, self.now);
        self.agent.runner = Runner::Nobody;
        self.finishes = None;
    }

    fn reply(&mut self) {
        let row = Some(self.inbox.newest.unwrap_or(0) + 1);
        self.inbox = Inbox { newest: row, newest_from_person: row, ..Inbox::default() };
    }

    /// The seconds from each turn to the next.
    fn gaps(&self) -> Vec<i64> {
        self.turns.windows(2).map(|pair| pair[1].0.duration_since(pair[0].0).as_secs()).collect()
    }
}

fn nights(acts: &'static [Act]) -> impl Strategy<Value = Night> {
    let agents = vec(vec(select(acts), 1..5), 1..=HOSTS.len());
    let launch = select(&[LaunchMethod::Tmux, LaunchMethod::Headless][..]);
    (agents, launch, 0..6_u8).prop_map(|(agents, launch, restarts)| {
        let mut night = Night::of(&Vec::from_iter(agents.iter().map(Vec::as_slice)));
        night.launch = launch;
        night.liveness.restarts = restarts;
        night
    })
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Promise 20. The bound is the manual's.
    #[test]
    fn every_night_ends_within_a_bound_on_turns(mut night in nights(&ACTS)) {
        night.run();
        let restarts = 4 * usize::from(night.liveness.restarts.max(1));
        prop_assert!(night.turns.len() <= 1 + night.agents.len() * restarts + 100);
    }

    #[test]
    fn what_waits_for_a_person_waits_until_one_replies(mut night in nights(&ACTS)) {
        let Some(hold) = night.run() else { return Ok(()) };
        if !matches!(hold, Hold::GivenUp(..) | Hold::Login(..)) || night.agents.len() == 1 {
            night.now += MINUTE * 60 * 24 * 30;
            prop_assert_eq!(night.decide(), Next::Held(hold));
        }
        night.agents.iter_mut().for_each(|(_, acts)| *acts = vec![Act::Finish]);
        night.reply();
        prop_assert_eq!(night.run(), None);
    }

    #[test]
    fn one_sound_agent_lands_the_task(mut night in nights(&ACTS[..13]), sound in 0..3_usize) {
        let count = night.agents.len();
        night.agents[sound % count].1 = vec![Act::FinishQuietly];
        prop_assert_eq!(night.run(), None);
    }

    #[test]
    fn limits_on_time_and_tokens_end_the_work(mut night in nights(&ACTS), most in 1..20_u64) {
        night.tokens_per_day = most * 1000;
        night.rules.time_limit = Some(Interval(MINUTE * 45));
        night.run();
        prop_assert!(night.agent.tokens <= night.tokens_per_day + 1000);
        prop_assert!(night.agent.worked <= MINUTE * 46);
    }

    #[test]
    fn an_agent_that_hiveform_did_not_start_is_left_alone(mut night in nights(&ACTS)) {
        night.run();
        night.agent.runner = Runner::Stranger;
        night.reply();
        prop_assert_eq!(night.decide(), Next::Nothing);
    }
}

#[test]
fn pauses_grow_and_no_commit_resets_the_bound() {
    let mut idle = Night::of(&[&[Act::Crash]]);
    assert!(matches!(idle.run(), Some(Hold::GivenUp(_, Bound::WithoutProgress(5)))));
    assert_eq!(idle.gaps(), [1, 10, 20, 40, 80]);

    let mut busy = Night::of(&[&[Act::CommitAndCrash]]);
    assert!(matches!(busy.run(), Some(Hold::GivenUp(_, Bound::InAll(20)))));
    assert_eq!(busy.gaps()[..5], [1, 2, 4, 8, 8]);
}

#[test]
fn a_limit_costs_no_restart_and_a_refused_login_is_not_tried_again() {
    let mut limited =
        Night::of(&[&[Act::MeetLimit, Act::MeetLimit, Act::MeetLimitOfAnHour, Act::Finish]]);
    limited.liveness.restarts = 0;
    assert_eq!((limited.run(), limited.gaps()), (None, vec![10, 20, 3600]));

    let mut refused = Night::of(&[&[Act::FailLogin]]);
    assert_eq!((refused.run(), refused.turns.len()), (Some(Hold::Login(0, "401".into())), 1));
}

#[test]
fn time_counts_only_while_it_is_busy() {
    let mut night = Night::of(&[&[Act::Ask, Act::FinishQuietly]]);
    night.launch = LaunchMethod::Tmux;
    night.rules.time_limit = Some(Interval(MINUTE * 120));
    assert_eq!(night.run(), Some(Hold::Question("Which?".into())));
    night.wait_until(night.now + MINUTE * 60 * 8);
    night.reply();
    assert_eq!((night.run(), night.agent.worked), (None, MINUTE * 10));
}
