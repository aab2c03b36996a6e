//! Merging one workspace's work onto a commit, in the way that `land` names.

use std::path::Path;

use anyhow::Result;
use reconcilers::manifest::LandMethod;
use reconcilers::names::{CommitId, TreeId};
use reconcilers::plan::change::Land;

use crate::adapters::git::landing::{self, Merged, OwnCommit, Tip};
use crate::engine::apply::Job;
use crate::engine::apply::git::history;

/// The work of one workspace that is still to land.
pub struct Work<'a> {
    pub land: &'a Land,
    primary: &'a Path,
    pub commits: Vec<OwnCommit>,
    /// What is merged: its HEAD, or a stand-in that descends from what has landed.
    theirs: CommitId,
    start: Start<'a>,
}

/// The commit from which its changes are counted.
enum Start<'a> {
    /// The last that it shares with the source.
    AsGitDoes,
    /// Its HEAD when it last landed.
    After(&'a CommitId),
    /// Where it was forked, since all that it had landed was reverted.
    From(CommitId),
}

impl<'a> Work<'a> {
    pub fn of(job: &Job<'a>, land: &'a Land, base: &CommitId) -> Result<Self> {
        let (primary, head) = (job.executor.primary, &land.head);
        let is_ancestor = |one: &CommitId, other: &CommitId| {
            history::is_ancestor(&job.site.project.common_dir, one, other)
        };
        let (mut theirs, mut start) = (head.clone(), Start::AsGitDoes);
        if let Some(landed) = &land.since {
            let newest_of_source = landing::merge_base(primary, head, base)?;
            let has_only_old_source =
                newest_of_source.map_or(Ok(true), |it| is_ancestor(&it, landed))?;
            start = match fork_if_reverted(job, land, landed, base)? {
                Some(fork) if has_only_old_source => Start::From(fork),
                None if is_ancestor(landed, head)? => Start::After(landed),
                // What landed was amended or reset where it stood.
                None if has_only_old_source => {
                    theirs = landing::grafted(
                        primary,
                        &landing::tip(primary, head)?.tree,
                        &[head, landed],
                    )?;
                    Start::After(landed)
                }
                _ => Start::AsGitDoes,
            };
        }
        let without = match &start {
            Start::AsGitDoes => vec![base],
            Start::After(landed) => vec![*landed, base],
            Start::From(fork) => vec![fork],
        };
        let commits = landing::own_commits(primary, head, &without)?;
        Ok(Self { land, primary, commits, theirs, start })
    }

    pub fn authored(&self) -> Vec<reconcilers::resources::queue::message::Authored> {
        self.commits.iter().map(|commit| commit.authored.clone()).collect()
    }

    /// The new tip, or the files that conflict.
    pub fn onto(
        &self,
        onto: &Tip,
        method: LandMethod,
        signs: bool,
    ) -> Result<Result<Tip, Vec<String>>> {
        let tree = match self.merged(onto)? {
            Ok(tree) => tree,
            Err(files) => return Ok(Err(files)),
        };
        let (land, authored) = (self.land, self.authored());
        if method == LandMethod::Rebase
            && let Some(tip) = self.replayed(onto, &tree, signs)?
        {
            return Ok(Ok(tip));
        }
        let (parents, message, author) = match method {
            LandMethod::Merge => (
                vec![&onto.commit, &land.head],
                land.merge_message(&authored),
                self.commits.first(),
            ),
            _ => (vec![&onto.commit], land.squash_message(&authored), self.commits.first()),
        };
        landing::commit(self.primary, tree, &parents, (&message, author), signs).map(Ok)
    }

    /// Like [`Self::onto`], for a merge that is only checked. It needs no identity and no key.
    pub fn trial_onto(&self, onto: &Tip) -> Result<Result<Tip, Vec<String>>> {
        let tree = match self.merged(onto)? {
            Ok(tree) => tree,
            Err(files) => return Ok(Err(files)),
        };
        let commit = landing::grafted(self.primary, &tree, &[&onto.commit, &self.land.head])?;
        Ok(Ok(Tip { commit, tree }))
    }

    fn merged(&self, onto: &Tip) -> Result<Merged> {
        let parents = match &self.start {
            Start::AsGitDoes => None,
            Start::After(landed) => Some(vec![&onto.commit, landed]),
            Start::From(fork) => Some(vec![fork]),
        };
        let ours = parents.map(|it| landing::grafted(self.primary, &onto.tree, &it)).transpose()?;
        landing::merge(self.primary, ours.as_ref().unwrap_or(&onto.commit), &self.theirs)
    }

    /// Each commit in turn. None if that does not lead to `tree`, as when a merge on the branch has
    /// resolved a conflict; the work is then squashed.
    fn replayed(&self, onto: &Tip, tree: &TreeId, signs: bool) -> Result<Option<Tip>> {
        let (mut so_far, mut picks) = (onto.clone(), Vec::new());
        for commit in &self.commits {
            let ours =
                landing::grafted(self.primary, &so_far.tree, &Vec::from_iter(&commit.parent))?;
            let Ok(picked) = landing::merge(self.primary, &ours, &commit.id)? else {
                return Ok(None);
            };
            // As in `git rebase`, one whose change the source has already is left out.
            if picked != so_far.tree || self.is_empty(commit)? {
                picks.push((commit, picked.clone()));
            }
            so_far.tree = picked;
        }
        let (mut tip, count) = (onto.clone(), picks.len());
        for (index, (commit, picked)) in picks.into_iter().enumerate() {
            let message = match index + 1 == count {
                true => self.land.with_trailers(&commit.authored.message, ""),
                false => commit.authored.message.clone(),
            };
            tip = landing::commit(
                self.primary,
                picked,
                &[&tip.commit],
                (&message, Some(commit)),
                signs,
            )?;
        }
        Ok(Some(tip).filter(|tip| tip.tree == *tree && tip != onto))
    }

    fn is_empty(&self, commit: &OwnCommit) -> Result<bool> {
        let tree = |id| landing::tip(self.primary, id).map(|tip| tip.tree);
        Ok(commit.parent.as_ref().map(tree).transpose()? == Some(tree(&commit.id)?))
    }
}

/// The commit that the work at `landed` was built on, if the source has since undone that work.
fn fork_if_reverted(
    job: &Job,
    land: &Land,
    landed: &CommitId,
    base: &CommitId,
) -> Result<Option<CommitId>> {
    let primary = job.executor.primary;
    let landings = job.site.state.record(&land.branch)?.unwrap_or_default().landings;
    let Some(landing) = landings.iter().rfind(|it| it.head == *landed) else { return Ok(None) };
    let fork = match &landing.onto {
        Some(onto) => landing::merge_base(primary, landed, onto)?,
        None => landing::fork_before(primary, landed, &landing.proof.commit)?,
    };
    let Some(fork) = fork else { return Ok(None) };
    let [now, before] = [base, &fork].map(|commit| landing::tip(primary, commit));
    let (now, before) = (now?.tree, before?.tree);
    let [ours, undoing] = [&now, &before].map(|tree| landing::grafted(primary, tree, &[landed]));
    Ok((landing::merge(primary, &ours?, &undoing?)? == Ok(now)).then_some(fork))
}
