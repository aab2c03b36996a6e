//! What has to be found in the source for a branch to be merged.

use anyhow::Result;
use reconcilers::facts::Fact;

use super::diffs::Span;
use super::evidence::{Case, Evidence, Run};
use super::graph::{Graph, Node};

pub enum Claim {
    /// The work ends at `end`, off the source, so only its content can be there.
    Content { bases: Vec<Node>, end: Node },
    /// The work ends at `end`, which `landing` brought to the source's first-parent line.
    Ancestry { base: Option<Node>, end: Node, landing: Node },
}

impl Claim {
    /// The diffs that are the work. The first is the closest account of it.
    pub fn spans(&self, graph: &Graph) -> Vec<Span> {
        match *self {
            Self::Content { ref bases, end } => bases.iter().map(|&base| (base, end)).collect(),
            Self::Ancestry { base, end, landing } => {
                // What landed differs from what was written when a conflict was resolved.
                let before = graph.parents(landing).first();
                let landed = before.filter(|_| landing != end || base.is_none());
                let landed = landed.map(|&before| (before, landing));
                base.map(|base| (base, end)).into_iter().chain(landed).collect()
            }
        }
    }

    fn content(graph: &Graph, end: Node) -> Self {
        Self::Content { bases: graph.merge_bases(end, graph.source), end }
    }

    fn of(graph: &Graph, start: Option<Node>, end: Node) -> Self {
        if !graph.on_source(end) {
            return Self::content(graph, end);
        }
        let base = start.and_then(|start| graph.merge_bases(start, end).first().copied());
        Self::Ancestry { base: base.filter(|&base| base != end), end, landing: landing(graph, end) }
    }
}

/// The accounts of a branch's work, best first. The first that changes anything is judged.
pub fn candidates(graph: &Graph, case: &Case) -> Result<Vec<Fact<Claim>>> {
    let tip = graph.node(&case.question.tip)?;
    // Forked from a local source that is ahead, a branch is off the source before it does anything.
    let unmoved = case.question.fork.as_ref() == Some(&case.question.tip);
    if unmoved && matches!(case.evidence, Ok(Evidence::Idle | Evidence::Done(_))) {
        return Ok(Vec::new());
    }
    // Merging the source back in after a squash leaves no diff: the work is before that merge.
    let merges = graph.first_parents(tip).take_while(|&node| !graph.on_source(node));
    let before_merges = merges.filter_map(|node| match graph.parents(node) {
        [first, _, ..] => Some(*first),
        _ => None,
    });
    let ends = [tip].into_iter().chain(before_merges).filter(|&end| !graph.on_source(end));
    let mut claims: Vec<_> = ends.map(|end| Ok(Claim::content(graph, end))).collect();

    let nodes = |run: &Run| -> Result<_> {
        Ok((run.start.as_ref().map(|id| graph.node(id)).transpose()?, graph.node(&run.end)?))
    };
    let past = match &case.evidence {
        Err(unknown) => {
            claims.push(Err(unknown.clone()));
            None
        }
        Ok(Evidence::Worked(run)) => Some(nodes(run)?),
        Ok(Evidence::Done(run)) => Some(nodes(run)?)
            .filter(|&(fork, end)| fork.is_some_and(|fork| !graph.ancestors(fork)[end])),
        Ok(Evidence::Idle) => None,
        Ok(Evidence::Nothing) => was_merged_in(graph, tip).then_some((None, tip)),
    };
    claims.extend(past.map(|(start, end)| Ok(Claim::of(graph, start, end))));
    Ok(claims)
}

fn landing(graph: &Graph, end: Node) -> Node {
    let holds = graph.descendants(end);
    graph.first_parents(graph.source).take_while(|&node| holds[node]).last().unwrap_or(end)
}

/// A commit of the source's own line is a second parent too, once a branch has merged it.
fn was_merged_in(graph: &Graph, tip: Node) -> bool {
    (tip..=graph.source).any(|node| graph.parents(node).iter().skip(1).any(|&other| other == tip))
        && landing(graph, tip) != tip
}
