//! What a workspace is known to have landed, beyond what its content proves.

use super::{Workspace, merge, task};
use crate::facts::{ForgeState, ForgeView, Landing, Proof, ProofKind, Verdict, Work};
use crate::manifest::LandWith;
use crate::names::CommitId;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};

/// The newest landing whose commit is in the source.
pub(super) fn last(workspace: &Workspace) -> Result<Option<Landing>, Finding> {
    if let Some(landing) = unrecorded(workspace)? {
        return Ok(Some(landing));
    }
    for landing in workspace.record.iter().flat_map(|record| record.landings.iter().rev()) {
        if is_in_source(workspace, &landing.proof.commit)? {
            return Ok(Some(landing.clone()));
        }
    }
    Ok(None)
}

/// A landing that the ledger does not have yet: by `merged_as`, or by a merged pull request.
pub(super) fn unrecorded(workspace: &Workspace) -> Result<Option<Landing>, Finding> {
    let recorded = || workspace.record.iter().flat_map(|record| &record.landings);
    let stated = workspace.declared.and_then(|declared| declared.merged_as.as_ref());
    if let Some(stated) =
        stated.filter(|stated| recorded().all(|it| it.merged_as.as_ref() != Some(stated)))
    {
        let own = workspace.copies(workspace.branch);
        let commit = workspace.known(
            "the commit of `merged_as`",
            workspace.world.costly.commits.ask(stated.clone()),
        )?;
        let Some(commit) = commit.as_ref().filter(|it| is_in_source(workspace, it) != Ok(false))
        else {
            let message = format!(
                "`merged_as` names {stated}, which is no commit of {}",
                workspace.deciding_source()?
            );
            let hint = "correct it; if the commit is new, run `hiveform plan --fetch`";
            return Err(workspace.finding(Kind::Blocked, Code::MergedAs, message, hint));
        };
        is_in_source(workspace, commit)?;
        let (head, proof) = (
            own.local.or(own.remote).unwrap_or(commit),
            Proof { kind: ProofKind::Stated, commit: commit.clone() },
        );
        return Ok(Some(Landing {
            head: head.clone(),
            proof,
            onto: None,
            merged_as: Some(stated.clone()),
        }));
    }
    match pull_request(workspace)? {
        Some(ForgeView { head, state: ForgeState::Merged(commit), .. })
            if is_in_source(workspace, commit)? =>
        {
            let proof = Proof { kind: ProofKind::PullRequest, commit: commit.clone() };
            Ok(Some(Landing { head: head.clone(), proof, onto: None, merged_as: None }))
        }
        _ => Ok(None),
    }
}

/// What the forge says of its pull request. It is asked only after a fetch.
pub(super) fn pull_request<'a>(
    workspace: &Workspace<'a>,
) -> Result<Option<&'a ForgeView>, Finding> {
    let proposal = workspace.record.and_then(|record| record.proposal.as_ref());
    let Some(proposal) = proposal.filter(|_| workspace.world.facts.is_fetched) else {
        return Ok(None);
    };
    workspace
        .known("its pull request", workspace.world.costly.pull_requests.ask(proposal.url.clone()))
        .map(Some)
}

/// For a workspace that this clone has never had: the commit whose trailers name its task.
pub(super) fn by_trailer(workspace: &Workspace) -> Result<Option<Proof>, Finding> {
    let is_stranger =
        workspace.record.is_none() && workspace.copies(workspace.branch).local.is_none();
    let leaves_trailers = matches!(workspace.world.policy.gates.land, Some(LandWith::Method(_)));
    let Some(declared) = workspace.declared.filter(|_| is_stranger && leaves_trailers) else {
        return Ok(None);
    };
    let Some(tip) = workspace.source_tip()? else { return Ok(None) };
    let trailers = workspace
        .known("what its source has landed", workspace.world.costly.trailers.ask(tip.clone()))?;
    let commit = trailers.get(workspace.branch).and_then(|tasks| tasks.get(&declared.task()));
    Ok(commit.map(|commit| Proof { kind: ProofKind::Trailer, commit: commit.clone() }))
}

pub(crate) fn has_landed(workspace: &Workspace) -> Result<bool, Finding> {
    Ok(matches!(merge::verdict(workspace)?, Verdict::Merged(_)) && !task::is_new_task(workspace)?)
}

pub(crate) fn landed_as(workspace: &Workspace) -> Option<Proof> {
    merge::merged(workspace).ok().filter(|_| has_landed(workspace) == Ok(true))
}

/// Its source's tip, and its own commits.
pub(crate) fn work<'a>(workspace: &Workspace<'a>) -> Option<(&'a CommitId, Work)> {
    let tip = workspace.worktree()?.head.clone()?;
    let (since, fork) = (
        last(workspace).ok().flatten().map(|it| it.head),
        workspace.record.and_then(|it| it.fork.clone()),
    );
    Some((workspace.source_tip().ok()??, Work { tip, since, fork }))
}

fn is_in_source(workspace: &Workspace, commit: &CommitId) -> Result<bool, Finding> {
    workspace.source_tip()?.map_or(Ok(false), |tip| workspace.is_ancestor(commit, tip))
}
