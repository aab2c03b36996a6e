//! Which commits are a branch's own work. History alone does not tell a commit that the branch
//! made from one that it took from a sibling or from the source.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use gix_hash::ObjectId;
use reconcilers::facts::MergeQuestion;

use super::Repo;
use super::reflog::Lookup;
use crate::adapters::git::graph::{Graph, Node, Span};
use crate::adapters::git::objects::{Reader, object_id};
use crate::adapters::git::reflog::{Action, Entry};

/// Comparing more earlier versions than this would hold up the plan for minutes.
const MOST_DRAFTS: usize = 1000;

/// An unbroken run of a branch's own commits.
#[derive(Clone, Copy)]
pub struct Run {
    /// The commit that it was built on, if that is known.
    pub start: Option<Node>,
    pub end: Node,
}

/// What a branch has done itself.
pub struct OwnWork {
    pub tip: Node,
    /// Its latest run, by each record that knows of one. The most reliable comes first.
    pub latest: Vec<Run>,
    /// The tip of its remote branch, if others have added commits to its work there.
    pub reviewed_tip: Option<Node>,
    /// Every run that it has had, even if it was amended or dropped since.
    runs: Vec<Run>,
}

/// The commits that [`OwnWork::find`] needs in the graph.
pub fn commits(repo: &Repo, reader: &Reader, question: &MergeQuestion) -> Vec<ObjectId> {
    let MergeQuestion { tip, remote_tip, fork, own_work, done_at, .. } = question;
    let noted = [remote_tip, fork, own_work, done_at].into_iter().flatten().map(object_id);
    // git may have collected a commit that only the ledger remembers.
    let noted = noted.filter(|id| reader.commit(id).is_ok());
    let logged = repo.reflogs.of_branch(question).iter().map(|entry| entry.commit);
    noted.chain(logged).chain([object_id(tip)]).collect()
}

impl OwnWork {
    /// Reads the branch's reflog, and falls back on the ledger and the `done` gate.
    pub fn find(repo: &Repo, graph: &Graph, question: &MergeQuestion) -> Result<Self> {
        let reflog = repo.reflogs.of_branch(question);
        let [fork, own_work, done_at, remote_tip] =
            [&question.fork, &question.own_work, &question.done_at, &question.remote_tip]
                .map(|id| id.as_ref().and_then(|id| graph.find(id)));
        let finder = Finder { repo, graph, question, fork };
        let tip = graph.find(&question.tip).context("its tip was not read")?;
        let (logged, mut runs) = finder.replay(reflog)?;

        // The reflog overrules the other records: `done` may be stamped on any commit.
        let is_explained = |node| {
            reflog.iter().any(|it| graph.id(node) == it.commit && it.action != Action::Unknown)
        };
        let mut latest = Vec::from_iter(logged);
        if logged.is_none() && !(question.has_workspace && is_explained(tip)) {
            latest.extend(finder.inherited(tip, question.has_workspace)?);
        }
        latest.extend(own_work.map(|end| Run { start: fork, end }));
        let start = fork.or(reflog.first().and_then(|it| graph.node(it.commit)));
        match (done_at.filter(|&done| !is_explained(done)), start) {
            (Some(end), _) if !graph.on_source(end) => latest.extend(finder.inherited(end, true)?),
            (Some(end), Some(start)) if latest.is_empty() && !graph.is_ancestor(end, start) => {
                // Without this evidence, a branch that only caught up with the source would look
                // merged.
                ensure!(
                    was_merged_in(graph, end)
                        || repo.reflogs.look_up(question, Lookup::MergedIntoSource)?,
                    "no reflog tells whether {} is its own work; if it is, retire it with \
                     `state = \"archived\"`",
                    graph.commit_id(end).short()
                );
                latest.push(Run { start: Some(start), end });
            }
            (_, None) if was_merged_in(graph, tip) => latest.push(Run { start, end: tip }),
            _ => {}
        }
        // If the only record of its work names a lost commit, the verdict is unknown.
        if let (true, Some(id)) = (latest.is_empty(), &question.own_work) {
            repo.objects.reader().commit(&object_id(id))?;
        }
        runs.extend(latest.iter().filter(|run| !graph.on_source(run.end)));

        // The remote is also ahead after a reset, but then by withdrawn commits and not by a
        // reviewer's.
        let reviewed_tip = remote_tip.filter(|&remote| {
            let here = graph.ancestors(tip);
            let there = graph.ancestors(remote);
            let was_withdrawn = |run: &Run| there[run.end] && !here[run.end];
            let has_its_work = latest.first().is_some_and(|run| here[run.end]);
            remote != tip && there[tip] && has_its_work && !runs.iter().any(was_withdrawn)
        });
        // Without a reflog, only the remote remembers what was pushed before an amend.
        if let Some(pushed) = remote_tip.filter(|_| reflog.is_empty() && reviewed_tip.is_none()) {
            runs.extend(finder.inherited(pushed, true)?);
        }
        Ok(Self { tip, latest, reviewed_tip, runs })
    }

    /// The earlier versions of the work that runs from `base` to `end`.
    pub fn drafts(&self, graph: &Graph, (base, end): Span) -> Result<Vec<Span>> {
        let in_base = graph.ancestors(base);
        let mut seen = HashSet::new();
        let mut drafts = Vec::new();
        for run in &self.runs {
            // An amend replaces the start, and so builds on the start's parent.
            let starts = run.start.into_iter().flat_map(|it| graph.first_parents(it).take(2));
            let starts = Vec::from_iter(starts);
            let is_own = |node: Node| {
                let is_landed = graph.on_source(node) && !graph.on_source(run.end);
                !in_base[node] && !starts.contains(&node) && !is_landed
            };
            for draft in graph.first_parents(run.end).take_while(|&node| is_own(node)) {
                if !seen.insert(draft) {
                    break;
                }
                ensure!(seen.len() <= MOST_DRAFTS, "it has over {MOST_DRAFTS} commits to compare");
                let built_on = graph.first_parents(draft).find_map(|node| {
                    if is_own(node) { graph.parents(node).get(1).copied() } else { Some(node) }
                });
                let is_earlier = graph.tree(draft) != graph.tree(end);
                drafts.extend(built_on.filter(|_| is_earlier).map(|from| (from, draft)));
            }
        }
        Ok(drafts)
    }
}

struct Finder<'a> {
    repo: &'a Repo<'a>,
    graph: &'a Graph,
    question: &'a MergeQuestion,
    fork: Option<Node>,
}

impl Finder<'_> {
    /// The latest run that the reflog shows, and all of them.
    fn replay(&self, reflog: &[Entry]) -> Result<(Option<Run>, Vec<Run>)> {
        let graph = self.graph;
        let mut run_at = HashMap::<Node, Option<Run>>::new();
        let mut latest = None;
        let mut runs = Vec::new();
        let mut previous = None;
        for entry in reflog {
            let commit = graph.node(entry.commit).context("its reflog was not read")?;
            let carried = previous.and_then(|previous| run_at[&previous]);
            let from = |start| Run { start, end: commit };
            let differs_from = |other| graph.tree(other) != graph.tree(commit);
            let run = match (entry.action, carried) {
                (Action::Commit, _) if previous.is_none() => {
                    self.inherited(commit, true)?.or(Some(from(self.fork)))
                }
                (Action::Commit, _) => {
                    let continued = carried.filter(|run| Some(run.end) == previous);
                    let start = continued.map_or(previous, |run| run.start);
                    // Commits that add up to no change are no work.
                    latest = match start.filter(|&start| !differs_from(start)) {
                        Some(start) => run_at.get(&start).copied().flatten(),
                        None => Some(from(start)),
                    };
                    latest
                }
                _ if run_at.contains_key(&commit) => run_at[&commit],
                (Action::Merge, Some(_)) => {
                    runs.push(from(previous));
                    carried
                }
                (Action::Rebase { onto }, Some(_)) if graph.node(onto).is_none_or(differs_from) => {
                    Some(from(graph.node(onto)))
                }
                // A clone logs nothing for the source's remote-tracking ref, so this may be all.
                (Action::Create, _) if self.names_source(entry) => None,
                (Action::Create | Action::Unknown, _) => self.inherited(commit, true)?,
                // The entries before this one have expired.
                _ if previous.is_none() => self.inherited(commit, true)?,
                (_, Some(run)) if self.is_inside(commit, run) => Some(from(run.start)),
                _ => (self.brought_in(entry, commit)?)
                    .or(carried.filter(|run| graph.is_ancestor(run.end, commit))),
            };
            run_at.insert(commit, run);
            runs.extend(run);
            // Back at its fork commit, the branch starts afresh: earlier entries may be those of
            // another workspace with the same name.
            latest = run.or(latest).filter(|_| self.fork != Some(commit));
            previous = Some(commit);
        }
        Ok((latest, runs))
    }

    fn names_source(&self, entry: &Entry) -> bool {
        let MergeQuestion { remote, source_branch, .. } = self.question;
        remote.as_ref().is_some_and(|remote| entry.names(remote, source_branch))
    }

    /// Whether `commit` is one of the run's commits, as after `git reset HEAD~`.
    fn is_inside(&self, commit: Node, Run { start, end }: Run) -> bool {
        start.is_some_and(|start| !self.graph.is_ancestor(commit, start))
            && self.graph.first_parents(end).any(|node| node == commit)
    }

    /// The commits up to `end`, for a branch that has them with no record of how. They are its own
    /// unless they came from the source or, with `siblings`, were made on another branch.
    fn inherited(&self, end: Node, siblings: bool) -> Result<Option<Run>> {
        let graph = self.graph;
        if graph.on_source(end) || self.fork == Some(end) {
            return Ok(None);
        }
        let in_fork = self.fork.map(|fork| graph.ancestors(fork));
        for node in graph.first_parents(end) {
            let is_foreign = Lookup::IsForeign { commit: graph.commit_id(node), siblings };
            if graph.on_source(node)
                || in_fork.as_ref().is_some_and(|marks| marks[node])
                || self.repo.reflogs.look_up(self.question, is_foreign)?
            {
                return Ok((node != end).then_some(Run { start: Some(node), end }));
            }
        }
        Ok(Some(Run { start: None, end }))
    }

    /// The commits that `entry` brought, if they were made in the branch's own worktree or come
    /// from its own remote branch.
    fn brought_in(&self, entry: &Entry, commit: Node) -> Result<Option<Run>> {
        let brought = match (entry.action, self.graph.parents(commit)) {
            (Action::Rebase { onto }, _) => onto,
            (Action::Merge, &[_, other]) => self.graph.id(other),
            _ => entry.commit,
        };
        let is_made_here = |node: &Node| {
            let mut in_worktree = self.repo.reflogs.of_worktree(self.question).iter();
            in_worktree.any(|it| it.is_making() && it.commit == self.graph.id(*node))
        };
        if let Some(end) = self.graph.node(brought).filter(is_made_here) {
            let start = self.graph.first_parents(end).find(|node| !is_made_here(node));
            return Ok(Some(Run { start, end }));
        }
        let MergeQuestion { branch, remote: Some(remote), .. } = self.question else {
            return Ok(None);
        };
        // What a branch takes from a sibling and then pushes is on its remote branch as well.
        let remote_log = self.repo.reflogs.of_remote_branch(self.question);
        let arrival = remote_log.iter().find(|arrival| arrival.commit == brought);
        let is_pulled = entry.names(remote, branch)
            || arrival.is_some_and(|it| it.action != Action::Push || entry.is_plain_pull());
        match self.graph.node(brought).filter(|_| is_pulled) {
            Some(end) if was_merged_in(self.graph, end) => Ok(Some(Run { start: None, end })),
            Some(end) => self.inherited(end, false),
            None => Ok(None),
        }
    }
}

/// Whether a merge commit brought `end` to the source from a line of its own.
fn was_merged_in(graph: &Graph, end: Node) -> bool {
    let merges_it = |node| graph.parents(node).iter().skip(1).any(|&parent| parent == end);
    (end..=graph.source).any(merges_it) && graph.landing(end) != end
}
