//! What can be decided about an agent.

use jiff::{SignedDuration, Timestamp};

use crate::facts::Tries;
use crate::facts::agent_state::Ending;
use crate::manifest::{Interval, MemorySize};
use crate::text::roughly;

/// The decision.
#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    /// Nothing is due.
    Nothing,
    /// Start a process, after ending any that it has.
    Start(Turn),
    /// Give the idle agent a new turn.
    Wake(Turn),
    /// End its processes.
    Stop(Stop),
    /// A turn is due, and this is in its way.
    Held(Hold),
}

/// A turn that an agent is to take.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    /// Why it is needed.
    pub need: Need,
    /// The index of the candidate that takes it.
    pub candidate: usize,
    /// The index of the candidate that this one takes over from, and what holds that back.
    pub takes_over: Option<(usize, Hold)>,
    /// Whether it goes on with the conversation so far.
    pub resumes: bool,
    /// Whether it counts as a restart.
    pub is_restart: bool,
    /// What the ledger is to hold afterwards.
    pub tries: Tries,
}

/// Why an agent is needed.
#[derive(Debug, Clone, PartialEq)]
pub enum Need {
    /// It has never run.
    First,
    /// A person has asked for a restart.
    Asked,
    /// A person has written to it.
    Reply,
    /// The Primary has written to it.
    MailFromPrimary,
    /// It has other mail, or has not acted on what it was told.
    Mail,
    /// Its work cannot land for this reason.
    Chore(String),
    /// Its turn has ended, and it is not done.
    Unfinished,
    /// It has been busy this long with no sign of life.
    Silent(SignedDuration),
}

/// Why an agent is stopped.
#[derive(Debug, Clone, PartialEq)]
pub enum Stop {
    /// Its work has landed.
    Landed,
    /// Its owner was killed.
    Orphaned,
    /// It has been silent for this long, and has no restart left.
    Silent(SignedDuration),
    /// It has reached a limit.
    Limit(Hold),
}

impl Stop {
    /// How it ends the agent's turn. A stop is no fault of the agent's, unless it hangs.
    pub fn ending(&self) -> Ending {
        match self {
            Self::Silent(quiet) => Ending::Failed(format!("it was silent for {}", roughly(*quiet))),
            _ => Ending::Stopped,
        }
    }
}

/// What keeps an agent from its next turn.
#[derive(Debug, Clone, PartialEq)]
pub enum Hold {
    /// It waits at this dialog.
    Dialog(String),
    /// It waits for the answer to this question.
    Question(String),
    /// It has worked for its `time_limit`.
    TimeLimit(Interval),
    /// It has used its `token_limit`.
    TokenLimit(u64),
    /// The project has used its `tokens_per_day`.
    DailyTokens,
    /// It went over its `memory_limit` twice in a row.
    MemoryLimit(MemorySize),
    /// It has used up its restarts.
    GivenUp(Need, Bound),
    /// The provider has refused the login of the candidate with this index, with this message.
    Login(usize, String),
    /// The candidate with this index is at its provider's limit until then.
    Limited(usize, Timestamp),
    /// Its restart with this number waits for a pause that began then and is this long.
    Pause(Need, u32, Timestamp, SignedDuration),
    /// It has no owner, and was woken a moment ago. It has until then to react.
    Waking(Timestamp),
    /// It has no owner, and does not run or does not react.
    CannotWake(Need),
    /// It has no owner, and has been silent for this long.
    Silent(SignedDuration),
}

/// The bound that an agent has reached.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bound {
    /// This many restarts changed no file.
    WithoutProgress(u8),
    /// It has had this many restarts in all.
    InAll(u32),
    /// Its work was sent back this many times in a row.
    SentBack(u32),
    /// It was refused or stopped this many times.
    Excused(u32),
}
