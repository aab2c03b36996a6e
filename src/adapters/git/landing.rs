//! Making the commits that land, and pushing them. No checkout is touched.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reconcilers::names::{Branch, CommitId, RemoteName, TreeId};
use reconcilers::resources::queue::message::Authored;

use super::{read, write};
use crate::sys::process::{Keepers, Process};
use crate::sys::redact::redact;

const PUSHING: Duration = Duration::from_mins(10);

/// A commit with its tree.
#[derive(Debug, Clone, PartialEq)]
pub struct Tip {
    pub commit: CommitId,
    pub tree: TreeId,
}

/// The tree of a merge, or the files that conflict.
pub type Merged = Result<TreeId, Vec<String>>;

/// A commit that is no merge.
pub struct OwnCommit {
    pub id: CommitId,
    pub parent: Option<CommitId>,
    pub date: String,
    pub authored: Authored,
}

pub fn tip(folder: &Path, commit: &CommitId) -> Result<Tip> {
    let tree =
        read(folder).args(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).text()?;
    Ok(Tip { commit: commit.clone(), tree: tree.trim_end().parse()? })
}

/// Merges two commits with `git merge-tree`, touching no checkout.
pub fn merge(folder: &Path, ours: &CommitId, theirs: &CommitId) -> Result<Merged> {
    let options = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
    let output = write(folder).args(options).args([ours.as_str(), theirs.as_str()]).output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let mut fields = printed.split_terminator('\0');
    match fields.next() {
        Some(tree) if output.status.success() => Ok(Ok(tree.parse()?)),
        Some(_) => Ok(Err(fields.map(String::from).collect())),
        None if output.said().contains("unrelated histories") => {
            Ok(Err(vec!["(no common history)".into()]))
        }
        None => bail!("git: {}", output.said()),
    }
}

/// A commit of `tree` that is never pushed. Its `parents` decide where a later merge starts, since
/// git 2.38 has no `merge-tree --merge-base`.
pub fn grafted(folder: &Path, tree: &TreeId, parents: &[&CommitId]) -> Result<CommitId> {
    let nobody = ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"];
    let git =
        nobody.iter().fold(write(folder), |git, name| git.env(format!("GIT_{name}"), "hiveform"));
    commit_tree(git, tree, parents, "A stand-in for a merge", false)
}

pub fn merge_base(folder: &Path, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
    let answer = read(folder).args(["merge-base", one.as_str(), other.as_str()]).output()?;
    Ok(String::from_utf8_lossy(&answer.stdout).trim_end().parse().ok())
}

/// The commits of `head` that none of `without` has, oldest first.
pub fn own_commits(
    folder: &Path,
    head: &CommitId,
    without: &[&CommitId],
) -> Result<Vec<OwnCommit>> {
    let format = "--format=%H%n%P%n%an%n%ae%n%aI%n%B";
    let log = [
        "log",
        "-z",
        "--no-merges",
        "--reverse",
        "--topo-order",
        "--no-show-signature",
        "--encoding=UTF-8",
        format,
    ];
    let log = read(folder)
        .args(log)
        .arg(head.as_str())
        .args(without.iter().map(|it| format!("^{it}")))
        .arg("--");
    let one = |entry: &str| {
        let [id, parent, name, email, date, message] =
            entry.splitn(6, '\n').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let authored = Authored { name: name.into(), email: email.into(), message: message.into() };
        Some(OwnCommit {
            id: id.parse().ok()?,
            parent: parent.parse().ok(),
            date: date.into(),
            authored,
        })
    };
    log.text()?
        .split_terminator('\0')
        .map(one)
        .collect::<Option<_>>()
        .context("cannot parse `git log`")
}

/// `git commit-tree` does not read this setting itself.
pub fn is_set_to_sign(folder: &Path) -> Result<bool> {
    Ok(read(folder)
        .args(["config", "--type=bool", "--default=false", "commit.gpgSign"])
        .text()?
        .trim()
        == "true")
}

/// Makes a commit that no ref points to. With no `author`, that is the user.
pub fn commit(
    folder: &Path,
    tree: TreeId,
    parents: &[&CommitId],
    (message, author): (&str, Option<&OwnCommit>),
    signs: bool,
) -> Result<Tip> {
    let git = author.into_iter().fold(write(folder), |git, OwnCommit { authored, date, .. }| {
        git.env("GIT_AUTHOR_NAME", &authored.name)
            .env("GIT_AUTHOR_EMAIL", &authored.email)
            .env("GIT_AUTHOR_DATE", date)
    });
    Ok(Tip { commit: commit_tree(git, &tree, parents, message, signs)?, tree })
}

fn commit_tree(
    git: Process,
    tree: &TreeId,
    parents: &[&CommitId],
    message: &str,
    signs: bool,
) -> Result<CommitId> {
    let git = git
        .args(["-c", "i18n.commitEncoding=UTF-8", "commit-tree", tree.as_str()])
        .args(signs.then_some("-S"));
    Ok(git
        .args(parents.iter().flat_map(|it| ["-p", it.as_str()]))
        .input(message)
        .text()?
        .trim_end()
        .parse()?)
}

/// Moves a remote's branch to `to`, but only if it is at `from`. The inner error is git's reason
/// for refusing.
pub fn push(
    folder: &Path,
    (remote, branch): (&RemoteName, &Branch),
    from: Option<&CommitId>,
    to: &CommitId,
    keepers: &Keepers,
) -> Result<Result<(), String>> {
    let name = branch.local_ref();
    let only_from = from.map(|from| format!("--force-with-lease={name}:{from}"));
    let push = write(folder)
        .args(["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"])
        .args(only_from);
    let push = push.args(["--", remote.as_str(), &format!("{to}:{name}")]);
    let output = push.kept_by(keepers).timeout(PUSHING).output()?;
    let said = redact(&String::from_utf8_lossy(&output.stdout)) + &output.said();
    let lines = said.lines().map(str::trim_end).filter(|line| !line.starts_with("hint:"));
    Ok(if output.status.success() { Ok(()) } else { Err(Vec::from_iter(lines).join("\n")) })
}
