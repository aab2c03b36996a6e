//! Creating a workspace. The ledger is written first, so that a crash at any later step is resumed.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use reconcilers::facts::{Creating, Record, Step};
use reconcilers::workspace::{Create, Start};

use super::executor::Job;
use crate::error::refuse;
use crate::git::worktree;
use crate::project::child_id;
use crate::state::Held;
use crate::sys::crash_point;
use crate::sys::files::{Durability, exists, write_atomic};
use crate::trash;

impl Job<'_> {
    pub fn create(&self, create: &Create) -> Result<String> {
        let Create { branch, path, .. } = create;
        let state = &self.site.state;
        let busy = self.lock_workspace(branch)?;
        self.record_start(create)?;
        crash_point("create:recorded");
        // Before the worktree, so that a store that cannot be written leaves nothing half made.
        let id = child_id(path);
        self.mesh(|mesh| {
            mesh.register(&id, path)?;
            mesh.set_title(&id, create.title.as_deref())
        })?;
        crash_point("create:registered");
        let note = self.add_worktree(create)?;
        crash_point("create:added");
        let record = state.record(branch)?.context("the ledger has lost it")?;
        let done = record.creating.map(|creating| creating.done).unwrap_or_default();
        let completed = |step| {
            state.update(branch, path, |record| {
                _ = record.creating.get_or_insert_default().done.insert(step)
            })
        };
        if !done.contains(&Step::Checkout) {
            self.check_out(path, &busy)?;
            completed(Step::Checkout)?;
        }
        crash_point("create:checked-out");
        self.include(path, &create.include)?;
        self.assign_ports(branch, path, &create.ports)?;
        crash_point("create:furnished");
        let identity = self.identity(branch, path, &create.source, &id)?;
        if let Some(script) = create.run.as_ref().filter(|_| !done.contains(&Step::Run)) {
            let run = identity.process("sh").args(["-c", "--", script]).holding(busy.file())?;
            let ran = self.run_logged(branch, "run", run, create.timeout)?;
            ran.or_refuse("`run`", "the worktree stays; the next apply runs it again")?;
            crash_point("create:ran");
            completed(Step::Run)?;
        }
        drop(busy);
        self.finish_and_launch(create, &identity)?;
        Ok(note)
    }

    fn record_start(&self, create: &Create) -> Result<()> {
        let (Create { branch, path, .. }, state) = (create, &self.site.state);
        let (fork, own_work) = match &create.start {
            Start::Resume => {
                return state
                    .update(branch, path, |record| record.agent = Some(create.agent.clone()))
                    .map(drop);
            }
            Start::Fork { commit, .. } => (Some(commit), &None),
            Start::LocalBranch { own_work } | Start::RemoteBranch { own_work, .. } => {
                (None, own_work)
            }
        };
        state.set_prompt(branch, create.prompt.as_ref().map(|prompt| prompt.0.as_str()))?;
        state.update(branch, path, |record| {
            // A branch that is taken up again keeps what is known of its history.
            let earlier = if fork.is_some() { Record::default() } else { record.clone() };
            *record = Record {
                path: path.clone(),
                source: Some(create.source.clone()),
                fork: fork.cloned().or(earlier.fork),
                own_work: own_work.clone().or(earlier.own_work),
                finished: earlier.finished,
                created_at: Some(Timestamp::now()),
                creating: Some(Creating {
                    existing_branch: create.existing_branch,
                    ..Creating::default()
                }),
                agent: Some(create.agent.clone()),
                ports: std::mem::take(&mut record.ports),
                ..Record::default()
            };
        })?;
        Ok(())
    }

    fn add_worktree(&self, create: &Create) -> Result<String> {
        let (Create { branch, path, .. }, primary) = (create, self.executor.primary);
        let (new_at, note) = match &create.start {
            Start::Resume => return Ok("resumed".into()),
            Start::Fork { commit, from } => {
                (Some(commit), format!("from {from} at {}", commit.short()))
            }
            Start::LocalBranch { .. } => (None, "on the existing branch".into()),
            Start::RemoteBranch { tip, .. } => (Some(tip), "on the remote's branch".into()),
        };
        self.step("adding the worktree");
        let _alone = self.executor.changing_worktrees();
        hide_from_primary(primary, path)?;
        if let (Start::RemoteBranch { .. }, Some(remote)) = (&create.start, &create.remote) {
            worktree::track(primary, branch, remote)?;
        }
        worktree::add(primary, path, branch, new_at)?;
        Ok(note)
    }

    fn check_out(&self, path: &Path, busy: &Held) -> Result<()> {
        self.step("checking out");
        if !worktree::is_checked_out(path)? {
            // What a cut-off checkout left may have been edited since, so it is kept.
            if let Some(kept) = trash::sweep_aside(&self.site.state.trash_folder(), path)? {
                self.notice(&format!(
                    "moved the files of an unfinished checkout to {}",
                    kept.display()
                ));
            }
            worktree::check_out(path, busy.file())?;
        }
        worktree::post_checkout(path, busy.file()).map_err(|error| {
            refuse(format!("{error:#}"), "mend the hook; the next apply runs it again")
        })
    }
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
