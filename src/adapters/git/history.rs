//! Small questions about commits.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use reconcilers::names::{Branch, CommitId, ShortCommit, TreeId};

use super::graph::Graph;
use super::objects::{Objects, object_id};
use super::refs::{Refs, local_branch};
use super::{admin, read_common};

pub fn is_ancestor(common_dir: &Path, older: &CommitId, newer: &CommitId) -> Result<bool> {
    Ok(are_ancestors(common_dir, &[(older.clone(), newer.clone())])?[0])
}

/// For each pair, whether the first is the second or one of its ancestors.
pub fn are_ancestors(common_dir: &Path, pairs: &[(CommitId, CommitId)]) -> Result<Vec<bool>> {
    let Some((_, any)) = pairs.first() else { return Ok(Vec::new()) };
    let objects = Objects::open(common_dir, any)?;
    let reader = objects.reader();
    let mut graphs = HashMap::new();
    for newer in BTreeSet::from_iter(pairs.iter().map(|(_, newer)| newer)) {
        let older = pairs.iter().filter(|pair| pair.1 == *newer).map(|(older, _)| object_id(older));
        // A commit that no longer exists was unreachable when git removed it, so it is nobody's
        // ancestor.
        let older = older.filter(|id| reader.commit(id).is_ok());
        graphs.insert(newer, Graph::load(&objects, object_id(newer), older)?);
    }
    Ok(pairs
        .iter()
        .map(|(older, newer)| {
            graphs[newer].find(older).is_some_and(|it| graphs[newer].on_source(it))
        })
        .collect())
}

pub fn commit_times(common_dir: &Path, commits: &[CommitId]) -> Result<Vec<Timestamp>> {
    let Some(first) = commits.first() else { return Ok(Vec::new()) };
    let objects = Objects::open(common_dir, first)?;
    let reader = objects.reader();
    let time = |id| Ok(Timestamp::from_second(reader.commit(&object_id(id))?.time)?);
    commits.iter().map(time).collect()
}

pub fn trees(common_dir: &Path, commits: &[CommitId]) -> Result<Vec<TreeId>> {
    let Some(first) = commits.first() else { return Ok(Vec::new()) };
    let objects = Objects::open(common_dir, first)?;
    let reader = objects.reader();
    commits.iter().map(|id| Ok(reader.commit(&object_id(id))?.tree.to_string().parse()?)).collect()
}

/// The one commit whose name starts so.
pub fn commit_named(common_dir: &Path, name: &ShortCommit) -> Result<Option<CommitId>> {
    let answer = read_common(common_dir)
        .args(["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")])
        .output()?;
    Ok(String::from_utf8_lossy(&answer.stdout).trim_end().parse().ok())
}

/// The names that a branch has had, as far as its reflog tells.
pub fn former_names(common_dir: &Path, branch: &Branch) -> Result<Vec<Branch>> {
    let log =
        read_common(common_dir).args(["reflog", "show", "--format=%gs", &branch.local_ref(), "--"]);
    let renamed =
        |line: &str| local_branch(line.strip_prefix("Branch: renamed ")?.split_once(' ')?.0);
    Ok(log.text()?.lines().filter_map(renamed).collect())
}

/// The commit that a worktree has checked out.
pub fn head(common_dir: &Path, worktree: &Path) -> Result<CommitId> {
    let head =
        Refs::open(common_dir)?.head_in(&admin::of_checkout(common_dir, worktree)?, worktree)?;
    head.commit.with_context(|| format!("{} has no commit", worktree.display()))
}
