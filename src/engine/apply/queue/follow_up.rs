//! What to merge for a branch that has landed before.

use anyhow::Result;
use reconcilers::facts::Record;
use reconcilers::names::CommitId;
use reconcilers::plan::change::Land;

use crate::adapters::git::{history, landing, merge};
use crate::engine::apply::Job;

/// The two ends of a merge.
pub struct Changes<'a> {
    /// The branch's HEAD, or a stand-in for it that descends from `since`.
    pub theirs: CommitId,
    /// What has landed already. Without it, changes are counted from where git would count them.
    pub since: Option<&'a CommitId>,
}

/// What is still to land on `base`, or the conflicts that keep it from being merged.
pub fn changes<'a>(
    job: &Job,
    land: &'a Land,
    base: &CommitId,
) -> Result<Result<Changes<'a>, Vec<String>>> {
    let (primary, common_dir) = (job.executor.primary, &job.site.project.common_dir);
    let is_ancestor =
        |one: &CommitId, other: &CommitId| history::is_ancestor(common_dir, one, other);
    let head = &land.head;
    let of_head = |since| Ok(Ok(Changes { theirs: head.clone(), since }));
    let Some(landed) = &land.since else { return of_head(None) };
    let Record { fork, landings, .. } = job.site.state.record(&land.branch)?.unwrap_or_default();
    let shared = landing::merge_base(primary, head, base)?;

    if let Some(by) = merge::reverted_by(common_dir, land, fork.clone(), landed, base)? {
        // If the two share the reverted work, git would silently leave it out of the merge.
        if shared == fork || is_ancestor(&by, head)? {
            return of_head(None);
        }
        let by = by.short();
        return Ok(Err(vec![format!(
            "its earlier work, which {by} reverted; after the merge, bring back what is still wanted"
        )]));
    }
    if is_ancestor(landed, head)? {
        return of_head(Some(landed));
    }
    // It was rebased onto a newer source.
    if let Some(shared) = shared
        && !is_ancestor(&shared, landed)?
    {
        return of_head(None);
    }
    // It was amended or reset. A reset may also have dropped commits of the source, which are put
    // back first, or they would count as work that the branch has withdrawn.
    let onto = landings.iter().rfind(|it| it.head == *landed).and_then(|it| it.onto.as_ref());
    let built_on = landing::merge_base(primary, landed, onto.unwrap_or(base))?;
    Ok(match landing::merge(primary, built_on.as_ref().unwrap_or(head), head)? {
        Ok(tree) => {
            let theirs = landing::grafted(primary, &tree, &[head, landed])?;
            Ok(Changes { theirs, since: Some(landed) })
        }
        Err(files) => Err(files),
    })
}
