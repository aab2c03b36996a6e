//! What the forge says of a pull request. The ledger keeps it, so this is a stored format.

use serde::{Deserialize, Serialize};

use crate::manifest::PullRequestRules;
use crate::names::{Branch, CommitId};

/// A pull request as the forge last showed it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// Whether it is open, closed or merged.
    pub state: State,
    /// The commit that it is at.
    pub head: CommitId,
    /// The remote's branch that it comes from.
    pub branch: Branch,
    /// The branch that it would be merged into.
    pub base: Branch,
    /// Its title, which a person may have changed.
    pub title: String,
    /// Whether it is a draft.
    pub is_draft: bool,
    /// Whether the forge would merge it.
    pub readiness: Readiness,
    /// Those whose review is asked for.
    pub reviewers: Vec<String>,
    /// Those whose last word is a request for changes.
    pub objectors: Vec<Account>,
    /// The checks of `head`.
    pub ci: Ci,
    /// Whether it is in the forge's merge queue. None if the forge would not say.
    pub is_queued: Option<bool>,
    /// Who has told the forge to merge it as soon as the rules allow.
    pub auto_merge: AutoMerge,
    /// Its reviews and open comments, oldest first. The ledger keeps only those that are to be mailed.
    pub comments: Vec<Comment>,
}

/// Where a pull request stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It is neither closed nor merged.
    Open,
    /// It was closed without a merge.
    Closed,
    /// It was merged, as this commit.
    Merged(CommitId),
}

/// Whether the forge would merge a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    /// It would.
    Ready,
    /// A rule asks for an approving review.
    NeedsReview,
    /// Another rule is not met, or a check has not passed.
    Blocked,
    /// A rule asks that it has the newest commit of its base.
    Behind,
    /// It conflicts with its base.
    Conflicting,
    /// The forge has not worked that out yet.
    Unknown,
}

/// The checks that the forge runs on a commit. Of each, only the newest run counts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ci {
    /// Whether any check has been announced.
    pub has_started: bool,
    /// The names of those that have not ended.
    pub running: Vec<String>,
    /// Those that ended without a pass.
    pub failed: Vec<FailedCheck>,
}

/// A check on the forge that did not pass.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedCheck {
    /// Its name.
    pub name: String,
    /// The page with its output.
    pub url: String,
}

/// Who has armed a pull request's auto-merge.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AutoMerge {
    /// Nobody.
    Off,
    /// The account that opened it, which is the one that hiveform uses.
    ByAuthor,
    /// Somebody else.
    ByOther,
    /// The forge would not say.
    Unknown,
}

/// A person or a bot on the forge.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// Its name.
    pub login: String,
    /// Whether it is an owner, member or collaborator of the repository.
    pub is_member: bool,
}

impl Account {
    /// Whether what it writes may reach an agent, which acts on what it reads. Anyone can comment on
    /// a public repository.
    pub fn is_trusted(&self, rules: &PullRequestRules) -> bool {
        self.is_member || rules.trusts(&self.login)
    }
}

/// A review, or a comment on the pull request or one of its lines.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// Who wrote it.
    pub author: Account,
    /// What the agent is told.
    pub news: News,
}

/// Something about a pull request that its agent is told once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct News {
    /// Tells it from all other news of the pull request.
    pub key: String,
    /// The words.
    pub text: String,
}

/// Why the forge could not be asked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    /// What `gh` said.
    pub cause: String,
    /// Whether it will pass by itself, as a rate limit does and a refused login does not.
    pub is_outage: bool,
}

impl View {
    /// Forgets what was said of an earlier commit, since the branch is now at `head`.
    pub(super) fn move_to(&mut self, head: &CommitId) {
        if self.state == State::Open && self.head != *head {
            self.head = head.clone();
            self.readiness = Readiness::Unknown;
            self.ci = Ci::default();
        }
    }

    /// Whether a person has said that it is not to be merged as it is.
    pub fn is_held(&self) -> bool {
        self.is_draft || !self.objectors.is_empty()
    }
}
