//! Running the checks on merge results, each in one of the queue's own worktrees.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use reconcilers::facts::{Include, Included};
use reconcilers::manifest::Argv;
use reconcilers::names::{GateName, TreeId};
use reconcilers::plan::change::Land;

use crate::adapters::commands::{Identity, Ran};
use crate::adapters::git::landing::Tip;
use crate::adapters::git::{self, slot};
use crate::adapters::include;
use crate::engine::apply::job::Job;
use crate::engine::apply::resources::workspace::{commands, ports, setup};
use crate::sys::interrupt::interrupted;
use crate::sys::{crash_point, parallel};

/// Why a tree is red.
pub struct Failure {
    pub step: Step,
    pub ran: Ran,
}

/// The step at which checking a merge result failed.
pub enum Step {
    Submodules,
    Run,
    Check(GateName),
}

impl Failure {
    pub fn message(&self) -> String {
        let what = match &self.step {
            Step::Submodules => "checking out the submodules".into(),
            Step::Run => "`setup.run`".into(),
            Step::Check(gate) => format!("the check `{gate}`"),
        };
        format!("{what} failed ({})", self.ran.failure.as_deref().unwrap_or_default())
    }
}

/// The verdicts on trees, for one set of checks.
pub struct Verdicts<'a> {
    land: &'a Land,
    green: BTreeMap<&'a GateName, HashSet<TreeId>>,
    /// The trees that this run has checked.
    checked: HashSet<TreeId>,
    /// The last failure of each tree in this run. One that is green now is flaky.
    pub failures: HashMap<TreeId, Failure>,
}

impl<'a> Verdicts<'a> {
    /// For the checks of `land`.
    pub fn load(job: &Job, land: &'a Land) -> Result<Self> {
        let known = land.checks.iter().map(|(gate, check)| {
            Ok((gate, HashSet::from_iter(job.site.state.green_trees(check)?)))
        });
        let (checked, failures) = Default::default();
        Ok(Self { land, green: known.collect::<Result<_>>()?, checked, failures })
    }

    /// Makes a tree due again if it passed only in an earlier run, and says whether it did.
    pub fn forget_earlier_pass(&mut self, tree: &TreeId) -> bool {
        let is_earlier = !self.checked.contains(tree) && self.is_green(tree);
        if is_earlier {
            self.green.values_mut().for_each(|trees| _ = trees.remove(tree));
        }
        is_earlier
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
            self.checked.insert(tree.clone());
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
        let (setup, log) =
            (&job.executor.planner.desired.policy.setup, |name| log_file(job, &tip.tree, name));
        if let Some(ran) = check_out(job, tip, path, is_new)? {
            return Ok((Vec::new(), Some(Failure { step: Step::Submodules, ran })));
        }
        let identity = identity(job, land, path)?;
        let verdict = self.run_checks(job, tip, &identity);
        if let Some(script) = setup.teardown.as_ref().filter(|_| !interrupted()) {
            let ran = commands::attempt(
                job,
                "teardown",
                log("teardown"),
                identity.setup(script),
                setup.timeout(),
            )?;
            if let Some(failure) = ran.failure {
                job.notice(&format!(
                    "`teardown` failed in the queue's worktree ({failure}); see {}",
                    ran.log.display()
                ));
            }
        }
        verdict
    }

    fn run_checks(
        &self,
        job: &Job,
        tip: &Tip,
        identity: &Identity,
    ) -> Result<(Vec<&'a GateName>, Option<Failure>)> {
        let log = |name: &str| log_file(job, &tip.tree, name);
        if let Some(script) = &self.land.run {
            let timeout = job.executor.planner.desired.policy.setup.timeout();
            let ran = setup::run(job, identity.setup(script), log("run"), timeout)?;
            if ran.failure.is_some() {
                return Ok((Vec::new(), Some(Failure { step: Step::Run, ran })));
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
                identity.on_commit(&command, &tip.commit).leaving_nothing(),
                self.land.timeout,
            )?;
            crash_point("queue:checked");
            if ran.failure.is_some() {
                return Ok((passed, Some(Failure { step: Step::Check(gate.clone()), ran })));
            }
            job.site.state.note_green(&tip.tree, check)?;
            passed.push(gate);
        }
        Ok((passed, None))
    }
}

/// Gives the worktree all that a new one of the result would have, and nothing of an earlier
/// result's but caches. Returns the checkout of a submodule that failed, if one did.
fn check_out(job: &Job, tip: &Tip, path: &Path, is_new: bool) -> Result<Option<Ran>> {
    let (policy, primary) = (&job.executor.planner.desired.policy, job.executor.primary);
    let log = |name| log_file(job, &tip.tree, name);
    job.step("checking out the merge result");
    git::worktree::share_keys(primary, path)?;
    slot::check_out(path, &tip.commit, &job.keepers)?;
    if let Some(failed) = setup::submodules(job, [primary, path], &log("submodules"), true)? {
        return Ok(Some(failed));
    }
    if !is_new {
        slot::clear(path, &policy.project.disposable)?;
    }
    setup::post_checkout(job, path, log("post-checkout"))?.inspect(|warning| job.notice(warning));
    for included in Included::all(&policy.setup) {
        if let Include::Ignored { files, .. } = include::find(primary, &included)? {
            setup::include(job, path, &files)?;
        }
    }
    Ok(None)
}

fn identity<'a>(job: &'a Job, land: &'a Land, path: &'a Path) -> Result<Identity<'a>> {
    let (policy, primary) = (&job.executor.planner.desired.policy, job.executor.primary);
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
