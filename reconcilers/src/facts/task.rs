//! What hiveform remembers of each task. These are stored formats: a new field needs a default.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AgentState, Record, Setback};
use crate::manifest::policy::Prompt;
use crate::names::{Branch, CommitId, TaskDigest};
use crate::text::clipped;

/// How many reasons for sending work back an attempt keeps, and how many refused commands.
const REASONS_KEPT: usize = 5;

/// The record of each task, by its branch.
pub type Tasks = BTreeMap<Branch, Task>;

/// One task. Its attempts and landings are only ever added to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    /// Who wrote its text.
    pub origin: TaskOrigin,
    /// Its title, as it was last declared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The text that was proposed, or that its agent was last given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<Prompt>,
    attempts: Vec<Attempt>,
    landings: Vec<TaskLanding>,
    ended: Option<Ended>,
    /// What has come of `state = "reverted"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    revert: Option<RevertTry>,
}

/// Who wrote a task's text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskOrigin {
    /// Whoever edits the manifest or runs `spawn`.
    #[default]
    Person,
    /// An item that `add --from` read from this file.
    Import(String),
    /// The agent of this workspace, with `propose`.
    Agent(String),
}

/// One go at a task, in a workspace of its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// The manifest's `attempt` for it. None until an apply has seen a workspace that hiveform did
    /// not create.
    pub number: Option<u32>,
    /// When it began, if that is known.
    pub began: Option<Timestamp>,
    /// The digest of the prompt that its agent was last given, if that is known.
    pub digest: Option<TaskDigest>,
    /// How often its prompt was changed.
    pub amendments: u32,
    /// What its agent said with its last `done`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Whether that `done` said that nothing needs changing.
    pub claims_no_change: bool,
    /// How often its work was sent back.
    pub sent_back: u32,
    /// The latest reasons for that, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// What its agent has used.
    pub usage: Usage,
    /// The branch that keeps its work, once a later attempt has taken the name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_as: Option<Branch>,
    /// How it ended, once there is a later attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<TaskOutcome>,
}

/// What an attempt's agent has used, and what it last said.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// How long it has worked.
    pub seconds: u64,
    /// Its tokens, except reads from the provider's cache.
    pub tokens: u64,
    /// How many of its commands were refused.
    pub refused: u32,
    /// The latest of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused_commands: Vec<String>,
    /// The last thing that it said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_words: Option<String>,
    /// Whether its workspace was retired by then, so that nothing more is to come.
    pub is_final: bool,
}

impl Usage {
    /// What an agent's `state` says, given how long it has `worked` in all.
    pub fn of(state: &AgentState, worked: SignedDuration) -> Self {
        let earlier = state.refusals.len().saturating_sub(REASONS_KEPT);
        let commands = state.refusals[earlier..].iter().map(|it| clipped(&it.command, 200));
        Self {
            seconds: worked.as_secs().try_into().unwrap_or_default(),
            tokens: state.tokens,
            refused: state.refused,
            refused_commands: commands.collect(),
            last_words: state.last_words.clone(),
            is_final: false,
        }
    }
}

/// A commit of the source that was seen to hold work of the task.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TaskLanding {
    /// The attempt that did the work, counted from 0.
    pub attempt: usize,
    /// The commit.
    pub commit: CommitId,
    /// Which commits it took.
    pub extent: Extent,
}

/// What a landing did to one file.
#[derive(Debug, Clone, PartialEq)]
pub struct LandedFile {
    /// Its path from the top of the repository.
    pub path: String,
    /// Whether it was there before.
    pub existed: bool,
    /// How many lines it gained.
    pub added: usize,
    /// How many lines it lost.
    pub removed: usize,
}

/// Which commits of the source a landing took.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// All since this one.
    Since(CommitId),
    /// Only the one, as a change of its first parent.
    OneCommit,
    /// That is not known, as after a fast-forward by hand.
    Unknown,
}

impl TaskLanding {
    /// What git calls the commit before it.
    pub fn before(&self) -> Option<String> {
        match &self.extent {
            Extent::Since(commit) => Some(commit.to_string()),
            Extent::OneCommit => Some(format!("{}^", self.commit)),
            Extent::Unknown => None,
        }
    }
}

/// How a task has ended.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(rename = "Outcome")]
pub enum TaskOutcome {
    /// Its work is in its source.
    Landed,
    /// Its agent found nothing to change, and a person agreed.
    NoChange,
    /// Its work landed, and was taken back.
    Reverted,
    /// It was retired without landing.
    Dropped,
}

/// The end of a task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    /// How.
    pub outcome: TaskOutcome,
    /// When.
    pub at: Timestamp,
    /// The commit that landed or reverted it.
    pub commit: Option<CommitId>,
}

/// The queue's last try at reverting a task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RevertTry {
    /// This commit was about to be pushed. It counts only while it is in the source.
    Pushed(CommitId),
    /// It was turned away.
    SetBack(Box<Setback>),
}

/// What was seen of a task that its record lacks. Each part is harmless to repeat.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Observation {
    /// How many attempts the record had. It does not hold for a later one.
    pub(crate) attempts: usize,
    /// The number and the prompt's digest of an attempt that hiveform did not see begin.
    pub(crate) adopted: Option<(u32, TaskDigest)>,
    pub(crate) title: Option<String>,
    pub(crate) usage: Option<Usage>,
    pub(crate) landings: Vec<TaskLanding>,
    /// Present if it differs.
    pub(crate) ended: Option<Option<Ended>>,
}

impl Task {
    /// Its attempts, oldest first.
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// Its latest attempt.
    pub fn attempt(&self) -> Option<&Attempt> {
        self.attempts.last()
    }

    /// Its landings, oldest first.
    pub fn landings(&self) -> &[TaskLanding] {
        &self.landings
    }

    /// Those of its landings that were not taken back before its latest attempt.
    pub fn standing_landings(&self) -> impl DoubleEndedIterator<Item = &TaskLanding> {
        let outcome = |it: &TaskLanding| self.attempts.get(it.attempt)?.outcome;
        self.landings.iter().filter(move |it| outcome(it) != Some(TaskOutcome::Reverted))
    }

    /// How it has ended, as that was last noted.
    pub fn ended(&self) -> Option<&Ended> {
        self.ended.as_ref()
    }

    /// That ending's outcome.
    pub fn outcome(&self) -> Option<TaskOutcome> {
        self.ended.as_ref().map(|it| it.outcome)
    }

    /// The queue's last try at reverting it.
    pub fn revert(&self) -> Option<&RevertTry> {
        self.revert.as_ref()
    }

    /// Whether an agent has proposed it, and it was neither begun nor dismissed.
    pub fn is_proposal(&self) -> bool {
        matches!(self.origin, TaskOrigin::Agent(_))
            && self.attempts.is_empty()
            && self.ended.is_none()
    }

    /// Whether nothing depends on it or on its workspace's `record` unless somebody names it. A
    /// command then reads neither, so finished tasks cost nothing.
    pub fn is_closed(&self, record: Option<&Record>) -> bool {
        let Some(record) = record else { return !self.is_proposal() };
        // The manifest may still use a former name, and rejected work must not land elsewhere.
        record.life.deleted
            && self.ended.is_some()
            && record.pull_request.as_ref().is_none_or(|it| !it.may_be_open())
            && record.identity.former_names.is_empty()
            && (record.review.rejections.is_empty() || self.outcome() == Some(TaskOutcome::Landed))
    }

    /// The latest attempt. A workspace that hiveform did not create gets its first one here.
    fn attempt_mut(&mut self) -> &mut Attempt {
        if self.attempts.is_empty() {
            self.attempts.push(Attempt::default());
        }
        self.attempts.last_mut().expect("there is one")
    }

    /// Notes where its text comes from, before it has begun.
    pub fn originate(&mut self, origin: TaskOrigin, title: Option<String>, prompt: Option<Prompt>) {
        self.origin = origin;
        self.title = title;
        self.prompt = prompt;
    }

    /// Closes the attempt that there is, and adds one.
    pub fn begin(&mut self, number: u32, at: Timestamp) {
        let outcome = self.ended.take().map_or(TaskOutcome::Dropped, |it| it.outcome);
        if self.revert.take().is_some() && outcome == TaskOutcome::Reverted {
            let has_landed = |it: &&mut Attempt| it.outcome == Some(TaskOutcome::Landed);
            self.attempts.iter_mut().filter(has_landed).for_each(|it| it.outcome = Some(outcome));
        }
        if let Some(last) = self.attempts.last_mut() {
            last.outcome = Some(outcome);
        }
        self.attempts.push(Attempt { number: Some(number), began: Some(at), ..Attempt::default() });
    }

    /// Fills in the number and the prompt's digest of an attempt that hiveform did not see begin.
    pub fn adopt(&mut self, number: u32, digest: TaskDigest) {
        let attempt = self.attempt_mut();
        attempt.number.get_or_insert(number);
        attempt.digest.get_or_insert(digest);
    }

    /// Notes what the latest attempt's agent has used.
    pub fn set_usage(&mut self, usage: Usage) {
        self.attempt_mut().usage = usage;
    }

    /// Notes the branch that is to keep the latest attempt's work.
    pub fn set_aside(&mut self, kept_as: &Branch) {
        self.attempt_mut().kept_as = Some(kept_as.clone());
    }

    /// Notes the prompt that its agent has, and the digest of that prompt before it was masked.
    pub fn set_prompt(&mut self, prompt: Option<Prompt>, digest: TaskDigest) {
        self.prompt = prompt;
        self.attempt_mut().digest = Some(digest);
    }

    /// Notes that its agent was told a new prompt, which voids what it said of the old one.
    pub fn amend(&mut self, prompt: Prompt, digest: TaskDigest) {
        self.set_prompt(Some(prompt), digest);
        let attempt = self.attempt_mut();
        attempt.amendments += 1;
        attempt.summary = None;
        attempt.claims_no_change = false;
    }

    /// Notes a `done`. Without a summary, the last one stands.
    pub fn report_done(&mut self, summary: Option<String>, claims_no_change: bool) {
        let attempt = self.attempt_mut();
        let earlier = attempt.summary.take().filter(|_| !attempt.claims_no_change);
        attempt.summary = summary.or(earlier);
        attempt.claims_no_change = claims_no_change;
    }

    /// Counts that its work was sent back, by a check, the queue or a person.
    pub fn send_back(&mut self, reason: String) {
        let attempt = self.attempt_mut();
        attempt.sent_back += 1;
        attempt.reasons.push(reason);
        if attempt.reasons.len() > REASONS_KEPT {
            attempt.reasons.remove(0);
        }
    }

    /// Notes that a person has sent it back, which also takes back an approval of no change.
    pub fn reject(&mut self, reason: String) {
        self.send_back(format!("a person rejected it: {}", clipped(&reason, 200)));
        self.ended.take_if(|it| it.outcome == TaskOutcome::NoChange);
    }

    /// Ends it by a person's word: an approval of no change, or the dismissal of a proposal.
    pub fn end(&mut self, outcome: TaskOutcome, at: Timestamp) {
        self.ended = Some(Ended { outcome, at, commit: None });
    }

    /// Notes how far a revert has come.
    pub fn try_revert(&mut self, revert: RevertTry) {
        self.revert = Some(revert);
    }

    /// Takes in what a plan has seen.
    pub fn take_in(&mut self, seen: Observation) {
        if seen.attempts.max(1) != self.attempts.len().max(1) {
            return;
        }
        if let Some((number, digest)) = seen.adopted {
            self.adopt(number, digest);
        }
        self.title = seen.title.or(self.title.take());
        if let Some(usage) = seen.usage {
            self.set_usage(usage);
        }
        for landing in seen.landings {
            if self.landings.iter().all(|it| it.commit != landing.commit) {
                self.attempt_mut();
                self.landings.push(landing);
                self.revert = None;
            }
        }
        if let Some(ended) = seen.ended {
            self.ended = ended;
        }
    }
}
