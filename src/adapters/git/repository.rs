//! The repository's worktrees, branches and remotes, in a few calls whatever their number.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reconcilers::facts::{RemoteRefs, Repository, Worktree};
use reconcilers::names::{Branch, RemoteName};

use super::admin::{self, git_dir};
use super::fetch::GONE_REFS;
use super::head::{Head, branch_left, branch_of, local_branch};
use super::read_common;
use crate::sys::files::{exists, real_path};
use crate::sys::process::Process;
use crate::sys::redact;

/// Give the `main_checkout` if it is known: git cannot tell it from a separate git directory.
pub fn observe(common_dir: &Path, main_checkout: Option<&Path>) -> Result<Repository> {
    let asked = [list_refs(common_dir), read_common(common_dir).args(["config", "--list", "-z"])];
    let asked = asked.map(Process::started);
    let noted = noted_branches(common_dir);
    let [listing, settings] = asked.map(Process::text);
    let (mut repository, may_be_bare) = configured(&settings?);
    add_refs(&mut repository, &listing?)?;
    let plain = noted.filter(|_| !may_be_bare).and_then(|noted| on_branches(noted, &repository));
    let (main, children) = plain.map_or_else(|| listed(common_dir), Ok)?;
    repository.children = children;
    match main {
        None => place_bare_primary(&mut repository, common_dir)?,
        Some(main) => {
            repository.primary = main_checkout.map_or(main.path, Path::to_owned);
            repository.primary_branch = main.branch.filter(|_| !main.detached);
            repository.name = folder_name(&repository.primary);
        }
    }
    Ok(repository)
}

/// What the last fetch left of one remote.
pub fn remote_refs(common_dir: &Path, remote: &RemoteName) -> Result<RemoteRefs> {
    let remotes = [(remote.clone(), RemoteRefs::default())].into();
    let mut repository = Repository { remotes, ..Repository::default() };
    add_refs(&mut repository, &list_refs(common_dir).text()?)?;
    Ok(repository.remotes.remove(remote).unwrap_or_default())
}

fn list_refs(common_dir: &Path) -> Process {
    let format = "--format=%(objectname) %(refname) %(symref)";
    read_common(common_dir).args(["for-each-ref", format, "refs/heads", "refs/remotes", GONE_REFS])
}

/// The main worktree, unless the repository is bare, and the linked ones.
type Worktrees = (Option<Worktree>, Vec<Worktree>);

fn listed(common_dir: &Path) -> Result<Worktrees> {
    let listing = read_common(common_dir).args(["worktree", "list", "--porcelain", "-z"]).text()?;
    let mut entries = listing.split_terminator("\0\0");
    let main = entries.next().context("git lists no worktree")?;
    let is_bare = main.split('\0').any(|line| line == "bare");
    Ok(((!is_bare).then(|| worktree(main)), entries.map(worktree).collect()))
}

/// Each worktree with the branch that its `HEAD` file names, the main one first. Listing them is
/// git's slowest part of a plan, so git is asked only if one is detached, or a reftable holds it.
fn noted_branches(common_dir: &Path) -> Option<Vec<(Worktree, Branch)>> {
    let main = common_dir.parent().filter(|_| common_dir.ends_with(".git"))?;
    let mut all = admin::all(common_dir).ok()?;
    all.sort_by(|(_, a), (_, b)| a.as_os_str().cmp(b.as_os_str()));
    all.insert(0, (common_dir.to_owned(), main.to_owned()));
    let noted = all.into_iter().map(|(admin, path)| {
        let Head::On(name) = Head::read(&admin)? else { return None };
        let branch = local_branch(&name)?;
        path.to_str().is_some().then(|| (at(path), branch))
    });
    noted.collect()
}

fn on_branches(noted: Vec<(Worktree, Branch)>, repository: &Repository) -> Option<Worktrees> {
    let mut all = noted.into_iter().map(|(worktree, branch)| {
        let head = Some(repository.branches.get(&branch)?.clone());
        Some(Worktree { head, branch: Some(branch), ..worktree })
    });
    Some((Some(all.next()??), all.collect::<Option<_>>()?))
}

fn at(path: PathBuf) -> Worktree {
    let gone = exists(&path).is_ok_and(|exists| !exists);
    Worktree { path, gone, head: None, branch: None, detached: false }
}

fn place_bare_primary(repository: &mut Repository, common_dir: &Path) -> Result<()> {
    repository.primary_branch = branch_of(common_dir);
    let around = common_dir.parent().unwrap_or(common_dir);
    let home = if git_dir(around)?.as_deref() == Some(common_dir) { around } else { common_dir };
    repository.name = folder_name(home).trim_end_matches(".git").to_owned();
    let on_head = |child: &Worktree| {
        child.branch.is_some() && child.branch == repository.primary_branch && !child.gone
    };
    repository.primary = match repository.children.iter().position(on_head) {
        Some(index) => repository.children.remove(index).path,
        None => home.to_owned(),
    };
    Ok(())
}

fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn worktree(entry: &str) -> Worktree {
    let field = |name: &str| entry.split('\0').find_map(|line| line.strip_prefix(name));
    let path = real_path(&PathBuf::from(field("worktree ").unwrap_or_default()));
    let detached = field("detached").is_some();
    Worktree {
        head: field("HEAD ").filter(|id| id.contains(|c| c != '0')).and_then(|id| id.parse().ok()),
        branch: if detached { branch_left(&path) } else { field("branch ").and_then(local_branch) },
        detached,
        ..at(path)
    }
}

/// The remotes with the branches that are set to follow them, and whether it may be bare.
fn configured(settings: &str) -> (Repository, bool) {
    let settings = settings.split('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "")));
    settings.clone().for_each(|(key, value)| redact::learn(key, value));
    let settings: HashMap<_, _> = settings.collect();
    let mut repository = Repository::default();
    for key in settings.keys() {
        let name = key.strip_prefix("remote.").and_then(|it| it.strip_suffix(".url")?.parse().ok());
        repository.remotes.extend(name.map(|name| (name, RemoteRefs::default())));
    }
    for (key, remote) in &settings {
        if let Some(name) = key.strip_prefix("branch.").and_then(|it| it.strip_suffix(".remote"))
            && let Some(upstream) = settings.get(&*format!("branch.{name}.merge"))
            && let Some(refs) =
                remote.parse().ok().and_then(|it: RemoteName| repository.remotes.get_mut(&it))
        {
            refs.former.extend(local_branch(upstream));
        }
    }
    let pushes_to = settings.get("remote.pushdefault").unwrap_or(&"origin").parse().ok();
    repository.push_remote = pushes_to.filter(|name| repository.remotes.contains_key(name));
    (repository, settings.get("core.bare").is_some_and(|value| *value != "false"))
}

fn add_refs(repository: &mut Repository, listing: &str) -> Result<()> {
    let mut gone = Vec::new();
    for line in listing.lines() {
        let [commit, name, target] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        if let Some(branch) = local_branch(name) {
            repository.branches.insert(branch, commit.parse()?);
            continue;
        }
        gone.extend(name.strip_prefix(GONE_REFS).and_then(|it| it[1..].rsplit_once('/')));
        for (remote, refs) in &mut repository.remotes {
            let within = |name: &'_ str| {
                Some(
                    name.strip_prefix("refs/remotes/")?
                        .strip_prefix(remote.as_str())?
                        .strip_prefix('/')?
                        .to_owned(),
                )
            };
            match within(name) {
                Some(head) if head == "HEAD" => {
                    refs.head = within(target).and_then(|name| name.try_into().ok())
                }
                Some(branch) => {
                    refs.branches.extend(Branch::try_from(branch).ok().zip(commit.parse().ok()))
                }
                None => {}
            }
        }
    }
    for (remote, refs) in &mut repository.remotes {
        // A clone of an empty repository follows a branch that was never there.
        if refs.branches.is_empty() {
            refs.former.clear();
        }
        let names = gone.iter().filter(|(from, _)| *from == remote.as_str());
        let names = names.filter_map(|(_, name)| String::from_utf8(hex::decode(name).ok()?).ok());
        refs.former.extend(names.filter_map(|name| Branch::try_from(name).ok()));
    }
    Ok(())
}
