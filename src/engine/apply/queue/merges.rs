//! Merging one workspace's work onto a commit, in the way that `land` names.

use std::path::Path;

use anyhow::Result;
use reconcilers::manifest::LandMethod;
use reconcilers::names::{CommitId, TreeId};
use reconcilers::plan::change::Land;

use super::follow_up::{self, Changes};
use crate::adapters::git::landing::{self, Merged, OwnCommit, Tip};
use crate::engine::apply::Job;

/// The work of one workspace that is still to land.
pub struct Work<'a> {
    pub land: &'a Land,
    primary: &'a Path,
    pub commits: Vec<OwnCommit>,
    /// What is merged, or the conflicts that stand in the way of any merge.
    changes: Result<Changes<'a>, Vec<String>>,
}

impl<'a> Work<'a> {
    pub fn of(job: &Job<'a>, land: &'a Land, base: &CommitId) -> Result<Self> {
        let (primary, changes) = (job.executor.primary, follow_up::changes(job, land, base)?);
        let since = changes.as_ref().ok().and_then(|it| it.since);
        let without = Vec::from_iter(since.into_iter().chain([base]));
        let commits = landing::own_commits(primary, &land.head, &without)?;
        Ok(Self { land, primary, commits, changes })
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
        let Changes { theirs, since } = match &self.changes {
            Ok(changes) => changes,
            Err(conflicts) => return Ok(Err(conflicts.clone())),
        };
        let graft = |since| landing::grafted(self.primary, &onto.tree, &[&onto.commit, since]);
        let ours = since.map(graft).transpose()?;
        landing::merge(self.primary, ours.as_ref().unwrap_or(&onto.commit), theirs)
    }

    /// Each commit in turn. None if that does not lead to `tree`, as when a merge on the branch has
    /// resolved a conflict; the work is then squashed.
    fn replayed(&self, onto: &Tip, tree: &TreeId, signs: bool) -> Result<Option<Tip>> {
        let (mut so_far, mut picks) = (onto.tree.clone(), Vec::new());
        for commit in &self.commits {
            let ours = landing::grafted(self.primary, &so_far, &Vec::from_iter(&commit.parent))?;
            let Ok(picked) = landing::merge(self.primary, &ours, &commit.id)? else {
                return Ok(None);
            };
            // As in `git rebase`, one whose change the source has already is left out.
            if picked != so_far || self.is_empty(commit)? {
                picks.push((commit, picked.clone()));
            }
            so_far = picked;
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
