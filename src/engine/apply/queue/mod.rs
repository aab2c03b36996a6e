//! Runs an apply's `land` actions together. [`reconcilers::resources::queue::run`] decides each step.

mod checks;
mod command;
mod entry;
mod feedback;
mod hooks;
mod pull_request;
mod push;
pub(super) mod worktree;

use std::collections::{HashMap, HashSet};
use std::iter::successors;
use std::path::Path;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use gix_hash::ObjectId;
use indexmap::IndexMap;
use reconcilers::facts::{ChangeQuestion, LongJob, NetChange};
use reconcilers::landing_rules::guards::Pin;
use reconcilers::manifest::LandWith;
use reconcilers::names::{Branch, CommitId};
use reconcilers::plan::action::Action;
use reconcilers::plan::address::Address;
use reconcilers::plan::change::{Change, Land};
use reconcilers::resources::queue::run::{self, Fate, Landings, Pushed, Rules};

use super::executor::Executor;
use super::job::Job;
use super::perform;
use super::resources::workspace::commands;
use crate::adapters::git::hook::Hooks;
use crate::adapters::git::landing::{self, OwnCommit, Tip};
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::git::{self};
use crate::adapters::state::{Outcome, Status};
use crate::sys::error::with_hint;
use crate::sys::interrupt::interrupted;
use crate::sys::{crash_point, name_steps_after, parallel, remove};
use checks::{Checks, Subject};
use entry::{Entry, Placed, Unfit};

/// The base, or what merging an entry gave.
#[derive(Clone)]
struct MergeResult {
    tip: Tip,
    /// The last entry in it.
    entry: Option<usize>,
    /// What that entry was merged onto.
    onto: Option<Rc<MergeResult>>,
    /// The pinned files that its entries change, each with the tree that its entry went onto.
    pins: Rc<Vec<(Pin, ObjectId)>>,
    /// The same result with those files put back, if there are any.
    pinned: Option<Tip>,
}

impl MergeResult {
    /// The results that it is built on, down to the base.
    fn below(&self) -> impl Iterator<Item = &Self> {
        successors(self.onto.as_deref(), |result| result.onto.as_deref())
    }

    /// Whether it is one entry on top of the base.
    fn is_alone(&self) -> bool {
        self.onto.as_ref().is_some_and(|onto| onto.entry.is_none())
    }
}

/// What it takes to make commits in the repository.
struct Tools<'a> {
    primary: &'a Path,
    sandbox: &'a Sandbox<'a>,
    hooks: Hooks,
    signs: bool,
}

impl Tools<'_> {
    fn commit(
        &self,
        tree: ObjectId,
        parents: &[&CommitId],
        message: &str,
        author: Option<&OwnCommit>,
    ) -> Result<Tip> {
        landing::commit(git::write(self.primary), tree, parents, message, author, self.signs)
    }
}

/// Actions that land on one source with one set of checks.
struct Queue<'a> {
    tools: Tools<'a>,
    entries: Vec<Entry<'a>>,
    outcomes: &'a mut [Option<Outcome>],
    checks: Checks<'a>,
    /// The commits of the source that the entries' plans hold for: the one that they were made on,
    /// and those that this run has pushed since.
    planned_on: HashSet<CommitId>,
    base: Option<CommitId>,
    /// The base as it was when it was last found to fail.
    failing: Option<CommitId>,
    merges: HashMap<(CommitId, usize), Result<Placed, Unfit>>,
    landed: HashSet<Branch>,
    pusher: push::Pusher,
}

/// One outcome for each of `actions`, which are in the queue's order.
pub fn run(executor: &Executor, actions: &[&Action]) -> Vec<Outcome> {
    name_steps_after("Land");
    let Some(first) = actions.first() else { return Vec::new() };
    let claimed = loop {
        match perform::claim(executor, first, &LongJob::Queue) {
            Err(busy)
                if busy.status == Status::Skipped
                    && land_of(first).is_requested
                    && !interrupted() =>
            {
                thread::sleep(Duration::from_millis(50))
            }
            claimed => break claimed,
        }
    };
    let (_alone, keepers) = match claimed {
        Ok(claimed) => claimed,
        Err(outcome) => return vec![outcome; actions.len()],
    };
    // A command or a forge takes one workspace at a time.
    let mut groups = IndexMap::<_, Vec<Job>>::new();
    for (index, action) in actions.iter().enumerate() {
        let land = land_of(action);
        let job = Job {
            executor,
            site: executor.site,
            action,
            keepers: keepers.clone(),
            hold: Default::default(),
        };
        let alone = Entry::pushed_as(land).is_none().then_some(index);
        groups.entry((&land.source, alone)).or_default().push(job);
    }
    let mut outcomes = HashMap::new();
    for jobs in groups.values() {
        let mut ended = vec![None; jobs.len()];
        let unreached = match run_group(jobs, &mut ended) {
            Ok(()) => Status::Skipped.because("it was not reached"),
            Err(error) => perform::failed(&error),
        };
        let ended = ended.into_iter().map(|it| it.unwrap_or_else(|| unreached.clone()));
        outcomes.extend(jobs.iter().map(|job| job.action.id()).zip(ended));
    }
    actions.iter().filter_map(|action| outcomes.remove(&action.id())).collect()
}

/// An error ends the run early, and is the fault of none of the entries.
fn run_group(jobs: &[Job], outcomes: &mut [Option<Outcome>]) -> Result<()> {
    let job = &jobs[0];
    let executor = job.executor;
    let land = land_of(job.action);
    let common_dir = &job.site.project.common_dir;
    let (fetched, (hooks, signs)) = parallel::join(
        || land.remote.iter().try_for_each(|_| executor.fetch_once()),
        || (Hooks::find(common_dir, executor.primary), landing::is_set_to_sign(executor.primary)),
    );
    fetched?;
    job.site.state.begin_steps(executor.apply, jobs.iter().map(|job| job.action))?;
    crash_point("apply:journalled");
    remove::tree(&worktree::logs_folder(job))?;
    // This makes its credentials known, so that a change with one of them is found.
    commands::variables(job)?;

    let objects = job.site.objects(&land.head)?;
    let sandbox = Sandbox::for_landing(&objects, executor.primary);
    let tools =
        Tools { primary: executor.primary, sandbox: &sandbox, hooks: hooks?, signs: signs? };
    let planned = Vec::from_iter(jobs.iter().map(|job| (job, land_of(job.action).clone())));
    let failing = job.site.state.failing_bases()?.remove(&land.source);
    let mut queue = Queue {
        checks: Checks::load(planned.clone())?,
        entries: Entry::all(&tools, planned)?,
        tools,
        outcomes,
        planned_on: [land.candidate.question.source.clone()].into(),
        base: None,
        failing: failing.filter(|it| it.checks == land.checks).map(|it| it.commit),
        merges: HashMap::new(),
        landed: HashSet::new(),
        pusher: push::Pusher::default(),
    };
    let gates = &executor.planner.desired.policy.gates;
    let rules = Rules { retries: gates.retries.unwrap_or(1), jobs: gates.jobs(), in_batches: true };
    let ran = run::run(&mut queue, (0..jobs.len()).collect(), rules);
    crash_point("apply:performed");
    ran
}

fn land_of(action: &Action) -> &Land {
    let Change::Land(land) = &action.change else { unreachable!("the queue gets only `land`") };
    land
}

impl Queue<'_> {
    fn end(&mut self, ended: Vec<(usize, Outcome)>) -> Result<()> {
        let executor = self.entries[0].job.executor;
        for (entry, outcome) in &ended {
            self.outcomes[*entry] = Some(outcome.clone());
            executor.progress.ended(self.entries[*entry].job.action);
        }
        executor.facts.forget();
        let ended = ended.iter().map(|(entry, it)| (self.entries[*entry].job.action, it));
        executor.site.state.end_steps(executor.apply, ended)
    }

    /// Plans `entries` again. Each takes its new plan, and one that is no longer planned ends.
    fn plan_again(&mut self, entries: &[usize]) -> Result<()> {
        let open =
            Vec::from_iter(entries.iter().copied().filter(|it| self.outcomes[*it].is_none()));
        let Some(first) = open.first().map(|it| &self.entries[*it]) else { return Ok(()) };
        let focus = if open.len() == 1 && first.land.waits_for.is_empty() {
            first.job.action.address.clone()
        } else {
            Address::Base(first.land.source.clone())
        };
        let plan = first.job.executor.plan_afresh(&focus)?;
        let mut ended = Vec::new();
        let mut places = Vec::new();
        let mut changed = Vec::new();
        for place in open {
            let entry = &mut self.entries[place];
            let fresh = match perform::judge(entry.job, &plan) {
                Ok(fresh) => land_of(fresh).clone(),
                Err(outcome) => {
                    ended.push((place, outcome));
                    continue;
                }
            };
            let used = &entry.land.candidate.question;
            let now =
                ChangeQuestion { source: used.source.clone(), ..fresh.candidate.question.clone() };
            let is_same = now == *used && fresh.objections == entry.land.objections;
            if is_same && self.planned_on.contains(&fresh.candidate.question.source) {
                entry.land = fresh;
            } else {
                places.push(place);
                changed.push((entry.job, fresh));
            }
        }
        self.merges.retain(|(_, entry), _| !places.contains(entry));
        for (place, entry) in places.into_iter().zip(Entry::all(&self.tools, changed)?) {
            self.entries[place] = entry;
        }
        if ended.is_empty() { Ok(()) } else { self.end(ended) }
    }

    /// The workspace that must land before `entry` can go onto `onto`.
    fn awaited(&self, entry: usize, onto: &MergeResult) -> Option<&Branch> {
        let land = &self.entries[entry].land;
        let is_below = |branch: &Branch| {
            let mut below = [onto].into_iter().chain(onto.below()).filter_map(|it| it.entry);
            below.any(|other| self.entries[other].land.branch == *branch)
        };
        let is_missing = |branch| !self.landed.contains(branch) && !is_below(branch);
        land.waits_for.iter().filter(|_| land.objections.is_empty()).find(|it| is_missing(*it))
    }

    fn placed(&mut self, onto: &Tip, entry: usize) -> Result<&Result<Placed, Unfit>> {
        let key = (onto.commit.clone(), entry);
        if !self.merges.contains_key(&key) {
            let placed = match self.entries[entry].place_on(&self.tools, onto) {
                Err(error) if interrupted() => return Err(error),
                placed => placed.unwrap_or_else(|error| Err(Unfit::Error(with_hint(&error)))),
            };
            self.merges.insert(key.clone(), placed);
        }
        Ok(&self.merges[&key])
    }

    /// The change of the last entry in `result`, unless a new plan has made it void.
    fn change_of(&self, result: &MergeResult) -> Option<&NetChange> {
        let key = (result.onto.as_ref()?.tip.commit.clone(), result.entry?);
        self.merges.get(&key)?.as_ref().ok().map(|placed| &placed.change)
    }

    /// Whether each result is still what the latest plan would land.
    fn are_current(&mut self, results: &[(usize, MergeResult)]) -> bool {
        let is_void = |(entry, result): &&(usize, MergeResult)| {
            let entry = &self.entries[*entry];
            // An approval that has been taken back no longer spares it the pinned files.
            let checked = HashSet::<_>::from_iter(result.pins.iter().map(|(pin, _)| pin));
            let is_unchecked = |pin: &Pin| !checked.contains(pin);
            self.change_of(result).is_none_or(|change| {
                entry.judge(change).is_some()
                    || entry.land.candidate.pins(change).iter().any(is_unchecked)
            })
        };
        let void = Vec::from_iter(results.iter().filter(is_void).map(|(entry, _)| *entry));
        self.merges.retain(|(_, entry), _| !void.contains(entry));
        void.is_empty()
    }
}

fn source_tip(Entry { job, land, .. }: &Entry) -> Result<CommitId> {
    let refs = job.site.project.refs()?;
    let pushed = land.remote.as_ref().map(|remote| refs.commit(&land.source.remote_ref(remote)));
    let tip = pushed.transpose()?.flatten().or(refs.commit(&land.source.local_ref())?);
    tip.with_context(|| format!("its source `{}` is gone", land.source))
}

/// Fetches, and says whether the source is no longer at `base`.
fn has_moved(entry: &Entry, base: &CommitId) -> Result<bool> {
    if entry.land.remote.is_some() {
        entry.job.executor.fetch()?;
    }
    Ok(source_tip(entry)? != *base)
}

impl Landings for Queue<'_> {
    type Commit = MergeResult;
    type Tree = Subject;
    type Error = anyhow::Error;

    fn tree(&self, result: &MergeResult) -> Subject {
        self.checks.subject(result)
    }

    fn base(&mut self) -> Result<MergeResult> {
        let commit = source_tip(&self.entries[0])?;
        // What the work is depends on the source's history, which others may even have rewritten.
        if !self.planned_on.contains(&commit) {
            self.planned_on.clear();
            self.plan_again(&Vec::from_iter(0..self.entries.len()))?;
            self.planned_on.insert(commit.clone());
        }
        let tip = Tip::read(self.tools.sandbox.objects, self.base.insert(commit))?;
        Ok(MergeResult { tip, entry: None, onto: None, pins: Rc::default(), pinned: None })
    }

    fn merge(&mut self, onto: &MergeResult, entry: usize) -> Result<Option<MergeResult>> {
        if self.outcomes[entry].is_some() || self.awaited(entry, onto).is_some() {
            return Ok(None);
        }
        let Ok(placed) = self.placed(&onto.tip, entry)?.clone() else { return Ok(None) };
        let land = &self.entries[entry].land;
        let own = land.candidate.pins(&placed.change).into_iter().map(|pin| (pin, onto.tip.tree));
        let mut pins = onto.pins.clone();
        own.for_each(|pin| Rc::make_mut(&mut pins).push(pin));
        let mut pinned = None;
        if !pins.is_empty() {
            let tree = git::change::with_pins(self.tools.sandbox, placed.tip.tree, &pins)?;
            pinned = Some(Tip::trial(self.tools.sandbox, tree, &[&placed.tip.commit])?);
        }
        let onto = Some(Rc::new(onto.clone()));
        Ok(Some(MergeResult { tip: placed.tip, entry: Some(entry), onto, pins, pinned }))
    }

    fn is_green(&self, result: &MergeResult) -> bool {
        self.checks.is_green(result)
    }

    fn forget_earlier_pass(&mut self, result: &MergeResult) -> bool {
        self.checks.forget_earlier_pass(result)
    }

    fn failed_before(&self, result: &MergeResult) -> bool {
        let is_held = |entry: usize| result.is_alone() && self.entries[entry].land.is_held;
        self.failing.is_some() && self.failing == self.base && result.entry.is_none_or(is_held)
    }

    fn check(&mut self, results: &[MergeResult]) -> Result<()> {
        self.checks.run(&self.tools, results)
    }

    fn ran_with_caches(&self, result: &MergeResult) -> bool {
        self.checks.failed_with_caches(result)
    }

    fn still_wanted(&mut self, entries: &[usize]) -> Result<Vec<usize>> {
        self.plan_again(entries)?;
        Ok(entries.iter().copied().filter(|entry| self.outcomes[*entry].is_none()).collect())
    }

    fn land(&mut self, base: &MergeResult, results: &[(usize, MergeResult)]) -> Result<Pushed> {
        if !self.are_current(results) {
            return Ok(Pushed::Overtaken);
        }
        self.checks.note_what_proves_nothing(&self.tools, base, results)?;
        let (place, result) = &results[0];
        let entry = &self.entries[*place];
        if Entry::pushed_as(&entry.land).is_some() {
            return self.push(base, results);
        }
        let LandWith::Command(words) = &entry.land.command else {
            return self.hand_to_forge(*place, base, result);
        };
        // Unlike a push, a command cannot be made conditional on the base. So check just before
        // that it has not moved.
        if has_moved(entry, &base.tip.commit)? {
            return Ok(Pushed::Overtaken);
        }
        let note = if entry.land.in_app {
            command::run_in_app(entry, words)
        } else {
            command::run(&self.tools, entry, words, &base.tip, &result.tip)
        };
        let outcome =
            note.map_or_else(|error| perform::failed(&error), |it| Status::Done.because(it));
        self.end(vec![(*place, outcome)]).map(|()| Pushed::Done)
    }

    fn turn_away(
        &mut self,
        entry: usize,
        base: &MergeResult,
        fate: Fate<MergeResult>,
    ) -> Result<()> {
        let told = match self.tell(entry, base, fate) {
            Err(error) if interrupted() => return Err(error),
            told => told.unwrap_or_else(|error| perform::failed(&error)),
        };
        self.end(vec![(entry, told)])
    }
}
