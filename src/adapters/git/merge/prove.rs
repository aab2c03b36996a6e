//! Looks for each branch's work in the source, and then for what would overturn the proof: a part
//! that the branch has withdrawn, or a revert.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use gix_object::bstr::BString;
use reconcilers::facts::ProofKind::{Ancestry, Rebase, Squash};
use reconcilers::facts::{Fact, Proof, Verdict};

use super::Repo;
use super::claim::{Claim, claims};
use super::history::{History, Touch};
use super::ownership::OwnWork;
use super::search::{Search, first};
use super::text::Texts;
use crate::adapters::git::graph::{Graph, Node, Span};
use crate::adapters::git::trees::Diff;
use crate::sys::error::fact;
use crate::sys::parallel;

/// What the search for a claim has found.
struct Found {
    /// The first commit of the source that holds it.
    commit: Option<Node>,
    /// The earlier versions of its work.
    drafts: Vec<Span>,
    /// The files that those changed.
    draft_files: BTreeSet<BString>,
}

/// The verdict on each branch, taken at the tip that comes with it.
pub fn verdicts(
    repo: &Repo,
    graph: &Graph,
    branches: &[(&OwnWork, Node)],
) -> Result<Vec<Fact<Verdict>>> {
    let mut all = Vec::new();
    for (branch, &(own, tip)) in branches.iter().enumerate() {
        all.extend(claims(repo, graph, own, tip)?.into_iter().map(|claim| (branch, own, claim)));
    }
    let claims = || all.iter().map(|(.., claim)| claim);
    let starts = claims().map(|claim| *claim.bases.first().unwrap_or(&claim.end));
    let mut history = History::after(repo.objects, graph, starts.collect());
    history.follow(claims().flat_map(Claim::diffs).flat_map(|diff| diff.changes.keys()))?;
    let found = search_each(repo, graph, &history, &all, |search, (_, own, claim)| {
        search.locate(own, claim)
    });

    history.follow(found.iter().flatten().flat_map(|found| &found.draft_files))?;
    let found = Vec::from_iter(claims().zip(found));
    let judged = search_each(repo, graph, &history, &found, |search, (claim, found)| match found {
        Ok(found) => search.confirm(claim, found),
        Err(unknown) => bail!(unknown.0.clone()),
    });

    // A branch is merged if all of its claims are, and then has the proof of the first.
    let mut verdicts = vec![Ok(Verdict::NotStarted); branches.len()];
    for (&(branch, ..), verdict) in all.iter().zip(judged) {
        match (&verdicts[branch], &verdict) {
            (Ok(Verdict::Merged(_)), Ok(Verdict::Merged(_))) => {}
            (Ok(Verdict::NotStarted | Verdict::Merged(_)), _) => verdicts[branch] = verdict,
            _ => {}
        }
    }
    Ok(verdicts)
}

fn search_each<T: Sync, R: Send>(
    repo: &Repo,
    graph: &Graph,
    history: &History,
    items: &[T],
    work: impl Fn(&Search, &T) -> Result<R> + Sync,
) -> Vec<Fact<R>> {
    parallel::map(items, |item| {
        let reader = &repo.objects.reader();
        let sandbox = &repo.sandbox;
        fact(work(&Search { graph, history, sandbox, reader, texts: Texts::new(reader) }, item))
    })
}

/// In a shallow clone, the work may be in the part of the source that is missing.
fn not_found(graph: &Graph, bases: &[Node]) -> Result<Verdict> {
    let is_before_work = |cut| bases.iter().any(|&base| graph.is_ancestor(cut, base));
    let cuts = graph.cuts.iter().filter(|&&cut| bases.is_empty() || graph.on_source(cut));
    match cuts.filter(|&&cut| !is_before_work(cut)).min_by_key(|&&cut| graph.commit_id(cut)) {
        None => Ok(Verdict::NotMerged),
        Some(&cut) => bail!(
            "this shallow clone has no history before {}; run `git fetch --unshallow`",
            graph.commit_id(cut).short()
        ),
    }
}

impl Search<'_> {
    fn locate(&self, own: &OwnWork, claim: &Claim) -> Result<Found> {
        let graph = self.graph;
        let commit = match (&claim.landing, &claim.work) {
            (Some(landing), _) => Some(landing.commit),
            (None, Some(work)) => self.first_holder(work, claim.bases[0], |_| true)?,
            (None, None) => None,
        };
        let drafts = claim.bases.first().map(|&base| own.drafts(graph, (base, claim.end)));
        let drafts = match commit {
            Some(_) => drafts.transpose()?,
            // The source can have an earlier version only if it has moved. Work that is not merged
            // stays so, however many versions it has.
            None => drafts.and_then(Result::ok).filter(|_| claim.bases[0] != graph.source),
        };
        let drafts = drafts.unwrap_or_default();
        let mut draft_files = BTreeSet::new();
        for &(from, to) in &drafts {
            let draft = Diff::between(self.reader, graph.tree(from), graph.tree(to))?;
            draft_files.extend(draft.changes.into_keys());
        }
        Ok(Found { commit, drafts, draft_files })
    }

    fn confirm(&self, claim: &Claim, found: &Found) -> Result<Verdict> {
        let graph = self.graph;
        let holder = found.commit.unwrap_or(graph.source);
        let mut commit = holder;
        for &draft in &found.drafts {
            match self.first_without(draft, claim, holder)? {
                Some(without) => commit = commit.max(without),
                None => return Ok(Verdict::Withdrawn),
            }
        }
        if found.commit.is_none() {
            return not_found(graph, &claim.bases);
        }
        if claim.moved_on_to.is_some_and(|tip| !graph.is_ancestor(commit, tip)) {
            return Ok(Verdict::NotMerged);
        }
        let squash = match (&claim.landing, &claim.work) {
            (None, Some(work)) if commit == holder => self.squash(work, claim.bases[0], commit)?,
            _ => None,
        };
        let diffs = Vec::from_iter(claim.diffs().filter(|diff| !diff.changes.is_empty()));
        let (kind, revert) = match &squash {
            _ if claim.landing.is_some() => (Ancestry, self.standing_revert(&diffs, claim.end)?),
            // A revert undoes the squash's own diff, which may place lines otherwise than the work.
            Some(squash) if squash.changes.len() <= diffs[0].changes.len() => {
                (Squash, self.standing_revert(&[squash], commit)?)
            }
            Some(_) => (Squash, self.standing_revert(&diffs, commit)?),
            None => (Rebase, self.standing_revert(&diffs, commit)?),
        };
        let merged = Proof { kind, commit: graph.commit_id(commit) };
        Ok(match revert {
            Some(revert) => Verdict::Reverted { merged, by: graph.commit_id(revert) },
            None => Verdict::Merged(merged),
        })
    }

    /// All that `commit` changed, if it alone brought the whole of `work`.
    fn squash(&self, work: &Diff, base: Node, commit: Node) -> Result<Option<Diff>> {
        let touches = self.history.touches(self.reader, work, base)?;
        let touch = touches.iter().find(|touch| touch.commit == commit);
        let has_every_line = |touch| -> Result<bool> {
            let Some(made) = self.lines_of(touch, work)? else { return Ok(false) };
            Ok(made.include(&self.texts.counts(work.changes.values())?))
        };
        let is_whole = touch.is_none_or(|touch| {
            touches[0].commit == commit
                || touch.changes.values().eq(work.changes.values())
                // Lines that a partial clone lacks must not spoil a proof that stands without them.
                || has_every_line(touch).unwrap_or(false)
        });
        let parent = touch.map(|touch| touch.parent).or(self.graph.first_parents(commit).nth(1));
        let diff =
            |from| Diff::between(self.reader, self.graph.tree(from), self.graph.tree(commit));
        parent.filter(|_| is_whole).map(diff).transpose()
    }

    /// A commit after `since` that undid one of `diffs`, with none after it that has the work again.
    fn standing_revert(&self, diffs: &[&Diff], since: Node) -> Result<Option<Node>> {
        let graph = self.graph;
        if first(diffs, |diff| self.has_files(graph.source, diff))?.is_some() {
            return Ok(None);
        }
        let is_later = graph.descendants(since);
        let is_redone = |revert| {
            let redone =
                first(diffs, |diff| Ok(self.first_holder(diff, revert, |_| true)?.is_some()));
            redone.map(|diff| diff.is_some())
        };
        for diff in diffs {
            let undo = diff.reversed();
            let is_undone = |&commit: &Node| self.holds(graph.tree(commit), &undo);
            let revert = self.find(&undo, since, Self::may_complete, |touch| {
                let parents = graph.parents(touch.commit).iter().copied();
                let parents = parents.filter(|&parent| parent != since && is_later[parent]);
                Ok((self.has_after(touch, &undo)? || self.removes_its_lines(touch, diff, &undo)?)
                    && first(parents, is_undone)?.is_none()
                    && !is_redone(touch.commit)?)
            })?;
            if revert.is_some() {
                return Ok(revert);
            }
        }
        Ok(None)
    }

    /// Whether a step removes the lines that the work added. This finds a revert that had
    /// conflicts, which a trial merge does not recognise.
    fn removes_its_lines(&self, touch: &Touch, work: &Diff, undo: &Diff) -> Result<bool> {
        let Some(made) = self.lines_of(touch, undo)? else { return Ok(false) };
        Ok(!made.is_empty()
            && made == self.texts.counts(undo.changes.values())?
            && !self.holds(self.graph.tree(touch.parent), work)?
            && !self.holds(self.graph.tree(touch.commit), work)?)
    }
}
