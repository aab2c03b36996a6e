//! What the ledger remembers of a workspace's pull request, and how that changes. This is a stored
//! format.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::view::{AutoMerge, Readiness, State, Trouble, View};
use crate::facts::{Landing, Proof, ProofKind};
use crate::manifest::PullRequestRules;
use crate::names::{Branch, CommitId};

/// A forge is at most a push or two behind.
const EARLIER_PUSHES_KEPT: usize = 4;

/// A workspace's latest pull request, from just before it is opened.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    /// Its address. None until it is opened.
    pub url: Option<String>,
    /// What its branch holds of the workspace.
    #[serde(flatten)]
    pub pushed: Option<Push>,
    /// The pushes before that, oldest first.
    pub earlier: Vec<Push>,
    /// Present from just before a push until the pull request is open with it.
    pub pushing: Option<Push>,
    /// The title and the body as hiveform last wrote them.
    pub written: Option<Written>,
    /// The keys of the news that its agent has been mailed.
    pub mailed: BTreeSet<String>,
    /// Whether it is hiveform that closes it, or has.
    pub is_withdrawn: bool,
    /// Whether it was for an earlier task of the same name, and so is never reopened.
    pub is_of_earlier_task: bool,
    /// Whether it is known to be free of the auto-merge that release 0.2.0 armed.
    pub is_disarmed: bool,
    /// When the forge's merge queue took the pushed commit.
    pub enqueued_at: Option<Timestamp>,
    /// What the forge last said. It stands until the forge says something else.
    pub view: Option<View>,
    /// Why the forge has not answered, and since when.
    pub trouble: Option<(Trouble, Timestamp)>,
}

/// A commit of a pull request's branch that holds checked work and nothing else.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Push {
    /// The workspace's HEAD.
    pub head: CommitId,
    /// The commit, if that is not `head` itself.
    #[serde(default)]
    pub in_place_of_head: Option<CommitId>,
    /// The time of the `done` that asked for it, in milliseconds.
    #[serde(default, alias = "answers")]
    pub done_at: Option<i64>,
    /// When it was pushed.
    #[serde(default)]
    pub at: Option<Timestamp>,
    /// Whether the repository has workflows, which may be about to start.
    #[serde(default)]
    pub has_workflows: bool,
}

/// Tells hiveform's own title and body from ones that a person has edited.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Written {
    /// The title.
    pub title: String,
    /// A digest of the body.
    pub body_digest: String,
}

/// What the forge says of a pull request, with what git says of the commit that it is at.
#[derive(Debug, Clone)]
pub struct Answer {
    /// Its address.
    pub url: String,
    /// What the forge says.
    pub view: View,
    /// Where the remote's branch was just afterwards.
    pub remote_tip: Option<CommitId>,
    /// Whether its commit is the pushed one with more of the source merged in, and nothing else.
    pub only_catches_up: bool,
    /// Whether the workspace's own branch has its commit.
    pub is_in_branch: bool,
}

impl Push {
    /// The commit of the remote's branch.
    pub fn commit(&self) -> &CommitId {
        self.in_place_of_head.as_ref().unwrap_or(&self.head)
    }
}

impl PullRequest {
    /// Where it stands, as far as is known. None if it has not been opened.
    pub fn state(&self) -> Option<&State> {
        self.url.as_ref()?;
        let assumed = if self.is_withdrawn { &State::Closed } else { &State::Open };
        Some(self.view.as_ref().map_or(assumed, |view| &view.state))
    }

    /// Whether it is known to be open.
    pub fn is_open(&self) -> bool {
        self.state() == Some(&State::Open)
    }

    /// Whether it is open, or a crash may have hidden that one was opened.
    pub fn may_be_open(&self) -> bool {
        self.is_open() || self.pushing.is_some()
    }

    /// Whether it is closed, and not by hiveform.
    pub fn was_closed_by_a_person(&self) -> bool {
        self.state() == Some(&State::Closed) && !self.is_withdrawn && !self.is_of_earlier_task
    }

    /// The remote's branch of one that is not merged. It keeps its name when a workspace is renamed.
    pub fn branch(&self) -> Option<&Branch> {
        let unmerged = self.view.as_ref().filter(|it| !matches!(it.state, State::Merged(_)));
        unmerged.map(|view| &view.branch)
    }

    /// The push that put `commit` on the remote, or was about to.
    pub fn push_of(&self, commit: &CommitId) -> Option<&Push> {
        let mut newest_first =
            self.pushing.iter().chain(&self.pushed).chain(self.earlier.iter().rev());
        newest_first.find(|push| push.commit() == commit)
    }

    /// Whether the forge has found fault with the work at `head`.
    pub fn has_failed_at(&self, head: &CommitId) -> bool {
        let (Some(pushed), Some(view)) = (&self.pushed, &self.view) else { return false };
        let is_faulty = !view.ci.failed.is_empty()
            || matches!(view.readiness, Readiness::Conflicting | Readiness::Behind);
        self.is_open() && pushed.head == *head && view.head == *pushed.commit() && is_faulty
    }

    /// Whether nothing has been done to it between `earlier` and now, so that an answer to a
    /// question of that time is not outdated.
    pub fn is_as_it_was(&self, earlier: &Self) -> bool {
        self.url == earlier.url
            && self.state() == earlier.state()
            && self.pushed == earlier.pushed
            && self.pushing == earlier.pushing
            && self.is_withdrawn == earlier.is_withdrawn
            && self.is_of_earlier_task == earlier.is_of_earlier_task
            && self.enqueued_at == earlier.enqueued_at
    }

    /// The remote's branch is now at this push.
    pub fn note_push(&mut self, push: Push) {
        if let Some(view) = &mut self.view {
            view.move_to(push.commit());
        }
        if self.pushed.as_ref().map(Push::commit) != Some(push.commit()) {
            self.enqueued_at = None;
            self.earlier.extend(self.pushed.take());
            if self.earlier.len() > EARLIER_PUSHES_KEPT {
                self.earlier.remove(0);
            }
        }
        self.pushed = Some(push);
    }

    /// hiveform has opened the one at `url`.
    pub fn note_opened(&mut self, url: String) {
        self.replace_with(Some(url));
        self.is_disarmed = true;
    }

    /// It is open, with what was being pushed.
    pub fn note_published(&mut self) {
        self.pushing = None;
        self.is_of_earlier_task = false;
    }

    /// For a workspace that is created again. One that is open has still to be closed, and the
    /// branch that it leaves on the remote may be replaced.
    pub fn carried_over(self, is_same_task: bool) -> Self {
        Self { is_of_earlier_task: self.is_of_earlier_task || !is_same_task, ..self }
    }

    /// The one that it names has turned out to be a stranger's.
    pub fn disown(&mut self) {
        self.replace_with(None);
    }

    fn replace_with(&mut self, url: Option<String>) {
        *self = Self {
            url,
            pushed: self.pushed.take(),
            earlier: std::mem::take(&mut self.earlier),
            pushing: self.pushing.take(),
            written: self.written.take(),
            ..Self::default()
        };
    }

    /// The forge has opened it again.
    pub fn note_reopened(&mut self) {
        self.is_withdrawn = false;
        self.set_state(State::Open);
    }

    /// hiveform has closed it, or has found that none is open.
    pub fn note_closed(&mut self) {
        self.pushing = None;
        if self.is_open() {
            self.is_withdrawn = true;
            self.enqueued_at = None;
            self.set_state(State::Closed);
        }
    }

    fn set_state(&mut self, state: State) {
        if let Some(view) = &mut self.view {
            view.state = state;
        }
    }

    /// The forge has agreed to merge it. If it is still open, it is in the merge queue.
    pub fn note_enqueued(&mut self, now: Timestamp) {
        if self.is_open()
            && let Some(view) = &mut self.view
        {
            view.is_queued = Some(true);
            self.enqueued_at = Some(now);
        }
    }

    /// It was taken out of the merge queue, which may be asked again.
    pub fn note_dequeued(&mut self) {
        self.enqueued_at = None;
        if let Some(view) = &mut self.view {
            view.is_queued = Some(false);
        }
    }

    /// Its auto-merge is off.
    pub fn note_disarmed(&mut self) {
        self.is_disarmed = true;
        if let Some(view) = &mut self.view {
            view.auto_merge = AutoMerge::Off;
        }
    }

    /// Its agent has been mailed the news with these keys.
    pub fn note_mailed(&mut self, keys: impl Iterator<Item = String>) {
        self.mailed.extend(keys);
        if let Some(view) = &mut self.view {
            view.comments.retain(|it| !self.mailed.contains(&it.news.key));
        }
    }

    /// The forge did not answer. What it said before stands.
    pub fn note_trouble(&mut self, trouble: Trouble, now: Timestamp) {
        let since = self.trouble.as_ref().map_or(now, |(_, since)| *since);
        self.trouble = Some((trouble, since));
    }

    /// Takes in what the forge says, and returns the landing if the pull request is merged.
    pub fn hear(
        &mut self,
        answer: Answer,
        rules: &PullRequestRules,
        now: Timestamp,
    ) -> Option<Landing> {
        let Answer { url, mut view, remote_tip, only_catches_up, is_in_branch } = answer;
        if self.url.as_ref() != Some(&url) {
            self.replace_with(Some(url));
        }
        self.trouble = None;
        let has_arrived =
            |it: &Push| [Some(&view.head), remote_tip.as_ref()].contains(&Some(it.commit()));
        if let Some(push) = self.pushing.clone().filter(has_arrived) {
            self.note_push(push);
        }
        self.follow_branch(&mut view, remote_tip.as_ref(), only_catches_up, now);
        if view.state != State::Open {
            self.enqueued_at = None;
            view.comments.clear();
        } else {
            self.is_withdrawn = false;
            self.follow_queue(&view, rules, now);
            view.comments
                .retain(|it| it.author.is_trusted(rules) && !self.mailed.contains(&it.news.key));
        }
        self.is_disarmed |= view.auto_merge == AutoMerge::Off;
        let landing = self.landing(&view, is_in_branch);
        self.view = Some(view);
        landing
    }

    fn follow_branch(
        &mut self,
        view: &mut View,
        remote_tip: Option<&CommitId>,
        only_catches_up: bool,
        now: Timestamp,
    ) {
        let Some(pushed) = self.pushed.clone() else { return };
        if remote_tip == Some(pushed.commit()) && self.push_of(&view.head).is_some() {
            // The forge shows a push only after a moment.
            view.move_to(pushed.commit());
        } else if only_catches_up && remote_tip == Some(&view.head) {
            let commit = Some(view.head.clone());
            self.note_push(Push { in_place_of_head: commit, at: Some(now), ..pushed });
        }
        // Each move of the base makes the forge work this out again.
        if let Some(before) = self.view.as_ref().filter(|it| it.head == view.head)
            && view.readiness == Readiness::Unknown
            && before.readiness != Readiness::Ready
        {
            view.readiness = before.readiness;
        }
    }

    fn follow_queue(&mut self, view: &View, rules: &PullRequestRules, now: Timestamp) {
        let is_own = self.pushed.as_ref().is_some_and(|it| *it.commit() == view.head);
        if view.is_queued == Some(true) && is_own && rules.merge && !view.is_held() {
            self.enqueued_at.get_or_insert(now);
        } else if view.is_queued != Some(true) && view.is_held() {
            // A person took it out, which is no verdict on the work.
            self.enqueued_at = None;
        }
    }

    fn landing(&self, view: &View, is_in_branch: bool) -> Option<Landing> {
        let State::Merged(commit) = &view.state else { return None };
        let head = match self.push_of(&view.head) {
            Some(push) => &push.head,
            None if is_in_branch => &view.head,
            // Somebody added to it on the forge. Their commit may never reach this repository.
            None => &self.pushed.as_ref()?.head,
        };
        let proof = Proof { kind: ProofKind::PullRequest, commit: commit.clone() };
        Some(Landing { head: head.clone(), proof, onto: None, merged_as: None })
    }
}
