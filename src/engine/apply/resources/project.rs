//! Following a repository, a worktree or a branch that has moved.

use std::path::Path;

use anyhow::Result;
use reconcilers::facts::Relocation;
use reconcilers::plan::change::Move;

use crate::adapters::anti_hall::registry::members;
use crate::adapters::git::worktree;
use crate::adapters::project;
use crate::engine::apply::job::Job;
use crate::sys::crash_point;

/// Each step is harmless to repeat, and the last one ends the move.
pub fn relocate(job: &Job, relocation: &Relocation) -> Result<String> {
    let site = job.site;
    let primary = job.executor.primary;
    let found =
        |old: &Path| relocation.worktrees.iter().find(|it| it.0 == old).map(|it| it.1.clone());
    let now_at = |old: &Path| found(old).unwrap_or_else(|| project::follow(relocation, old));
    for member in members::members(&site.store)? {
        let path = if member.id == site.project.primary_id() {
            primary.to_owned()
        } else {
            now_at(&member.worktree)
        };
        if path != member.worktree {
            job.mesh(|mesh| mesh.relocate(&member.id, &path))?;
        }
    }
    site.state.relocate(&site.project.common_dir, now_at)?;
    crash_point("move:recorded");
    let linked = relocation.worktrees.iter().map(|it| &it.1).filter(|it| it.join(".git").is_file());
    let linked = linked.filter(|it| **it != relocation.to);
    let _alone = job.executor.changing_worktrees()?;
    worktree::repair(&site.project.common_dir, linked)?;
    crash_point("move:repaired");
    site.project.note(primary)?;
    Ok("plan again for what else is due".into())
}

pub fn follow(job: &Job, change: &Move) -> Result<String> {
    let Move { branch, path, old_branch, old_path, .. } = change;
    if let Some(old) = old_branch.as_ref().filter(|_| change.is_declared)
        && job.site.project.refs()?.commit(&old.local_ref())?.is_some()
    {
        let _alone = job.executor.changing_worktrees()?;
        worktree::rename_branch(job.executor.primary, old, branch)?;
    }
    if path != old_path {
        job.mesh(|mesh| change.ids.iter().try_for_each(|id| mesh.relocate(id, path)))?;
    }
    crash_point("move:followed");
    job.site.state.follow(old_branch.as_ref(), branch, path)?;
    Ok(String::new())
}
