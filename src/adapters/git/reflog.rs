//! How a ref came to be at each of its commits.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use gix_hash::ObjectId;
use reconcilers::names::{Branch, RemoteName};

use super::{admin, read_common};

const PICKS: [&str; 6] = ["(pick)", "(continue)", "(squash)", "(fixup)", "(reword)", "(edit)"];

/// One update of a ref.
#[derive(Debug)]
pub struct Entry {
    pub commit: ObjectId,
    pub action: Action,
    pub message: String,
}

/// What moved a ref.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Commit,
    Merge,
    /// One step of a rebase, which only the reflog of HEAD shows.
    Pick,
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
            _ if PICKS.iter().any(|step| command.ends_with(step)) => Self::Pick,
            ("branch", _) if detail.starts_with("Created") => Self::Create,
            ("branch" | "merge" | "pull" | "rebase" | "reset" | "fetch", _) => Self::Move,
            _ if command == "update by push" => Self::Push,
            _ => Self::Unknown,
        }
    }
}

impl Entry {
    /// Whether its commit was made by this very update.
    pub fn is_making(&self) -> bool {
        match self.action {
            Action::Commit | Action::Merge | Action::Pick => true,
            Action::Rebase { onto } => onto != self.commit,
            Action::Move | Action::Push | Action::Create | Action::Unknown => false,
        }
    }

    /// Whether it set the ref to a commit, whatever the ref had before.
    pub fn is_reset(&self) -> bool {
        self.message.starts_with("reset:") || self.message.starts_with("branch: Reset to")
    }

    /// Whether it ends a rebase, by that command or by `pull`.
    pub fn is_rebase(&self) -> bool {
        self.message.split(':').next().is_some_and(|command| command.ends_with("(finish)"))
    }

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
pub type Logs = HashMap<String, Vec<Entry>>;

/// No plumbing command prints reflogs, so the options undo the user's settings for `git log`.
pub fn read(common_dir: &Path, refs: impl Iterator<Item = String>, more: &[&str]) -> Result<Logs> {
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
            let commit = commit.parse()?;
            let action = Action::parse(message);
            // `--branches` yields short names.
            let prefix =
                if name.starts_with("refs/") || refs.contains(name) { "" } else { "refs/heads/" };
            let entry = Entry { commit, action, message: message.to_owned() };
            logs.entry(format!("{prefix}{name}")).or_default().push(entry);
        }
    }
    Ok(logs)
}

/// The name under which the whole repository knows a linked worktree's HEAD.
pub fn head_of(common_dir: &Path, worktree: &Path) -> Option<String> {
    let folder = admin::of_linked(common_dir, worktree).ok()?;
    Some(format!("worktrees/{}/HEAD", folder.file_name()?.to_str()?))
}
