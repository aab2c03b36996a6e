//! Whether a workspace's work has arrived in its source.

use super::source::FETCH;
use super::{Presence, Workspace, landed};
use crate::facts::{MergeQuestion, Proof, Verdict, Worktree};
use crate::names::{CommitId, GateName};
use crate::plan::code::Code;
use crate::plan::finding::{Answer, Finding, Kind};
use crate::resources::net_change::{self, Pending};
use crate::text::quoted;

fn own_work<'a>(workspace: &Workspace<'a>) -> Option<&'a CommitId> {
    workspace.record?.work.own_work.as_ref()
}

fn done_at<'a>(workspace: &Workspace<'a>) -> Option<&'a CommitId> {
    workspace.marks(&GateName::done()).find_map(|mark| mark.commit.as_ref())
}

/// The branch's tip, or the last that is known of a branch that has been deleted here.
fn tip<'a>(workspace: &Workspace<'a>) -> Option<&'a CommitId> {
    let own = workspace.copies(workspace.branch);
    own.local.or_else(|| match (own.remote, own_work(workspace).or(done_at(workspace))) {
        (Some(pushed), Some(work)) if workspace.is_ancestor(pushed, work) == Ok(true) => Some(work),
        (pushed, work) => pushed.or(work),
    })
}

/// The HEAD at which the workspace is judged. A `land` command may have deleted the branch or
/// switched the worktree to the source. Then the branch's last tip is used, if it is merged and the
/// worktree holds nothing more.
pub fn final_head<'a>(
    workspace: &Workspace<'a>,
    worktree: &'a Worktree,
) -> Result<&'a CommitId, Finding> {
    let off_branch = match workspace.head(worktree) {
        Ok(head) => return Ok(head),
        Err(finding) => finding,
    };
    let was_final = |tip: &_| [own_work(workspace), done_at(workspace)].contains(&Some(tip));
    let Some((tip, now)) = tip(workspace).filter(|tip| was_final(tip)).zip(worktree.head.as_ref())
    else {
        return Err(off_branch);
    };
    let source = workspace.copies(workspace.source()?);
    if let (Verdict::Merged(_), Some(source)) =
        (verdict(workspace)?, source.remote.or(source.local))
        && (now == tip || workspace.is_ancestor(now, source)?)
    {
        return Ok(tip);
    }
    if workspace.copies(workspace.branch).local.is_some() {
        return Err(off_branch);
    }
    let message = format!("its branch was deleted at {}", tip.short());
    let hint = format!(
        "if that was merged just now, run `{FETCH}`; else `git -C {} switch -c {} {tip}`",
        quoted(worktree.path.display()),
        quoted(workspace.branch)
    );
    Err(workspace.finding(Kind::Unhealthy, Code::BranchDeleted, message, hint))
}

/// What has become of its work.
pub fn verdict(workspace: &Workspace) -> Result<Verdict, Finding> {
    Ok(match proven(workspace)? {
        Verdict::NotStarted if has_work_from_elsewhere(workspace)? => Verdict::NotMerged,
        Verdict::Merged(_) if takes_out_what_it_was_lent(workspace)? => Verdict::NotMerged,
        Verdict::NotMerged | Verdict::Withdrawn => landed::with_nothing_new(workspace)?
            .map_or(Verdict::NotMerged, |landing| Verdict::Merged(landing.proof)),
        verdict => verdict,
    })
}

/// What the records of landings and the merge proof say. That takes no look at its change.
pub(crate) fn proven(workspace: &Workspace) -> Result<Verdict, Finding> {
    if let Some(verdict) = landed::by_trailer(workspace)? {
        return Ok(verdict);
    }
    let landing = landed::last(workspace);
    let found = by_content(workspace);
    let is_overturned = matches!(found, Ok(Verdict::Reverted { .. } | Verdict::Withdrawn));
    match landing?.filter(|landing| tip(workspace).is_none_or(|tip| *tip == landing.head)) {
        Some(landing) if landing.merged_as.is_some() || !is_overturned => {
            Ok(Verdict::Merged(landing.proof))
        }
        _ => found,
    }
}

/// A branch that only deletes what a sibling has landed looks merged, since a plain merge would
/// change nothing. The queue can land that deletion, or send back a follow-up that would lose it.
fn takes_out_what_it_was_lent(workspace: &Workspace) -> Result<bool, Finding> {
    let is_open = matches!(workspace.presence, Presence::Open(_));
    let head = workspace.copies(workspace.branch).local.filter(|_| is_open);
    let Some(head) = head.filter(|_| workspace.world.policy.gates.land.is_some()) else {
        return Ok(false);
    };
    let last = landed::last(workspace)?;
    if last.as_ref().is_some_and(|it| it.head == *head) {
        return Ok(false);
    }
    let change = net_change::of(workspace)?.change;
    Ok(change.is_missed_by_plain_merge || last.is_some() && !change.incomplete.is_empty())
}

/// The proof calls a commit the branch's own only on evidence, so that it never calls a branch
/// merged for what others did. Whether there is work to land is for the change to say.
fn has_work_from_elsewhere(workspace: &Workspace) -> Result<bool, Finding> {
    let Some(tip) = workspace.copies(workspace.branch).local else { return Ok(false) };
    let fork = workspace.record.and_then(|record| record.work.fork.as_ref());
    if workspace.worktree().is_none() || [fork, workspace.source_tip()?].contains(&Some(tip)) {
        return Ok(false);
    }
    let Pending { candidate, change } = net_change::of(workspace)?;
    Ok(!candidate.commits.is_empty() && !change.files.is_empty())
}

fn by_content(workspace: &Workspace) -> Result<Verdict, Finding> {
    let finished = workspace.record.and_then(|record| record.work.finished.as_ref());
    let own = workspace.copies(workspace.branch);
    let Some(tip) = tip(workspace) else {
        return Ok(Verdict::NotStarted);
    };
    let source = workspace.source()?;
    let remote = workspace.remote()?;
    let copies = workspace.copies(source);
    let deciding =
        copies.remote.or(copies.local).ok_or_else(|| workspace.source_is_missing(source))?;
    let question = MergeQuestion {
        branch: workspace.branch.clone(),
        tip: tip.clone(),
        worktree: workspace.worktree().map(|it| it.path.clone()),
        remote: remote.cloned(),
        remote_tip: own.remote.cloned(),
        source_branch: source.clone(),
        has_workspace: workspace.record.is_some() || workspace.worktree().is_some(),
        source: deciding.clone(),
        local_source: copies.local.filter(|local| *local != deciding).cloned(),
        fork: workspace.record.and_then(|record| record.work.fork.clone()),
        own_work: own_work(workspace).cloned(),
        done_at: done_at(workspace).cloned(),
    };
    let verdict = match (workspace.world.costly.merges.ask(question), finished) {
        // git eventually removes a deleted branch's commits, so the proof in the ledger is used
        // instead.
        (Err(_), Some((at, proof))) if at == tip && own.local.is_none() => {
            Ok(Verdict::Merged(proof.clone()))
        }
        (answer, _) => answer.cloned(),
    };
    Ok(match workspace.known("whether it is merged", verdict)? {
        Verdict::Merged(proof) if remote.is_some() && copies.remote.is_none() => {
            Verdict::MergedLocally(proof)
        }
        verdict => verdict,
    })
}

/// Whether it is merged, with the proof.
pub fn merged(workspace: &Workspace) -> Answer<Proof> {
    proof(workspace).into()
}

/// Whether it is known to have work that is still to land.
pub fn is_to_land(workspace: &Workspace) -> Result<bool, Finding> {
    Ok(verdict(workspace)? == Verdict::NotMerged)
}

/// Whether its branch is known to change nothing, and to have landed nothing.
pub(crate) fn has_no_work(workspace: &Workspace) -> Result<bool, Finding> {
    Ok(match verdict(workspace)? {
        Verdict::NotStarted => true,
        Verdict::NotMerged => net_change::of(workspace)?.is_nothing(),
        _ => false,
    })
}

fn proof(workspace: &Workspace) -> Result<Proof, Finding> {
    let verdict = verdict(workspace)?;
    let source = workspace.source()?;
    let deciding = workspace.deciding_source()?;
    let (kind, code, message, hint) = match verdict {
        Verdict::Merged(proof) => return Ok(proof),
        Verdict::NotStarted => {
            let hint = "commit its work, or retire it with `state = \"archived\"`".to_owned();
            (Kind::Waiting, Code::NotStarted, "it has no work of its own yet".to_owned(), hint)
        }
        Verdict::NotMerged | Verdict::Withdrawn => {
            let hint = match workspace.remote()? {
                _ if workspace.world.policy.gates.land.is_some() => {
                    "it lands once its gates hold".into()
                }
                Some(_) => format!("merge it, then run `{FETCH}`"),
                None => "merge it".into(),
            };
            (Kind::Waiting, Code::NotMerged, format!("not merged into {deciding}"), hint)
        }
        Verdict::MergedLocally(proof) => {
            let hint = format!(
                "git push {} {}",
                workspace.remote()?.map(quoted).unwrap_or_default(),
                quoted(source)
            );
            (
                Kind::Blocked,
                Code::MergedLocally,
                format!("merged {proof} into the local {source}, but not in {deciding}"),
                hint,
            )
        }
        Verdict::Reverted { merged, by } => {
            let hint = format!(
                "land the work again, or use `hiveform restart {0}` or `hiveform drop {0}`",
                quoted(workspace.branch)
            );
            (
                Kind::Blocked,
                Code::Reverted,
                format!("merged {merged}, then reverted by {}", by.short()),
                hint,
            )
        }
    };
    Err(workspace.finding(kind, code, message, hint))
}
