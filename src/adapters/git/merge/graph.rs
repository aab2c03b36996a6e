//! The commits of a source and its branches, back to where they all meet.

use std::collections::HashMap;
use std::iter::successors;

use anyhow::{Context, Result};
use gix_hash::ObjectId;
use reconcilers::names::CommitId;

use super::Repo;
use super::walk::Walk;
use crate::adapters::git::objects::object_id;

/// A commit's place in the graph. Parents come before their children, and the source's commits
/// before all others.
pub type Node = usize;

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
    pub fn load(repo: Repo, source: &CommitId, commits: &[&CommitId]) -> Result<Self> {
        let source = object_id(source);
        let walk = Walk::between(repo, source, commits.iter().map(|id| object_id(id)))?;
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

    pub fn node(&self, id: &CommitId) -> Result<Node> {
        self.nodes.get(&object_id(id)).copied().with_context(|| format!("{id} is not a commit"))
    }

    pub fn id(&self, node: Node) -> CommitId {
        self.ids[node].to_string().parse().expect("an object id is a commit id")
    }

    pub fn tree(&self, node: Node) -> ObjectId {
        self.trees[node]
    }

    pub fn parents(&self, node: Node) -> &[Node] {
        &self.parents[node]
    }

    pub fn on_source(&self, node: Node) -> bool {
        node <= self.source
    }

    pub fn is_off_source(&self, id: &CommitId) -> bool {
        self.node(id).is_ok_and(|node| !self.on_source(node))
    }

    /// `node`, its first parent, and so on.
    pub fn first_parents(&self, node: Node) -> impl Iterator<Item = Node> {
        successors(Some(node), |&node| self.parents[node].first().copied())
    }

    /// Marks `node` and its ancestors.
    pub fn ancestors(&self, node: Node) -> Vec<bool> {
        let mut marks = vec![false; self.ids.len()];
        let mut queue = vec![node];
        while let Some(node) = queue.pop() {
            if !std::mem::replace(&mut marks[node], true) {
                queue.extend(&self.parents[node]);
            }
        }
        marks
    }

    /// The source's commits that descend from `node`, oldest first, each as `(parent, commit)`
    /// with the first of its parents that is `node` or descends from it.
    pub fn steps_from(&self, node: Node) -> Vec<(Node, Node)> {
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

    /// The best common ancestors, newest first: several after criss-cross merges.
    pub fn merge_bases(&self, a: Node, b: Node) -> Vec<Node> {
        let (of_a, of_b) = (self.ancestors(a), self.ancestors(b));
        let mut surpassed = vec![false; self.ids.len()];
        let common = (0..=a.min(b)).rev().filter(|&node| of_a[node] && of_b[node]);
        let is_best = |&node: &Node| {
            for &parent in &self.parents[node] {
                surpassed[parent] = true;
            }
            !surpassed[node]
        };
        common.filter(is_best).collect()
    }
}
