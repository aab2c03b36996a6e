//! Facts that are gathered only when a decision depends on them.
//!
//! The planner asks; a question with no answer yet reads as unknown and is noted. The observer
//! answers the noted questions and plans again, until none is left. So what is needed follows from
//! the decisions themselves and is written nowhere else.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

use super::{
    Abilities, Activity, AgentProcess, Contents, Fact, Listed, Mailboxes, MergeQuestion, Obstacle,
    Signs, UnitQuestions, Unknown, Verdict,
};
use super::{ArchivedMonths, Extract, Prunable, PruneQuestion, Restorable, Roll, StoreHealth};
use crate::anti_hall::Values;
use crate::config::ConfigFile;
use crate::hooks::HostSettings;
use crate::manifest::Host;
use crate::names::{CommitId, InnerPath, Month, WorkspaceId};

#[derive(Clone, Default)]
pub struct Costly {
    /// None while the app is not running.
    pub listing: Questions<(), Option<Vec<Listed>>>,
    /// What each other project, by its state folder, sets of anti-hall's settings.
    pub claims: Questions<(), Vec<(PathBuf, Values)>>,
    pub abilities: Questions<(), Abilities>,
    /// Null for a file that is not there.
    pub configs: Questions<ConfigFile, serde_json::Value>,
    pub merges: Questions<MergeQuestion, Verdict>,
    /// Whether the first commit is the second or one of its ancestors.
    pub ancestry: Questions<(CommitId, CommitId), bool>,
    pub commit_times: Questions<CommitId, Timestamp>,
    /// For a host and the settings files that are known to matter.
    pub hosts: Questions<(Host, BTreeSet<PathBuf>), HostSettings>,
    pub activity: Questions<(PathBuf, Vec<WorkspaceId>, Mailboxes), Activity>,
    pub signs: Questions<(PathBuf, Vec<WorkspaceId>), Signs>,
    /// Whether the process runs, or another of its name does in the worktree.
    pub agent_runs: Questions<(PathBuf, AgentProcess), bool>,
    /// When a sweep last showed life, or the policy that asks for sweeps was recorded.
    pub sweep_expected_since: Questions<(), Timestamp>,
    pub titles: Questions<WorkspaceId, Option<String>>,
    /// When a person last had the worktree in front of them.
    pub focus: Questions<PathBuf, Option<Timestamp>>,
    pub uncommitted: Questions<PathBuf, Vec<Obstacle>>,
    /// For a worktree and its disposable paths.
    pub contents: Questions<(PathBuf, Vec<InnerPath>), Contents>,
    /// Whether anything but an empty folder is at the path.
    pub occupied: Questions<PathBuf, bool>,
    /// What the Primary has of a `setup.include` entry.
    pub includes: Questions<InnerPath, Include>,
    /// Which of these files a worktree does not have.
    pub lacking: Questions<(PathBuf, Vec<PathBuf>), Lacking>,
    pub units: UnitQuestions,
    pub health: Questions<Roll, StoreHealth>,
    /// None where there is no database to prune.
    pub prunable: Questions<PruneQuestion, Option<Prunable>>,
    pub archived_months: Questions<(), ArchivedMonths>,
    /// One entry for each of the extract's months that has a file.
    pub restorable: Questions<Extract, BTreeMap<Month, Restorable>>,
}

impl Costly {
    pub fn has_open(&self) -> bool {
        let Self {
            listing,
            claims,
            abilities,
            configs,
            merges,
            ancestry,
            commit_times,
            hosts,
            activity,
            signs,
            agent_runs,
            sweep_expected_since,
            titles,
            focus,
            uncommitted,
            contents,
            occupied,
            includes,
            lacking,
            units,
            health,
            prunable,
            archived_months,
            restorable,
        } = self;
        merges.has_open()
            || listing.has_open()
            || claims.has_open()
            || abilities.has_open()
            || configs.has_open()
            || ancestry.has_open()
            || commit_times.has_open()
            || hosts.has_open()
            || activity.has_open()
            || signs.has_open()
            || agent_runs.has_open()
            || sweep_expected_since.has_open()
            || titles.has_open()
            || focus.has_open()
            || uncommitted.has_open()
            || contents.has_open()
            || occupied.has_open()
            || includes.has_open()
            || lacking.has_open()
            || units.has_open()
            || health.has_open()
            || prunable.has_open()
            || archived_months.has_open()
            || restorable.has_open()
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Include {
    /// The ignored files and wholly ignored folders at or below it.
    Ignored(Vec<PathBuf>),
    NotIgnored,
    Missing,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Lacking {
    pub ignored: Vec<PathBuf>,
    /// The worktree's own ignore rules do not cover these, so a copy could be committed.
    pub exposed: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Questions<Q, A> {
    answers: BTreeMap<Q, Fact<A>>,
    open: RefCell<BTreeSet<Q>>,
}

impl<Q, A> Default for Questions<Q, A> {
    fn default() -> Self {
        Self { answers: BTreeMap::new(), open: RefCell::default() }
    }
}

impl<Q: Ord, A> Questions<Q, A> {
    pub(crate) fn ask(&self, question: Q) -> Fact<&A> {
        match self.answers.get(&question) {
            Some(answer) => answer.as_ref().map_err(Unknown::clone),
            None => {
                self.open.borrow_mut().insert(question);
                Err(Unknown("it was not looked up".into()))
            }
        }
    }

    pub fn has_open(&self) -> bool {
        !self.open.borrow().is_empty()
    }

    pub fn was_asked(&self) -> bool {
        !self.answers.is_empty()
    }

    /// `look_up` gives one answer for each question, in their order.
    pub fn answer(&mut self, look_up: impl FnOnce(&[Q]) -> Vec<Fact<A>>) {
        let questions: Vec<_> = self.open.take().into_iter().collect();
        if questions.is_empty() {
            return;
        }
        let answers = look_up(&questions);
        assert_eq!(questions.len(), answers.len());
        self.answers.extend(questions.into_iter().zip(answers));
    }
}
