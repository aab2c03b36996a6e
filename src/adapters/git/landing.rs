//! Making the commits that land, and pushing them. No checkout is touched.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use gix_hash::ObjectId;
use reconcilers::names::{Branch, CommitId, RemoteName};
use reconcilers::resources::queue::message::Authored;

use super::objects::{Objects, object_id};
use super::sandbox::Sandbox;
use super::trees::Diff;
use super::{read, write};
use crate::sys::error::refuse;
use crate::sys::process::{Keepers, Process};
use crate::sys::redact::redact;

const PUSHING: Duration = Duration::from_mins(10);

/// A commit with its tree.
#[derive(Debug, Clone, PartialEq)]
pub struct Tip {
    pub commit: CommitId,
    pub tree: ObjectId,
}

/// A commit that is no merge.
#[derive(Clone)]
pub struct OwnCommit {
    pub id: CommitId,
    pub parent: Option<CommitId>,
    pub date: String,
    pub authored: Authored,
}

impl Tip {
    pub fn read(objects: &Objects, commit: &CommitId) -> Result<Self> {
        let tree = objects.reader().commit(&object_id(commit))?.tree;
        Ok(Self { commit: commit.clone(), tree })
    }

    /// A commit that is only ever checked.
    pub fn trial(sandbox: &Sandbox, tree: ObjectId, parents: &[&CommitId]) -> Result<Self> {
        let commit =
            sandbox.commit(tree, &Vec::from_iter(parents.iter().copied().map(object_id)))?;
        Ok(Self { commit: commit.to_string().parse()?, tree })
    }
}

impl OwnCommit {
    /// Makes its author the author of what `process` commits.
    pub fn as_author(&self, process: Process) -> Process {
        process
            .env("GIT_AUTHOR_NAME", &self.authored.name)
            .env("GIT_AUTHOR_EMAIL", &self.authored.email)
            .env("GIT_AUTHOR_DATE", &self.date)
    }
}

/// The author and the message of each commit.
pub fn read_commits<'a>(
    folder: &Path,
    commits: impl Iterator<Item = &'a CommitId>,
) -> Result<HashMap<CommitId, OwnCommit>> {
    let names = String::from_iter(commits.map(|it| format!("{it}\n")));
    if names.is_empty() {
        return Ok(HashMap::new());
    }
    let log = read(folder)
        .args(["log", "-z", "--no-walk", "--no-show-signature", "--encoding=UTF-8"])
        .args(["--format=%H%n%P%n%an%n%ae%n%aI%n%B", "--stdin", "--"]);
    let one = |entry: &str| {
        let [id, parent, name, email, date, message] = Vec::from_iter(entry.splitn(6, '\n'))[..]
        else {
            return None;
        };
        let id: CommitId = id.parse().ok()?;
        let authored = Authored { name: name.into(), email: email.into(), message: message.into() };
        Some((
            id.clone(),
            OwnCommit { id, parent: parent.parse().ok(), date: date.into(), authored },
        ))
    };
    let text = log.input(names).text()?;
    text.split_terminator('\0').map(one).collect::<Option<_>>().context("cannot parse `git log`")
}

/// Whether `newer` lacks a file of `older`, or has another commit of a submodule, which might.
pub fn loses_files(objects: &Objects, older: ObjectId, newer: ObjectId) -> Result<bool> {
    let diff = Diff::between(&objects.reader(), older, newer)?;
    let is_link = |mode| mode == gix_object::tree::EntryKind::Commit;
    Ok(diff.changes.values().any(|change| change.new.is_none_or(|it| is_link(it.mode))))
}

/// `git commit-tree` does not read this setting itself.
pub fn is_set_to_sign(folder: &Path) -> Result<bool> {
    let ask = ["config", "--type=bool", "--default=false", "commit.gpgSign"];
    Ok(read(folder).args(ask).text()?.trim() == "true")
}

/// Makes a commit that no ref points to, through the call `git`. With no `author`, that is the user.
pub fn commit(
    git: Process,
    tree: ObjectId,
    parents: &[&CommitId],
    message: &str,
    author: Option<&OwnCommit>,
    signs: bool,
) -> Result<Tip> {
    let git = author.into_iter().fold(git, |git, author| author.as_author(git));
    let git = git.args(["-c", "i18n.commitEncoding=UTF-8", "commit-tree", &tree.to_string()]);
    // Nobody is there to type a passphrase, and `ssh-keygen` would wait for one.
    let git = git.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
    let git =
        git.args(signs.then_some("-S")).args(parents.iter().flat_map(|it| ["-p", it.as_str()]));
    let made = git.input(message).text().map_err(|error| match signs {
        true => refuse(
            format!("cannot make a signed commit: {error:#}"),
            "hiveform cannot type a passphrase; add the key to `ssh-agent` or `gpg-agent`, and apply from that shell",
        ),
        false => error,
    })?;
    Ok(Tip { commit: made.trim_end().parse()?, tree })
}

/// The address that a push to `remote` goes to.
pub fn push_url(folder: &Path, remote: &RemoteName) -> Result<String> {
    let ask = ["remote", "get-url", "--push", "--", remote.as_str()];
    Ok(read(folder).args(ask).text()?.trim_end().to_owned())
}

/// Moves a remote's branch to `to`, but only if it is at `from`. The inner error is git's reason
/// for refusing. The caller has run the `pre-push` hook, in a checkout of `to`.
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
        .args(["push", "--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"])
        .args(only_from);
    let push = push.args(["--", remote.as_str(), &format!("{to}:{name}")]);
    let output = push.kept_by(keepers).timeout(PUSHING).output()?;
    let said = redact(&String::from_utf8_lossy(&output.stdout)) + &output.said();
    let lines = said.lines().map(str::trim_end).filter(|line| !line.starts_with("hint:"));
    Ok(if output.status.success() { Ok(()) } else { Err(Vec::from_iter(lines).join("\n")) })
}
