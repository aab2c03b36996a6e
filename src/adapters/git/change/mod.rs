//! What a landing would change. A plan computes it on the source, and the queue on the commit that
//! the work really goes onto.
//!
//! | Module | Answers |
//! |---|---|
//! | `history` | How did the branch come by its commits? |
//! | `merge` | Where does its work start, and which files does merging it change? |
//! | `describe`, `lines` | What is in that change, and whose work does it take out or bring in? |

mod describe;
mod history;
mod lines;
mod merge;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use gix_hash::ObjectId;
use reconcilers::facts::{ChangeQuestion, Fact, NetChange};
use reconcilers::landing_rules::guards::Pin;
use reconcilers::landing_rules::recipes;
use reconcilers::names::CommitId;

pub use describe::submodule_urls;
pub use history::histories;
pub use merge::Start;

use super::graph::{Ancestry, Graph};
use super::objects::{Objects, object_id};
use super::sandbox::Sandbox;
use super::trees::{Changes, Diff, File};
use crate::sys::error::fact;
use crate::sys::parallel;

/// A change, and the tree that it is a change of.
pub struct Merged {
    pub change: NetChange,
    pub before: ObjectId,
    files: Changes,
}

impl Merged {
    /// The merge result.
    pub fn after(&self, sandbox: &Sandbox) -> Result<ObjectId> {
        sandbox.edit(self.before, &self.files)
    }
}

/// The change of each question, on its source.
pub fn changes(sandbox: &Sandbox, questions: &[&ChangeQuestion]) -> Vec<Fact<Merged>> {
    let all = Vec::from_iter(questions.iter().zip(starts(sandbox, questions)));
    parallel::map(&all, |(question, start)| {
        let start = start.as_ref().map_err(Clone::clone)?;
        fact(onto(sandbox, question, start, start.source))
    })
}

/// The trees before and after a change. Fails if it does not merge.
pub fn trees(sandbox: &Sandbox, question: &ChangeQuestion) -> Result<[ObjectId; 2]> {
    let merged = changes(sandbox, &[question]).remove(0).map_err(|it| anyhow!(it.0))?;
    ensure!(merged.change.conflicts.is_empty(), "it does not merge");
    Ok([merged.before, merged.after(sandbox)?])
}

/// Where the work of each question starts. That is the same on every later commit of its source.
pub fn starts(sandbox: &Sandbox, questions: &[&ChangeQuestion]) -> Vec<Fact<Start>> {
    by_source(
        sandbox.objects,
        questions,
        |question| (&question.source, merge::commits(question).map(object_id).collect()),
        |graph, question| Start::of(sandbox, graph, question),
    )
}

/// The change that the question's work makes to the tree `target`.
pub fn onto(
    sandbox: &Sandbox,
    question: &ChangeQuestion,
    start: &Start,
    target: ObjectId,
) -> Result<Merged> {
    let merged = start.merge(sandbox, target)?;
    let change = describe::describe(sandbox, question, &merged)?;
    Ok(Merged { change, before: merged.before, files: merged.files })
}

/// The tree `target` with the change from `before` to `after`, unless that conflicts.
pub fn pick(
    sandbox: &Sandbox,
    before: ObjectId,
    after: ObjectId,
    target: ObjectId,
) -> Result<Option<ObjectId>> {
    let work = Diff::between(&sandbox.objects.reader(), before, after)?;
    merge::merge(sandbox, &work, target)?.ok().map(|files| sandbox.edit(target, &files)).transpose()
}

/// `tree` with each pinned file as the tree that comes with it has it.
pub fn with_pins(sandbox: &Sandbox, tree: ObjectId, pins: &[(Pin, ObjectId)]) -> Result<ObjectId> {
    let reader = sandbox.objects.reader();
    let mut restored = Changes::new();
    let sources = BTreeSet::from_iter(pins.iter().map(|(_, source)| *source));
    // Of several pins of one file, the first counts.
    let by_path = HashMap::<_, _>::from_iter(pins.iter().rev().map(|it| (&it.0.path, it)));
    for source in sources {
        for (path, mut change) in Diff::between(&reader, tree, source)?.changes {
            let name = path.to_string();
            let Some((pin, _)) = by_path.get(&name).filter(|(_, it)| *it == source) else {
                continue;
            };
            if let Some(own) = change.old.filter(|_| pin.is_partial) {
                let [old, new] =
                    [change.new, change.old].map(|file| lines::Text::read(&reader, file));
                let Some(text) = recipes::with_parts_of(&name, &old?.bytes, &new?.bytes) else {
                    continue;
                };
                change.new = Some(File { id: sandbox.blob(&text)?, ..own });
            }
            restored.insert(path, change);
        }
    }
    sandbox.edit(tree, &restored)
}

/// `tree` with the files that are `wanted` as `source` has them, and those of them that differed.
pub fn put_back(
    sandbox: &Sandbox,
    tree: ObjectId,
    source: ObjectId,
    wanted: fn(&str) -> bool,
) -> Result<(ObjectId, Vec<String>)> {
    let mut restored = Diff::between(&sandbox.objects.reader(), tree, source)?.changes;
    restored.retain(|path, _| wanted(&path.to_string()));
    Ok((sandbox.edit(tree, &restored)?, restored.keys().map(ToString::to_string).collect()))
}

/// For each pair of commits, the files in which they conflict.
pub fn conflicts(
    objects: &Objects,
    primary: &Path,
    pairs: &[(CommitId, CommitId)],
) -> Result<Vec<Fact<Vec<String>>>> {
    let mut all = pairs.iter().flat_map(|(one, other)| [one, other]).map(object_id);
    let graph = Graph::load(objects, all.next().context("no pair is given")?, all)?;
    let sandbox = Sandbox::for_trials(objects, primary);
    let conflicts = |(one, other): &(CommitId, CommitId)| {
        let (one, other) = graph.find(one).zip(graph.find(other)).context("it was not read")?;
        let bases = graph.merge_bases(one, other);
        let base = sandbox.join(&Ancestry::of(&graph), &bases)?;
        match base.filter(|_| !bases.contains(&one) && !bases.contains(&other)) {
            Some(base) => Ok(sandbox.merge(base, graph.tree(one), graph.tree(other))?.conflicts),
            None => Ok(Vec::new()),
        }
    };
    Ok(parallel::map(pairs, |pair| fact(conflicts(pair))))
}

/// Answers each question from a graph that is read once for all that have the same source. `needs`
/// gives that source, and the other commits to read.
fn by_source<Q: Sync, A: Send>(
    objects: &Objects,
    questions: &[&Q],
    needs: impl Fn(&Q) -> (&CommitId, Vec<ObjectId>),
    answer: impl Fn(&Graph, &Q) -> Result<A> + Sync,
) -> Vec<Fact<A>> {
    let reader = objects.reader();
    let load = |group: &[&Q]| {
        let commits = group.iter().flat_map(|question| needs(question).1);
        // git may have collected a commit that only the ledger remembers.
        let commits = commits.filter(|id| reader.commit(id).is_ok());
        Graph::load(objects, object_id(needs(group[0]).0), commits)
    };
    let mut groups = BTreeMap::<_, (Vec<usize>, Vec<&Q>)>::new();
    for (place, question) in questions.iter().enumerate() {
        let (places, group) = groups.entry(needs(question).0).or_default();
        places.push(place);
        group.push(question);
    }
    let mut answers = BTreeMap::new();
    for (places, group) in groups.into_values() {
        let found = match load(&group) {
            Ok(graph) => parallel::map(&group, |question| fact(answer(&graph, question))),
            // One branch with a lost commit must not leave the others unknown.
            Err(_) => group
                .iter()
                .map(|it| fact(load(&[it]).and_then(|graph| answer(&graph, it))))
                .collect(),
        };
        answers.extend(places.into_iter().zip(found));
    }
    answers.into_values().collect()
}
