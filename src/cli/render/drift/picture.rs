//! Where things go in the report's two pictures: the workspace graph and drift over time.

use std::collections::HashMap;

use petgraph::Direction::Incoming;
use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};
use reconcilers::text::roughly;

use crate::engine::drift::{Node, Report};

/// The width and the height of a workspace's card.
pub const CARD: (usize, usize) = (228, 62);
const PITCH: (usize, usize) = (CARD.0 + 44, CARD.1 + 14);
/// The columns that fit the page. A longer chain scrolls.
const COLUMNS: usize = 4;

/// The size of the graph, and the positions of its cards and arrows.
pub struct Layout {
    pub width: usize,
    pub height: usize,
    /// The top left corner of each workspace's card.
    pub corners: Vec<(usize, usize)>,
    /// SVG paths, from what comes first to what waits for it.
    pub arrows: Vec<String>,
}

/// Workspaces with an order stand in a column for each step of it; the others fill a grid below.
pub fn lay_out(nodes: &[Node]) -> Layout {
    let mut graph = DiGraph::<(), ()>::new();
    let index: HashMap<_, _> = nodes.iter().map(|it| (&it.branch, graph.add_node(()))).collect();
    for node in nodes {
        let earlier = node.after.iter().filter_map(|branch| index.get(branch));
        graph.extend_with_edges(earlier.map(|earlier| (*earlier, index[&node.branch])));
    }
    let before = |node| graph.neighbors_directed(node, Incoming).map(NodeIndex::index);
    // Each is a column and a row.
    let mut cells = vec![(0, 0); nodes.len()];
    for node in toposort(&graph, None).unwrap_or_default() {
        cells[node.index()].0 = before(node).map(|it| cells[it].0 + 1).max().unwrap_or(0);
    }
    let (mut linked, alone): (Vec<_>, Vec<_>) =
        graph.node_indices().partition(|node| graph.neighbors_undirected(*node).next().is_some());
    linked.sort_by_key(|node| cells[node.index()].0);
    let columns = linked.chunk_by(|a, b| cells[a.index()].0 == cells[b.index()].0);
    let mut rows = 0;
    for mut column in columns.map(<[_]>::to_vec).collect::<Vec<_>>() {
        // Beside the first that it waits for, so that few arrows cross.
        let level = |cells: &[(usize, usize)], node| before(node).map(|it| cells[it].1).min();
        column.sort_by_cached_key(|node| level(&cells, *node));
        let mut free = 0;
        for node in column {
            cells[node.index()].1 = level(&cells, node).unwrap_or(0).max(free);
            free = cells[node.index()].1 + 1;
        }
        rows = rows.max(free);
    }
    for (count, node) in alone.iter().enumerate() {
        cells[node.index()] = (count % COLUMNS, rows + count / COLUMNS);
    }
    let corners: Vec<_> = cells.iter().map(|(x, y)| (x * PITCH.0 + 2, y * PITCH.1 + 2)).collect();
    let arrows = graph
        .raw_edges()
        .iter()
        .map(|edge| arrow(corners[edge.source().index()], corners[edge.target().index()]));
    Layout {
        width: corners.iter().map(|(x, _)| x + CARD.0 + 2).max().unwrap_or(0),
        height: corners.iter().map(|(_, y)| y + CARD.1 + 10).max().unwrap_or(0),
        arrows: arrows.collect(),
        corners,
    }
}

/// One that skips a column runs in the gap below its row, and so behind no card.
fn arrow(from: (usize, usize), to: (usize, usize)) -> String {
    let gap = PITCH.0 - CARD.0;
    let x0 = from.0 + CARD.0;
    let y0 = from.1 + CARD.1 / 2;
    let x1 = to.0;
    let y1 = to.1 + CARD.1 / 2;
    let bend = |x: usize, y0, y1| format!("C{0} {y0} {0} {y1} {1} {y1}", x + gap / 2, x + gap - 6);
    if x1 <= x0 + gap {
        return format!("M{x0} {y0}{}H{x1}", bend(x0, y0, y1));
    }
    let lane = y0 + PITCH.1 / 2;
    let last_gap = x1 - gap;
    format!("M{x0} {y0}{}H{last_gap}{}H{x1}", bend(x0, y0, lane), bend(last_gap, lane, y1))
}

/// The number of items as steps, in a box of 1000 by 100.
pub struct Timeline {
    pub path: String,
    pub peak: usize,
    pub span: String,
}

/// None until there is a stretch of time to show.
pub fn timeline(report: &Report) -> Option<Timeline> {
    let first = report.history.first()?;
    let span = Some(report.created_at.duration_since(first.at)).filter(|it| it.is_positive())?;
    let peak = report.history.iter().map(|point| point.items).max()?.max(1);
    let steps = report.history.iter().map(|point| {
        // A change in this very report still gets a stretch of its own.
        let x = 990.0 * point.at.duration_since(first.at).div_duration_f64(span);
        format!("H{x:.1}V{:.1}", 100.0 - 100.0 * point.items as f64 / peak as f64)
    });
    let path = format!("M0 100{}H1000", steps.collect::<String>());
    Some(Timeline { path, peak, span: roughly(span) })
}
