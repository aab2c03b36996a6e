//! One of the queue's own worktrees, with a merge result checked out and set up in it.

use std::path::PathBuf;

use anyhow::Result;
use gix_hash::ObjectId;
use reconcilers::facts::{Include, Included};
use reconcilers::names::{Branch, CommitId, GateName, sha256_hex};
use reconcilers::plan::change::Land;
use reconcilers::text::some_of;
use serde_json::json;

use crate::adapters::commands::{Identity, Ran};
use crate::adapters::git::landing::{self, Tip};
use crate::adapters::git::objects::Objects;
use crate::adapters::git::{self, slot};
use crate::adapters::include;
use crate::engine::apply::job::Job;
use crate::engine::apply::resources::workspace::{commands, ports, setup};
use crate::sys::files::{Durability, modified, read_json, write_atomic};
use crate::sys::interrupt::interrupted;
use crate::sys::process::Process;

/// Why a tree is red.
pub struct Failure {
    pub step: Step,
    pub ran: Ran,
    /// Whether it failed only once its pinned files were put back.
    pub is_with_pins: bool,
}

/// The step at which checking a merge result failed.
pub enum Step {
    Submodules,
    Run,
    Check(GateName),
}

impl Failure {
    pub fn at(step: Step, ran: Ran) -> Self {
        Self { step, ran, is_with_pins: false }
    }

    pub fn message(&self) -> String {
        let what = match &self.step {
            Step::Submodules => "checking out the submodules".into(),
            Step::Run => "`setup.run`".into(),
            Step::Check(gate) => format!("the check `{gate}`"),
        };
        format!("{what} failed ({})", self.ran.failure.as_deref().unwrap_or_default())
    }
}

pub struct Worktree<'a> {
    job: &'a Job<'a>,
    pub path: PathBuf,
    /// The folder for the output of its commands.
    logs: PathBuf,
}

/// A worktree in which a merge result is ready for commands.
pub struct Ready<'a> {
    worktree: &'a Worktree<'a>,
    tip: &'a Tip,
    pub identity: Identity<'a>,
}

/// What came of some work in a worktree.
pub struct Visit<T> {
    /// The failure is that of making the worktree ready.
    pub outcome: Result<T, Failure>,
    /// Whether it had caches from an earlier visit.
    pub had_caches: bool,
}

impl<'a> Worktree<'a> {
    /// The worktree with this number, which is made at `commit` if need be.
    pub fn claim(job: &'a Job<'a>, number: usize, commit: &CommitId) -> Result<Self> {
        let path = job.site.state.queue_folder().join(format!("worktree-{}", number + 1));
        Self::at(job, path, logs_folder(job), commit)
    }

    /// The same for a worktree at `path`.
    pub fn at(job: &'a Job<'a>, path: PathBuf, logs: PathBuf, commit: &CommitId) -> Result<Self> {
        let _alone = job.executor.changing_worktrees()?;
        slot::ensure(&job.site.project.common_dir, &path, commit)?;
        Ok(Self { job, path, logs })
    }

    /// Checks out `tip`, sets it up, does `work` and tears it down. The scripts are told of `branch`.
    /// If `is_cold`, no cache is kept.
    pub fn with<T>(
        &self,
        objects: &Objects,
        land: &Land,
        tip: &Tip,
        branch: Option<&Branch>,
        is_cold: bool,
        work: impl FnOnce(&Ready) -> Result<T>,
    ) -> Result<Visit<T>> {
        let had_caches = match self.fill(objects, tip, is_cold)? {
            Ok(had_caches) => had_caches,
            Err(failure) => return Ok(Visit { outcome: Err(failure), had_caches: false }),
        };
        let ready = self.ready(tip, &land.branch, &land.source)?;
        let outcome = match ready.run_setup(branch) {
            Ok(None) => work(&ready).map(Ok),
            Ok(Some(failure)) => Ok(Err(failure)),
            Err(error) => Err(error),
        };
        Self::tear_down(self.job, &ready.identity, branch, self.log(tip, "teardown"))?;
        Ok(Visit { outcome: outcome?, had_caches })
    }

    /// Gives it the files of `tip`, and those of `setup.include`. Says whether it kept any cache.
    pub fn fill(
        &self,
        objects: &Objects,
        tip: &Tip,
        is_cold: bool,
    ) -> Result<Result<bool, Failure>> {
        let job = self.job;
        job.step("checking out the merge result");
        git::worktree::share_keys(job.executor.primary, &self.path)?;
        slot::check_out(&self.path, &tip.commit, &job.keepers)?;
        let both = [job.executor.primary, &self.path];
        if let Some(ran) = setup::submodules(job, both, &self.log(tip, "submodules"), true)? {
            return Ok(Err(Failure::at(Step::Submodules, ran)));
        }
        let had_caches = self.clear(objects, tip, is_cold)?;
        let warning = setup::post_checkout(job, &self.path, self.log(tip, "post-checkout"))?;
        warning.inspect(|warning| job.notice(warning));
        for files in included_files(job)? {
            setup::include(job, &self.path, &files)?;
        }
        Ok(Ok(had_caches))
    }

    /// Runs `setup.teardown`, whose failure is only reported.
    pub fn tear_down(
        job: &Job,
        identity: &Identity,
        branch: Option<&Branch>,
        log: PathBuf,
    ) -> Result<()> {
        let setup = &job.executor.planner.desired.policy.setup;
        let Some(script) = setup.teardown.as_ref().filter(|_| !interrupted()) else {
            return Ok(());
        };
        let teardown = naming(identity.setup(script), branch);
        let ran = commands::attempt(job, "teardown", log, teardown, setup.timeout())?;
        if let Some(failure) = ran.failure {
            let log = ran.log.display();
            job.notice(&format!(
                "`teardown` failed in the queue's worktree ({failure}); see {log}"
            ));
        }
        Ok(())
    }

    /// Removes what earlier visits left, and says whether it kept any cache. Caches go too if they
    /// may hold the output of a file that `tip` lacks, or of another setup.
    fn clear(&self, objects: &Objects, tip: &Tip, is_cold: bool) -> Result<bool> {
        let memo = self.path.with_extension("json");
        let setup = setup_digest(self.job)?;
        let last = read_json::<(String, String)>(&memo).unwrap_or_default();
        let last = last.filter(|(_, then)| *then == setup && !is_cold);
        let last = last.and_then(|(tree, _)| tree.parse::<ObjectId>().ok());
        let is_sound =
            |last| landing::loses_files(objects, last, tip.tree).is_ok_and(|loses| !loses);
        let disposable = &self.job.executor.planner.desired.policy.project.disposable;
        let had_caches =
            slot::clear(&self.path, last.is_some_and(is_sound).then_some(&disposable[..]))?;
        write_atomic(
            &memo,
            serde_json::to_vec(&(tip.tree.to_string(), setup))?,
            Durability::Unsynced,
        )?;
        Ok(had_caches)
    }

    /// Its commands' identity, once it has been filled with `tip`.
    pub fn ready<'s>(
        &'s self,
        tip: &'s Tip,
        branch: &'s Branch,
        source: &'s Branch,
    ) -> Result<Ready<'s>> {
        let wanted = self.job.executor.planner.desired.policy.setup.ports.iter();
        let identity = Identity {
            branch,
            path: &self.path,
            source: Some(source),
            primary: self.job.executor.primary,
            id: None,
            ports: ports::free_ports(self.job, &self.path.display().to_string(), wanted)?,
            variables: commands::variables(self.job)?,
        };
        Ok(Ready { worktree: self, tip, identity })
    }

    fn log(&self, tip: &Tip, name: &str) -> PathBuf {
        let name = name.replace(|c: char| !c.is_alphanumeric(), "-");
        let worktree = self.path.file_name().unwrap_or_default().display();
        self.logs.join(format!("{worktree}-{}-{name}.log", tip.commit.short()))
    }
}

impl Ready<'_> {
    /// Its failure, if `setup.run` fails.
    pub fn run_setup(&self, branch: Option<&Branch>) -> Result<Option<Failure>> {
        let job = self.worktree.job;
        let rules = &job.executor.planner.desired.policy.setup;
        let Some(script) = &rules.run else { return Ok(None) };
        let script = naming(self.identity.setup(script), branch);
        let ran = setup::run(job, script, self.worktree.log(self.tip, "run"), rules.timeout())?;
        Ok(self.failure_of(ran)?.map(|ran| Failure::at(Step::Run, ran)))
    }

    /// Runs a check, and returns it if it fails.
    pub fn check(&self, gate: &GateName, check: Process, land: &Land) -> Result<Option<Ran>> {
        let name = format!("check-{gate}");
        let log = self.worktree.log(self.tip, &name);
        self.failure_of(commands::attempt(
            self.worktree.job,
            &name,
            log,
            check.leaving_nothing(),
            land.timeout,
        )?)
    }

    /// A command that changes a tracked file has failed: what follows it no longer sees the tree
    /// that would land.
    fn failure_of(&self, ran: Ran) -> Result<Option<Ran>> {
        if ran.failure.is_some() {
            return Ok(Some(ran));
        }
        let Worktree { job, path, .. } = self.worktree;
        let changed = slot::changed_files(
            &job.site.project.common_dir,
            path,
            &self.tip.commit,
            &job.keepers,
        )?;
        let failure = format!("it changed tracked files: {}", some_of(&changed, 10));
        Ok((!changed.is_empty()).then_some(Ran { failure: Some(failure), ..ran }))
    }
}

/// A command for several workspaces, or for none, gets no workspace's name.
pub fn naming(process: Process, branch: Option<&Branch>) -> Process {
    process.env("HIVEFORM_BRANCH", branch.map_or("", Branch::as_str))
}

/// Stands for all that a worktree gets besides its tree.
pub fn setup_digest(job: &Job) -> Result<String> {
    let setup = &job.executor.planner.desired.policy.setup;
    let files = included_files(job)?.into_iter().flatten();
    let files = files.map(|it| job.executor.primary.join(it));
    // A folder's time changes with every use of a cache in it.
    let times = files.filter(|it| it.is_file()).map(|it| Ok((modified(&it)?, it)));
    let times = times.collect::<Result<Vec<_>>>()?;
    let variables = commands::variables(job)?;
    Ok(sha256_hex(json!([setup.run, setup.include, setup.ports, times, variables]).to_string()))
}

fn included_files(job: &Job) -> Result<Vec<Vec<PathBuf>>> {
    let mut all = Vec::new();
    for included in Included::all(&job.executor.planner.desired.policy.setup) {
        if let Include::Ignored { files, .. } = include::find(job.executor.primary, &included)? {
            all.push(files);
        }
    }
    Ok(all)
}

pub fn logs_folder(job: &Job) -> PathBuf {
    job.site.state.queue_folder().join("logs")
}
