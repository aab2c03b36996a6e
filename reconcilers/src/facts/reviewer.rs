//! What the reviewer has said of a workspace's work, and what follows from that. The ledger holds
//! [`Reviews`], so these are stored formats.

use serde::{Deserialize, Serialize};

use super::agent_state::{Ending, count_of_refusals};
use super::{AgentState, Approval, MOST_EXCUSED, NetChange};
use crate::names::{AgentId, CommitId, TaskDigest};
use crate::text::quote_last_lines;

/// The most that a reviewer may write, in bytes.
pub const LONGEST_FINDINGS: usize = 16 << 10;
/// Rounds that no longer count are forgotten beyond this many.
const ROUNDS_KEPT: usize = 8;
/// A reviewer that is killed or stopped is started this often in a row.
const MOST_STARTS: u32 = 3;

/// The reviews of one workspace.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reviews {
    /// The review that has begun and has not ended.
    begun: Option<Begun>,
    /// The latest reviews, oldest first.
    rounds: Vec<Round>,
    /// How many of the last of those count against `rounds`: all since a pass or a person's word.
    spent: usize,
    /// How many starts in a row were killed or stopped.
    stopped: u32,
    /// How many starts in a row the provider has refused.
    refused: u32,
    /// The tokens of all of its reviewers that have ended.
    tokens: u64,
}

/// What a review is of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reviewed {
    /// The change. A verdict is bound to it as an approval is.
    pub change: Approval,
    /// The task that it was made for.
    pub task: TaskDigest,
}

/// A review that is under way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Begun {
    /// Under this its owner publishes its state.
    pub agent: AgentId,
    /// What it is of.
    pub of: Reviewed,
}

/// One review that has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// What it was of.
    pub of: Reviewed,
    /// What came of it.
    pub result: RoundResult,
}

/// What came of a review.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RoundResult {
    /// The change may land.
    Passed,
    /// It may not, for these findings.
    Failed(String),
    /// There is no verdict, for this reason.
    Unanswered(String),
}

/// What a reviewer says with `hiveform verdict`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewerVerdict {
    /// `pass`.
    Pass,
    /// `fail`, with its findings.
    Fail(String),
}

/// Where a change stands with the reviewer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing<'a> {
    /// It is to be reviewed, in the round with this number.
    Due(usize),
    /// The reviewer has passed it, as this.
    Passed(&'a Approval),
    /// The reviewer has failed it.
    Failed {
        /// Why.
        findings: &'a str,
        /// Whether that was in the last round that it gets.
        is_final: bool,
    },
    /// The reviewer gave no verdict on it, for this reason.
    Unanswered(&'a str),
    /// No round is left for it.
    OutOfRounds,
}

impl Reviewed {
    /// Whether it is this change, made for this task.
    pub fn is(&self, head: &CommitId, change: &NetChange, task: &TaskDigest) -> bool {
        self.task == *task && self.change.covers(head, change)
    }

    /// Whether a verdict on this holds for `other` too.
    pub fn covers(&self, other: &Self) -> bool {
        self.task == other.task && self.change.is_of_same_change(&other.change)
    }
}

impl Reviews {
    /// Whether there has never been one.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The review that is under way.
    pub fn begun(&self) -> Option<&Begun> {
        self.begun.as_ref()
    }

    /// The last review that has ended.
    pub fn last(&self) -> Option<&Round> {
        self.rounds.last()
    }

    /// The tokens of all of its reviewers that have ended.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// Whether the provider refused the last start.
    pub fn was_refused(&self) -> bool {
        self.refused > 0
    }

    /// The rounds that this task's work has used up, oldest first.
    pub fn spent(&self, task: &TaskDigest) -> &[Round] {
        let of_task = self.rounds.iter().rev().take_while(|it| it.of.task == *task).count();
        &self.rounds[self.rounds.len() - of_task.min(self.spent)..]
    }

    /// Where a change stands, if work gets at most `rounds` reviews in a row. A verdict on it is
    /// never asked for twice.
    pub fn standing(
        &self,
        head: &CommitId,
        change: &NetChange,
        task: &TaskDigest,
        rounds: usize,
    ) -> Standing<'_> {
        let spent = self.spent(task).len();
        let is_final = spent >= rounds;
        match self.rounds.iter().rfind(|it| it.of.is(head, change, task)) {
            Some(Round { of, result: RoundResult::Passed }) => Standing::Passed(&of.change),
            Some(Round { result: RoundResult::Failed(findings), .. }) => {
                Standing::Failed { findings, is_final }
            }
            Some(Round { result: RoundResult::Unanswered(why), .. }) => Standing::Unanswered(why),
            None if is_final => Standing::OutOfRounds,
            None => Standing::Due(spent + 1),
        }
    }

    /// Notes a review that is about to start.
    pub fn begin(&mut self, agent: AgentId, of: Reviewed) {
        self.begun = Some(Begun { agent, of });
    }

    /// Ends the review that is under way, whose reviewer has left this `verdict` and this `state`.
    /// Returns what came of it, unless it is simply to be started again.
    pub fn end(
        &mut self,
        verdict: Option<ReviewerVerdict>,
        state: &AgentState,
    ) -> Option<RoundResult> {
        let Begun { of, .. } = self.begun.take()?;
        self.tokens = self.tokens.saturating_add(state.tokens);
        state.command.as_ref()?;
        let result = match (verdict, &state.ending) {
            (Some(ReviewerVerdict::Fail(findings)), _) => RoundResult::Failed(findings),
            // Code that it ran could have said this too, so it must have had the time to object.
            (Some(ReviewerVerdict::Pass), Ending::Finished) => RoundResult::Passed,
            (_, Ending::Limited(_) | Ending::LoginRefused(_)) if self.refused < MOST_EXCUSED => {
                self.refused += 1;
                return None;
            }
            (_, Ending::Stopped | Ending::Killed) if self.stopped + 1 < MOST_STARTS => {
                self.stopped += 1;
                return None;
            }
            _ => RoundResult::Unanswered(why_unanswered(state)),
        };
        self.spent = if result == RoundResult::Passed { 0 } else { self.spent(&of.task).len() + 1 };
        self.stopped = 0;
        self.refused = 0;
        self.rounds.push(Round { of, result: result.clone() });
        self.rounds.drain(..self.rounds.len().saturating_sub(ROUNDS_KEPT.max(self.spent)));
        Some(result)
    }

    /// Notes that a person has approved or rejected the work, so that its rounds start again.
    pub fn start_afresh(&mut self) {
        self.spent = 0;
    }
}

/// How the reviewer ended, what it was refused, and its last words.
fn why_unanswered(state: &AgentState) -> String {
    let refused = count_of_refusals(state.refused, &state.refusals);
    let refused = refused.map(|it| format!("\n{it}")).unwrap_or_default();
    format!(
        "{}{refused}{}",
        state.ending,
        state.last_words.as_deref().map(quote_last_lines).unwrap_or_default()
    )
}
