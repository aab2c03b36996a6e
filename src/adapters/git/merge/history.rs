//! What the source's commits did to the files of the work, under any later name. The rest of
//! each commit is not read.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::Repo;
use super::diffs::{Diffs, Span};
use super::graph::Graph;
use super::trees::{Change, Paths};

pub struct History<'a> {
    repo: Repo<'a>,
    graph: &'a Graph,
    steps: BTreeSet<Span>,
    paths: Paths,
    /// Of each step, the changes to `paths`.
    narrow: Diffs,
    /// All of each step that took one of `paths` away, since it may have been renamed.
    whole: Diffs,
}

impl<'a> History<'a> {
    pub fn new(repo: Repo<'a>, graph: &'a Graph, steps: BTreeSet<Span>) -> Self {
        let (paths, narrow, whole) = Default::default();
        Self { repo, graph, steps, paths, narrow, whole }
    }

    pub fn follow<'c>(&mut self, work: impl Iterator<Item = &'c Change>) -> Result<()> {
        let mut wanted = Vec::from_iter(work.flat_map(Change::files).map(|file| file.path.clone()));
        while wanted.iter().filter(|path| self.paths.insert(path)).count() > 0 {
            self.narrow = Diffs::compare(self.repo, self.graph, &self.steps, Some(&self.paths))?;
            let takes_away = |step: &Span| self.of(*step).iter().any(|change| change.new.is_none());
            let unread = self.steps.iter().copied().filter(|step| !self.whole.0.contains_key(step));
            let whole = Diffs::load(self.repo, self.graph, unread.filter(takes_away).collect())?;
            self.whole.0.extend(whole.0);
            let moves = self
                .whole
                .changes()
                .filter_map(|change| change.old.as_ref().zip(change.new.as_ref()));
            let followed = moves.filter(|(old, _)| self.paths.contains(&old.path));
            wanted = followed.map(|(_, new)| new.path.clone()).collect();
        }
        Ok(())
    }

    pub fn of(&self, step: Span) -> &[Change] {
        self.whole.0.get(&step).or_else(|| self.narrow.0.get(&step)).map_or(&[], Vec::as_slice)
    }

    /// Those of the followed paths that some step changed.
    pub fn touched_paths(&self) -> HashSet<Vec<u8>> {
        self.narrow.changes().flat_map(Change::files).map(|file| file.path.clone()).collect()
    }
}
