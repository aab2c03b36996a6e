//! Which tasks have landed, by the trailers and reverts in a source's commit messages.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::iter;
use std::path::Path;

use anyhow::Result;
use reconcilers::facts::{Trailed, Trailers};
use reconcilers::names::{Branch, CommitId};
use reconcilers::resources::queue::message::{
    ATTEMPT_TRAILER, REVERT, TASK_TRAILER, WORKSPACE_TRAILER,
};

use super::read_common;

const DEPTH: &str = "--max-count=5000";

/// Each task that has landed by `tip`, with its landings.
pub fn read(common_dir: &Path, tip: &CommitId) -> Result<Trailers> {
    let [branch, task] = [WORKSPACE_TRAILER, TASK_TRAILER]
        .map(|key| format!("%(trailers:key={key},valueonly,separator=%x20)"));
    let format = format!("--format=%H%x09%P%x09{branch}%x09{task}%x09%b");
    let log = read_common(common_dir).args(["log", "-z", "--no-show-signature", DEPTH, &format]);
    let log = log.arg(tip.as_str()).arg("--").text()?;

    let (mut commits, mut reverts) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    for entry in log.split('\0') {
        if let [id, parents, branch, task, body] = Vec::from_iter(entry.splitn(5, '\t'))[..] {
            let named = if branch.is_empty() { as_a_forge_leaves_them(body) } else { None };
            let (branch, task) = named.unwrap_or((branch, task));
            commits.insert(id, (parents.split(' ').next().unwrap_or_default(), branch, task, body));
            let undone = body.split(REVERT).skip(1).filter_map(|rest| rest.get(..id.len()));
            undone.for_each(|undone| reverts.entry(undone).or_default().push(id));
        }
    }
    // A revert counts wherever it is, but a landing only on the source's own line.
    let entry = |id| commits.get_key_value(id);
    let line = iter::successors(entry(tip.as_str()), |(_, (parent, ..))| entry(parent));
    let mut found = Trailers::new();
    for (id, (_, branch, task, body)) in line {
        if let (Ok(branch), Ok(digest)) = (branch.parse(), task.parse()) {
            let reverted_by = reverted_by(id, &reverts).map(str::parse).transpose()?;
            let attempt = attempt_in(body).unwrap_or(1);
            found.entry(branch).or_default().push(Trailed {
                commit: id.parse()?,
                digest,
                attempt,
                reverted_by,
            });
        }
    }
    Ok(found)
}

/// The values of hiveform's trailers in a message that a forge has made of a pull request's body. It
/// may have wrapped their lines and added a paragraph of co-authors, and git then finds none.
fn as_a_forge_leaves_them(body: &str) -> Option<(&str, &str)> {
    let (_, rest) = body.rsplit_once(&format!("\n{WORKSPACE_TRAILER}:"))?;
    let (branch, rest) = rest.split_once(&format!("\n{TASK_TRAILER}:"))?;
    let mut lines = rest.trim().lines();
    let task = lines.next()?.trim();
    let is_added = |line: &str| {
        line.trim().chars().all(|c| c == '-')
            || line.split_once(' ').is_some_and(|it| it.0.ends_with("-by:"))
    };
    lines.all(is_added).then_some((branch.trim(), task))
}

/// The workspaces that have landed in `tip` and not in `head`. With `files`, only those whose
/// landings changed one of them.
pub fn landed_between(
    common_dir: &Path,
    head: &CommitId,
    tip: &CommitId,
    files: &[String],
) -> Result<BTreeSet<Branch>> {
    let log = |format: &str| {
        let log = ["--literal-pathspecs", "log", "--first-parent", "--no-show-signature", DEPTH];
        read_common(common_dir).args(log).args([format, &format!("{head}..{tip}"), "--"])
    };
    let named =
        log(&format!("--format=%H %(trailers:key={WORKSPACE_TRAILER},valueonly,separator=%x20)"))
            .text()?;
    let touching = log("--format=%H").args(files.iter().take(100)).text()?;
    let touching = HashSet::<_>::from_iter(touching.lines());
    let named = named.lines().filter_map(|line| line.split_once(' '));
    Ok(named
        .filter(|(id, _)| touching.contains(id))
        .filter_map(|(_, name)| name.parse().ok())
        .collect())
}

/// The workspaces that any branch's recent history names in a trailer.
pub fn names(common_dir: &Path) -> Result<BTreeSet<Branch>> {
    let log = ["log", "--branches", "--remotes", "--no-show-signature", DEPTH, "--format=%b"];
    let log = read_common(common_dir).args(log).arg("--").text()?;
    let named =
        log.lines().filter_map(|line| line.strip_prefix(WORKSPACE_TRAILER)?.strip_prefix(':'));
    Ok(named.filter_map(|name| name.trim().parse().ok()).collect())
}

/// The attempt's trailer stands just above the workspace's.
fn attempt_in(body: &str) -> Option<u32> {
    let (above, _) = body.rsplit_once(&format!("\n{WORKSPACE_TRAILER}:"))?;
    above.lines().last()?.strip_prefix(ATTEMPT_TRAILER)?.strip_prefix(':')?.trim().parse().ok()
}

/// A revert of `commit` that has not been reverted in turn.
fn reverted_by<'a>(commit: &str, reverts: &HashMap<&str, Vec<&'a str>>) -> Option<&'a str> {
    reverts.get(commit)?.iter().copied().find(|revert| reverted_by(revert, reverts).is_none())
}
