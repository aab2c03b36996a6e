//! Workspaces beside their source and each other. Only those that touch the same paths are merged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gix_object::tree::EntryKind;
use reconcilers::facts::{Clashes, Comparison, DiffSize, Work};
use reconcilers::names::CommitId;

use super::sandbox::Sandbox;
use super::trees::{self, Change, Changes, Diff, Folders};
use crate::adapters::git::graph::{Graph, Node};
use crate::adapters::git::objects::{Objects, Reader, object_id};
use crate::adapters::git::read;
use crate::sys::parallel;

/// The lines of a larger file are not counted.
const LARGEST_TEXT: u64 = 1 << 20;

/// One answer for each of `all`.
pub fn compare(
    common_dir: &Path,
    primary: &Path,
    source: &CommitId,
    all: &[Work],
) -> Result<Vec<(Comparison, Clashes)>> {
    let objects = &Objects::open(common_dir, source)?;
    let graph = &load(objects, source, all)?;
    let tips = Vec::from_iter(all.iter().filter_map(|work| graph.find(&work.tip)));
    let each = parallel::map(&Vec::from_iter(all.iter().zip(&tips)), |(work, tip)| {
        let (reader, start) = (objects.reader(), start_of(graph, work, **tip));
        let diff = Diff::between(&reader, graph.tree(start), graph.tree(**tip))?;
        let (own, landed) = (graph.ancestors(**tip), graph.ancestors(start));
        let ahead =
            (graph.source + 1..own.len()).filter(|&node| own[node] && !landed[node]).count();
        let behind = (0..=graph.source).filter(|&node| !own[node]).count();
        let mut size = DiffSize { files: diff.changes.len(), ..DiffSize::default() };
        diff.changes.values().try_for_each(|change| count_lines(&reader, change, &mut size))?;
        let moved = trees::open(
            &reader,
            [Change::of_root(diff.from, graph.tree(graph.source))],
            Some(&Folders::of(diff.changes.keys())),
        )?;
        let moved = Changes::from_iter(moved);
        let meets_source = !overlapping([&diff.changes, &moved].into_iter()).is_empty();
        anyhow::Ok((Comparison { ahead, behind, diff: size }, diff, start, meets_source))
    });
    let each = each.into_iter().collect::<Result<Vec<_>>>()?;

    let mut merges = Vec::from_iter(
        each.iter()
            .enumerate()
            .filter(|(_, it)| it.3)
            .map(|(at, it)| (at, None, it.2, graph.source)),
    );
    for (one, other) in overlapping(each.iter().map(|it| &it.1.changes)) {
        let base = graph.merge_bases(tips[one], tips[other]).first().copied();
        merges.extend(
            base.filter(|base| ![tips[one], tips[other]].contains(base))
                .map(|base| (one, Some(other), base, tips[other])),
        );
    }
    let sandbox = Sandbox::new(objects);
    let merged = parallel::map(&merges, |&(one, _, base, other)| {
        sandbox.merge(graph.tree(base), graph.tree(other), graph.tree(tips[one]))
    });
    let merged = merged.into_iter().collect::<Result<Vec<_>>>()?;
    let never_conflict =
        merged_by_union(primary, merged.iter().flat_map(|merge| &merge.conflicts).collect())?;
    let mut answers = Vec::from_iter(each.into_iter().map(|it| (it.0, Clashes::new())));
    for (&(one, other, ..), mut merge) in merges.iter().zip(merged) {
        let is_settled = |file: &String| never_conflict.contains(file);
        if merge.is_clean || !merge.conflicts.is_empty() && merge.conflicts.iter().all(is_settled) {
            continue;
        }
        merge.conflicts.retain(|file| !is_settled(file));
        other
            .into_iter()
            .for_each(|other| answers[other].1.push((Some(one), merge.conflicts.clone())));
        answers[one].1.push((other, merge.conflicts));
    }
    Ok(answers)
}

/// Those of `files` of which git keeps both sides' lines, as projects ask for their changelogs.
fn merged_by_union(primary: &Path, files: BTreeSet<&String>) -> Result<BTreeSet<String>> {
    if files.is_empty() {
        return Ok(BTreeSet::new());
    }
    let names = String::from_iter(files.iter().map(|file| format!("{file}\0")));
    let answer =
        read(primary).args(["check-attr", "-z", "--stdin", "merge"]).input(names).text()?;
    let fields = Vec::from_iter(answer.split('\0'));
    Ok(fields
        .chunks(3)
        .filter(|it| it.get(2) == Some(&"union"))
        .map(|it| it[0].to_owned())
        .collect())
}

/// The commit that the work is compared with. Once all of it has landed, that is the commit that it
/// was forked from.
pub fn start(common_dir: &Path, source: &CommitId, work: &Work) -> Result<CommitId> {
    let graph = load(&Objects::open(common_dir, source)?, source, std::slice::from_ref(work))?;
    let start =
        graph.commit_id(start_of(&graph, work, graph.find(&work.tip).context("its tip was read")?));
    Ok(if start == work.tip { work.fork.clone().unwrap_or(start) } else { start })
}

fn load(objects: &Objects, source: &CommitId, all: &[Work]) -> Result<Graph> {
    Graph::load(objects, object_id(source), all.iter().map(|work| object_id(&work.tip)))
}

fn start_of(graph: &Graph, work: &Work, tip: Node) -> Node {
    let fork = graph.merge_bases(tip, graph.source).first().copied().unwrap_or(tip);
    let landed = work.since.as_ref().and_then(|it| graph.find(it));
    landed
        .filter(|&it| it != tip && graph.is_ancestor(fork, it) && graph.is_ancestor(it, tip))
        .unwrap_or(fork)
}

/// The pairs that leave one path different, or of which one has a file where the other has a folder.
fn overlapping<'a>(diffs: impl Iterator<Item = &'a Changes>) -> BTreeSet<(usize, usize)> {
    let mut by_path = BTreeMap::<&[u8], Vec<_>>::new();
    for (at, diff) in diffs.enumerate() {
        diff.iter()
            .for_each(|(path, change)| by_path.entry(path).or_default().push((at, change.new)));
    }
    let mut pairs = BTreeSet::new();
    for (path, changers) in &by_path {
        let folders = (0..path.len())
            .filter(|&at| path[at] == b'/')
            .filter_map(|slash| by_path.get(&path[..slash]));
        let others = folders
            .flatten()
            .map(|it| (it.0, None))
            .chain(changers.iter().map(|it| (it.0, Some(it.1))));
        for other in others {
            let differing =
                changers.iter().filter(|one| one.0 != other.0 && Some(one.1) != other.1);
            pairs.extend(differing.map(|one| (one.0.min(other.0), one.0.max(other.0))));
        }
    }
    pairs
}

fn count_lines(reader: &Reader, change: &Change, size: &mut DiffSize) -> Result<()> {
    let text =
        |file: Option<super::trees::File>| match file.filter(|it| it.mode != EntryKind::Commit) {
            Some(file) => anyhow::Ok(
                reader.blob_up_to(&file.id, LARGEST_TEXT)?.filter(|bytes| !bytes.contains(&0)),
            ),
            None => Ok(Some(Vec::new())),
        };
    let (Some(old), Some(new)) = (text(change.old)?, text(change.new)?) else { return Ok(()) };
    let [old, new] =
        [&old, &new].map(|bytes| Vec::from_iter(bytes.split_inclusive(|byte| *byte == b'\n')));
    let soon = Some(Instant::now() + Duration::from_millis(50));
    for step in similar::capture_diff_slices_deadline(similar::Algorithm::Myers, &old, &new, soon) {
        if step.tag() != similar::DiffTag::Equal {
            (size.added, size.removed) =
                (size.added + step.new_range().len(), size.removed + step.old_range().len());
        }
    }
    Ok(())
}
