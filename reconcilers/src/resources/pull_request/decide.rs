//! What is to be done about one pull request.

use jiff::{SignedDuration, Timestamp};

use crate::facts::pull_request::record::{PullRequest, Push};
use crate::facts::pull_request::view::{AutoMerge, News, Readiness, State, View};
use crate::manifest::PullRequestRules;
use crate::names::{Branch, CommitId, sha256_hex};

/// A forge calls a pull request ready until its workflows announce themselves.
const CI_STARTS_WITHIN: SignedDuration = SignedDuration::from_secs(60);
/// A rate limit ends within an hour. Silence for much longer is for a person to look into.
const LONGEST_OUTAGE: SignedDuration = SignedDuration::from_hours(2);

/// Everything that the decision rests on.
#[derive(Debug, Clone)]
pub struct Case<'a> {
    /// What was pushed, and what the forge last said.
    pub pull_request: &'a PullRequest,
    /// `[gates.pull_request]`.
    pub rules: &'a PullRequestRules,
    /// How the workspace's work stands.
    pub work: Work<'a>,
    /// The branch that the work lands on.
    pub source: &'a Branch,
    /// Whether the workspace's branch has the commit that the pull request is at.
    pub has_its_head: bool,
    /// Whether the source has the commit that it was merged as.
    pub is_merge_in_source: bool,
    /// Whether a person has asked for another try of what failed.
    pub retry: bool,
    /// How long the merge queue may take if the forge will not say what is in it.
    pub timeout: SignedDuration,
    /// The present time.
    pub now: Timestamp,
}

/// How a workspace's work stands, whatever the forge says.
#[derive(Debug, Clone, PartialEq)]
pub enum Work<'a> {
    /// Nothing may merge it, for this reason.
    CalledOff(String),
    /// It is not done, or lacks a gate.
    Unfinished,
    /// It conflicts with its source, for which the queue sends it back.
    Conflicting,
    /// It is ready to land at this commit, by the `done` of this time.
    Done(&'a CommitId, Option<i64>),
}

/// What is to be done now.
#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    /// What the pull request needs, whether or not its work can land.
    pub upkeep: Upkeep,
    /// How work that is done goes on.
    pub next: Next,
}

/// What an open pull request needs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Upkeep {
    /// It is to be closed, for this reason.
    pub close: Option<String>,
    /// Its auto-merge is to be turned off.
    pub disarm: bool,
    /// It is to be taken out of the merge queue.
    pub dequeue: bool,
    /// What its agent has not been told yet.
    pub news: Vec<News>,
}

/// The next step towards a merge.
#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    /// Check the work, push it, and open or update the pull request.
    Publish,
    /// Check the work on the present source, and merge the pull request at this commit.
    Merge(CommitId),
    /// Nothing can be done, and nobody here is needed.
    Wait(Wait),
    /// Nothing can be done until somebody here acts.
    Blocked(Obstacle),
}

/// What a pull request waits for.
#[derive(Debug, Clone, PartialEq)]
pub enum Wait {
    /// The end of an outage or a rate limit.
    Outage(String),
    /// The forge's word on whether it is ready.
    Answer,
    /// These people, who asked for changes.
    Objectors(Vec<String>),
    /// A person to say that it is no draft.
    Draft,
    /// These checks, or any if none has started.
    Checks(Vec<String>),
    /// A review, which these people are asked for.
    Review(Vec<String>),
    /// Another of the repository's rules.
    Rules,
    /// A person to merge it.
    PersonsMerge,
    /// The forge's merge queue.
    MergeQueue,
}

/// What keeps a pull request from being merged.
#[derive(Debug, Clone, PartialEq)]
pub enum Obstacle {
    /// A person closed it.
    Closed,
    /// It was merged, but the source does not have the result.
    MergedElsewhere,
    /// It would be merged into this other branch.
    OtherBase(Branch),
    /// Somebody else has pushed work to it.
    ForeignPush,
    /// The forge found this fault with the work. Its agent is told.
    Fault(String),
    /// These accounts ask for changes, and the agent is not told what they write.
    Strangers(Vec<String>),
    /// The forge cannot be asked, for this reason.
    NoAnswer(String),
}

/// Decides about one pull request.
pub fn decide(case: &Case) -> Decision {
    let next = match (case.next(), &case.pull_request.trouble) {
        (next @ Next::Blocked(_), _) | (next, None) => next,
        (_, Some((trouble, since))) => {
            if trouble.is_outage && case.now.duration_since(*since) < LONGEST_OUTAGE {
                Next::Wait(Wait::Outage(trouble.cause.clone()))
            } else {
                Next::Blocked(Obstacle::NoAnswer(trouble.cause.clone()))
            }
        }
    };
    Decision { upkeep: case.upkeep(), next }
}

impl Case<'_> {
    fn upkeep(&self) -> Upkeep {
        let pull_request = self.pull_request;
        if let Work::CalledOff(reason) = &self.work {
            let close = pull_request.may_be_open().then(|| reason.clone());
            return Upkeep { close, ..Upkeep::default() };
        }
        if !pull_request.is_open() {
            return Upkeep::default();
        }
        let can_ask = pull_request.trouble.is_none();
        let Some(view) = &pull_request.view else {
            return Upkeep { disarm: can_ask && !pull_request.is_disarmed, ..Upkeep::default() };
        };
        // With `merge = false`, whoever arms it is a person who merges.
        let is_armed =
            !pull_request.is_disarmed || view.auto_merge == AutoMerge::ByAuthor && self.rules.merge;
        let is_wanted_in_queue = self.rules.merge
            && self.push_of_this_head().is_some_and(|it| *it.commit() == view.head)
            && view.base == *self.source
            && !view.is_held();
        let comments = view.comments.iter().filter(|it| it.author.is_trusted(self.rules));
        let mut news = Vec::from_iter(comments.map(|it| it.news.clone()));
        if self.work == Work::Unfinished || self.push_of_this_head().is_some() {
            let faults = self.faults(view).into_iter();
            news.extend(
                faults.map(|text| News { key: sha256_hex(format!("{} {text}", view.head)), text }),
            );
        }
        news.retain(|it| !pull_request.mailed.contains(&it.key));
        Upkeep {
            close: None,
            disarm: can_ask && is_armed && view.is_queued != Some(true),
            dequeue: self.is_in_queue(view)
                && pull_request.enqueued_at.is_some()
                && !is_wanted_in_queue,
            news,
        }
    }

    fn next(&self) -> Next {
        let pull_request = self.pull_request;
        let is_for_this_done = |it: &&Push| self.work == Work::Done(&it.head, it.done_at);
        let published = pull_request.pushed.as_ref().filter(is_for_this_done);
        let published = published.filter(|_| pull_request.pushing.is_none());
        let view = match (pull_request.state(), &pull_request.view) {
            _ if pull_request.was_closed_by_a_person() => return Next::Blocked(Obstacle::Closed),
            (Some(State::Merged(_)), _) if published.is_some() && !self.is_merge_in_source => {
                return Next::Blocked(Obstacle::MergedElsewhere);
            }
            (Some(State::Open), Some(view)) => view,
            (Some(State::Open), None) if published.is_some() => return Next::Wait(Wait::Answer),
            _ => return Next::Publish,
        };
        if view.base != *self.source {
            return Next::Blocked(Obstacle::OtherBase(view.base.clone()));
        }
        // What others pushed is checked like any work once the branch has it and is done again.
        if !self.is_at_own_push(view) && (published.is_some() || !self.has_its_head) {
            return Next::Blocked(Obstacle::ForeignPush);
        }
        // The forge takes no push to a branch in its queue.
        if self.is_in_queue(view) {
            return Next::Wait(Wait::MergeQueue);
        }
        published.map_or(Next::Publish, |push| self.next_for(push, view))
    }

    /// For an open pull request that holds exactly the work that is done.
    fn next_for(&self, push: &Push, view: &View) -> Next {
        if let Some(fault) = self.faults(view).first() {
            return Next::Blocked(Obstacle::Fault(fault.lines().next().unwrap_or_default().into()));
        }
        let logins = |are_trusted| {
            let chosen =
                view.objectors.iter().filter(|it| it.is_trusted(self.rules) == are_trusted);
            Vec::from_iter(chosen.map(|it| it.login.clone()))
        };
        if !logins(false).is_empty() {
            return Next::Blocked(Obstacle::Strangers(logins(false)));
        }
        let may_start_ci = push.has_workflows
            && !view.ci.has_started
            && push.at.is_some_and(|at| self.now.duration_since(at).abs() < CI_STARTS_WITHIN);
        Next::Wait(match view.readiness {
            _ if !view.objectors.is_empty() => Wait::Objectors(logins(true)),
            _ if view.is_draft => Wait::Draft,
            Readiness::NeedsReview => Wait::Review(view.reviewers.clone()),
            _ if !view.ci.running.is_empty() || may_start_ci => {
                Wait::Checks(view.ci.running.clone())
            }
            Readiness::Blocked if !view.reviewers.is_empty() => {
                Wait::Review(view.reviewers.clone())
            }
            Readiness::Blocked | Readiness::Behind | Readiness::Conflicting => Wait::Rules,
            _ if !self.rules.merge && !view.reviewers.is_empty() => {
                Wait::Review(view.reviewers.clone())
            }
            _ if !self.rules.merge => Wait::PersonsMerge,
            Readiness::Unknown => Wait::Answer,
            Readiness::Ready => return Next::Merge(push.commit().clone()),
        })
    }

    /// What the forge holds against the pushed work. Others' commits are not the agent's fault.
    fn faults(&self, view: &View) -> Vec<String> {
        if !self.is_at_own_push(view) || self.is_in_queue(view) {
            return Vec::new();
        }
        let failed = view.ci.failed.iter();
        let mut all =
            Vec::from_iter(failed.map(|it| format!("CI failed: {}\n{}", it.name, it.url)));
        match view.readiness {
            Readiness::Conflicting => all.push(format!("it conflicts with {}", view.base)),
            Readiness::Behind => all.push(format!("it must be up to date with {}", view.base)),
            _ => {}
        }
        if self.pull_request.enqueued_at.is_some() && !self.retry {
            all.push(format!(
                "the merge queue removed it without a merge\nIt may fail a check together with {}, or \
                 with the pull requests ahead of it.",
                view.base
            ));
        }
        all
    }

    fn push_of_this_head(&self) -> Option<&Push> {
        let Work::Done(head, _) = self.work else { return None };
        self.pull_request.pushed.as_ref().filter(|it| it.head == *head)
    }

    fn is_at_own_push(&self, view: &View) -> bool {
        self.pull_request.pushed.as_ref().is_some_and(|it| *it.commit() == view.head)
    }

    fn is_in_queue(&self, view: &View) -> bool {
        let is_recent = |at| self.now.duration_since(at) < self.timeout;
        view.is_queued.unwrap_or(self.pull_request.enqueued_at.is_some_and(is_recent))
    }
}
