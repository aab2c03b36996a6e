//! Plain git worktrees, which hiveform makes and sets up itself.

use std::path::Path;

use anyhow::{Context, Result};
use reconcilers::facts::{ChangeQuestion, Step};
use reconcilers::names::CommitId;
use reconcilers::plan::change::{Archive, Create, Delete, ForkBase, Start, Update};

use super::Provider;
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::git::{self, change, landing, worktree};
use crate::adapters::project::child_id;
use crate::adapters::state::Held;
use crate::adapters::trash::{self, TrashEntry};
use crate::engine::apply::Job;
use crate::engine::apply::git::admin;
use crate::engine::apply::resources::workspace::{commands, ports, setup};
use crate::sys::crash_point;
use crate::sys::files::{Durability, exists, write_atomic};

/// The provider that uses plain git worktrees.
pub struct Git;

impl Provider for Git {
    fn create(&self, job: &Job, create: &Create, busy: Held) -> Result<String> {
        let (Create { branch, path, .. }, state) = (create, &job.site.state);
        // Before the worktree, so that a store that cannot be written leaves nothing half made.
        let id = state
            .record(branch)?
            .and_then(|record| record.identity.key)
            .unwrap_or_else(|| child_id(path));
        job.mesh(|mesh| {
            mesh.register(&id, path)?;
            mesh.set_title(&id, create.title.as_deref())
        })?;
        crash_point("create:registered");
        let mut note = add_worktree(job, create)?;
        admin::set_workspace_key(path, &id)?;
        crash_point("create:added");
        let record = state.record(branch)?.context("the ledger has lost it")?;
        let done = record.life.creating.map(|creating| creating.done).unwrap_or_default();
        let completed = |step| state.update(branch, path, |record| record.life.complete_step(step));
        if !done.contains(&Step::Checkout) {
            for warning in check_out(job, create)? {
                note += &format!("; warning: {warning}");
            }
            completed(Step::Checkout)?;
        }
        crash_point("create:checked-out");
        setup::include(job, path, &create.include)?;
        ports::assign_ports(job, branch, path, &create.ports)?;
        crash_point("create:set-up");
        let identity = commands::identity(job, branch, path, &create.source, &id)?;
        if let Some(script) = create.run.as_ref().filter(|_| !done.contains(&Step::Run)) {
            let ran = setup::run(
                job,
                identity.setup(script),
                state.log_file(branch, "run"),
                create.timeout,
            )?;
            ran.or_refuse("`run`", "the worktree stays; the next apply runs it again")?;
            crash_point("create:ran");
            completed(Step::Run)?;
        }
        drop(busy);
        commands::finish_and_launch(job, create, &identity)?;
        Ok(note)
    }

    fn update(&self, job: &Job, update: &Update) -> Result<()> {
        let Update { branch, path, .. } = update;
        if let Some(agent) = &update.agent {
            job.site
                .state
                .update(branch, path, |record| record.session.replace_command(agent.clone()))?;
        }
        setup::include(job, path, &update.include)?;
        ports::assign_ports(job, branch, path, &update.ports)
    }

    /// There is nothing to do: a git workspace is archived by taking it off the roster.
    fn archive(&self, _: &Archive) -> Result<()> {
        Ok(())
    }

    fn discard(&self, entry: &TrashEntry, delete: &Delete) -> Result<()> {
        trash::put(entry, &delete.disposable)
    }
}

fn add_worktree(job: &Job, create: &Create) -> Result<String> {
    let (Create { branch, path, .. }, primary) = (create, job.executor.primary);
    let merged;
    let (new_at, note) = match &create.start {
        Start::Resume => return Ok("resumed".into()),
        Start::Fork { from, base: ForkBase::ParentAndSource(parent), .. } => {
            merged = merge_source(job, create, parent, from)?;
            (Some(&merged), format!("from {from} and {}", create.source))
        }
        Start::Fork { commit, from, .. } => {
            (Some(commit), format!("from {from} at {}", commit.short()))
        }
        Start::LocalBranch { .. } => (None, "on the existing branch".into()),
        Start::RemoteBranch { tip, .. } => (Some(tip), "on the remote's branch".into()),
    };
    job.step("adding the worktree");
    let _alone = job.executor.changing_worktrees()?;
    hide_from_primary(primary, path)?;
    if let Start::RemoteBranch { remote, .. } = &create.start {
        worktree::track(primary, branch, remote)?;
    }
    worktree::add(primary, path, branch, new_at, &job.site.state.keepers())?;
    Ok(note)
}

/// A commit that has both the parent's work and all of the source.
fn merge_source(
    job: &Job,
    create: &Create,
    parent: &ChangeQuestion,
    name: &str,
) -> Result<CommitId> {
    let (objects, primary) = (job.site.objects(&parent.head)?, job.executor.primary);
    let [_, tree] = change::trees(&Sandbox::for_landing(&objects, primary), parent)?;
    let message = format!("Merge {} into {name}\n", create.source);
    let signs = landing::is_set_to_sign(primary)?;
    let parents = [&parent.head, &parent.source];
    Ok(landing::commit(git::write(primary), tree, &parents, &message, None, signs)?.commit)
}

/// Checks the worktree out, and returns warnings. They do not stop the create, since `setup.run`
/// may fix their cause.
fn check_out(job: &Job, Create { branch, path, .. }: &Create) -> Result<Vec<String>> {
    let keepers = job.site.state.keepers();
    job.step("checking out");
    if !worktree::is_checked_out(path)? {
        // What a cut-off checkout left may have been edited since, so it is kept.
        if let Some(kept) = trash::sweep_aside(&job.site.state.trash_folder(), path)? {
            job.notice(&format!("moved the files of an unfinished checkout to {}", kept.display()));
        }
        worktree::share_keys(job.executor.primary, path)?;
        worktree::check_out(path, &keepers)?;
    }
    let log = |name| job.site.state.log_file(branch, name);
    let submodule =
        setup::submodules(job, [job.executor.primary, path], &log("submodules"), false)?
            .map(|ran| format!("a submodule could not be checked out; see {}", ran.log.display()));
    Ok(submodule
        .into_iter()
        .chain(setup::post_checkout(job, path, log("post-checkout"))?)
        .collect())
}

/// A new folder for worktrees inside the Primary ignores itself, so that the Primary stays clean.
fn hide_from_primary(primary: &Path, worktree: &Path) -> Result<()> {
    match worktree.parent() {
        Some(root) if root.starts_with(primary) && !exists(root)? => {
            write_atomic(&root.join(".gitignore"), "*\n", Durability::Unsynced)
        }
        _ => Ok(()),
    }
}
