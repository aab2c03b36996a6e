//! Looks for each branch's work in the source, and then for its revert.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use reconcilers::facts::{Fact, Proof, ProofKind, Unknown, Verdict};

use super::Repo;
use super::claim::{self, Claim};
use super::diffs::{Diffs, Span};
use super::evidence::Case;
use super::graph::{Graph, Node};
use super::history::History;
use super::lines::Texts;
use super::scan::{Look, Scan};
use super::trees::Change;
use crate::sys::parallel;

pub fn verdicts(repo: Repo, graph: &Graph, cases: &[&Case]) -> Result<Vec<Fact<Verdict>>> {
    let candidates = cases.iter().map(|case| claim::candidates(graph, case));
    let candidates = candidates.collect::<Result<Vec<_>>>()?;
    let spans = candidates.iter().flatten().flatten().flat_map(|claim| claim.spans(graph));
    let work = Diffs::load(repo, graph, spans.collect())?;
    let is_empty = |claim: &Claim| match claim {
        Claim::Content { bases, end } => {
            !bases.is_empty() && bases.iter().all(|&base| work.of((base, *end)).is_empty())
        }
        Claim::Ancestry { .. } => {
            claim.spans(graph).first().is_none_or(|&span| work.of(span).is_empty())
        }
    };
    let claims: Vec<_> = (candidates.into_iter())
        .map(|claims| claims.into_iter().find(|claim| !claim.as_ref().is_ok_and(is_empty)))
        .collect();
    let judged = || claims.iter().flatten().flatten();

    let spans: BTreeSet<_> = judged().flat_map(|claim| claim.spans(graph)).collect();
    let bases: BTreeSet<_> = spans.iter().map(|&(base, _)| base).collect();
    let steps = bases.into_iter().flat_map(|base| graph.steps_from(base)).collect();
    let mut history = History::new(repo, graph, steps);
    history.follow(spans.iter().flat_map(|&span| work.of(span)))?;

    // The source cannot hold a change to a path that it never touched.
    let touched = history.touched_paths();
    let is_touched = |change: &Change| change.files().any(|file| touched.contains(&file.path));
    let may_hold = |claim: &Claim| {
        let spans = claim.spans(graph);
        !spans.is_empty() && spans.into_iter().all(|span| work.of(span).iter().all(is_touched))
    };
    let drafts = judged().filter(|claim| may_hold(claim)).flat_map(|claim| drafts(graph, claim));
    let drafts = Diffs::load(repo, graph, drafts.collect())?;
    history.follow(drafts.changes())?;

    let verdict = |claim: &Option<Fact<Claim>>| match claim {
        None => Ok(Verdict::NotStarted),
        Some(Err(unknown)) => Err(unknown.clone()),
        Some(Ok(claim @ Claim::Content { bases, .. })) if !may_hold(claim) => {
            not_found(graph, bases)
        }
        Some(Ok(claim)) => {
            let texts = Texts::new(repo.objects.reader());
            Prover { graph, work: &work, drafts: &drafts, history: &history, texts }.prove(claim)
        }
    };
    Ok(parallel::map(&claims, verdict))
}

/// The work as it stood at each of the branch's earlier commits since its base.
fn drafts(graph: &Graph, claim: &Claim) -> Vec<Span> {
    let Claim::Content { bases, end } = claim else { return Vec::new() };
    let is_own = |&node: &Node| !graph.on_source(node) && graph.ancestors(node)[bases[0]];
    graph.first_parents(*end).skip(1).take_while(is_own).map(|node| (bases[0], node)).collect()
}

/// Not finding the work says nothing if history is cut anywhere but behind its base.
fn not_found(graph: &Graph, bases: &[Node]) -> Fact<Verdict> {
    let behind: Vec<_> = bases.iter().map(|&base| graph.ancestors(base)).collect();
    let mut cuts = graph.cuts.iter().filter(|&&cut| bases.is_empty() || graph.on_source(cut));
    match cuts.find(|&&cut| !behind.iter().any(|marks| marks[cut])) {
        None => Ok(Verdict::NotMerged),
        Some(&cut) => Err(Unknown(format!(
            "this shallow clone has no history before {}; run `git fetch --unshallow`",
            graph.id(cut).short()
        ))),
    }
}

struct Prover<'a> {
    graph: &'a Graph,
    work: &'a Diffs,
    drafts: &'a Diffs,
    history: &'a History<'a>,
    texts: Texts<'a>,
}

impl<'a> Prover<'a> {
    fn prove(&mut self, claim: &Claim) -> Fact<Verdict> {
        let spans = claim.spans(self.graph).into_iter();
        let spans = spans.filter(|&span| !self.work.of(span).is_empty());
        let scans: Vec<_> = spans.map(|span| self.scan(self.work, span)).collect();
        let (bases, end) = match *claim {
            Claim::Content { ref bases, end } => (bases, end),
            Claim::Ancestry { end, landing, .. } => {
                return self.unless_reverted(&scans, end, ProofKind::Ancestry, landing);
            }
        };
        let Some((parent, commit)) = self.first_holder(claim, &scans)? else {
            return not_found(self.graph, bases);
        };
        let own = if bases.len() == 1 { scans } else { vec![self.scan_own(bases, end)] };
        let at_once = self.any(&own, Look::Undone, parent) != Ok(false);
        let kind = if at_once { ProofKind::Squash } else { ProofKind::Rebase };
        self.unless_reverted(&own, commit, kind, commit)
    }

    fn scan(&self, diffs: &'a Diffs, span: Span) -> Scan<'a> {
        Scan::new(self.graph, self.history, span.0, diffs.of(span))
    }

    /// After criss-cross merges, the diff from each base also has what the others brought.
    fn scan_own(&self, bases: &[Node], end: Node) -> Scan<'a> {
        let mut own = Vec::from_iter(self.work.of((bases[0], end)));
        for &base in &bases[1..] {
            let files = self.work.of((base, end)).iter().flat_map(Change::files);
            let paths: HashSet<_> = files.map(|file| &file.path).collect();
            own.retain(|change| change.files().any(|file| paths.contains(&file.path)));
        }
        Scan::new(self.graph, self.history, bases[0], own)
    }

    /// The first step of the source after which it holds the work, seen from every base.
    fn first_holder(&mut self, claim: &Claim, scans: &[Scan<'a>]) -> Fact<Option<Span>> {
        let span = claim.spans(self.graph)[0];
        let mut withdrawn = None;
        let mut unreadable = None;
        'steps: for step @ (_, commit) in self.graph.steps_from(span.0) {
            let look = if unreadable.is_some() { Look::HeldExactly } else { Look::Held };
            for scan in scans {
                match scan.is(look, commit, &mut self.texts) {
                    Ok(true) => continue,
                    Ok(false) => {}
                    Err(unknown) => unreadable = Some(unknown),
                }
                continue 'steps;
            }
            if withdrawn.is_none() {
                withdrawn = Some(self.withdrawn(claim, span)?);
            }
            if !self.any(withdrawn.as_deref().unwrap_or_default(), Look::Held, commit)? {
                return Ok(Some(step));
            }
        }
        unreadable.map_or(Ok(None), Err)
    }

    /// Drafts of which the branch later took something back. A source that has one of them
    /// lacks that later commit, although merging it would change nothing.
    fn withdrawn(&mut self, claim: &Claim, span: Span) -> Fact<Vec<Scan<'a>>> {
        let mut withdrawn = Vec::new();
        for draft in drafts(self.graph, claim) {
            let scan = self.scan(self.drafts, draft);
            if !scan.is_held_after(span.0, self.work.of(span), &mut self.texts)? {
                withdrawn.push(scan);
            }
        }
        Ok(withdrawn)
    }

    fn unless_reverted(
        &mut self,
        scans: &[Scan<'a>],
        since: Node,
        kind: ProofKind,
        commit: Node,
    ) -> Fact<Verdict> {
        let merged = Proof { kind, commit: self.graph.id(commit) };
        Ok(match self.standing_revert(scans, since)? {
            Some(by) => Verdict::Reverted { merged, by: self.graph.id(by) },
            None => Verdict::Merged(merged),
        })
    }

    /// A commit after `since` that undid the work, with none after it that holds the work again.
    fn standing_revert(&mut self, scans: &[Scan<'a>], since: Node) -> Fact<Option<Node>> {
        let graph = self.graph;
        if self.any(scans, Look::Held, graph.source) == Ok(true) {
            return Ok(None);
        }
        let mut undone = vec![false; graph.source + 1];
        let mut reverts = Vec::new();
        for (_, commit) in graph.steps_from(since) {
            undone[commit] = self.any(scans, Look::Undone, commit)?;
            if undone[commit] && !graph.parents(commit).iter().any(|&parent| undone[parent]) {
                reverts.push(commit);
            }
        }
        'reverts: for revert in reverts {
            for (_, commit) in graph.steps_from(revert) {
                if !undone[commit] && self.any(scans, Look::Held, commit)? {
                    continue 'reverts;
                }
            }
            return Ok(Some(revert));
        }
        Ok(None)
    }

    fn any(&mut self, scans: &[Scan<'a>], look: Look, commit: Node) -> Fact<bool> {
        for scan in scans {
            if scan.is(look, commit, &mut self.texts)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
