//! Protects a trashed worktree's objects from `git gc`. git no longer sees its HEAD, reflog, refs
//! and index, so one commit under `refs/hiveform/trash/` refers to them all, as a stash would.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::Repository;
use reconcilers::names::{Branch, CommitId};

use super::TrashEntry;
use crate::adapters::git::contents::{TRASH_REFS, own_tips};
use crate::adapters::git::{self, admin};
use crate::sys::error::refuse;
use crate::sys::files::{exists, if_found};
use crate::sys::process::Process;
use crate::sys::{crash_point, remove};

/// Starts the line of the commit's message that holds the branch and its tip.
const BRANCH: &str = "Branch: ";

/// Makes the ref that keeps the worktree's objects.
pub fn hold(entry: &TrashEntry, admin: &Path) -> Result<()> {
    let list = || admin::read(admin).args(["rev-list", "--ignore-missing"]);
    let head = list().args(["--no-walk", "HEAD", "--"]).text()?;
    let mut own = own_tips(admin)?;
    if !own.is_empty() {
        // Of these, only commits can be parents.
        own = list().args(["--no-walk", "--stdin"]).input(own).text()?;
    }
    let reflog = list().args(["--walk-reflogs", "HEAD", "--"]).text()?;
    let tips: BTreeSet<_> =
        [&head, &own, &reflog].into_iter().flat_map(|ids| ids.lines()).collect();

    let branch = admin::read(admin).args(["branch", "--show-current"]).text()?;
    let mut message = "Keep a worktree in the trash\n\n".to_owned();
    if !branch.is_empty() && !head.is_empty() {
        message += &format!("{BRANCH}{} {head}", branch.trim_end());
    }
    keep(entry, admin, &staged_tree(admin)?, tips, &message)
}

/// Makes the ref that keeps these branches' commits, and then deletes the branches, unless one has
/// moved.
pub fn take_branches(entry: &TrashEntry, branches: &BTreeMap<Branch, CommitId>) -> Result<()> {
    let git_dir = &entry.common_dir;
    let lines = branches.iter().map(|(branch, tip)| format!("{BRANCH}{branch} {tip}\n"));
    let message = format!("Keep branches in the trash\n\n{}", String::from_iter(lines));
    let nothing = write(git_dir).arg("mktree").input(String::new()).text()?;
    keep(entry, git_dir, &nothing, branches.values().map(CommitId::as_str).collect(), &message)?;
    crash_point("forget:held");
    let orders =
        branches.iter().map(|(branch, tip)| format!("delete {} {tip}\n", branch.local_ref()));
    write(git_dir)
        .args(["update-ref", "--stdin"])
        .input(String::from_iter(orders))
        .stdout()
        .map(drop)
}

/// Makes those branches again, except any whose name is taken. It returns these.
pub fn give_branches_back(entry: &TrashEntry, repository: &Repository) -> Result<Vec<String>> {
    let mut orders = String::new();
    let mut taken = Vec::new();
    for (branch, tip) in held_branches(entry)? {
        match repository.branches.get(&branch.parse()?) {
            None => orders += &format!("create refs/heads/{branch} {tip}\n"),
            Some(now) => taken.extend((now.as_str() != tip).then(|| format!("{branch} ({tip})"))),
        }
    }
    write(&entry.common_dir).args(["update-ref", "--stdin"]).input(orders).stdout()?;
    Ok(taken)
}

fn held_branches(entry: &TrashEntry) -> Result<Vec<(String, String)>> {
    let show = ["for-each-ref", "--format=%(contents)", &name(entry)];
    let message = admin::read(&entry.common_dir).args(show).text()?;
    let held = message.lines().filter_map(|line| line.strip_prefix(BRANCH)?.split_once(' '));
    Ok(held.map(|(branch, tip)| (branch.into(), tip.into())).collect())
}

/// Points the entry's ref to a commit that has this tree and descends from all of `tips`.
fn keep(
    entry: &TrashEntry,
    admin: &Path,
    tree: &str,
    tips: BTreeSet<&str>,
    message: &str,
) -> Result<()> {
    let mut commit = format!("tree {tree}");
    for some in Vec::from_iter(tips).chunks(1000) {
        let parents = admin::read(admin).args(["merge-base", "--independent"]).args(some).text()?;
        commit.extend(parents.lines().map(|parent| format!("parent {parent}\n")));
    }
    // Written by hand, so that it needs no identity and no signing key.
    let author = format!("hiveform <> {} +0000", Timestamp::now().as_second());
    commit += &format!("author {author}\ncommitter {author}\n\n{message}");
    let store = write(admin).args(["hash-object", "-t", "commit", "-w", "--stdin"]);
    update_ref(entry, &[&name(entry), store.input(commit).text()?.trim_end()])
}

/// Works on a copy of the index, so that a lock that a killed git left is not in the way.
fn staged_tree(admin: &Path) -> Result<String> {
    let copy = admin.join("index.hiveform");
    [&copy, &copy.with_added_extension("lock")].into_iter().try_for_each(|it| remove::file(it))?;
    if_found(std::fs::copy(admin.join("index"), &copy))?;
    let git = || write(admin).env("GIT_INDEX_FILE", &copy);
    // No tree can hold a conflict. Its sides are in commits, and its text is among the files.
    let tree = git().args(["ls-files", "--unmerged", "-z"]).text().and_then(|unmerged| {
        let paths =
            unmerged.split('\0').filter_map(|it| Some(format!("{}\0", it.split_once('\t')?.1)));
        if !unmerged.is_empty() {
            git()
                .args(["update-index", "--force-remove", "-z", "--stdin"])
                .input(String::from_iter(paths))
                .stdout()?;
        }
        git().args(["write-tree", "--missing-ok"]).text()
    });
    remove::file(&copy).and(tree)
}

/// Deletes that ref again.
pub fn release(entry: &TrashEntry) -> Result<()> {
    // Trash can outlive its repository.
    if exists(&entry.common_dir)? { update_ref(entry, &["-d", &name(entry)]) } else { Ok(()) }
}

/// Makes sure that the worktree's branch is free and where the trashed index expects it. A branch
/// that was deleted is made again.
pub fn reclaim_branch(entry: &TrashEntry, repository: &Repository) -> Result<()> {
    let read = || admin::read(&entry.common_dir);
    let show = |format: &str, name: &str| read().args(["for-each-ref", format, name]).text();
    let Some((branch, tip)) = &held_branches(entry)?.pop() else { return Ok(()) };
    let full = format!("refs/heads/{branch}");
    let found = show("--format=%(refname) %(objectname)", &full)?;
    let Some(now) = found.lines().find_map(|line| line.strip_prefix(&format!("{full} "))) else {
        return update_ref(entry, &[&full, tip, ""]);
    };
    let children = repository.children.iter().filter(|it| !it.detached).map(|it| &it.branch);
    let mut checked_out = children.chain([&repository.primary_branch]).flatten();
    let flaw = if checked_out.any(|it| it.as_str() == branch) {
        "is checked out in another worktree"
    } else if now != tip {
        "has moved since its worktree was deleted"
    } else {
        return Ok(());
    };
    Err(refuse(
        format!("the branch {branch} {flaw}"),
        "rename it with `git branch -m` and try again; the branch then comes back as it was",
    ))
}

fn name(entry: &TrashEntry) -> String {
    format!("{TRASH_REFS}/{}", entry.id)
}

fn update_ref(entry: &TrashEntry, arguments: &[&str]) -> Result<()> {
    // `packed-refs` and reftable each have one lock, for which git waits only briefly. So threads
    // take turns here.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().expect("no holder panics");
    write(&entry.common_dir).arg("update-ref").args(arguments).stdout().map(drop)
}

/// A git call with the user's hooks turned off, since this is hiveform's own bookkeeping.
fn write(git_dir: &Path) -> Process {
    let quiet = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
    git::write(git_dir).args(["--git-dir=.", "--work-tree=."]).args(quiet)
}
