//! The three-way merge that lands a branch.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use gix_hash::ObjectId;
use gix_object::tree::EntryKind;
use reconcilers::facts::{ChangeQuestion, Extent, TaskLanding};
use reconcilers::names::CommitId;

use crate::adapters::git::graph::{Ancestry, Graph};
use crate::adapters::git::objects::object_id;
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::git::trees::{self, Change, Changes, Diff, Folders};

/// A branch's work, counted from what its source has, or will have, of the branch.
pub struct Start {
    work: Diff,
    /// Where `git merge` would start, if that is elsewhere.
    plain_base: Option<ObjectId>,
    /// The source's tree, with the work that must land first.
    pub(super) source: ObjectId,
    /// The files in which it cannot be told what has landed already.
    conflicts: Vec<String>,
}

/// The outcome of merging some work onto a tree.
pub(super) struct Outcome<'a> {
    /// The work by itself.
    pub work: &'a Diff,
    /// The tree that `files` are changes of. After a conflict, that is where the work starts.
    pub before: ObjectId,
    pub files: Changes,
    pub conflicts: Vec<String>,
    pub is_plain_merge: bool,
    pub is_missed_by_plain_merge: bool,
}

/// The commits that [`Start::of`] needs in the graph.
pub(super) fn commits(question: &ChangeQuestion) -> impl Iterator<Item = &CommitId> {
    let landed = question.landed.iter().flat_map(|(head, commit)| [head, commit]);
    let superseded = question.superseded.iter().flat_map(|span| [&span.from, &span.to]);
    [&question.head].into_iter().chain(landed).chain(&question.awaited).chain(superseded)
}

impl Start {
    pub(super) fn of(sandbox: &Sandbox, graph: &Graph, question: &ChangeQuestion) -> Result<Self> {
        let find = |id| graph.find(id).with_context(|| format!("{id} is not in this repository"));
        if !question.reverses.is_empty() {
            return Self::of_reverse(sandbox, graph.tree(graph.source), &question.reverses);
        }
        let head = find(&question.head)?;
        let mut ancestry = Ancestry::of(graph);
        for (landed, holder) in &question.landed {
            // No commit can hold one that descends from it.
            if let (Some(landed), Some(holder)) = (graph.find(landed), graph.find(holder))
                && !graph.on_source(landed)
                && !ancestry.reach([landed])[holder]
            {
                ancestry.links.push((landed, holder));
            }
        }
        let mut ours = vec![graph.source];
        ours.extend(ancestry.newest(question.awaited.iter().filter_map(|id| graph.find(id))));

        let nothing = ObjectId::empty_tree(sandbox.objects.hash());
        let bases = ancestry.merge_bases(&ours, &[head]);
        let mut base = sandbox.join(&ancestry, &bases)?.unwrap_or(nothing);
        let mut conflicts = Vec::new();
        if let Some(earlier) = &question.superseded {
            let [from, to] = [find(&earlier.from)?, find(&earlier.to)?].map(|it| graph.tree(it));
            if from == base {
                base = to;
            } else {
                let moved = sandbox.merge(from, base, to)?;
                conflicts = moved.conflicts;
                base = if moved.is_clean { moved.tree } else { base };
            }
        }
        let plain_bases = graph.merge_bases(graph.source, head);
        let is_plain = plain_bases == bases && question.superseded.is_none();
        let plain_base =
            if is_plain { None } else { sandbox.join(&Ancestry::of(graph), &plain_bases)? };
        Ok(Self {
            work: Diff::between(&sandbox.objects.reader(), base, graph.tree(head))?,
            plain_base,
            source: sandbox.join(&ancestry, &ours)?.unwrap_or(nothing),
            conflicts,
        })
    }

    /// The work is what taking each landing out of `source` in turn comes to.
    fn of_reverse(sandbox: &Sandbox, source: ObjectId, landings: &[TaskLanding]) -> Result<Self> {
        let reader = sandbox.objects.reader();
        let mut tree = source;
        for landing in landings {
            let landed = reader.commit(&object_id(&landing.commit))?;
            let before = match &landing.extent {
                Extent::Since(commit) => object_id(commit),
                _ => *landed.parents.first().context("a first commit cannot be reverted")?,
            };
            let work = Diff::between(&reader, landed.tree, reader.commit(&before)?.tree)?;
            match merge(sandbox, &work, tree)? {
                Ok(files) => tree = sandbox.edit(tree, &files)?,
                Err(conflicts) => return Ok(Self { work, plain_base: None, source, conflicts }),
            }
        }
        let work = Diff::between(&sandbox.objects.reader(), source, tree)?;
        Ok(Self { work, plain_base: None, source, conflicts: Vec::new() })
    }

    pub(super) fn merge(&self, sandbox: &Sandbox, target: ObjectId) -> Result<Outcome<'_>> {
        let work = &self.work;
        let merged = if self.conflicts.is_empty() {
            merge(sandbox, work, target)?
        } else {
            Err(self.conflicts.clone())
        };
        let plain = match self.plain_base {
            Some(base) => {
                merge(sandbox, &Diff::between(&sandbox.objects.reader(), base, work.to)?, target)?
            }
            None => merged.clone(),
        };
        let is_plain_merge = plain == merged;
        let is_missed_by_plain_merge =
            !is_plain_merge && self.conflicts.is_empty() && plain.is_ok_and(|it| it.is_empty());
        let (before, files, conflicts) = match merged {
            Ok(files) => (target, files, Vec::new()),
            Err(conflicts) => (work.from, work.changes.clone(), conflicts),
        };
        Ok(Outcome { work, before, files, conflicts, is_plain_merge, is_missed_by_plain_merge })
    }
}

/// What merging `work` changes in `target`, or the files that conflict.
pub(super) fn merge(
    sandbox: &Sandbox,
    work: &Diff,
    target: ObjectId,
) -> Result<Result<Changes, Vec<String>>> {
    let reader = sandbox.objects.reader();
    let folders = Folders::of(work.changes.keys());
    let theirs = trees::open(&reader, [Change::of_root(work.from, target)], Some(&folders))?;
    if work.changes.is_empty() || !needs_merging(work, &theirs) {
        return Ok(Ok(work.changes.clone()));
    }
    let merged = sandbox.merge(work.from, target, work.to)?;
    if !merged.is_clean {
        // git names no file for a conflict between renamed folders.
        let paths = work.changes.keys().map(ToString::to_string);
        return Ok(Err(if merged.conflicts.is_empty() {
            paths.collect()
        } else {
            merged.conflicts
        }));
    }
    Ok(Ok(Diff::between(&reader, target, merged.tree)?.changes))
}

/// Whether the two sides meet in a path, or one deletes something. git may take that for the
/// rename of a folder in which the other side has added a file.
fn needs_merging(work: &Diff, theirs: &[(gix_object::bstr::BString, Change)]) -> bool {
    let folders = work.changes.keys().flat_map(|path| {
        (0..path.len()).filter(|&at| path[at] == b'/').map(|slash| &path[..slash])
    });
    let folders = BTreeSet::from_iter(folders);
    !theirs.is_empty() && work.deletes()
        || theirs.iter().any(|(path, change)| {
            let is_folder = change.old.or(change.new).is_some_and(|it| it.mode == EntryKind::Tree);
            let name = &path[..path.len() - usize::from(is_folder)];
            change.new.is_none() || work.changes.contains_key(name) || folders.contains(name)
        })
}
