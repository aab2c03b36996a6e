//! Runs an apply's `land` actions together. [`reconcilers::resources::queue::run`] decides each step.

mod checks;
mod command;
mod feedback;
mod follow_up;
mod merges;
mod pull_request;
mod push;

use std::collections::HashMap;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use reconcilers::facts::LongJob;
use reconcilers::manifest::{LandMethod, LandWith};
use reconcilers::names::{CommitId, TreeId};
use reconcilers::plan::action::Action;
use reconcilers::plan::address::Address;
use reconcilers::plan::change::{Change, Land, PullStep};
use reconcilers::resources::queue::run::{self, Fate, Landings, Pushed, Rules};

use super::executor::Executor;
use super::job::Job;
use super::perform;
use crate::adapters::git::landing::{self, Tip};
use crate::adapters::state::{Outcome, Status};
use crate::sys::{crash_point, name_steps_after, parallel, remove};
use checks::Verdicts;
use merges::Work;

/// The base, or what merging an entry gave.
#[derive(Clone)]
struct MergeResult {
    tip: Tip,
    /// The last entry in it, and whether that is the only one.
    entry: Option<(usize, bool)>,
}

/// Actions that land on one source with one set of checks.
struct Queue<'a> {
    jobs: &'a [Job<'a>],
    work: Vec<Work<'a>>,
    outcomes: Vec<Option<Outcome>>,
    verdicts: Verdicts<'a>,
    base: Option<Tip>,
    /// The base as it was when it was last found to fail.
    failing: Option<CommitId>,
    merges: HashMap<(CommitId, usize), Result<Tip, Vec<String>>>,
    signs: bool,
    was_refused: bool,
}

/// One outcome for each of `actions`, which are in the queue's order.
pub fn run(executor: &Executor, actions: &[&Action]) -> Vec<Outcome> {
    name_steps_after("Land");
    let Some(first) = actions.first() else { return Vec::new() };
    let (_alone, keepers) = match perform::claim(executor, first, &LongJob::Queue) {
        Ok(claimed) => claimed,
        Err(outcome) => return vec![outcome; actions.len()],
    };
    // A command or a forge takes one workspace at a time.
    let mut groups = IndexMap::<_, Vec<Job>>::new();
    for (index, action) in actions.iter().enumerate() {
        let land = land_of(action);
        let job = Job { executor, site: executor.site, action, keepers: keepers.clone() };
        groups
            .entry((&land.source, pushed_as(land).is_none().then_some(index)))
            .or_default()
            .push(job);
    }
    let mut outcomes = HashMap::new();
    for jobs in groups.values() {
        let (ended, error) = run_group(jobs);
        let failure = || {
            error.as_ref().map_or(Status::Skipped.because("it was not reached"), perform::failed)
        };
        outcomes.extend(
            jobs.iter().zip(ended).map(|(job, it)| (job.action.id(), it.unwrap_or_else(failure))),
        );
    }
    actions.iter().filter_map(|action| outcomes.remove(&action.id())).collect()
}

/// The outcomes that were reached, and the error that ended the run early.
fn run_group<'a>(jobs: &'a [Job<'a>]) -> (Vec<Option<Outcome>>, Option<anyhow::Error>) {
    let mut queue = match Queue::open(jobs) {
        Ok(queue) => queue,
        Err(error) => return (vec![None; jobs.len()], Some(error)),
    };
    let gates = &jobs[0].executor.planner.desired.policy.gates;
    let rules = Rules {
        retries: gates.retries.unwrap_or(1),
        jobs: gates.jobs.map_or(1, |it| it.get().into()),
        in_batches: true,
    };
    let ran = match queue.work[0].land.pull_step {
        PullStep::Open => run::run(&mut queue, (0..jobs.len()).collect(), rules),
        _ => queue.follow_pull_request(),
    };
    crash_point("apply:performed");
    (queue.outcomes, ran.err())
}

fn land_of(action: &Action) -> &Land {
    let Change::Land(land) = &action.change else { unreachable!("the queue gets only `land`") };
    land
}

/// The way in which hiveform itself makes and pushes the commits, if it does.
fn pushed_as(land: &Land) -> Option<LandMethod> {
    match land.command {
        LandWith::Method(LandMethod::PullRequest) | LandWith::Command(_) => None,
        LandWith::Method(method) => Some(method),
    }
}

impl<'a> Queue<'a> {
    fn open(jobs: &'a [Job<'a>]) -> Result<Self> {
        let (job, land) = (&jobs[0], land_of(jobs[0].action));
        let (executor, state) = (job.executor, &job.site.state);
        if land.remote.is_some() {
            executor.fetch_once()?;
        }
        state.begin_steps(executor.apply, jobs.iter().map(|job| job.action))?;
        crash_point("apply:journalled");
        remove::tree(&checks::logs_folder(job))?;
        let base = source_tip(job, land)?;
        let (work, signs) = (
            parallel::map(jobs, |job| Work::of(job, land_of(job.action), &base)),
            landing::is_set_to_sign(executor.primary)?,
        );
        let failing =
            state.failing_bases()?.remove(&land.source).filter(|it| it.checks == land.checks);
        Ok(Self {
            jobs,
            work: work.into_iter().collect::<Result<_>>()?,
            outcomes: vec![None; jobs.len()],
            verdicts: Verdicts::load(job, land)?,
            base: None,
            failing: failing.map(|it| it.commit),
            merges: HashMap::new(),
            signs,
            was_refused: false,
        })
    }

    fn end(&mut self, ended: impl IntoIterator<Item = (usize, Outcome)>) -> Result<()> {
        let (executor, ended) = (self.jobs[0].executor, Vec::from_iter(ended));
        for (entry, outcome) in &ended {
            self.outcomes[*entry] = Some(outcome.clone());
            executor.progress.ended(self.jobs[*entry].action);
        }
        executor.facts.forget();
        executor.site.state.end_steps(
            executor.apply,
            ended.iter().map(|(entry, it)| (self.jobs[*entry].action, it)),
        )
    }

    /// Fetches, and says whether the source is no longer at `base`.
    fn has_moved(&self, base: &MergeResult) -> Result<bool> {
        let (job, land) = (&self.jobs[0], self.work[0].land);
        if land.remote.is_some() {
            job.executor.fetch()?;
        }
        Ok(source_tip(job, land)? != base.tip.commit)
    }
}

fn source_tip(job: &Job, Land { source, remote, .. }: &Land) -> Result<CommitId> {
    let refs = job.site.project.refs()?;
    let pushed = remote
        .as_ref()
        .map(|remote| refs.commit(&source.remote_ref(remote)))
        .transpose()?
        .flatten();
    pushed
        .or(refs.commit(&source.local_ref())?)
        .with_context(|| format!("its source `{source}` is gone"))
}

impl Landings for Queue<'_> {
    type Commit = MergeResult;
    type Tree = TreeId;
    type Error = anyhow::Error;

    fn tree(&self, result: &MergeResult) -> TreeId {
        result.tip.tree.clone()
    }

    fn base(&mut self) -> Result<MergeResult> {
        let commit = source_tip(&self.jobs[0], self.work[0].land)?;
        let known = self.base.take().filter(|tip| tip.commit == commit);
        let tip = known.map_or_else(|| landing::tip(self.jobs[0].executor.primary, &commit), Ok)?;
        Ok(MergeResult { tip: self.base.insert(tip).clone(), entry: None })
    }

    fn merge(&mut self, onto: &MergeResult, entry: usize) -> Result<Option<MergeResult>> {
        let (work, key) = (&self.work[entry], (onto.tip.commit.clone(), entry));
        if !self.merges.contains_key(&key) {
            // With nothing to check, a command merges in its own way.
            let merged = match (&work.land.command, pushed_as(work.land)) {
                (LandWith::Command(_), _) if work.land.checks.is_empty() => Ok(onto.tip.clone()),
                (_, Some(method)) => work.onto(&onto.tip, method, self.signs)?,
                (_, None) => work.trial_onto(&onto.tip)?,
            };
            self.merges.insert(key.clone(), merged);
        }
        Ok(self.merges[&key]
            .clone()
            .ok()
            .map(|tip| MergeResult { tip, entry: Some((entry, onto.entry.is_none())) }))
    }

    fn is_green(&self, result: &MergeResult) -> bool {
        self.verdicts.is_green(&result.tip.tree)
    }

    fn forget_earlier_pass(&mut self, result: &MergeResult) -> bool {
        self.verdicts.forget_earlier_pass(&result.tip.tree)
    }

    fn failed_before(&self, result: &MergeResult) -> bool {
        let base_fails = self.failing.is_some()
            && self.failing.as_ref() == self.base.as_ref().map(|it| &it.commit);
        base_fails
            && result
                .entry
                .is_none_or(|(entry, is_alone)| is_alone && self.work[entry].land.is_held)
    }

    fn check(&mut self, results: &[MergeResult]) -> Result<()> {
        let last = |result: &MergeResult| result.entry.map_or(0, |(entry, _)| entry);
        let each =
            results.iter().map(|it| (&self.jobs[last(it)], self.work[last(it)].land, &it.tip));
        self.verdicts.check(&Vec::from_iter(each))
    }

    fn still_wanted(&mut self, entries: &[usize]) -> Result<Vec<usize>> {
        let (job, land) = (&self.jobs[entries[0]], self.work[entries[0]].land);
        let focus = if entries.len() == 1 {
            job.action.address.clone()
        } else {
            Address::Base(land.source.clone())
        };
        let plan = job.executor.plan_afresh(&focus, land.pull_step != PullStep::Open)?;
        let withdrawn = entries
            .iter()
            .filter_map(|&entry| Some((entry, perform::judge(&self.jobs[entry], &plan).err()?)));
        let withdrawn = Vec::from_iter(withdrawn);
        if !withdrawn.is_empty() {
            self.end(withdrawn)?;
        }
        Ok(entries.iter().copied().filter(|entry| self.outcomes[*entry].is_none()).collect())
    }

    fn land(&mut self, base: &MergeResult, results: &[(usize, MergeResult)]) -> Result<Pushed> {
        let (entry, land) = (results[0].0, self.work[results[0].0].land);
        if pushed_as(land).is_some() {
            return self.push(base, results);
        }
        // Unlike a push, a command or a pull request cannot be made conditional on the base. So
        // check just before that it has not moved.
        if self.has_moved(base)? {
            return Ok(Pushed::Overtaken);
        }
        let note = match &land.command {
            LandWith::Command(it) => command::run(&self.jobs[entry], land, it, &base.tip.commit),
            LandWith::Method(_) => pull_request::open(&self.jobs[entry], &self.work[entry]),
        };
        self.end([(
            entry,
            note.map_or_else(|error| perform::failed(&error), |it| Status::Done.because(it)),
        )])?;
        Ok(Pushed::Done)
    }

    fn turn_away(
        &mut self,
        entry: usize,
        base: &MergeResult,
        fate: Fate<MergeResult>,
    ) -> Result<()> {
        let outcome = self.tell(entry, base, fate)?;
        self.end([(entry, outcome)])
    }
}
