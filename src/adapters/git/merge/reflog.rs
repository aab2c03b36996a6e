//! How each branch came to be at each of its commits.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use anyhow::{Result, anyhow};
use gix_hash::ObjectId;
use reconcilers::facts::{Fact, MergeQuestion};
use reconcilers::names::{Branch, CommitId, RemoteName};
use serde::{Deserialize, Serialize};

use crate::adapters::git::objects::object_id;
use crate::adapters::git::read_common;
use crate::sys::error::fact;
use crate::sys::parallel::locked;

/// One update of a ref.
#[derive(Debug)]
pub struct Entry {
    pub commit: ObjectId,
    pub action: Action,
    message: String,
}

/// What moved a ref.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Commit,
    Merge,
    Rebase {
        onto: ObjectId,
    },
    /// A fast-forward, a reset or a fetch, which move it to a commit that was made elsewhere.
    Move,
    Push,
    Create,
    /// Plumbing or another tool, whose message does not tell.
    Unknown,
}

impl Action {
    fn parse(message: &str) -> Self {
        let (command, detail) = message.split_once(": ").unwrap_or((message, ""));
        let onto = detail.rsplit_once(" onto ").and_then(|(_, onto)| onto.parse().ok());
        match (command.split(' ').next().unwrap_or_default(), onto) {
            ("cherry-pick", _) if detail == "fast-forward" => Self::Move,
            _ if command == "commit (merge)" => Self::Merge,
            ("commit" | "cherry-pick" | "revert" | "am", _) => Self::Commit,
            _ if detail.starts_with("Merge made by") => Self::Merge,
            (_, Some(onto)) if command.ends_with("(finish)") => Self::Rebase { onto },
            ("branch", _) if detail.starts_with("Created") => Self::Create,
            ("branch" | "merge" | "pull" | "rebase" | "reset" | "fetch", _) => Self::Move,
            _ if command == "update by push" => Self::Push,
            _ => Self::Unknown,
        }
    }
}

impl Entry {
    /// Whether its command named the remote's copy of `branch`, as `merge origin/NAME` and
    /// `pull origin NAME` do.
    pub fn names(&self, remote: &RemoteName, branch: &Branch) -> bool {
        let spellings = [format!("{remote}/{branch}"), branch.remote_ref(remote)];
        self.message.split([' ', ':']).any(|word| spellings.iter().any(|name| name == word))
            || self.message.contains(&format!(" {remote} {branch}:"))
    }

    /// Whether it is a `git pull` that named no remote and no branch.
    pub fn is_plain_pull(&self) -> bool {
        let mut words = self.message.split(':').next().unwrap_or_default().split(' ');
        words.next() == Some("pull") && words.all(|word| word.starts_with(['-', '(']))
    }
}

/// Each ref's entries, oldest first, by its full name.
type Logs = HashMap<String, Vec<Entry>>;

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
            for Entry { commit, action, .. } in entries {
                let was_made =
                    matches!(action, Action::Commit | Action::Merge | Action::Rebase { .. });
                visitors.entry(*commit).or_default().push((name.clone(), was_made));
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
    /// Few questions need these, so they are read late.
    all: OnceLock<Fact<AllLogs>>,
    /// What `all` has answered about each branch.
    answers: Mutex<HashMap<Branch, BTreeMap<Lookup, bool>>>,
}

impl<'a> Reflogs<'a> {
    /// Reads the reflogs of the questions' branches and of their remote-tracking refs.
    pub fn load(common_dir: &'a Path, questions: &'a [MergeQuestion]) -> Result<Self> {
        let refs = questions.iter().flat_map(|question| copies(question, &question.branch));
        let (all, answers) = Default::default();
        Ok(Self { common_dir, questions, own: read(common_dir, refs, &[])?, all, answers })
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

/// No plumbing command prints reflogs, so the options undo the user's settings for `git log`.
fn read(common_dir: &Path, refs: impl Iterator<Item = String>, more: &[&str]) -> Result<Logs> {
    let refs = BTreeSet::from_iter(refs);
    let text = read_common(common_dir)
        .args(["log", "--walk-reflogs", "--no-show-signature", "--encoding=UTF-8"])
        .args(more)
        .args(["--format=%H %gD %gs", "--ignore-missing", "--stdin", "--"])
        .input(String::from_iter(refs.iter().map(|name| format!("{name}\n"))))
        .text()?;
    let mut logs = Logs::new();
    for line in text.lines().rev() {
        if let Some((commit, rest)) = line.split_once(' ')
            && let Some((name, rest)) = rest.split_once("@{")
            && let Some((_, message)) = rest.split_once("} ")
        {
            let (commit, action) = (commit.parse()?, Action::parse(message));
            // `--branches` yields short names.
            let prefix = if name.starts_with("refs/") { "" } else { "refs/heads/" };
            let entry = Entry { commit, action, message: message.to_owned() };
            logs.entry(format!("{prefix}{name}")).or_default().push(entry);
        }
    }
    Ok(logs)
}
