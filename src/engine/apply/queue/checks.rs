//! Running the checks on merge results, each in one of the queue's own worktrees.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use reconcilers::facts::Include;
use reconcilers::manifest::Argv;
use reconcilers::names::{GateName, TreeId};
use reconcilers::plan::change::Land;

use crate::adapters::commands::{Identity, Ran};
use crate::adapters::git::landing::Tip;
use crate::adapters::git::{self, slot};
use crate::engine::apply::job::Job;
use crate::engine::apply::resources::workspace::{commands, include, ports};
use crate::sys::{crash_point, parallel};

/// Why a tree is red.
pub struct Failure {
    /// None if `setup.run` failed.
    pub gate: Option<GateName>,
    pub ran: Ran,
}

impl Failure {
    pub fn message(&self) -> String {
        let what =
            self.gate.as_ref().map_or("`setup.run`".into(), |gate| format!("the check `{gate}`"));
        format!("{what} failed ({})", self.ran.failure.as_deref().unwrap_or_default())
    }
}

/// The verdicts on trees, for one set of checks.
pub struct Verdicts<'a> {
    land: &'a Land,
    green: BTreeMap<&'a GateName, HashSet<TreeId>>,
    /// The last failure of each tree in this run. One that is green now is flaky.
    pub failures: HashMap<TreeId, Failure>,
}

impl<'a> Verdicts<'a> {
    /// For the checks of `land`.
    pub fn load(job: &Job, land: &'a Land) -> Result<Self> {
        let known = land.checks.iter().map(|(gate, check)| {
            Ok((gate, HashSet::from_iter(job.site.state.green_trees(check)?)))
        });
        Ok(Self { land, green: known.collect::<Result<_>>()?, failures: HashMap::new() })
    }

    pub fn is_green(&self, tree: &TreeId) -> bool {
        self.green.values().all(|trees| trees.contains(tree))
    }

    /// Each result comes with the job and the action of the last workspace in it.
    pub fn check(&mut self, results: &[(&Job, &Land, &Tip)]) -> Result<()> {
        let slots = results.iter().enumerate().map(|(index, (job, _, tip))| {
            let path = job.site.state.queue_folder().join(format!("worktree-{}", index + 1));
            let _alone = job.executor.changing_worktrees()?;
            Ok((slot::ensure(&job.site.project.common_dir, &path, &tip.commit)?, path))
        });
        let slots = slots.collect::<Result<Vec<_>>>()?;
        let work = Vec::from_iter(results.iter().zip(&slots));
        let runs = parallel::map_all(&work, |((job, land, tip), (is_new, path))| {
            self.check_in(job, land, tip, path, *is_new)
        });
        for ((_, _, Tip { tree, .. }), run) in results.iter().zip(runs) {
            let (passed, failure) = run?;
            passed
                .into_iter()
                .for_each(|gate| _ = self.green.entry(gate).or_default().insert(tree.clone()));
            self.failures.extend(failure.map(|failure| (tree.clone(), failure)));
        }
        Ok(())
    }

    /// The checks that passed, and the first that failed.
    fn check_in(
        &self,
        job: &Job,
        land: &Land,
        tip: &Tip,
        path: &Path,
        is_new: bool,
    ) -> Result<(Vec<&'a GateName>, Option<Failure>)> {
        let identity = prepare(job, land, tip, path, is_new)?;
        let log = |name: &str| log_file(job, &tip.tree, name);
        if let Some(script) = &self.land.run {
            let timeout = job.executor.planner.desired.policy.setup.timeout();
            let ran = commands::attempt(job, "run", log("run"), identity.setup(script), timeout)?;
            if ran.failure.is_some() {
                return Ok((Vec::new(), Some(Failure { gate: None, ran })));
            }
        }
        let mut passed = Vec::new();
        for (gate, check) in
            self.land.checks.iter().filter(|(gate, _)| !self.green[gate].contains(&tip.tree))
        {
            let command: Argv =
                identity.expand(check, &tip.commit).map_err(|cause| anyhow!(cause))?;
            let name = format!("check-{gate}");
            let ran = commands::attempt(
                job,
                &name,
                log(&name),
                identity.on_commit(&command, &tip.commit),
                self.land.timeout,
            )?;
            crash_point("queue:checked");
            if ran.failure.is_some() {
                return Ok((passed, Some(Failure { gate: Some(gate.clone()), ran })));
            }
            job.site.state.note_green(&tip.tree, check)?;
            passed.push(gate);
        }
        Ok((passed, None))
    }
}

/// Gives the worktree the result's files and `[setup]`, and nothing of an earlier result's but caches.
fn prepare<'a>(
    job: &'a Job,
    land: &'a Land,
    tip: &Tip,
    path: &'a Path,
    is_new: bool,
) -> Result<Identity<'a>> {
    let (policy, primary) = (&job.executor.planner.desired.policy, job.executor.primary);
    job.step("checking out the merge result");
    slot::check_out(path, &tip.commit, &job.keepers)?;
    if !is_new {
        slot::clear(path, &policy.project.disposable)?;
    }
    for entry in &policy.setup.include {
        if let Include::Ignored(files) = git::ignored::include(primary, entry)? {
            include::include(job, path, &files)?;
        }
    }
    let ports = ports::free_ports(job, &path.display().to_string(), policy.setup.ports.iter())?;
    Ok(Identity {
        branch: &land.branch,
        path,
        source: Some(&land.source),
        primary,
        id: None,
        ports,
        variables: commands::variables(job)?,
    })
}

pub fn logs_folder(job: &Job) -> PathBuf {
    job.site.state.queue_folder().join("logs")
}

fn log_file(job: &Job, tree: &TreeId, name: &str) -> PathBuf {
    logs_folder(job).join(format!(
        "{}-{}.log",
        &tree.as_str()[..12],
        name.replace(|c: char| !c.is_alphanumeric(), "-")
    ))
}
