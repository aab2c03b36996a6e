//! How each branch came to be at each of its commits.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use anyhow::{Result, anyhow};
use gix_hash::ObjectId;
use reconcilers::facts::{Fact, MergeQuestion};
use reconcilers::names::{Branch, RemoteName};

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

/// The reflogs that bear on some questions.
pub struct Reflogs<'a> {
    common_dir: &'a Path,
    questions: &'a [MergeQuestion],
    own: Logs,
    all: OnceLock<Fact<Logs>>,
    /// The branches for which `all` was consulted.
    needed_all: Mutex<BTreeSet<Branch>>,
}

impl<'a> Reflogs<'a> {
    /// Reads the reflogs of the questions' branches and of their remote-tracking refs.
    pub fn load(common_dir: &'a Path, questions: &'a [MergeQuestion]) -> Result<Self> {
        let refs = questions.iter().flat_map(|question| copies(question, &question.branch));
        let (all, needed_all) = Default::default();
        Ok(Self { common_dir, questions, own: read(common_dir, refs, &[])?, all, needed_all })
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

    /// Whether the local source was moved by a `git merge` of the question's branch.
    pub fn show_a_merge(&self, question: &MergeQuestion) -> Result<bool> {
        let mut entries =
            self.all(question)?.get(&question.source_branch.local_ref()).into_iter().flatten();
        Ok(entries.any(|entry| entry.message.starts_with(&format!("merge {}:", question.branch))))
    }

    /// The commits at which the source has been, and with `siblings` also those that were made on
    /// other branches.
    pub fn of_others(&self, question: &MergeQuestion, siblings: bool) -> Result<Vec<ObjectId>> {
        let mut commits = Vec::new();
        for (name, entries) in self.all(question)? {
            let is_copy_of = |branch| copies(question, branch).any(|copy| copy == *name);
            let is_source = is_copy_of(&question.source_branch);
            if is_source || siblings && !is_copy_of(&question.branch) {
                let was_made = |entry: &&Entry| {
                    matches!(entry.action, Action::Commit | Action::Merge | Action::Rebase { .. })
                };
                let entries = entries.iter().filter(|entry| is_source || was_made(entry));
                commits.extend(entries.map(|entry| entry.commit));
            }
        }
        Ok(commits)
    }

    /// Whether the answer to `question` took more than the reflogs of its own branch.
    pub fn were_all_needed_for(&self, question: &MergeQuestion) -> bool {
        locked(&self.needed_all).contains(&question.branch)
    }

    /// Those of every branch and of the sources. Few questions need them, so they are read late.
    fn all(&self, question: &MergeQuestion) -> Result<&Logs> {
        locked(&self.needed_all).insert(question.branch.clone());
        let sources = self.questions.iter().flat_map(|it| copies(it, &it.source_branch));
        let all = self.all.get_or_init(|| fact(read(self.common_dir, sources, &["--branches"])));
        all.as_ref().map_err(|unknown| anyhow!(unknown.0.clone()))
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
