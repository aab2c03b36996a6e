//! The reflogs that a merge proof rests on.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use anyhow::{Result, anyhow};
use gix_hash::ObjectId;
use reconcilers::facts::{Fact, MergeQuestion};
use reconcilers::names::{Branch, CommitId};
use serde::{Deserialize, Serialize};

use crate::adapters::git::objects::object_id;
use crate::adapters::git::reflog::{Entry, Logs, head_of, read};
use crate::sys::error::fact;
use crate::sys::parallel::locked;

/// Something that only the reflogs of other branches can tell about a branch.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lookup {
    /// Whether the local source was moved by a `git merge` of the branch.
    MergedIntoSource,
    /// Whether the source has been at the commit, or, with `siblings`, another branch made it.
    IsForeign { commit: CommitId, siblings: bool },
}

/// The reflogs of every branch and of the sources.
struct AllLogs {
    logs: Logs,
    /// The refs that have been at each commit, and whether each of them made it.
    visitors: HashMap<ObjectId, Vec<(String, bool)>>,
}

impl AllLogs {
    fn new(logs: Logs) -> Self {
        let mut visitors = HashMap::<_, Vec<_>>::new();
        for (name, entries) in &logs {
            for entry in entries {
                visitors.entry(entry.commit).or_default().push((name.clone(), entry.is_making()));
            }
        }
        Self { logs, visitors }
    }

    fn answer(&self, question: &MergeQuestion, lookup: &Lookup) -> bool {
        match lookup {
            Lookup::MergedIntoSource => {
                let entries = self.logs.get(&question.source_branch.local_ref());
                let merge = format!("merge {}:", question.branch);
                entries.into_iter().flatten().any(|entry| entry.message.starts_with(&merge))
            }
            Lookup::IsForeign { commit, siblings } => {
                self.visitors.get(&object_id(commit)).into_iter().flatten().any(
                    |(name, was_made)| {
                        let is_copy_of =
                            |branch| copies(question, branch).any(|copy| copy == *name);
                        is_copy_of(&question.source_branch)
                            || *siblings && *was_made && !is_copy_of(&question.branch)
                    },
                )
            }
        }
    }
}

/// The reflogs that bear on some questions.
pub struct Reflogs<'a> {
    common_dir: &'a Path,
    questions: &'a [MergeQuestion],
    own: Logs,
    /// The name of each worktree's HEAD.
    heads: HashMap<&'a Path, String>,
    /// Few questions need these, so they are read late.
    all: OnceLock<Fact<AllLogs>>,
    /// What `all` has answered about each branch.
    answers: Mutex<HashMap<Branch, BTreeMap<Lookup, bool>>>,
}

impl<'a> Reflogs<'a> {
    /// Reads the reflogs of the questions' branches, remote-tracking refs and worktrees.
    pub fn load(common_dir: &'a Path, questions: &'a [MergeQuestion]) -> Result<Self> {
        let refs = questions.iter().flat_map(|question| copies(question, &question.branch));
        let worktrees = questions.iter().filter_map(|question| question.worktree.as_deref());
        let heads = worktrees.filter_map(|path| Some((path, head_of(common_dir, path)?)));
        let heads = HashMap::from_iter(heads);
        let own = read(common_dir, refs.chain(heads.values().cloned()), &[])?;
        let (all, answers) = Default::default();
        Ok(Self { common_dir, questions, own, heads, all, answers })
    }

    /// The entries of the question's branch.
    pub fn of_branch(&self, question: &MergeQuestion) -> &[Entry] {
        self.own.get(&question.branch.local_ref()).map_or(&[], Vec::as_slice)
    }

    /// The entries of the remote-tracking ref of the question's branch.
    pub fn of_remote_branch(&self, question: &MergeQuestion) -> &[Entry] {
        let name = question.remote.as_ref().map(|remote| question.branch.remote_ref(remote));
        name.and_then(|name| self.own.get(&name)).map_or(&[], Vec::as_slice)
    }

    /// The entries of the HEAD of the question's worktree.
    pub fn of_worktree(&self, question: &MergeQuestion) -> &[Entry] {
        let name = question.worktree.as_deref().and_then(|path| self.heads.get(path));
        name.and_then(|name| self.own.get(name)).map_or(&[], Vec::as_slice)
    }

    /// Answers from the reflogs of every branch, and remembers the answer.
    pub fn look_up(&self, question: &MergeQuestion, lookup: Lookup) -> Result<bool> {
        let sources = self.questions.iter().flat_map(|it| copies(it, &it.source_branch));
        let read_all = || fact(read(self.common_dir, sources, &["--branches"]).map(AllLogs::new));
        let all = self.all.get_or_init(read_all).as_ref().map_err(|it| anyhow!(it.0.clone()))?;
        let answer = all.answer(question, &lookup);
        locked(&self.answers).entry(question.branch.clone()).or_default().insert(lookup, answer);
        Ok(answer)
    }

    /// Each lookup that was made for the question's branch, with its answer.
    pub fn answers_for(&self, question: &MergeQuestion) -> Vec<(Lookup, bool)> {
        locked(&self.answers).get(&question.branch).cloned().into_iter().flatten().collect()
    }
}

/// The full names of a branch, here and on the question's remote.
fn copies(question: &MergeQuestion, branch: &Branch) -> impl Iterator<Item = String> + use<> {
    let remote = question.remote.as_ref().map(|remote| branch.remote_ref(remote));
    [branch.local_ref()].into_iter().chain(remote)
}
