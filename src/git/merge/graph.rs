//! The commits of a source and its branches, back to where they all meet.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::iter::successors;

use anyhow::{Context, Result, ensure};
use reconcilers::names::CommitId;

use super::Repo;
use crate::sys::files;

/// A commit's place in the graph. Parents come before their children, and the source's commits
/// before all others.
pub type Node = usize;

#[derive(Default)]
pub struct Graph {
    ids: Vec<CommitId>,
    parents: Vec<Vec<Node>>,
    nodes: HashMap<String, Node>,
    pub source: Node,
    /// Commits whose parents a shallow clone lacks.
    pub cuts: Vec<Node>,
}

impl Graph {
    /// Holds all of `commits`, and `local` if it is off the source.
    pub fn load(
        repo: Repo,
        source: &CommitId,
        commits: &[&CommitId],
        local: Option<&CommitId>,
    ) -> Result<Self> {
        let list = |revisions: Vec<String>| {
            let args = ["rev-list", "--parents", "--topo-order", "--reverse", "--stdin", "--"];
            repo.git_with_lines(&args, revisions).text()
        };
        let tips = commits.iter().copied().chain(local).map(CommitId::to_string);
        let branches = list(tips.chain([format!("^{source}")]).collect())?;

        let off_source: HashSet<_> =
            branches.lines().filter_map(|line| line.split(' ').next()).collect();
        let named = commits.iter().map(|id| id.as_str()).chain(branches.split_whitespace());
        let on_source = named.filter(|id| !off_source.contains(id)).chain([source.as_str()]);
        let floor = load_common_ancestor(repo, on_source.collect())?;
        let floor = floor.map(|floor| format!("{floor}^!"));
        let trunk = list(floor.into_iter().chain([source.to_string()]).collect())?;

        let mut graph = Self::default();
        graph.extend(&trunk)?;
        graph.source = graph.node(source)?;
        graph.extend(&branches)?;
        let shallow = files::read_text(&repo.0.join("shallow"))?.unwrap_or_default();
        graph.cuts = shallow.lines().filter_map(|id| graph.nodes.get(id).copied()).collect();
        Ok(graph)
    }

    fn extend(&mut self, listing: &str) -> Result<()> {
        for line in listing.lines() {
            let (id, parents) = line.split_once(' ').unwrap_or((line, ""));
            let parents = parents.split_whitespace().map(|parent| self.add(parent, Vec::new()));
            let parents = parents.collect::<Result<_>>()?;
            self.add(id, parents)?;
        }
        Ok(())
    }

    fn add(&mut self, id: &str, parents: Vec<Node>) -> Result<Node> {
        if let Some(&node) = self.nodes.get(id) {
            return Ok(node);
        }
        self.nodes.insert(id.to_owned(), self.ids.len());
        self.ids.push(id.parse()?);
        self.parents.push(parents);
        Ok(self.ids.len() - 1)
    }

    pub fn node(&self, id: &CommitId) -> Result<Node> {
        self.nodes.get(id.as_str()).copied().with_context(|| format!("{id} is not a commit"))
    }

    pub fn id(&self, node: Node) -> &CommitId {
        &self.ids[node]
    }

    pub fn parents(&self, node: Node) -> &[Node] {
        &self.parents[node]
    }

    pub fn on_source(&self, node: Node) -> bool {
        node <= self.source
    }

    pub fn is_off_source(&self, id: &CommitId) -> bool {
        self.nodes.get(id.as_str()).is_some_and(|&node| !self.on_source(node))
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

fn load_common_ancestor(repo: Repo, commits: BTreeSet<&str>) -> Result<Option<String>> {
    let output = repo.git(&["merge-base", "--octopus"]).args(commits).output()?;
    // 1 means that there is none.
    let answered = matches!(output.status.code(), Some(0 | 1));
    ensure!(answered, "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned))
}
