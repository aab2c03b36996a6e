//! Answers the planner's questions, all kinds at once.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread::{self, Scope};

use anyhow::{Context, Result};
use reconcilers::facts::{
    App, ChangeQuestion, Costly, Fact, Mailboxes, NetChange, Questions, Repository, Unknown,
};
use reconcilers::manifest::anti_hall::Values;
use reconcilers::names::WorkspaceId;

use super::agents;
use crate::adapters::anti_hall::mail::waiting;
use crate::adapters::anti_hall::presence::activity;
use crate::adapters::anti_hall::registry::{health, titles};
use crate::adapters::anti_hall::retention::{archive, restore, survey};
use crate::adapters::devswarm::Hivecontrol;
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::hosts::{self, settings};
use crate::adapters::site::Site;
use crate::adapters::state::State;
use crate::adapters::{env_file, git, include, scheduler, settings_file};
use crate::sys::error::fact;
use crate::sys::files::{if_found, reading};
use crate::sys::occupants::{Occupants, last_typed_in};
use crate::sys::{parallel, programs};

/// Answers every open question in `costly`.
pub fn look_up(site: &Site, repository: &Repository, app: Option<&App>, costly: &mut Costly) {
    let common_dir = &site.project.common_dir;
    let primary = repository.primary.as_path();
    let scan = LazyLock::new(|| fact(Occupants::scan()));
    let occupants = || scan.as_ref().map_err(|Unknown(cause)| anyhow::anyhow!("{cause}"));
    let control = || {
        let app = app.context("there is no app")?;
        Hivecontrol::new(&site.home, app, app.primary.as_ref(), primary)
    };
    thread::scope(|scope| {
        costly.closed.answer(|all| for_all(all.len(), site.state.both_records(all)));
        costly.trash.answer(|_| vec![fact(site.state.trash())]);
        each(scope, &mut costly.later_tasks, |(landed, tip, files)| {
            git::trailers::landed_between(common_dir, landed, tip, files)
        });
        together(scope, &mut costly.landed_files, |all| {
            let known = |files: Option<_>| fact(files.context("its commit is gone"));
            let found = git::landed::files(common_dir, all);
            all_or_each(all.len(), found.map(|it| it.into_iter().map(known).collect()))
        });
        each(scope, &mut costly.claims, |()| claims_of_others(site));
        each(scope, &mut costly.listing, |()| control()?.list());
        each(scope, &mut costly.abilities, |()| control()?.abilities());
        costly.configs.answer(|files| {
            files
                .iter()
                .map(|file| fact(settings_file::read_to_edit(&site.config_file(*file, primary))))
                .collect()
        });
        together(scope, &mut costly.merges, |questions| {
            git::merge::judge(common_dir, questions, site.known_verdicts())
        });
        together(scope, &mut costly.commit_times, |commits| {
            for_all(commits.len(), git::history::commit_times(common_dir, commits))
        });
        together(scope, &mut costly.activity, |workspaces| {
            let borrowed: Vec<_> =
                workspaces.iter().map(|(path, ids, _)| (path.as_path(), ids.as_slice())).collect();
            let widest = workspaces.iter().map(|it| it.2).fold(Mailboxes::Own, Ord::max);
            for_all(workspaces.len(), activity::activity(&site.store, &borrowed, widest))
        });
        each(scope, &mut costly.uncommitted, |worktree| super::uncommitted(site, worktree));
        each(scope, &mut costly.contents, |(worktree, disposable)| {
            let others = repository.children.iter().map(|other| other.path.as_path());
            git::contents::inspect(common_dir, worktree, disposable, others, occupants()?)
        });
        together(scope, &mut costly.ancestry, |pairs| {
            for_all(pairs.len(), git::history::are_ancestors(common_dir, pairs))
        });
        each(scope, &mut costly.hosts, |(host, known)| settings::observe(site, *host, known));
        each(scope, &mut costly.includes, |entry| include::find(primary, entry));
        each(scope, &mut costly.lacking, |(worktree, files)| {
            include::lacking(primary, worktree, files)
        });
        each(scope, &mut costly.schedulers, |which| scheduler::observe(site, *which));
        each(scope, &mut costly.is_older, |program| programs::is_older(program));
        costly.surroundings.answer(|_| vec![fact(scheduler::surroundings::observe(site, primary))]);
        costly.programs.answer(|wanted| {
            let find =
                |(name, path): &(String, Option<String>)| programs::find(name, path.as_deref());
            wanted.iter().map(find).map(Ok).collect()
        });
        together(scope, &mut costly.agents, |all| {
            let observer = agents::Observer::new(site);
            all.iter().map(|question| fact(observer.agent(question))).collect()
        });
        each(scope, &mut costly.strangers, |(command, worktree, ids)| {
            agents::strangers(site, command, worktree, ids)
        });
        costly.provider_refusals.answer(|_| vec![fact(site.state.provider_refusals())]);
        costly.recent_tokens.answer(|_| vec![fact(site.state.recent_tokens())]);
        together(scope, &mut costly.head_trees, |commits| {
            for_all(commits.len(), git::history::trees(common_dir, commits))
        });
        together(scope, &mut costly.inboxes, |all| {
            for_all(all.len(), waiting::inboxes(&site.store, all, |id| site.state.last_reply(id)))
        });
        each(scope, &mut costly.trust, |(command, launch)| {
            hosts::driver(command).trust(site, primary, *launch)
        });
        each(scope, &mut costly.in_use, |path| Ok(occupants()?.within(path).next().is_some()));
        together(scope, &mut costly.histories, |all| {
            let objects = site.objects(&all[0].source);
            all_or_each(all.len(), objects.and_then(|it| git::change::histories(&it, all)))
        });
        together(scope, &mut costly.changes, |all| {
            all_or_each(all.len(), changes(site, primary, all))
        });
        together(scope, &mut costly.conflicts, |pairs| {
            let objects = site.objects(&pairs[0].0);
            all_or_each(
                pairs.len(),
                objects.and_then(|it| git::change::conflicts(&it, primary, pairs)),
            )
        });
        each(scope, &mut costly.commits, |name| git::history::commit_named(common_dir, name));
        each(scope, &mut costly.trailers, |tip| git::trailers::read(common_dir, tip));
        costly
            .running
            .answer(|jobs| jobs.iter().map(|job| fact(site.state.is_running(job))).collect());
        each(scope, &mut costly.former_names, |branch| {
            git::history::former_names(common_dir, branch)
        });
        costly
            .keys
            .answer(|paths| paths.iter().map(|it| Ok(git::admin::workspace_key(it))).collect());
        each(scope, &mut costly.sweep_expected_since, |()| site.state.sweep_expected_since());
        each(scope, &mut costly.prunable, |question| survey::prunable(&site.store, question));
        each(scope, &mut costly.restorable, |extract| restore::restorable(&site.store, extract));
        costly.health.answer(|rolls| {
            let forgotten = LazyLock::new(|| site.state.forgotten_ids());
            // If that cannot be read, no mail is taken for an orphan's.
            let is_forgotten = |id: &WorkspaceId| {
                forgotten.as_ref().ok().is_none_or(|all| all.contains(id.as_str()))
            };
            rolls.iter().map(|it| fact(health::health(&site.store, it, &is_forgotten))).collect()
        });
        costly.archived_months.answer(|_| vec![fact(archive::archived_months(&site.store))]);
        costly
            .titles
            .answer(|ids| ids.iter().map(|id| fact(titles::title(&site.store, id))).collect());
        costly.occupied.answer(|paths| paths.iter().map(|path| fact(is_occupied(path))).collect());
        costly.focus.answer(|paths| for_all(paths.len(), last_typed_in(paths)));
    });
}

/// Answers one kind of question in a batch, on a thread of its own.
fn together<'scope, Q: Ord + Send, A: Send>(
    scope: &'scope Scope<'scope, '_>,
    questions: &'scope mut Questions<Q, A>,
    look_up: impl FnOnce(&[Q]) -> Vec<Fact<A>> + Send + 'scope,
) {
    if questions.has_open() {
        scope.spawn(|| questions.answer(look_up));
    }
}

/// Answers one kind of question one by one, in parallel.
fn each<'scope, Q: Ord + Send + Sync, A: Send>(
    scope: &'scope Scope<'scope, '_>,
    questions: &'scope mut Questions<Q, A>,
    look_up: impl Fn(&Q) -> Result<A> + Send + Sync + 'scope,
) {
    // Most answers come from another process. One more thread keeps the cores busy between those.
    together(scope, questions, move |all| {
        parallel::map_on(parallel::cores() + 1, all, |question| fact(look_up(question)))
    });
}

fn for_all<A: Clone>(count: usize, answers: Result<Vec<A>>) -> Vec<Fact<A>> {
    all_or_each(count, answers.map(|all| all.into_iter().map(Ok).collect()))
}

/// An error leaves every answer unknown.
fn all_or_each<A: Clone>(count: usize, answers: Result<Vec<Fact<A>>>) -> Vec<Fact<A>> {
    fact(answers).unwrap_or_else(|unknown| vec![Err(unknown); count])
}

fn changes(site: &Site, primary: &Path, all: &[ChangeQuestion]) -> Result<Vec<Fact<NetChange>>> {
    // Reading it makes its credentials known. A landing reports a file that cannot be read.
    let _ = env_file::read(&site.home, primary, all[0].env_file.as_deref());
    let objects = site.objects(&all[0].source)?;
    let merged =
        git::change::changes(&Sandbox::for_trials(&objects, primary), &Vec::from_iter(all));
    Ok(merged.into_iter().map(|it| it.map(|it| it.change)).collect())
}

fn claims_of_others(site: &Site) -> Result<Vec<(PathBuf, Values)>> {
    let others = State::all(&site.home)?.into_iter().filter(|(key, _)| *key != site.project.key);
    let claims = |(_, state): (_, State)| {
        Ok((state.folder().to_owned(), state.policy()?.unwrap_or_default().anti_hall))
    };
    others.map(claims).collect()
}

fn is_occupied(path: &Path) -> Result<bool> {
    match if_found(path.symlink_metadata()).with_context(reading(path))? {
        Some(found) if found.is_dir() => {
            Ok(fs::read_dir(path).with_context(reading(path))?.next().is_some())
        }
        found => Ok(found.is_some()),
    }
}
