//! Running the user's commands in a worktree, the launch of its agent among them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use reconcilers::facts::Step;
use reconcilers::manifest::Interval;
use reconcilers::names::{Branch, WorkspaceId};
use reconcilers::plan::change::Create;

use crate::adapters::commands::{Identity, LAUNCH_TIMEOUT, Ran};
use crate::adapters::env_file::{self, Variables};
use crate::engine::apply::Job;
use crate::sys::crash_point;
use crate::sys::error::refuse;
use crate::sys::interrupt::interrupted;
use crate::sys::process::{Keepers, Process, TimedOut};

pub fn identity<'a>(
    job: &'a Job,
    branch: &'a Branch,
    path: &'a Path,
    source: &'a Branch,
    id: &'a WorkspaceId,
) -> Result<Identity<'a>> {
    let ports = job.site.state.record(branch)?.map(|record| record.ports).unwrap_or_default();
    Ok(Identity {
        branch,
        path,
        source: Some(source),
        primary: job.executor.primary,
        id: Some(id),
        ports,
        variables: variables(job)?,
    })
}

/// The variables of `setup.env_file`.
pub fn variables(job: &Job) -> Result<Variables> {
    env_file::read(
        &job.site.home,
        job.executor.primary,
        job.executor.planner.desired.policy.setup.env_file.as_deref(),
    )
}

/// Runs a command, and counts a program that cannot be started as an ordinary failure, so that it
/// is not retried for ever.
pub fn attempt(
    job: &Job,
    name: &str,
    log: PathBuf,
    process: Process,
    timeout: Interval,
) -> Result<Ran> {
    let run = |keepers: &Keepers| run_into(job, keepers, name, log.clone(), process, timeout);
    job.run_long(run).or_else(|error| {
        ensure!(error.is::<std::io::Error>() && !interrupted(), error);
        Ok(Ran { failure: Some(format!("{error:#}")), log })
    })
}

/// An error means that it could not be started, or was interrupted.
fn run_into(
    job: &Job,
    keepers: &Keepers,
    name: &str,
    log: PathBuf,
    process: Process,
    timeout: Interval,
) -> Result<Ran> {
    job.step(&format!("running `{name}`"));
    // The agent's hooks read the summary, so it is written now. The end of the apply reports a
    // failure to write it.
    let _ = job.executor.mesh.settle_summary();

    let failure = match process.timeout(timeout.to_std()).logged(keepers, &log) {
        Ok(status) => (!status.success()).then(|| status.to_string()),
        Err(error) => Some(error.downcast::<TimedOut>()?.to_string()),
    };
    Ok(Ran { failure, log })
}

/// The create is recorded as complete before the launch starts, so that a crash cannot launch an
/// agent twice.
pub fn finish_and_launch(job: &Job, create: &Create, identity: &Identity) -> Result<()> {
    let (Create { branch, path, launch, .. }, state) = (create, &job.site.state);
    let mut unfinished = None;
    let mut launch = launch.as_ref();
    state.update(branch, path, |record| {
        launch = launch.filter(|_| !record.life.is_past(Step::Agent));
        unfinished = record.life.finish_create();
        record.session.launch = create.launch.clone();
        launch.iter().for_each(|_| record.session.begin_launch());
    })?;
    let Some(launch) = launch else { return Ok(()) };
    crash_point("create:launching");
    let log = state.log_file(branch, "launch");
    let launcher = identity.launcher(launch)?;
    let launched = run_into(job, &job.keepers, "launch", log, launcher, LAUNCH_TIMEOUT);
    crash_point("create:launched");
    // A program that could not be started at all has certainly launched nothing.
    if let Err(error) = &launched
        && error.is::<std::io::Error>()
    {
        state.update(branch, path, |record| {
            record.life.reopen_create(unfinished);
            record.session.end_launch();
        })?;
        return Err(refuse(format!("{error:#}"), "install it, or mend `launch`; then apply again"));
    }
    launched?
        .or_refuse("`launch`", "it is not tried again, so start the agent with `hiveform start`")?;
    state.update(branch, path, |record| record.session.end_launch()).map(drop)
}
