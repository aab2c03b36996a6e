//! The repository's worktrees, branches and remotes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::{RemoteRefs, Repository, Worktree};
use reconcilers::names::{Branch, RemoteName};

use super::admin::{self, git_dir};
use super::read_common;
use super::refs::{Refs, Target, local_branch};
use crate::sys::files::{exists, real_path};
use crate::sys::redact;

/// Holds the last tip of each source that a remote has dropped, as `REMOTE/HEX OF THE NAME`.
pub(super) const GONE_REFS: &str = "refs/hiveform/gone";

/// Give the `main_checkout` if it is known: git cannot tell it from a separate git directory.
pub fn observe(
    common_dir: &Path,
    main_checkout: Option<&Path>,
    noted_primary: Option<&Path>,
) -> Result<Repository> {
    let settings = read_common(common_dir).args(["config", "--list", "-z"]).started();
    let seen = Refs::open(common_dir).and_then(|refs| Ok((worktrees(common_dir, &refs)?, refs)));
    let mut repository = configured(&settings.text()?);
    let refs;
    ((repository.children, repository.foreign), refs) = seen?;
    for (name, target) in refs.under("refs/heads/")? {
        repository.branches.extend(name.parse().ok().zip(refs.peel(target)?));
    }
    for (remote, found) in &mut repository.remotes {
        let former = std::mem::take(&mut found.former);
        *found = remote_refs(&refs, remote)?;
        // A clone of an empty repository follows a branch that was never there.
        found.former.extend(former.into_iter().filter(|_| !found.branches.is_empty()));
    }
    let around = common_dir.parent().unwrap_or(common_dir);
    let home = if git_dir(around).ok().flatten().as_deref() == Some(common_dir) {
        around
    } else {
        common_dir
    };
    let head = refs.head_in(common_dir, home)?;
    repository.primary_branch = head.branch.filter(|_| !head.is_detached);
    if !admin::is_bare(common_dir) {
        repository.primary = main_checkout.unwrap_or(home).to_owned();
        repository.name = folder_name(&repository.primary);
        return Ok(repository);
    }
    repository.name = folder_name(home).trim_end_matches(".git").to_owned();
    repository.primary = bare_primary(common_dir, noted_primary).unwrap_or_else(|| home.to_owned());
    if let Some(own) = repository.children.extract_if(.., |it| it.path == repository.primary).next()
    {
        repository.primary_branch = own.branch.filter(|_| !own.detached);
    }
    Ok(repository)
}

/// A bare repository's Primary is the worktree that it was last time. At first it is the one that
/// is on the HEAD branch, or else the one that is named after that branch.
pub fn bare_primary(common_dir: &Path, noted: Option<&Path>) -> Option<PathBuf> {
    if let Some(noted) = noted.filter(|it| admin::of_linked(common_dir, it).is_ok() && it.exists())
    {
        return Some(noted.to_owned());
    }
    let refs = Refs::open(common_dir).ok()?;
    let mut all = admin::all(common_dir).ok()?;
    let default = refs.head_in(common_dir, common_dir).ok()?.branch?;
    all.retain(|(_, path)| path.exists());
    let on_it = all.iter().find(|(_, path)| refs.branch_of(path).as_ref() == Some(&default));
    let named = || all.iter().find(|(_, path)| path.ends_with(default.as_str()));
    on_it.or_else(named).map(|(_, path)| path.clone())
}

/// What the last fetch left of one remote.
pub fn remote_refs(refs: &Refs, remote: &RemoteName) -> Result<RemoteRefs> {
    let prefix = format!("refs/remotes/{remote}/");
    let mut found = RemoteRefs::default();
    for (name, target) in refs.under(&prefix)? {
        match target {
            Target::Link(link) if name == "HEAD" && refs.commit(&link)?.is_some() => {
                found.head = link.strip_prefix(&prefix).and_then(|name| name.parse().ok());
            }
            target => found.branches.extend(name.parse().ok().zip(refs.peel(target)?)),
        }
    }
    let decoded =
        |name: String| Branch::try_from(String::from_utf8(hex::decode(name).ok()?).ok()?).ok();
    found.former.extend(
        refs.under(&format!("{GONE_REFS}/{remote}/"))?.into_iter().filter_map(|it| decoded(it.0)),
    );
    Ok(found)
}

/// The linked worktrees, and the admin folders of those that belong to another repository. A copy
/// of a repository lists the original's.
fn worktrees(common_dir: &Path, refs: &Refs) -> Result<(Vec<Worktree>, Vec<PathBuf>)> {
    let mut own = Vec::new();
    let mut foreign = Vec::new();
    for (admin, path) in admin::all(common_dir)? {
        let stated = admin::stated_git_dir(&path).ok().flatten();
        let is_anothers = |stated: &PathBuf| {
            *stated != admin
                && stated.file_name() == admin.file_name()
                && stated.exists()
                && real_path(stated) != admin
        };
        if stated.as_ref().is_some_and(is_anothers) {
            foreign.push(admin);
            continue;
        }
        let gone = stated.is_none() && exists(&path).is_ok_and(|exists| !exists);
        // `git worktree add` writes HEAD last.
        let head = refs.head_in(&admin, &path).ok();
        let detached = head.as_ref().is_none_or(|it| it.is_detached);
        let (head, branch) = head.map_or((None, None), |it| (it.commit, it.branch));
        own.push(Worktree {
            path: path.to_string_lossy().into_owned().into(),
            head,
            branch,
            detached,
            gone,
        });
    }
    own.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    Ok((own, foreign))
}

fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The remotes with the branches that are set to follow them.
fn configured(settings: &str) -> Repository {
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
    repository
}
