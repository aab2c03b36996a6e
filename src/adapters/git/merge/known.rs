//! Verdicts that were found before. One stands while everything that it rests on is the same.

use std::collections::BTreeMap;
use std::sync::Mutex;

use reconcilers::facts::{MergeQuestion, Verdict};
use reconcilers::names::{Branch, sha256_hex};
use serde::{Deserialize, Serialize};

use super::reflog::{Lookup, Reflogs};
use crate::sys::parallel::locked;

/// The latest verdict on each branch.
pub type RecordedVerdicts = BTreeMap<Branch, RecordedVerdict>;

/// A verdict, and what it rests on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedVerdict {
    /// A digest of the question, of the branch's reflogs and of the release that judged them.
    grounds: String,
    /// What the reflogs of other branches answered. They change with every commit, but these
    /// answers seldom do.
    answers: Vec<(Lookup, bool)>,
    verdict: Verdict,
}

impl RecordedVerdict {
    fn stands(&self, reflogs: &Reflogs, question: &MergeQuestion) -> bool {
        let is_same = |(lookup, answer): &(Lookup, bool)| {
            reflogs.look_up(question, lookup.clone()).is_ok_and(|now| now == *answer)
        };
        self.grounds == grounds(reflogs, question) && self.answers.iter().all(is_same)
    }
}

/// The verdicts that an earlier run recorded, and those of this run.
#[derive(Default)]
pub struct KnownVerdicts {
    recorded: RecordedVerdicts,
    current: Mutex<RecordedVerdicts>,
}

impl KnownVerdicts {
    /// Starts from what an earlier run recorded.
    pub fn new(recorded: RecordedVerdicts) -> Self {
        Self { recorded, current: Mutex::default() }
    }

    /// The verdicts that this run asked for, if they differ from the recorded ones.
    pub fn changed(&self) -> Option<RecordedVerdicts> {
        Some(locked(&self.current).clone()).filter(|current| *current != self.recorded)
    }

    pub(super) fn get(&self, reflogs: &Reflogs, question: &MergeQuestion) -> Option<Verdict> {
        let mut current = locked(&self.current);
        let candidates = [&*current, &self.recorded].map(|all| all.get(&question.branch));
        let known =
            candidates.into_iter().flatten().find(|it| it.stands(reflogs, question))?.clone();
        current.insert(question.branch.clone(), known.clone());
        Some(known.verdict)
    }

    pub(super) fn add(&self, reflogs: &Reflogs, question: &MergeQuestion, verdict: Verdict) {
        let grounds = grounds(reflogs, question);
        let answers = reflogs.answers_for(question);
        let known = RecordedVerdict { grounds, answers, verdict };
        locked(&self.current).insert(question.branch.clone(), known);
    }
}

/// Commit ids stand for all of their history and content, so no object has to be read.
fn grounds(reflogs: &Reflogs, question: &MergeQuestion) -> String {
    let logs = [Reflogs::of_branch, Reflogs::of_remote_branch, Reflogs::of_worktree]
        .map(|of| of(reflogs, question));
    sha256_hex(format!("{} {question:?} {logs:?}", env!("CARGO_PKG_VERSION")))
}
