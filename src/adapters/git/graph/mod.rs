//! The commits of a source and its branches, back to where they all meet.

mod walk;

use std::collections::{BTreeSet, HashMap};
use std::iter::successors;

use anyhow::Result;
use gix_hash::ObjectId;
use reconcilers::names::CommitId;

use crate::adapters::git::objects::{Objects, object_id};
use walk::Walk;

/// A commit's place in the graph. Parents come before their children, and the source's commits
/// before all others.
pub type Node = usize;

/// From one commit to a later one.
pub type Span = (Node, Node);

/// Commits with their trees and parents.
pub struct Graph {
    ids: Vec<ObjectId>,
    trees: Vec<ObjectId>,
    parents: Vec<Vec<Node>>,
    nodes: HashMap<ObjectId, Node>,
    pub source: Node,
    /// Commits whose parents a shallow clone lacks.
    pub cuts: Vec<Node>,
}

impl Graph {
    /// Holds `source` and all of `commits`.
    pub fn load(
        objects: &Objects,
        source: ObjectId,
        commits: impl Iterator<Item = ObjectId>,
    ) -> Result<Self> {
        let walk = Walk::between(objects, source, commits)?;
        let commits = Vec::from_iter(walk.oldest_first());
        let ids = Vec::from_iter(commits.iter().map(|commit| commit.id));
        let nodes: HashMap<_, _> = ids.iter().copied().zip(0..).collect();
        let in_graph = |ids: &[ObjectId]| ids.iter().map(|id| nodes[id]).collect();
        Ok(Self {
            trees: commits.iter().map(|commit| commit.tree).collect(),
            parents: commits.iter().map(|commit| in_graph(commit.read_parents())).collect(),
            source: nodes[&source],
            cuts: walk.shallow.iter().filter_map(|id| nodes.get(id).copied()).collect(),
            ids,
            nodes,
        })
    }

    /// `None` for a commit that was not read.
    pub fn node(&self, id: ObjectId) -> Option<Node> {
        self.nodes.get(&id).copied()
    }

    /// Like [`Self::node`], for an id from a question.
    pub fn find(&self, id: &CommitId) -> Option<Node> {
        self.node(object_id(id))
    }

    /// Its commit id.
    pub fn id(&self, node: Node) -> ObjectId {
        self.ids[node]
    }

    /// Its id, for a verdict.
    pub fn commit_id(&self, node: Node) -> CommitId {
        self.ids[node].to_string().parse().expect("an object id is a commit id")
    }

    /// The id of its tree.
    pub fn tree(&self, node: Node) -> ObjectId {
        self.trees[node]
    }

    /// Empty for a commit at which the reading stopped.
    pub fn parents(&self, node: Node) -> &[Node] {
        &self.parents[node]
    }

    /// Whether it is in the source's history.
    pub fn on_source(&self, node: Node) -> bool {
        node <= self.source
    }

    /// Whether `older` is `newer` or one of its ancestors.
    pub fn is_ancestor(&self, older: Node, newer: Node) -> bool {
        older == newer || older < newer && self.ancestors(newer)[older]
    }

    /// `node`, its first parent, and so on.
    pub fn first_parents(&self, node: Node) -> impl Iterator<Item = Node> {
        successors(Some(node), |&node| self.parents[node].first().copied())
    }

    /// Marks `node` and its ancestors.
    pub fn ancestors(&self, node: Node) -> Vec<bool> {
        Ancestry::of(self).reach([node])
    }

    /// The source's commits that descend from `node`, oldest first, each as `(parent, commit)`
    /// with the first of its parents that is `node` or descends from it.
    pub fn steps_from(&self, node: Node) -> Vec<Span> {
        let mut reached = vec![false; self.ids.len()];
        reached[node] = true;
        let step = |commit: Node| {
            let parent = *self.parents[commit].iter().find(|&&parent| reached[parent])?;
            reached[commit] = true;
            Some((parent, commit))
        };
        (node + 1..=self.source).filter_map(step).collect()
    }

    /// Marks `node` and its descendants in the source.
    pub fn descendants(&self, node: Node) -> Vec<bool> {
        let mut marks = vec![false; self.ids.len()];
        marks[node] = true;
        for (_, commit) in self.steps_from(node) {
            marks[commit] = true;
        }
        marks
    }

    /// The oldest commit of the source's first-parent line that has `node` in its history.
    pub fn landing(&self, node: Node) -> Node {
        let has_it = self.descendants(node);
        self.first_parents(self.source).take_while(|&it| has_it[it]).last().unwrap_or(node)
    }

    /// The best common ancestors, newest first: several after criss-cross merges.
    pub fn merge_bases(&self, a: Node, b: Node) -> Vec<Node> {
        Ancestry::of(self).merge_bases(&[a], &[b])
    }
}

/// Which commits of a graph descend from which, with links that git does not have.
pub struct Ancestry<'a> {
    pub graph: &'a Graph,
    /// Each is from a parent to its child.
    pub links: Vec<Span>,
}

impl<'a> Ancestry<'a> {
    /// As git has it.
    pub fn of(graph: &'a Graph) -> Self {
        Self { graph, links: Vec::new() }
    }

    fn parents(&self, node: Node) -> impl Iterator<Item = Node> {
        let linked = self.links.iter().filter(move |(_, child)| *child == node);
        self.graph.parents[node].iter().copied().chain(linked.map(|(parent, _)| *parent))
    }

    /// Marks `tips` and their ancestors.
    pub fn reach(&self, tips: impl IntoIterator<Item = Node>) -> Vec<bool> {
        let mut marks = vec![false; self.graph.ids.len()];
        let mut queue = Vec::from_iter(tips);
        while let Some(node) = queue.pop() {
            if !std::mem::replace(&mut marks[node], true) {
                queue.extend(self.parents(node));
            }
        }
        marks
    }

    /// Those of `nodes` that are no ancestor of another, newest first.
    pub fn newest(&self, nodes: impl IntoIterator<Item = Node>) -> Vec<Node> {
        let nodes = BTreeSet::from_iter(nodes);
        let surpassed = self.reach(nodes.iter().flat_map(|&node| self.parents(node)));
        nodes.into_iter().rev().filter(|&node| !surpassed[node]).collect()
    }

    /// The best ancestors that one of `ours` shares with one of `theirs`.
    pub fn merge_bases(&self, ours: &[Node], theirs: &[Node]) -> Vec<Node> {
        let [ours, theirs] = [ours, theirs].map(|tips| self.reach(tips.iter().copied()));
        self.newest((0..ours.len()).filter(|&node| ours[node] && theirs[node]))
    }
}
