//! Which checks a merge result needs, running them, and what is known of their results.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, anyhow};
use gix_hash::ObjectId;
use reconcilers::landing_rules::guards::files_run_by;
use reconcilers::manifest::Argv;
use reconcilers::names::{Branch, CommitId, GateName, sha256_hex};
use reconcilers::plan::change::Land;
use serde_json::json;

use super::worktree::{self, Failure, Ready, Step, Worktree};
use super::{MergeResult, Tools};
use crate::adapters::git::landing::Tip;
use crate::adapters::git::objects::Objects;
use crate::engine::apply::job::Job;
use crate::sys::{crash_point, parallel};

/// What a failure is remembered by: the tree, and the commit too if that has a say in what is checked.
pub type Subject = (ObjectId, Option<CommitId>);

struct Check {
    gate: GateName,
    command: Argv,
    /// Stands for the command, the setup, and the workspace if the command names it.
    key: String,
    /// Whether it is the task's own, and none of the project's.
    is_of_task: bool,
}

/// The checks of one run of the queue, and their results.
pub struct Checks<'a> {
    /// They run once for a whole batch.
    shared: Vec<Check>,
    /// They run for each entry, on the merge result that first holds its work.
    own: Vec<Vec<Check>>,
    /// Those of the entries' checks that make sense for the base too.
    of_base: Vec<Check>,
    entries: Vec<(&'a Job<'a>, Land)>,
    passes: HashMap<String, HashSet<ObjectId>>,
    /// The trees that this run has checked.
    checked: HashSet<ObjectId>,
    /// The last failure of each in this run. One that is green now is flaky.
    pub failures: HashMap<Subject, Failure>,
    /// Those whose last failure was with caches.
    failed_with_caches: HashSet<Subject>,
}

/// The checks that are due on one commit.
struct Due<'a> {
    tip: &'a Tip,
    entry: Option<usize>,
    /// Whether the commit holds no other entry's work.
    is_alone: bool,
    /// Whether it is a result with its pinned files put back.
    is_pinned: bool,
    own: Vec<&'a Check>,
    shared: Vec<&'a Check>,
}

/// What running the checks of one merge result gave.
#[derive(Default)]
struct Results {
    passed: Vec<(String, ObjectId)>,
    failure: Option<Failure>,
    had_caches: bool,
}

impl<'a> Checks<'a> {
    pub fn load(entries: Vec<(&'a Job<'a>, Land)>) -> Result<Self> {
        let (job, first) = &entries[0];
        let has_any = entries.iter().any(|(_, land)| land.all_checks().next().is_some());
        let setup = if has_any { worktree::setup_digest(job)? } else { String::new() };
        let checks = |land: &Land, branch: Option<&Branch>, is_wanted: &dyn Fn(&Check) -> bool| {
            let all = land.all_checks().map(|(gate, command)| Check {
                gate: gate.clone(),
                command: command.clone(),
                key: sha256_hex(json!([command, setup, branch]).to_string()),
                is_of_task: land.own_checks.contains_key(gate),
            });
            Vec::from_iter(all.filter(is_wanted))
        };
        let is_own = |it: &Check| it.is_of_task || it.command.names_workspace();
        let own =
            Vec::from_iter(entries.iter().map(|(_, it)| checks(it, Some(&it.branch), &is_own)));
        let shared = checks(first, None, &|it| !is_own(it));
        let of_base =
            checks(first, None, &|it| is_own(it) && !it.is_of_task && !it.command.names_branch());
        let mut passes = HashMap::new();
        for check in own.iter().flatten().chain(&shared).chain(&of_base) {
            let trees = job.site.state.passed_trees(&check.key)?;
            passes
                .insert(check.key.clone(), trees.iter().filter_map(|it| it.parse().ok()).collect());
        }
        let (checked, failures, failed_with_caches) = Default::default();
        Ok(Self { shared, own, of_base, entries, passes, checked, failures, failed_with_caches })
    }

    pub fn subject(&self, result: &MergeResult) -> Subject {
        (
            result.tip.tree,
            (self.has_own() || result.pinned.is_some()).then(|| result.tip.commit.clone()),
        )
    }

    fn has_own(&self) -> bool {
        self.own.iter().any(|checks| !checks.is_empty())
    }

    /// What has still to pass for `result` to be green, from the base upwards.
    fn due<'s>(&'s self, result: &'s MergeResult) -> Vec<Due<'s>> {
        let unpassed = |checks: &'s [Check], tip: &Tip| {
            Vec::from_iter(checks.iter().filter(|it| !self.passes[&it.key].contains(&tip.tree)))
        };
        let below = result.below().filter(|it| it.entry.is_some());
        let below = below.take(if self.has_own() { usize::MAX } else { 0 });
        let mut all = Vec::new();
        for (depth, step) in [result].into_iter().chain(below).enumerate() {
            let own = step.entry.map_or(&self.of_base, |entry| &self.own[entry]);
            let shared = if depth == 0 { &self.shared[..] } else { &[] };
            let own = unpassed(own, &step.tip);
            let shared = unpassed(shared, &step.tip);
            if !own.is_empty() || !shared.is_empty() {
                all.push(Due {
                    tip: &step.tip,
                    entry: step.entry,
                    is_alone: step.is_alone(),
                    is_pinned: false,
                    own,
                    shared,
                });
            }
        }
        all.reverse();
        if let Some(tip) = &result.pinned {
            // A task's own check needs the task's files, unless it runs one that is put back.
            let is_put_back = |file: &String| result.pins.iter().any(|(pin, _)| pin.path == *file);
            let is_affected =
                |it: &&Check| !it.is_of_task || files_run_by(&it.command).iter().any(is_put_back);
            let mut shared = unpassed(&self.shared, tip);
            for step in [result].into_iter().chain(result.below()) {
                let adds_pins =
                    step.onto.as_ref().is_some_and(|it| it.pins.len() < step.pins.len());
                let Some(entry) = step.entry.filter(|_| adds_pins) else { continue };
                let own =
                    Vec::from_iter(unpassed(&self.own[entry], tip).into_iter().filter(is_affected));
                if !own.is_empty() || !shared.is_empty() {
                    let shared = std::mem::take(&mut shared);
                    let is_alone = result.is_alone();
                    all.push(Due {
                        tip,
                        entry: Some(entry),
                        is_alone,
                        is_pinned: true,
                        own,
                        shared,
                    });
                }
            }
        }
        all
    }

    pub fn is_green(&self, result: &MergeResult) -> bool {
        self.due(result).is_empty()
    }

    pub fn failed_with_caches(&self, result: &MergeResult) -> bool {
        self.failed_with_caches.contains(&self.subject(result))
    }

    /// Makes the base due again if it passed only in an earlier run, and says whether it did.
    pub fn forget_earlier_pass(&mut self, base: &MergeResult) -> bool {
        let tree = base.tip.tree;
        let mut was_known = false;
        for check in
            self.shared.iter().chain(&self.of_base).filter(|_| !self.checked.contains(&tree))
        {
            was_known |= self.passes.get_mut(&check.key).is_some_and(|trees| trees.remove(&tree));
        }
        was_known
    }

    /// Checks all of `results` at once, each in a worktree of its own. One that has failed before
    /// gets no caches.
    pub fn run(&mut self, tools: &Tools, results: &[MergeResult]) -> Result<()> {
        let mut work = Vec::new();
        for (number, result) in results.iter().enumerate() {
            let job = self.entries[result.entry.unwrap_or(0)].0;
            let is_cold = self.failures.contains_key(&self.subject(result));
            work.push((
                Worktree::claim(job, number, &result.tip.commit)?,
                self.due(result),
                is_cold,
            ));
        }
        let objects = tools.sandbox.objects;
        let runs = parallel::map_all(&work, |(worktree, due, is_cold)| {
            self.run_in(objects, worktree, due, *is_cold)
        });
        drop(work);
        for (result, run) in results.iter().zip(runs) {
            let Results { passed, failure, had_caches } = run?;
            let subject = self.subject(result);
            self.checked.insert(result.tip.tree);
            for (key, tree) in passed {
                self.passes.entry(key).or_default().insert(tree);
            }
            self.failed_with_caches.remove(&subject);
            if let Some(failure) = failure {
                self.failed_with_caches.extend(had_caches.then(|| subject.clone()));
                self.failures.insert(subject, failure);
            }
        }
        Ok(())
    }

    /// Runs each task's own checks on the source alone, and records those that pass there.
    pub fn note_what_proves_nothing(
        &self,
        tools: &Tools,
        base: &MergeResult,
        results: &[(usize, MergeResult)],
    ) -> Result<()> {
        for (entry, _) in results {
            let (job, land) = &self.entries[*entry];
            let own = Vec::from_iter(self.own[*entry].iter().filter(|it| it.is_of_task));
            // A follow-up starts from a source that has the task's work.
            if own.is_empty() || land.since.is_some() {
                continue;
            }
            let name = Some(&land.branch);
            let worktree = Worktree::claim(job, 0, &base.tip.commit)?;
            let visit =
                worktree.with(tools.sandbox.objects, land, &base.tip, name, false, |ready| {
                    let mut passed = Vec::new();
                    for check in own {
                        if run_one(ready, check, name, land, &base.tip)?.is_none() {
                            passed.push(check.gate.clone());
                        }
                    }
                    Ok(passed)
                })?;
            let passed = visit.outcome.unwrap_or_default();
            for gate in &passed {
                job.notice(&format!(
                    "its check `{gate}` passes on the source alone, so it proved nothing"
                ));
            }
            job.site
                .state
                .update(&land.branch, &land.path, |it| it.review.proved_nothing = passed)?;
        }
        Ok(())
    }

    /// Stops at the first failure.
    fn run_in(
        &self,
        objects: &Objects,
        worktree: &Worktree,
        all: &[Due],
        is_cold: bool,
    ) -> Result<Results> {
        let mut results = Results::default();
        for due in all {
            let (job, land) = &self.entries[due.entry.unwrap_or(0)];
            let own_name = due.entry.map(|_| &land.branch);
            let shared_name = own_name.filter(|_| due.is_alone);
            let checks = due.shared.iter().map(|it| (it, shared_name));
            let checks = checks.chain(due.own.iter().map(|it| (it, own_name)));
            let visit = worktree.with(objects, land, due.tip, shared_name, is_cold, |ready| {
                for (check, name) in checks {
                    if let Some(failure) = run_one(ready, check, name, land, due.tip)? {
                        return Ok(Some(failure));
                    }
                    job.site.state.note_pass(&check.key, &due.tip.tree.to_string())?;
                    results.passed.push((check.key.clone(), due.tip.tree));
                }
                Ok(None)
            })?;
            results.had_caches = visit.had_caches;
            results.failure = visit.outcome.unwrap_or_else(Some);
            if let Some(failure) = &mut results.failure {
                failure.is_with_pins = due.is_pinned;
                break;
            }
        }
        Ok(results)
    }
}

fn run_one(
    ready: &Ready,
    check: &Check,
    name: Option<&Branch>,
    land: &Land,
    tip: &Tip,
) -> Result<Option<Failure>> {
    let identity = &ready.identity;
    let command = identity.expand(&check.command, &tip.commit).map_err(|cause| anyhow!(cause))?;
    let process = worktree::naming(identity.on_commit(&command, &tip.commit), name);
    let failed = ready.check(&check.gate, process, land)?;
    crash_point("queue:checked");
    Ok(failed.map(|ran| Failure::at(Step::Check(check.gate.clone()), ran)))
}
