//! The files that differ between pairs of commits.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::graph::{Graph, Node};
use super::trees::{self, Change, Paths};
use super::{Repo, renames};
use crate::sys::parallel;

/// Fewer spans are not worth a thread.
const SMALLEST_SHARE: usize = 64;

/// From one commit to another.
pub type Span = (Node, Node);

#[derive(Default)]
pub struct Diffs(pub HashMap<Span, Vec<Change>>);

impl Diffs {
    /// Every change, with a renamed file as one.
    pub fn load(repo: Repo, graph: &Graph, spans: BTreeSet<Span>) -> Result<Self> {
        let mut diffs = Self::compare(repo, graph, &spans, None)?;
        renames::join(repo, graph, &mut diffs)?;
        Ok(diffs)
    }

    /// A renamed file is a deletion and an addition here.
    pub fn compare(
        repo: Repo,
        graph: &Graph,
        spans: &BTreeSet<Span>,
        only: Option<&Paths>,
    ) -> Result<Self> {
        // Newest first, since packs store an older tree as a delta of a newer one.
        let spans = Vec::from_iter(spans.iter().rev().copied());
        let share = spans.len().div_ceil(parallel::cores()).max(SMALLEST_SHARE);
        let shares = parallel::map(&Vec::from_iter(spans.chunks(share)), |spans| {
            let reader = repo.objects.reader();
            let compare = |&(from, to): &Span| {
                trees::compare(&reader, [graph.tree(from), graph.tree(to)], only)
            };
            spans.iter().map(compare).collect::<Result<Vec<_>>>()
        });
        let shares = shares.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Self(spans.into_iter().zip(shares.into_iter().flatten()).collect()))
    }

    /// Panics unless `span` was loaded.
    pub fn of(&self, span: Span) -> &[Change] {
        &self.0[&span]
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.0.values().flatten()
    }
}
