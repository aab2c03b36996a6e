//! The one state of an agent. Its owner builds it from [`Event`]s and publishes it; an agent that
//! hiveform only observes gets the same type.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::manifest::{Argv, LaunchMethod, MemorySize};
use crate::text::{clipped, count};

/// Tokens are counted by stretches of this many seconds.
const STRETCH: i64 = 600;
/// The time over which `tokens_per_day` counts.
pub const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Of longer words, the end is kept.
const LONGEST_WORDS: usize = 2000;
/// How many different refused commands are kept.
const MOST_REFUSALS: usize = 40;

/// What one workspace's agent is doing, and what it has used. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentState {
    /// Who has it running now. Only an observer can tell.
    #[serde(skip)]
    pub runner: Runner,
    /// What it has written outside, which only an observer looks at.
    #[serde(skip)]
    pub signs: AgentSigns,
    /// How hiveform runs it. None if a person or a `launch` command started it.
    pub launch: Option<LaunchMethod>,
    /// The program that was started last.
    pub command: Option<Argv>,
    /// The name of that program's host.
    pub host: String,
    /// That program's process.
    pub pid: Option<u32>,
    /// The conversation that its host can go on with.
    pub conversation: Option<String>,
    /// The number of the last start or wake that its owner has taken up.
    pub turn: u32,
    /// Where that turn stands.
    pub phase: Phase,
    /// When the turn began, or else when it ended.
    pub since: Option<Timestamp>,
    /// How the turn ended, if it has.
    pub ending: Ending,
    /// Whether the model has answered in this turn.
    pub has_answered: bool,
    /// Whether it has used a tool in this turn.
    pub has_acted: bool,
    /// Whether [`Self::last_words`] are the last thing that it did.
    pub has_just_spoken: bool,
    /// The last thing that it said. For a program, the end of its output.
    pub last_words: Option<String>,
    /// When its host last recorded anything of it. None for a program.
    pub last_record: Option<Timestamp>,
    /// How long it has been busy with no sign of life.
    pub quiet: SignedDuration,
    /// How long it has been busy in all, while the machine was awake.
    pub worked: SignedDuration,
    /// Its tokens in all, except reads from the provider's cache.
    pub tokens: u64,
    /// Its tokens of the last day, by the start of each stretch of ten minutes.
    pub recent_tokens: BTreeMap<Timestamp, u64>,
    /// How many of its commands were refused.
    pub refused: u32,
    /// The latest of those, each once, oldest first.
    pub refusals: Vec<Refusal>,
    /// How many of them came in this turn.
    pub refused_in_turn: u32,
}

/// Who has an agent running.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Runner {
    /// It does not run.
    #[default]
    Nobody,
    /// Its owner.
    Owner,
    /// Its owner was killed, and some of its processes are left.
    Orphans,
    /// It was not started through hiveform.
    Stranger,
}

/// Where an agent's turn stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It was never seen to run.
    #[default]
    Unknown,
    /// The model or a tool is at work.
    Busy,
    /// It waits for a person at this dialog.
    Dialog(String),
    /// It waits for its next turn.
    Idle,
    /// Its process has ended, with all that it started.
    Exited,
}

/// How a turn ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The agent ended it.
    #[default]
    Finished,
    /// hiveform stopped it.
    Stopped,
    /// A signal ended it or its owner.
    Killed,
    /// It failed in this way.
    Failed(String),
    /// Its program could not be run, for this reason.
    NotStarted(String),
    /// The provider refused it for rate or usage, until this time if that is known.
    Limited(Option<Timestamp>),
    /// The provider refused its login with this message.
    LoginRefused(String),
    /// The conversation is too long for the model.
    ContextFull,
    /// It went over this `memory_limit`.
    OutOfMemory(MemorySize),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Finished => f.write_str("it ended its turn"),
            Self::Stopped => f.write_str("hiveform stopped it"),
            Self::Killed => f.write_str("it was killed"),
            Self::Failed(cause) | Self::NotStarted(cause) => f.write_str(cause),
            Self::Limited(_) => f.write_str("its provider refused it for rate or usage"),
            Self::LoginRefused(said) => write!(f, "it cannot log in: {said}"),
            Self::ContextFull => f.write_str("its conversation is too long for the model"),
            Self::OutOfMemory(limit) => write!(f, "it went over its `memory_limit` of {limit}"),
        }
    }
}

/// The signs of life that an agent leaves outside, over all of its ids.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct AgentSigns {
    /// Its last heartbeat.
    pub heartbeat: Option<Timestamp>,
    /// When its host last wrote to a transcript.
    pub transcript: Option<Timestamp>,
}

/// Something that an agent did, as its host's driver tells it.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// A turn began, or went on after a dialog.
    Began,
    /// Its host keeps the conversation under this id.
    Conversation(String),
    /// The model said this.
    Said(String),
    /// The model used a tool: a command, or a tool's name with its target.
    Used(String),
    /// A tool printed this.
    Printed(String),
    /// A tool was refused.
    Refused(Refusal),
    /// The model used this many tokens.
    Spent(u64),
    /// It showed life in some other way.
    Stirred,
    /// It waits for a person at this dialog.
    Dialog(String),
    /// The turn ended.
    Ended(Ending),
}

impl AgentState {
    /// Whether it lives on in these processes, which outlived its owner. What a person's agent has
    /// left behind is not that agent.
    pub fn is_among(&self, left: &[u32]) -> bool {
        left.iter().any(|pid| self.launch.is_some() || self.pid == Some(*pid))
    }

    /// Takes in what the agent did at `now`.
    pub fn note(&mut self, event: Event, now: Timestamp) {
        self.quiet = SignedDuration::ZERO;
        if self.conversation.is_some() {
            self.last_record = Some(now);
        }
        match event {
            Event::Began if self.is_in_turn() => self.phase = Phase::Busy,
            Event::Began => {
                self.phase = Phase::Busy;
                self.since = Some(now);
                self.ending = Ending::Finished;
                self.has_answered = false;
                self.has_acted = false;
                self.has_just_spoken = false;
                self.refused_in_turn = 0;
            }
            Event::Conversation(id) => self.conversation = Some(id),
            Event::Said(words) => {
                self.note_words(&words);
                self.has_answered = true;
                self.has_just_spoken = true;
            }
            Event::Used(_) => {
                self.has_answered = true;
                self.has_acted = true;
                self.has_just_spoken = false;
            }
            Event::Refused(refusal) => {
                self.refused = self.refused.saturating_add(1);
                self.refused_in_turn = self.refused_in_turn.saturating_add(1);
                self.refusals.retain(|earlier| earlier.command != refusal.command);
                self.refusals.push(refusal);
                if self.refusals.len() > MOST_REFUSALS {
                    self.refusals.remove(0);
                }
            }
            Event::Spent(tokens) => self.spend(tokens, now),
            Event::Printed(_) | Event::Stirred => {}
            Event::Dialog(text) => self.phase = Phase::Dialog(text),
            Event::Ended(ending) => {
                self.phase = Phase::Idle;
                self.since = Some(now);
                self.ending = ending;
            }
        }
    }

    /// Keeps the end of `words` as its last, unless they are blank.
    pub fn note_words(&mut self, words: &str) {
        let words = words.trim();
        if !words.is_empty() {
            let start = words.ceil_char_boundary(words.len().saturating_sub(LONGEST_WORDS));
            self.last_words = Some(words[start..].to_owned());
        }
    }

    /// Notes that its processes have ended. A turn that was under way gets this `ending`.
    pub fn exit(&mut self, ending: Ending, now: Timestamp) {
        if self.is_in_turn() {
            self.note(Event::Ended(ending), now);
        }
        self.phase = Phase::Exited;
        self.pid = None;
    }

    /// Lets time pass in which the machine was awake. It counts only while the agent is busy.
    pub fn pass(&mut self, time: SignedDuration) {
        if self.phase == Phase::Busy {
            self.worked += time;
            self.quiet += time;
        }
    }

    fn spend(&mut self, tokens: u64, now: Timestamp) {
        self.tokens = self.tokens.saturating_add(tokens);
        let second = now.as_second() - now.as_second().rem_euclid(STRETCH);
        let stretch = self.recent_tokens.entry(Timestamp::from_second(second).unwrap_or(now));
        let spent = stretch.or_default();
        *spent = spent.saturating_add(tokens);
        self.recent_tokens.retain(|start, _| now.duration_since(*start) < DAY);
    }

    /// Whether a turn has begun and not ended.
    pub fn is_in_turn(&self) -> bool {
        matches!(self.phase, Phase::Busy | Phase::Dialog(_))
    }

    /// Whether any process of it runs.
    pub fn is_there(&self) -> bool {
        self.runner != Runner::Nobody
    }

    /// Whether it runs and is at work.
    pub fn is_busy(&self) -> bool {
        self.is_there() && self.phase == Phase::Busy
    }

    /// Whether it runs, and hiveform started it and may stop it.
    pub fn is_run_by_hiveform(&self) -> bool {
        matches!(self.runner, Runner::Owner | Runner::Orphans) && self.launch.is_some()
    }

    /// The dialog at which it waits.
    pub fn dialog(&self) -> Option<&str> {
        match &self.phase {
            Phase::Dialog(text) if self.is_there() => Some(text),
            _ => None,
        }
    }

    /// Its last words, if it ended its turn with them and they hold a question.
    pub fn spoken_question(&self) -> Option<&str> {
        let words = self.last_words.as_deref().filter(|_| self.has_just_spoken)?;
        let asks = |word: &str| word.trim_end_matches(['*', '_', '"', ')']).ends_with(['?', '？']);
        words.split_whitespace().any(asks).then_some(words)
    }
}

/// Something that an agent was not allowed to do. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    /// The command, or the tool with its target.
    pub command: String,
    /// Why it was refused.
    pub reason: String,
    /// The entry of `allow` that would permit it, if there is one.
    pub allow: Option<String>,
}

/// How many commands were refused, and the last of them.
pub(crate) fn count_of_refusals(refused: u32, latest: &[Refusal]) -> Option<String> {
    let last = clipped(&latest.last()?.command, 60);
    Some(format!("{} refused, last `{last}`", count(refused, "command")))
}
