//! How a branch came by its commits. A commit belongs where it was made, which the reflogs tell.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use gix_hash::ObjectId;
use reconcilers::facts::{
    Borrowed, BranchCommit, BranchHistory, Fact, HistoryQuestion, LandedBefore, Landing, Origin,
    Span, TakenIn,
};
use reconcilers::names::CommitId;

use super::by_source;
use crate::adapters::git::graph::{Ancestry, Graph, Node};
use crate::adapters::git::objects::{Objects, object_id};
use crate::adapters::git::reflog::{self, Entry, Logs};
use crate::adapters::git::refs::{Refs, local_branch};
use crate::adapters::git::{admin, merge};
use crate::sys::error::fact;
use crate::sys::parallel;

/// How much of a source's reflog is searched for forced pushes.
const SOURCE_LOG: &str = "--max-count=1000";
/// A fetch notes that it was forced, but a push does not. So this many of the newest entries are
/// all compared with the source.
const RECENT_ENTRIES: usize = 30;
/// Only this many of the source's commits are compared with a change.
const MOST_TAKEN_IN: usize = 2000;

/// Where each commit was made, by the reflogs of every branch and worktree.
struct Makers {
    made_in: HashMap<ObjectId, Vec<Origin>>,
    /// The refs that have been at each commit.
    visited_by: HashMap<ObjectId, Vec<String>>,
    /// The branches that are at each commit now.
    tip_of: HashMap<ObjectId, Vec<Origin>>,
}

/// One answer for each question.
pub fn histories(
    objects: &Objects,
    questions: &[HistoryQuestion],
) -> Result<Vec<Fact<BranchHistory>>> {
    let common_dir = &objects.common_dir;
    let heads =
        Vec::from_iter(questions.iter().map(|it| reflog::head_of(common_dir, &it.worktree)));
    let own_refs =
        questions.iter().map(|it| it.branch.local_ref()).chain(heads.iter().flatten().cloned());
    let sources = HashSet::<_>::from_iter(questions.iter().map(deciding_ref));
    let (own, rewritten) = parallel::join(
        || reflog::read(common_dir, own_refs, &[]),
        || {
            sources
                .into_iter()
                .map(|name| Ok((former_tips(common_dir, &name)?, name)))
                .collect::<Result<Vec<_>>>()
        },
    );
    let own = own?;
    let former =
        HashMap::<_, _>::from_iter(rewritten?.into_iter().map(|(tips, name)| (name, tips)));
    let makers = LazyLock::new(|| fact(Makers::read(common_dir, questions)));
    let log =
        |name: Option<&String>| name.and_then(|it| own.get(it)).map_or(&[][..], Vec::as_slice);
    let branches = questions.iter().zip(&heads).map(|(question, head)| Branch {
        question,
        log: log(Some(&question.branch.local_ref())),
        worktree_log: log(head.as_ref()),
        former_source_tips: &former[&deciding_ref(question)],
    });
    let branches = Vec::from_iter(branches);
    Ok(by_source(
        objects,
        &Vec::from_iter(&branches),
        |branch| (&branch.question.source, branch.commits()),
        |graph, branch| {
            branch
                .history(common_dir, graph, || makers.as_ref().map_err(|it| anyhow!(it.0.clone())))
        },
    ))
}

fn deciding_ref(question: &HistoryQuestion) -> String {
    let source = &question.source_branches[0];
    question.remote.as_ref().map_or_else(|| source.local_ref(), |remote| source.remote_ref(remote))
}

fn source_refs(question: &HistoryQuestion) -> impl Iterator<Item = String> {
    question.source_branches.iter().flat_map(|branch| {
        [branch.local_ref()]
            .into_iter()
            .chain(question.remote.iter().map(|it| branch.remote_ref(it)))
    })
}

/// Earlier tips of a source that a forced update may have dropped.
fn former_tips(common_dir: &Path, name: &str) -> Result<Vec<ObjectId>> {
    let log = reflog::read(common_dir, [name.to_owned()].into_iter(), &[SOURCE_LOG])?;
    let log = log.get(name).map_or(&[][..], Vec::as_slice);
    let may_be_forced = |(age, pair): &(usize, &[Entry])| {
        let message = &pair[1].message;
        message.contains("forced-update")
            || *age < RECENT_ENTRIES && !message.contains("fast-forward")
    };
    Ok(log
        .windows(2)
        .rev()
        .enumerate()
        .filter(may_be_forced)
        .map(|(_, pair)| pair[0].commit)
        .collect())
}

impl Makers {
    fn read(common_dir: &Path, questions: &[HistoryQuestion]) -> Result<Self> {
        let worktrees = admin::all(common_dir)?.into_iter().map(|(_, path)| path);
        let heads = worktrees.filter_map(|path| Some((reflog::head_of(common_dir, &path)?, path)));
        let heads = HashMap::<_, _>::from_iter(heads);
        let refs = questions.iter().flat_map(source_refs).chain(heads.keys().cloned());
        let logs: Logs = reflog::read(common_dir, refs, &["--branches"])?;
        let mut makers =
            Self { made_in: HashMap::new(), visited_by: HashMap::new(), tip_of: HashMap::new() };
        for (name, entries) in &logs {
            let origin = heads.get(name).cloned().map(Origin::Worktree);
            let origin = origin.or_else(|| local_branch(name).map(Origin::Branch));
            for entry in entries {
                makers.visited_by.entry(entry.commit).or_default().push(name.clone());
                if entry.is_making() {
                    makers.made_in.entry(entry.commit).or_default().extend(origin.clone());
                }
            }
        }
        let refs = Refs::open(common_dir)?;
        for (name, target) in refs.under("refs/heads/")? {
            if let (Ok(branch), Some(tip)) = (name.parse(), refs.peel(target)?) {
                makers.tip_of.entry(object_id(&tip)).or_default().push(Origin::Branch(branch));
            }
        }
        Ok(makers)
    }

    /// Without a reflog, a commit is taken for that of the branch that ends with it.
    fn origins(&self, question: &HistoryQuestion, commit: ObjectId) -> Vec<Origin> {
        let mut visitors = self.visited_by.get(&commit).into_iter().flatten();
        if visitors.any(|name| source_refs(question).any(|it| it == *name)) {
            return vec![Origin::Source];
        }
        let ending = self.tip_of.get(&commit).filter(|_| commit != object_id(&question.head));
        self.made_in.get(&commit).or(ending).cloned().unwrap_or_default()
    }
}

struct Branch<'a> {
    question: &'a HistoryQuestion,
    log: &'a [Entry],
    worktree_log: &'a [Entry],
    former_source_tips: &'a [ObjectId],
}

impl Branch<'_> {
    fn commits(&self) -> Vec<ObjectId> {
        let question = self.question;
        let landed = question
            .landings
            .iter()
            .flat_map(|it| [&it.head, &it.proof.commit].into_iter().chain(&it.onto));
        let named = [&question.head].into_iter().chain(&question.fork).chain(landed).map(object_id);
        let logged = self.log.iter().map(|entry| entry.commit);
        named.chain(logged).chain(self.former_source_tips.iter().copied()).collect()
    }

    fn history<'m>(
        &self,
        common_dir: &Path,
        graph: &Graph,
        makers: impl Fn() -> Result<&'m Makers>,
    ) -> Result<BranchHistory> {
        let question = self.question;
        let head =
            graph.find(&question.head).with_context(|| format!("cannot read {}", question.head))?;
        let in_head = graph.ancestors(head);
        let made_here = self.log.iter().chain(self.worktree_log).filter(|entry| entry.is_making());
        let made_here = HashSet::from_iter(made_here.filter_map(|entry| graph.node(entry.commit)));
        let commit = |node| BranchCommit {
            id: graph.commit_id(node),
            parents: graph.parents(node).iter().map(|&parent| graph.commit_id(parent)).collect(),
            is_made_here: made_here.contains(&node),
        };
        let line = Line { branch: self, graph, head, in_head: &in_head, made_here: &made_here };
        let bases = graph.merge_bases(graph.source, head);
        if let Some(&cut) = graph.cuts.first().filter(|_| bases.is_empty()) {
            let cut = graph.commit_id(cut);
            anyhow::bail!(
                "this shallow clone has no history before {}; run `git fetch --unshallow`",
                cut.short()
            );
        }
        Ok(BranchHistory {
            bases: bases.into_iter().map(|node| graph.commit_id(node)).collect(),
            commits: (graph.source + 1..in_head.len())
                .filter(|&node| in_head[node])
                .map(commit)
                .collect(),
            behind: (0..=graph.source).filter(|&node| !in_head[node]).count(),
            borrowed: line.borrowed(makers)?,
            taken_in: line.taken_in(),
            landed: question
                .landings
                .last()
                .map(|it| line.landed(common_dir, it))
                .transpose()?
                .flatten(),
        })
    }
}

/// A branch in the graph.
struct Line<'a> {
    branch: &'a Branch<'a>,
    graph: &'a Graph,
    head: Node,
    in_head: &'a [bool],
    made_here: &'a HashSet<Node>,
}

impl Line<'_> {
    fn span(&self, from: Node, to: Node) -> Span {
        Span { from: self.graph.commit_id(from), to: self.graph.commit_id(to) }
    }

    fn fork(&self) -> Option<Node> {
        self.branch.question.fork.as_ref().and_then(|id| self.graph.find(id))
    }

    /// Every commit that the branch has been at.
    fn tips(&self) -> impl Iterator<Item = Node> {
        let logged = self.branch.log.iter().filter_map(|entry| self.graph.node(entry.commit));
        logged.chain(self.fork()).chain([self.head])
    }

    /// Each move of one kind, from the commit that it left.
    fn moves(&self, is_of_kind: fn(&Entry) -> bool) -> impl Iterator<Item = (Node, Node)> {
        let moves = self.branch.log.windows(2).filter(move |pair| is_of_kind(&pair[1]));
        moves
            .filter_map(|pair| self.graph.node(pair[0].commit).zip(self.graph.node(pair[1].commit)))
    }

    fn borrowed<'m>(&self, makers: impl Fn() -> Result<&'m Makers>) -> Result<Vec<Borrowed>> {
        let graph = self.graph;
        let ancestry = Ancestry::of(graph);
        let former = self.branch.former_source_tips.iter().filter_map(|id| graph.node(*id));
        let dropped = ancestry.newest(former.filter(|&node| !graph.on_source(node)));
        let in_dropped = ancestry.reach(dropped.iter().copied());
        let ever_held = ancestry.reach(self.tips());

        // What a forced push has dropped may come back in any way, so it is always looked for.
        let mut groups = BTreeMap::from([((Origin::Source, false), dropped)]);
        for node in (graph.source + 1..ever_held.len())
            .filter(|&it| ever_held[it] && !self.made_here.contains(&it))
        {
            let mut origins = if in_dropped[node] {
                vec![Origin::Source]
            } else {
                makers()?.origins(self.branch.question, graph.id(node))
            };
            origins.extend((Some(node) == self.fork()).then_some(Origin::Fork));
            for origin in origins {
                groups.entry((origin, self.in_head[node])).or_default().push(node);
            }
        }
        let mut borrowed = Vec::new();
        for ((origin, is_in_history), nodes) in groups {
            let is_left_behind = !is_in_history && !matches!(origin, Origin::Source | Origin::Fork);
            for tip in ancestry.newest(nodes.iter().copied()) {
                let own = is_left_behind.then(|| self.own_below(&ancestry, tip, &nodes)).flatten();
                let base = own.or_else(|| graph.merge_bases(graph.source, tip).first().copied());
                let oldest = graph.first_parents(tip).last().unwrap_or(tip);
                let work = self.span(base.unwrap_or(oldest), tip);
                borrowed.push(Borrowed { origin: origin.clone(), work, is_in_history });
            }
        }
        Ok(borrowed)
    }

    /// The branch's newest own commit below `tip` that holds none of `theirs`. A sibling may have
    /// merged it, which does not make it the sibling's work.
    fn own_below(&self, ancestry: &Ancestry, tip: Node, theirs: &[Node]) -> Option<Node> {
        let below = ancestry.reach([tip]);
        let own = self.made_here.iter().copied().filter(|&it| it > self.graph.source && below[it]);
        let newest = ancestry.newest(own).into_iter().max()?;
        let in_newest = ancestry.reach([newest]);
        theirs.iter().all(|&it| !in_newest[it]).then_some(newest)
    }

    /// The commits of the source's own line that the branch has now, and has not always had.
    fn taken_in(&self) -> Vec<TakenIn> {
        let graph = self.graph;
        let line = Vec::from_iter(graph.first_parents(graph.source));
        // A commit that has one of the line has all that follow it there, so this is all it takes.
        let first_had = |node| {
            let has = graph.ancestors(node);
            line.iter().position(|&it| has[it]).unwrap_or(line.len())
        };
        let newest = first_had(self.head);
        let always_had =
            HashSet::<_>::from_iter(self.tips()).into_iter().map(first_had).max().unwrap_or(newest);
        if newest == always_had {
            return Vec::new();
        }
        let resets = Vec::from_iter(
            self.moves(Entry::is_reset).map(|(from, to)| first_had(to)..first_had(from)),
        );
        let merges = graph.first_parents(self.head).take_while(|&node| !graph.on_source(node));
        let merges = merges.filter_map(|node| match graph.parents(node) {
            &[before, _, ..] => Some((first_had(node)..first_had(before), self.span(before, node))),
            _ => None,
        });
        let merges = Vec::from_iter(merges);
        let rebases = self.moves(Entry::is_rebase);
        let rebases =
            rebases.map(|(from, to)| (first_had(to)..first_had(from), self.span(from, to)));
        let rebases = Vec::from_iter(rebases);
        let bringing = |steps: &[(Range<usize>, Span)], place| {
            steps.iter().find(|(places, _)| places.contains(&place)).map(|it| it.1.clone())
        };
        let place_of = |id: &CommitId| line.iter().position(|&it| Some(it) == graph.find(id));
        let landings = self.branch.question.landings.iter().filter_map(|landing| {
            let last = place_of(&landing.proof.commit)?;
            Some(last..landing.onto.as_ref().and_then(place_of).unwrap_or(last + 1))
        });
        let landings = Vec::from_iter(landings);
        let places = (newest..always_had.min(line.len() - 1)).take(MOST_TAKEN_IN);
        let taken_in = places.map(|place| TakenIn {
            work: self.span(line[place + 1], line[place]),
            is_own: self.made_here.contains(&line[place])
                || landings.iter().any(|it| it.contains(&place)),
            was_reset: resets.iter().any(|it| it.contains(&place)),
            merged_by: bringing(&merges, place),
            rebased_by: bringing(&rebases, place),
        });
        taken_in.collect()
    }

    /// None if git has collected the commit at which the branch landed.
    fn landed(&self, common_dir: &Path, landing: &Landing) -> Result<Option<LandedBefore>> {
        let graph = self.graph;
        let (Some(landed), Some(commit)) =
            (graph.find(&landing.head), graph.find(&landing.proof.commit))
        else {
            return Ok(None);
        };
        let onto = landing.onto.as_ref().and_then(|id| graph.find(id));
        let onto = onto.or(graph.first_parents(commit).nth(1)).unwrap_or(commit);
        let base = graph.merge_bases(landed, onto).first().copied().unwrap_or(landed);
        let reverted_by = merge::reverted_by(common_dir, self.branch.question, &landing.head)?;
        let leaves_it =
            |(from, to)| graph.is_ancestor(landed, from) && !graph.is_ancestor(landed, to);
        Ok(Some(LandedBefore {
            work: self.span(base, landed),
            is_rewritten: !self.in_head[landed] && !self.in_head[commit],
            was_reset: self.moves(Entry::is_reset).any(leaves_it),
            has_revert: reverted_by
                .iter()
                .filter_map(|id| graph.find(id))
                .any(|it| self.in_head[it]),
            reverted_by,
        }))
    }
}
