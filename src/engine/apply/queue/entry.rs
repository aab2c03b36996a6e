//! One workspace in the queue, and the commits that land it on a given commit.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::{Result, anyhow};
use gix_hash::ObjectId;
use reconcilers::facts::{Fact, NetChange};
use reconcilers::landing_rules::Objection;
use reconcilers::manifest::{LandMethod, LandWith};
use reconcilers::names::CommitId;
use reconcilers::plan::change::Land;
use reconcilers::resources::queue::message::{self, Authored};

use super::Tools;
use super::hooks::{self, MessageSource};
use crate::adapters::commands::Ran;
use crate::adapters::git::change::{self, Start};
use crate::adapters::git::landing::{self, OwnCommit, Tip};
use crate::adapters::git::{history, submodules};
use crate::engine::apply::Job;
use crate::sys::parallel;
use crate::sys::redact::redact;

/// The work of one workspace that is still to land.
pub struct Entry<'a> {
    pub job: &'a Job<'a>,
    /// As the latest plan has it.
    pub land: Land,
    start: Fact<Start>,
    commits: Vec<OwnCommit>,
    /// What the hooks made of each message. They see it once, however often it is merged.
    messages: RefCell<HashMap<String, Result<String, Ran>>>,
}

/// An entry on top of a commit.
#[derive(Clone)]
pub struct Placed {
    pub tip: Tip,
    pub change: NetChange,
}

/// Why an entry cannot go on top of a commit.
#[derive(Clone)]
pub enum Unfit {
    Objections(Vec<Objection>),
    /// It would be another change than the one that was approved or reviewed.
    Unapproved,
    /// A hook refuses its commit message.
    Message(Ran),
    /// The remote of the submodule at this path lacks this commit.
    Submodule(String, String),
    /// Something went wrong that is no fault of its author's.
    Error(String),
}

impl<'a> Entry<'a> {
    /// An error with one of them shows when that one is merged.
    pub fn all(tools: &Tools, planned: Vec<(&'a Job<'a>, Land)>) -> Result<Vec<Self>> {
        let questions = Vec::from_iter(planned.iter().map(|(_, land)| &land.candidate.question));
        let ids = planned.iter().flat_map(|(_, land)| &land.candidate.commits);
        let primary = tools.primary;
        let sandbox = tools.sandbox;
        let (commits, starts) = parallel::join(
            || landing::read_commits(primary, ids),
            || change::starts(sandbox, &questions),
        );
        let commits = commits?;
        let entries = planned.into_iter().zip(starts).map(|((job, land), start)| Self {
            commits: land
                .candidate
                .commits
                .iter()
                .filter_map(|id| commits.get(id).cloned())
                .collect(),
            job,
            land,
            start,
            messages: RefCell::default(),
        });
        Ok(entries.collect())
    }

    /// The way in which hiveform itself makes and pushes the commits, if it does.
    pub fn pushed_as(land: &Land) -> Option<LandMethod> {
        match land.command {
            LandWith::Method(LandMethod::PullRequest) | LandWith::Command(_) => None,
            LandWith::Method(method) => Some(method),
        }
    }

    pub fn authored(&self) -> Vec<Authored> {
        self.commits.iter().map(|commit| commit.authored.clone()).collect()
    }

    /// Merges it onto `onto`, judges the change that this makes, and commits exactly that change.
    pub fn place_on(&self, tools: &Tools, onto: &Tip) -> Result<Result<Placed, Unfit>> {
        let land = &self.land;
        if !land.objections.is_empty() {
            return Ok(Err(Unfit::Objections(land.objections.clone())));
        }
        let start = self.start.as_ref().map_err(|unknown| anyhow!(unknown.0.clone()))?;
        let merged = change::onto(tools.sandbox, &land.candidate.question, start, onto.tree)?;
        if let Some(unfit) = self.judge(&merged.change) {
            return Ok(Err(unfit));
        }
        let tree = merged.after(tools.sandbox)?;
        if let Some(unfit) = self.unpushed_submodule(tools, &merged.change, tree)? {
            return Ok(Err(unfit));
        }
        let tip = match land.command {
            LandWith::Method(method) => self.commit(tools, onto, tree, method)?,
            LandWith::Command(_) => {
                Ok(Tip::trial(tools.sandbox, tree, &[&onto.commit, &land.head])?)
            }
        };
        Ok(tip.map(|tip| Placed { tip, change: merged.change }).map_err(Unfit::Message))
    }

    /// What stands against `change`, by the latest plan.
    pub fn judge(&self, change: &NetChange) -> Option<Unfit> {
        let land = &self.land;
        let objections = [land.objections.clone(), land.candidate.objections(change)];
        match objections.into_iter().find(|it| !it.is_empty()) {
            Some(objections) => Some(Unfit::Objections(objections)),
            None => (land.needs_approval && !land.candidate.is_approved(change)
                || land.reviewed.as_ref().is_some_and(|it| !it.covers(&land.head, change))
                || !land.candidate.unapproved_files(change).is_empty())
            .then_some(Unfit::Unapproved),
        }
    }

    fn unpushed_submodule(
        &self,
        tools: &Tools,
        change: &NetChange,
        tree: ObjectId,
    ) -> Result<Option<Unfit>> {
        for file in change.files.iter().filter(|it| it.is_submodule) {
            let url = change::submodule_urls(tools.sandbox, tree)?.remove(&file.path);
            if let Some((url, commit)) = url.zip(file.content.as_ref())
                && !submodules::remote_has(
                    &self.land.path,
                    self.land.remote.as_ref(),
                    &file.path,
                    &url,
                    commit,
                )?
            {
                return Ok(Some(Unfit::Submodule(file.path.clone(), commit.clone())));
            }
        }
        Ok(None)
    }

    /// The inner error is a hook's refusal.
    fn commit(
        &self,
        tools: &Tools,
        onto: &Tip,
        tree: ObjectId,
        method: LandMethod,
    ) -> Result<Result<Tip, Ran>> {
        let land = &self.land;
        if !land.reverts.is_empty() {
            let draft = land.revert_message(&self.authored());
            return match self.message(tools, &draft, MessageSource::Commit, None, false)? {
                Ok(message) => tools.commit(tree, &[&onto.commit], &message, None).map(Ok),
                Err(refusal) => Ok(Err(refusal)),
            };
        }
        // Like `git merge`, `hiveform merge` makes no commit where it need not.
        if land.is_requested
            && land.candidate.behind == 0
            && land.candidate.question.source == onto.commit
        {
            let head = Tip::read(tools.sandbox.objects, &land.head)?;
            if head.tree == tree && self.has_only_own_history(tools, onto)? {
                return Ok(Ok(head));
            }
        }
        if method == LandMethod::Rebase
            && let Some(picks) = self.replayed(tools, onto, tree)?
        {
            let mut tip = onto.clone();
            for (index, (commit, tree)) in picks.iter().enumerate() {
                let is_last = index + 1 == picks.len();
                let message = self.message(
                    tools,
                    &commit.authored.message,
                    MessageSource::Commit,
                    Some(commit),
                    is_last,
                )?;
                let Ok(message) = message else { return Ok(message.map(|_| tip)) };
                tip = tools.commit(*tree, &[&tip.commit], &message, Some(commit))?;
            }
            return Ok(Ok(tip));
        }
        let authored = self.authored();
        let author = self.commits.first();
        let (parents, message) =
            if method == LandMethod::Merge && self.has_only_own_history(tools, onto)? {
                let message = land.merge_message(&authored);
                (
                    vec![&onto.commit, &land.head],
                    self.message(tools, &message, MessageSource::Merge, author, true)?,
                )
            } else {
                let message = land.squash_message(&authored);
                (
                    vec![&onto.commit],
                    self.message(tools, &message, MessageSource::Commit, author, true)?,
                )
            };
        match message {
            Ok(message) => tools.commit(tree, &parents, &message, author).map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// `draft` as the repository's hooks leave it. The last commit of a landing ends with
    /// hiveform's trailers.
    pub fn message(
        &self,
        tools: &Tools,
        draft: &str,
        source: MessageSource,
        author: Option<&OwnCommit>,
        is_last: bool,
    ) -> Result<Result<String, Ran>> {
        let key = format!("{is_last} {draft}");
        if let Some(known) = self.messages.borrow().get(&key) {
            return Ok(known.clone());
        }
        let finish = |text: &str| {
            if is_last { self.land.with_trailers(text) } else { message::replayed(text) }
        };
        let message = hooks::on_message(tools, self, &redact(draft), source, author, finish)?;
        self.messages.borrow_mut().insert(key, message.clone());
        Ok(message)
    }

    /// A merge commit would bring along another workspace's commits that have not landed as such.
    fn has_only_own_history(&self, tools: &Tools, onto: &Tip) -> Result<bool> {
        let pairs =
            self.land.candidate.borrowed_tips.iter().map(|tip| (tip.clone(), onto.commit.clone()));
        let pairs: Vec<(CommitId, CommitId)> = pairs.collect();
        Ok(!history::are_ancestors(&tools.sandbox.objects.common_dir, &pairs)?.contains(&false))
    }

    /// Each commit in turn, with its tree on top of the one before. None if that does not lead to
    /// `tree`, as when a merge on the branch has resolved a conflict; the work is then squashed.
    fn replayed(
        &self,
        tools: &Tools,
        onto: &Tip,
        tree: ObjectId,
    ) -> Result<Option<Vec<(&OwnCommit, ObjectId)>>> {
        let tree_of = |id| Tip::read(tools.sandbox.objects, id).map(|tip| tip.tree);
        let mut so_far = onto.tree;
        let mut picks = Vec::new();
        for commit in &self.commits {
            let Some(parent) = &commit.parent else { return Ok(None) };
            let (before, after) = (tree_of(parent)?, tree_of(&commit.id)?);
            let Some(picked) = change::pick(tools.sandbox, before, after, so_far)? else {
                return Ok(None);
            };
            // As in `git rebase`, one whose change the source has already is left out.
            if picked != so_far || before == after {
                picks.push((commit, picked));
            }
            so_far = picked;
        }
        Ok(Some(picks).filter(|picks| so_far == tree && !picks.is_empty()))
    }
}
