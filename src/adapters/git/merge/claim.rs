//! What has to be found in the source for a branch to be merged.

use anyhow::Result;

use super::Repo;
use super::ownership::{OwnWork, Run};
use crate::adapters::git::graph::{Ancestry, Graph, Node};
use crate::adapters::git::objects::Reader;
use crate::adapters::git::trees::Diff;

/// Some work of a branch.
pub struct Claim {
    /// Its last commit.
    pub end: Node,
    /// Where it left the source: several commits after criss-cross merges, and none if unknown.
    pub bases: Vec<Node>,
    /// Its changes since then.
    pub work: Option<Diff>,
    /// Set if its commits are in the source's history.
    pub landing: Option<Landing>,
    /// Set if the branch no longer shows this work as a change. That is fine if it has taken the
    /// work back in from the source, so this tip must descend from the proof.
    pub moved_on_to: Option<Node>,
}

/// The commit that brought some work to the source's first-parent line.
pub struct Landing {
    pub commit: Node,
    /// What it changed. That differs from the work if a conflict was resolved.
    pub diff: Option<Diff>,
}

impl Claim {
    /// The diffs that may stand for its work, the most exact first.
    pub fn diffs(&self) -> impl Iterator<Item = &Diff> {
        self.work.iter().chain(self.landing.iter().flat_map(|landing| &landing.diff))
    }

    fn is_empty(&self) -> bool {
        self.diffs().next().map_or(self.landing.is_some(), |diff| diff.changes.is_empty())
    }
}

/// Everything that must be merged for a branch at `tip`. It is empty if the branch has no work.
pub fn claims(repo: &Repo, graph: &Graph, own: &OwnWork, tip: Node) -> Result<Vec<Claim>> {
    let Some(latest) = own.latest.first() else { return Ok(Vec::new()) };
    let maker = Maker { repo, graph, reader: repo.objects.reader() };
    // If the source was merged back in after a squash, the tip shows no change. So the commits
    // before such a merge are tried too.
    let own_line = graph.first_parents(tip).take_while(|&node| !graph.on_source(node));
    let before_merges = own_line.filter_map(|node| match graph.parents(node) {
        [first, _, ..] => Some(*first),
        _ => None,
    });
    let ends = [tip].into_iter().chain(before_merges).filter(|&end| !graph.on_source(end));
    let mut claims = Vec::from_iter(maker.first_of(ends.map(|end| Run { start: None, end }))?);
    // A branch that was moved onto other people's commits does not count as merged just because
    // those are, so its own work is claimed too.
    if claims.is_empty() || !graph.is_ancestor(latest.end, tip) {
        claims.extend(maker.first_of(own.latest.iter().copied())?);
    }
    if let Some(first) = claims.first_mut() {
        let has_landed_commits = first.landing.is_some() && graph.is_ancestor(first.end, tip);
        first.moved_on_to = (first.end != tip && !has_landed_commits).then_some(tip);
    }
    Ok(claims)
}

struct Maker<'a> {
    repo: &'a Repo<'a>,
    graph: &'a Graph,
    reader: Reader<'a>,
}

impl Maker<'_> {
    /// The claim of the first run that changes anything.
    fn first_of(&self, runs: impl Iterator<Item = Run>) -> Result<Option<Claim>> {
        let mut claims = runs.map(|run| self.claim(run));
        claims.find(|claim| !claim.as_ref().is_ok_and(Claim::is_empty)).transpose()
    }

    fn claim(&self, Run { start, end }: Run) -> Result<Claim> {
        let graph = self.graph;
        let diff = |from, to| Diff::between(&self.reader, from, graph.tree(to));
        let left_from = if graph.on_source(end) { start } else { Some(graph.source) };
        let mut bases = left_from.map_or(Vec::new(), |from| graph.merge_bases(from, end));
        bases.retain(|&base| base != end);
        let work = self
            .repo
            .sandbox
            .join(&Ancestry::of(graph), &bases)?
            .map(|base| diff(base, end))
            .transpose()?;
        let mut claim = Claim { end, bases, work, landing: None, moved_on_to: None };
        if graph.on_source(end) {
            let commit = graph.landing(end);
            let before = graph.parents(commit).first();
            let before = before.filter(|_| commit != end || claim.work.is_none());
            let diff = before.map(|&before| diff(graph.tree(before), commit)).transpose()?;
            claim.landing = Some(Landing { commit, diff });
        }
        Ok(claim)
    }
}
