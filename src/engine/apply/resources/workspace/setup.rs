//! What a worktree gets between git's checkout and `setup.run`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use reconcilers::manifest::Interval;

use super::commands;
use crate::adapters::commands::Ran;
use crate::adapters::git::hook::Hooks;
use crate::adapters::git::{history, submodules};
use crate::adapters::include;
use crate::engine::apply::job::Job;
use crate::sys::parallel::locked;
use crate::sys::process::Process;

/// Copies those of the Primary's `files` that the worktree lacks and ignores.
pub fn include(job: &Job, worktree: &Path, files: &[PathBuf]) -> Result<()> {
    let primary = job.executor.primary;
    include::clear_staging(worktree)?;
    for file in include::lacking(primary, worktree, files)?.ignored {
        job.step(&format!("copying {}", file.display()));
        let left_out = include::copy_in(primary, worktree, &file)
            .with_context(|| format!("cannot copy {}", file.display()))?;
        for folder in left_out {
            job.notice(&format!(
                "left out {}, since a copy would run the Primary's code",
                folder.display()
            ));
        }
    }
    Ok(())
}

/// Runs the `post-checkout` hook as `git worktree add` does. It often needs what `setup.run` has
/// yet to install, so a failure is only a warning.
pub fn post_checkout(job: &Job, worktree: &Path, log: PathBuf) -> Result<Option<String>> {
    let executor = job.executor;
    let common_dir = &job.site.project.common_dir;
    let setup = &executor.planner.desired.policy.setup;
    let find = || Hooks::find(common_dir, executor.primary);
    // An earlier workspace's `run` may have installed one.
    let hook = match executor.hooks.get().filter(|_| setup.run.is_none()) {
        Some(known) => known.clone(),
        None => find()?,
    };
    let _ = executor.hooks.set(hook.clone());
    if !hook.has("post-checkout") {
        return Ok(None);
    }
    let head = history::head(common_dir, worktree)?;
    let nothing = "0".repeat(head.as_str().len());
    let arguments = [&nothing, head.as_str(), "1"].map(OsStr::new);
    for process in hook.processes("post-checkout", worktree, &arguments, "")? {
        let ran = commands::attempt(job, "post-checkout", log.clone(), process, setup.timeout())?;
        if let Some(failure) = ran.failure {
            return Ok(Some(format!(
                "the post-checkout hook failed ({failure}); see {}",
                log.display()
            )));
        }
    }
    Ok(None)
}

/// Runs `setup.run`. With hooks such as husky's, the scripts run one at a time: husky writes git's
/// shared settings, and silently leaves a worktree without hooks if another script holds their
/// lock.
pub fn run(job: &Job, script: Process, log: PathBuf, timeout: Interval) -> Result<Ran> {
    static TURN: Mutex<()> = Mutex::new(());
    let hook = job.executor.hooks.get();
    job.run_long(|_| {
        let _turn = hook.is_none_or(|it| it.is_per_checkout).then(|| locked(&TURN));
        commands::attempt(job, "run", log, script, timeout)
    })
}

/// Checks out the submodules that `primary` has checked out, at any depth. Returns the attempt
/// that failed, if one did. Only the queue's worktrees may lose their edits.
pub fn submodules(
    job: &Job,
    [primary, worktree]: [&Path; 2],
    log: &Path,
    may_discard: bool,
) -> Result<Option<Ran>> {
    let timeout = job.executor.planner.desired.policy.setup.timeout();
    for submodule in submodules::shared_with(primary, worktree)? {
        let update = submodule.prepare(worktree, may_discard)?;
        let ran = commands::attempt(job, "git submodule update", log.to_owned(), update, timeout)?;
        if ran.failure.is_some() {
            return Ok(Some(ran));
        }
        let inner = [&*primary.join(&submodule.path), &worktree.join(&submodule.path)];
        if let Some(failed) = submodules(job, inner, log, may_discard)? {
            return Ok(Some(failed));
        }
    }
    Ok(None)
}
