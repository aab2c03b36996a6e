//! Reads history backwards, newest first, and no further than the proof needs.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap, HashSet};

use anyhow::Result;
use fixedbitset::FixedBitSet;
use gix_hash::ObjectId;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, DfsPostOrder, Walker};

use crate::adapters::git::objects::{Objects, Reader};
use crate::sys::files::read_text;

/// The commits that have been read.
pub struct Walk<'a> {
    reader: Reader<'a>,
    /// Edges lead to parents.
    commits: DiGraph<Visited, ()>,
    places: HashMap<ObjectId, NodeIndex>,
    /// The source comes first.
    tips: Vec<NodeIndex>,
    /// Commits whose parents a shallow clone lacks.
    pub shallow: HashSet<ObjectId>,
}

/// A commit that has been read.
pub struct Visited {
    pub id: ObjectId,
    pub tree: ObjectId,
    time: i64,
    parents: Vec<ObjectId>,
    has_read_parents: bool,
}

impl Visited {
    /// Its parents, or none if the walk ended at this commit.
    pub fn read_parents(&self) -> &[ObjectId] {
        if self.has_read_parents { &self.parents } else { &[] }
    }
}

impl<'a> Walk<'a> {
    /// Reads back from `source` and `others` to the commits that they all descend from.
    pub fn between(
        objects: &'a Objects,
        source: ObjectId,
        others: impl Iterator<Item = ObjectId>,
    ) -> Result<Self> {
        let shallow = read_text(&objects.common_dir.join("shallow"))?.unwrap_or_default();
        let mut walk = Self {
            reader: objects.reader(),
            commits: DiGraph::new(),
            places: HashMap::new(),
            tips: Vec::new(),
            shallow: shallow.lines().map(str::parse).collect::<Result<_, _>>()?,
        };
        let tips = [source].into_iter().chain(BTreeSet::from_iter(others));
        walk.tips = tips.map(|id| walk.place(id)).collect::<Result<_>>()?;
        walk.until_tips_meet()?;
        // To tell which of two merge bases is the newer, the walk must reach their common past.
        let forks = Vec::from_iter(walk.forks().filter(|fork| !walk.tips.contains(fork)));
        if !forks.is_empty() {
            walk.tips.extend(forks);
            walk.until_tips_meet()?;
        }
        Ok(walk)
    }

    /// Parents before their children, first parents first, and the source's commits before others.
    pub fn oldest_first(&self) -> impl Iterator<Item = &Visited> {
        let mut order = Vec::new();
        let mut search = DfsPostOrder::empty(&self.commits);
        for &tip in &self.tips {
            search.move_to(tip);
            order.extend((&mut search).iter(&self.commits));
        }
        order.into_iter().map(|place| &self.commits[place])
    }

    /// The source's commits that have a child off the source, and the roots that seem off it:
    /// wrong commit times may have ended the walk before the source reached them.
    fn forks(&self) -> impl Iterator<Item = NodeIndex> {
        let on_source: HashSet<_> =
            Dfs::new(&self.commits, self.tips[0]).iter(&self.commits).collect();
        let off_source = self.commits.node_indices().filter(|place| !on_source.contains(place));
        let roots = off_source.clone().filter(|&place| self.commits[place].parents.is_empty());
        let parents = off_source.flat_map(|place| self.commits.neighbors(place));
        let forks = parents.filter(|parent| on_source.contains(parent));
        BTreeSet::from_iter(forks.chain(roots)).into_iter()
    }

    /// Stops once every commit in the queue is an ancestor of every tip. No tip can be older than
    /// those, so wrong commit dates make the walk longer, but do not change its result.
    fn until_tips_meet(&mut self) -> Result<()> {
        let none = FixedBitSet::with_capacity(self.tips.len());
        let mut reached_by = HashMap::<NodeIndex, FixedBitSet>::new();
        let mut queue = BinaryHeap::new();
        let mut turns = (0_usize..).map(Reverse);
        for (bit, &tip) in self.tips.iter().enumerate() {
            reached_by.entry(tip).or_insert_with(|| none.clone()).insert(bit);
            queue.push((self.commits[tip].time, turns.next(), tip));
        }
        let mut horizon = i64::MAX;
        while let Some(&(time, _, place)) = queue.peek() {
            if time < horizon && queue.iter().all(|(.., place)| reached_by[place].is_full()) {
                break;
            }
            queue.pop();
            let tips = reached_by[&place].clone();
            if !tips.is_full() {
                // Another commit with the same date may still turn out to be its child.
                horizon = time;
            }
            for parent in self.read_parents(place)? {
                let theirs = reached_by.entry(parent).or_insert_with(|| none.clone());
                if !tips.is_subset(theirs) {
                    theirs.union_with(&tips);
                    queue.push((self.commits[parent].time, turns.next(), parent));
                }
            }
        }
        // A tip may be the commit where they meet, and its work is its diff from its parent.
        queue.into_iter().try_for_each(|(.., place)| self.read_parents(place).map(drop))
    }

    fn read_parents(&mut self, place: NodeIndex) -> Result<Vec<NodeIndex>> {
        if !std::mem::replace(&mut self.commits[place].has_read_parents, true) {
            for id in self.commits[place].parents.clone() {
                let parent = self.place(id)?;
                self.commits.add_edge(place, parent, ());
            }
        }
        Ok(self.commits.neighbors(place).collect())
    }

    fn place(&mut self, id: ObjectId) -> Result<NodeIndex> {
        if let Some(&place) = self.places.get(&id) {
            return Ok(place);
        }
        let commit = self.reader.commit(&id)?;
        let parents = if self.shallow.contains(&id) { Vec::new() } else { commit.parents };
        let visited =
            Visited { id, tree: commit.tree, time: commit.time, parents, has_read_parents: false };
        let place = self.commits.add_node(visited);
        self.places.insert(id, place);
        Ok(place)
    }
}
