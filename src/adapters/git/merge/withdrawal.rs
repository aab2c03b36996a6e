//! Work that reached the source, and that the branch then took back.
//!
//! A branch that turns a setting on and later off has no diff to it, so a source that got the
//! earlier version, the *draft*, seems to hold all of the work. The source must then hold the
//! change from that draft to the work as well.

use anyhow::Result;

use super::claim::Claim;
use super::history::Touch;
use super::search::{Filter, Search};
use crate::adapters::git::graph::{Node, Span};
use crate::adapters::git::trees::Diff;

impl Search<'_> {
    /// The first commit, from the claim's `holder` on, that has nothing which the branch withdrew
    /// from `draft`. It is `None` if the source still has some of that.
    pub fn first_without(&self, draft: Span, claim: &Claim, holder: Node) -> Result<Option<Node>> {
        let graph = self.graph;
        let draft = &Diff::between(self.reader, graph.tree(draft.0), graph.tree(draft.1))?;
        let Some(work) = &claim.work else { return Ok(Some(holder)) };
        let changed_since = draft.mismatches(self.reader, work.to)?;
        if changed_since.is_empty() {
            return Ok(Some(holder));
        }
        let base = claim.bases[0];
        let in_branch = graph.ancestors(claim.end);
        let mut is_kept = None;
        let mut extends_work = None;
        let mut settled = holder;
        let filter: Filter = |search, draft, wanted, made| {
            Ok(search.may_hold(draft, wanted, made)? || search.may_complete(draft, wanted, made)?)
        };
        let standing = self.find(draft, base, filter, |touch @ &Touch { commit, .. }| {
            if in_branch[commit] || claim.landing.as_ref().is_some_and(|it| it.commit == commit) {
                return Ok(false);
            }
            let there = draft.mismatches(self.reader, graph.tree(commit))?;
            if changed_since.iter().all(|(path, change)| there.get(path) == Some(change))
                // A draft lands after the work only if it has the work, as in a rebase merge.
                || commit > holder && !once(&mut extends_work, || self.holds(draft.to, work))?
                || once(&mut is_kept, || self.holds(work.to, draft))?
                || !self.brings(touch, draft, work)?
            {
                return Ok(false);
            }
            let replaced = self.replacement(draft, work, base, commit)?;
            settled = settled.max(replaced.unwrap_or(settled));
            Ok(replaced.is_none())
        })?;
        Ok(standing.is_none().then_some(settled))
    }

    /// Whether a step leaves the source with `draft`, and is not simply the squash of `work`.
    fn brings(&self, touch: &Touch, draft: &Diff, work: &Diff) -> Result<bool> {
        // A trial merge does not recognise a squash that had conflicts, so its lines are compared
        // too.
        let has_withdrawn_lines = || -> Result<bool> {
            let Some(made) = self.lines_of(touch, draft)? else { return Ok(false) };
            let drafted = self.texts.counts(draft.changes.values())?;
            Ok(made.include(&drafted)
                && !self.texts.counts(work.changes.values())?.include(&drafted))
        };
        let [before, after] = [touch.parent, touch.commit].map(|node| self.graph.tree(node));
        Ok((self.has_after(touch, draft)? || has_withdrawn_lines()?)
            && !self.merge_gives(work, before, after)?)
    }

    /// The first commit from `arrival` on that holds the change from `draft` to `work`.
    fn replacement(
        &self,
        draft: &Diff,
        work: &Diff,
        base: Node,
        arrival: Node,
    ) -> Result<Option<Node>> {
        // Moving the draft to the work's base keeps the source's own changes out of the diff.
        let mut drafted = draft.to;
        if draft.from != work.from {
            let moved = self.sandbox.merge(draft.from, work.from, draft.to)?;
            drafted = if moved.is_clean { moved.tree } else { drafted };
        }
        let since_draft = Diff::between(self.reader, drafted, work.to)?;
        if self.holds(self.graph.tree(arrival), &since_draft)? {
            return Ok(Some(arrival));
        }
        let is_later = self.graph.descendants(arrival);
        self.first_holder(&since_draft, base, |commit| is_later[commit])
    }
}

/// Works out an answer on first use, and remembers it.
fn once(known: &mut Option<bool>, work_out: impl FnOnce() -> Result<bool>) -> Result<bool> {
    Ok(*known.insert(known.map_or_else(work_out, Ok)?))
}
