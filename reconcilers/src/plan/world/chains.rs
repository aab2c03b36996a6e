//! How much work waits behind each task.

use std::collections::HashMap;

use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};

use super::World;
use crate::names::Branch;

/// For each declared workspace, the most tasks that can only follow it, one after the other.
pub(super) fn lengths(world: &World) -> HashMap<Branch, usize> {
    let declared = &world.declared;
    let mut graph = DiGraph::<usize, ()>::new();
    declared.iter().for_each(|_| _ = graph.add_node(0));
    for (later, task) in declared.values().enumerate() {
        for earlier in task.needs().filter_map(|it| declared.get_index_of(world.present_name(it))) {
            graph.add_edge(NodeIndex::new(earlier), NodeIndex::new(later), ());
        }
    }
    // A manifest with a cycle is refused.
    for node in toposort(&graph, None).unwrap_or_default().into_iter().rev() {
        graph[node] = graph.neighbors(node).map(|later| graph[later] + 1).max().unwrap_or(0);
    }
    declared.keys().map(|it| (*it).clone()).zip(graph.node_weights().copied()).collect()
}
