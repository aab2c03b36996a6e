//! The workspaces and the order between them, for Graphviz or Mermaid.

use std::collections::BTreeMap;

use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;
use reconcilers::plan::Plan;
use reconcilers::plan::address::Address;
use reconcilers::text::inert;

/// A node holds the lines of its label. An edge leads from what comes first to what waits for it.
pub type Graph = DiGraph<Vec<String>, ()>;

pub fn graph(plan: &Plan) -> Graph {
    let mut graph = Graph::new();
    let mut nodes = BTreeMap::new();
    let mut node = |graph: &mut Graph, address: Address| {
        let name = address.branch().map_or(address.to_string(), ToString::to_string);
        *nodes.entry(address).or_insert_with(|| graph.add_node(vec![name]))
    };
    for workspace in &plan.workspaces {
        let index = node(&mut graph, Address::Workspace(workspace.branch.clone()));
        graph[index].extend(workspace.title.clone());
        graph[index].extend(workspace.on.iter().map(|parent| format!("on {parent}")));
        graph[index].push(workspace.status.to_string());
        for earlier in workspace.after.iter().chain(&workspace.on) {
            let earlier = node(&mut graph, Address::Workspace(earlier.clone()));
            graph.update_edge(earlier, index, ());
        }
    }
    for action in &plan.actions {
        let index = node(&mut graph, action.address.clone());
        graph[index].push(format!("to {}", action.change.op()));
        for earlier in action.after.iter().filter(|earlier| earlier.address != action.address) {
            let earlier = node(&mut graph, earlier.address.clone());
            graph.update_edge(earlier, index, ());
        }
    }
    for finding in &plan.findings {
        let index = node(&mut graph, finding.address.clone());
        graph[index].push(finding.kind.to_string());
    }
    graph
}

pub fn dot(graph: &Graph) -> String {
    let escape = |line: &str| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let node =
        |index, label: Vec<String>| format!("  n{index} [label=\"{}\"];\n", label.join("\\n"));
    let body = lines(graph, escape, node, |from, to| format!("  n{from} -> n{to};\n"));
    format!("digraph hiveform {{\n  rankdir=LR;\n  node [shape=box];\n{body}}}\n")
}

pub fn mermaid(graph: &Graph) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " /-.,".contains(c);
    let entity = |c: char| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) };
    let node = |index, label: Vec<String>| format!("  n{index}[\"{}\"]\n", label.join("<br>"));
    let body = lines(
        graph,
        |line| line.chars().map(entity).collect(),
        node,
        |from, to| format!("  n{from} --> n{to}\n"),
    );
    format!("flowchart LR\n{body}")
}

fn lines(
    graph: &Graph,
    escape: impl Fn(&str) -> String,
    node: impl Fn(usize, Vec<String>) -> String,
    edge: impl Fn(usize, usize) -> String,
) -> String {
    let label = |lines: &Vec<String>| {
        lines.iter().map(|line| escape(&inert(line).replace('\n', " "))).collect()
    };
    let nodes = graph.node_weights().enumerate().map(|(index, lines)| node(index, label(lines)));
    nodes
        .chain(
            graph.edge_references().map(|link| edge(link.source().index(), link.target().index())),
        )
        .collect()
}
