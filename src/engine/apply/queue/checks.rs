//! Which checks a merge result needs, running them, and what is known of their results.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, anyhow};
use gix_hash::ObjectId;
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

/// What a failure is remembered by: the tree, and the commit too if entries have checks of their own.
pub type Subject = (ObjectId, Option<CommitId>);

struct Check {
    gate: GateName,
    command: Argv,
    /// Stands for the command, the setup, and the workspace if the command names it.
    key: String,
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
        let has_any = entries.iter().any(|(_, land)| !land.checks.is_empty());
        let setup = if has_any { worktree::setup_digest(job)? } else { String::new() };
        let checks = |land: &Land, branch: Option<&Branch>, is_wanted: &dyn Fn(&Argv) -> bool| {
            let wanted = land.checks.iter().filter(|(_, command)| is_wanted(command));
            Vec::from_iter(wanted.map(|(gate, command)| Check {
                gate: gate.clone(),
                command: command.clone(),
                key: sha256_hex(json!([command, setup, branch]).to_string()),
            }))
        };
        let own =
            entries.iter().map(|(_, it)| checks(it, Some(&it.branch), &Argv::names_workspace));
        let own = Vec::from_iter(own);
        let shared = checks(first, None, &|it| !it.names_workspace());
        let of_base = checks(first, None, &|it| it.names_workspace() && !it.names_branch());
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
        (result.tip.tree, self.has_own().then(|| result.tip.commit.clone()))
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
            let (own, shared) = (unpassed(own, &step.tip), unpassed(shared, &step.tip));
            if !own.is_empty() || !shared.is_empty() {
                all.push(Due {
                    tip: &step.tip,
                    entry: step.entry,
                    is_alone: step.is_alone(),
                    own,
                    shared,
                });
            }
        }
        all.reverse();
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
            if results.failure.is_some() {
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
    Ok(failed.map(|ran| Failure { step: Step::Check(check.gate.clone()), ran }))
}
