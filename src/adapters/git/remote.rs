//! A workspace's branch on a remote, as a forge would merge it.

use std::path::Path;

use anyhow::{Context, Result};
use gix_hash::ObjectId;
use reconcilers::names::{Branch, CommitId, RemoteName};

use super::graph::{Ancestry, Graph, Node};
use super::objects::object_id;
use super::sandbox::Sandbox;
use super::{landing, read, write};

/// The address that a push to `remote` goes to: as it is configured, and then as `insteadOf` has it.
pub fn push_urls(folder: &Path, remote: &RemoteName) -> Result<[String; 2]> {
    let setting = |key| {
        let ask = ["config", "--get-all", &format!("remote.{remote}.{key}")];
        let printed = read(folder).args(ask).output()?.stdout;
        anyhow::Ok(String::from_utf8_lossy(&printed).lines().next().map(str::to_owned))
    };
    let configured = setting("pushurl")?.or(setting("url")?).unwrap_or_default();
    Ok([configured, landing::push_url(folder, remote)?])
}

/// Where the remote has `branch` now. A remote-tracking ref outlives a branch that was deleted.
pub fn tip(folder: &Path, remote: &RemoteName, branch: &Branch) -> Result<Option<CommitId>> {
    let name = branch.local_ref();
    let ask = write(folder).env("GIT_TERMINAL_PROMPT", "0");
    let listing = ask.args(["ls-remote", "--heads", "--", remote.as_str(), &name]).text()?;
    let commit = listing.lines().find_map(|line| line.strip_suffix(&format!("\t{name}")));
    Ok(commit.map(str::parse).transpose()?)
}

/// The tree that merging two commits gives, from where their histories meet. None after a conflict.
pub fn plain_merge(
    sandbox: &Sandbox,
    ours: &CommitId,
    theirs: &CommitId,
) -> Result<Option<ObjectId>> {
    let graph = Graph::load(sandbox.objects, object_id(ours), [object_id(theirs)].into_iter())?;
    merge(sandbox, &graph, graph.source, graph.find(theirs).context("it was not read")?)
}

/// Whether `newer` has just the files of `older` with some of `source` merged in, as it does after
/// a forge's "Update branch".
pub fn only_catches_up(
    sandbox: &Sandbox,
    source: &CommitId,
    older: &CommitId,
    newer: &CommitId,
) -> Result<bool> {
    let commits = [older, newer].into_iter().map(object_id);
    let graph = Graph::load(sandbox.objects, object_id(source), commits)?;
    let (older, newer) = graph.find(older).zip(graph.find(newer)).context("it was not read")?;
    let [taken_in] = graph.merge_bases(graph.source, newer)[..] else { return Ok(false) };
    Ok(merge(sandbox, &graph, taken_in, older)? == Some(graph.tree(newer)))
}

/// Whether `commit` has workflows of GitHub Actions.
pub fn has_workflows(folder: &Path, commit: &CommitId) -> Result<bool> {
    let ask = ["ls-tree", "--full-tree", commit.as_str(), "--", ".github/workflows"];
    Ok(!read(folder).args(ask).stdout()?.is_empty())
}

fn merge(sandbox: &Sandbox, graph: &Graph, ours: Node, theirs: Node) -> Result<Option<ObjectId>> {
    let bases = graph.merge_bases(ours, theirs);
    if bases == [ours] {
        return Ok(Some(graph.tree(theirs)));
    }
    let Some(base) = sandbox.join(&Ancestry::of(graph), &bases)? else { return Ok(None) };
    let merged = sandbox.merge(base, graph.tree(ours), graph.tree(theirs))?;
    Ok(merged.is_clean.then_some(merged.tree))
}
