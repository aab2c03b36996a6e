//! `[gates]`: what must hold before work lands, and how it lands.

use std::collections::BTreeMap;
use std::num::NonZeroU8;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Way, keyword};
use super::{Agent, Argv, Host, Interval};
use crate::names::{FilePattern, GateName};

/// The conditions for a workspace to be finished.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gates {
    /// Default: `["done", "merged", "tests_passed"]`.
    pub required: Option<Vec<GateName>>,
    /// Gates that pass when hiveform runs their command successfully.
    pub checks: BTreeMap<GateName, Argv>,
    /// Gates that only a person sets, with `hiveform approve`. Every workspace needs them, unless its own `manual` says otherwise.
    pub manual: Vec<GateName>,
    /// Files that a change may add, edit or delete only with a person's approval. These add to the default list, and `!` takes from it.
    pub protected: Vec<FilePattern>,
    /// Files that say how the checks run. A change to one must pass with the source's copy too, or needs approval. These add to the default list, and `!` takes from it.
    pub pinned: Vec<FilePattern>,
    /// It runs once the checks pass, before any person is asked.
    pub reviewer: Option<ReviewerKeys>,
    /// How finished work is merged: `"squash"`, `"merge"`, `"rebase"`, `"pull_request"` or a command.
    pub land: Option<LandWith>,
    /// How many times to rerun a failed check of a merge result. Default: 1.
    pub retries: Option<u8>,
    /// How many merge results are checked at once, and how many reviews run at once. Default: 1.
    pub jobs: Option<NonZeroU8>,
    /// How long one check, one review or `land` may take. Default: `30m`.
    pub timeout: Option<Interval>,
    /// It applies with `land = "pull_request"`.
    pub pull_request: PullRequestRules,
}

/// How hiveform treats the pull requests that it opens.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PullRequestRules {
    /// Whether hiveform merges one that is ready. If not, people do.
    pub merge: bool,
    /// Whether to open each as a draft, which a person marks as ready.
    pub draft: bool,
    /// Accounts, such as bots, whose comments reach the agent although they are no members.
    pub trust: Vec<String>,
}

impl Default for PullRequestRules {
    fn default() -> Self {
        Self { merge: true, draft: false, trust: Vec::new() }
    }
}

impl PullRequestRules {
    /// Whether `trust` names this account.
    pub fn trusts(&self, login: &str) -> bool {
        // GitHub and `gh` write a bot's name in three ways.
        let bare = |login: &str| {
            let login = login.trim().to_lowercase();
            let login = login.trim_start_matches('@').trim_start_matches("app/");
            login.trim_end_matches("[bot]").to_owned()
        };
        self.trust.iter().any(|it| bare(it) == bare(login))
    }
}

/// The agent that reviews each change.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewerKeys {
    /// Its program, alone or with arguments. Default: the `agent` of `[defaults]`.
    pub agent: Option<Agent>,
    /// How `agent` is driven. Default: by the program's name.
    pub host: Option<Host>,
    /// What it is told beside its built-in brief.
    pub prompt: Option<String>,
    /// How many reviews in a row may fail before a person is needed. Default: 3.
    pub rounds: Option<NonZeroU8>,
}

keyword! {
    pub enum LandMethod {
        /// One commit for each workspace.
        #[default]
        Squash = "squash",
        /// A merge commit for each workspace.
        Merge = "merge",
        /// Each of a workspace's commits, on top of the source.
        Rebase = "rebase",
        /// A pull request, through `gh`.
        PullRequest = "pull_request",
    }
}

/// A built-in way to land, or a command.
pub type LandWith = Way<LandMethod>;
