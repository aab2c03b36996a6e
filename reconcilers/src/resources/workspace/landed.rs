//! What a workspace is known to have landed, beyond what its content proves.

use super::{Workspace, merge};
use crate::facts::{Landing, Proof, ProofKind, Trailed, Verdict};
use crate::manifest::LandWith;
use crate::names::CommitId;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::{net_change, task};

/// Its landings whose commits are in the source, oldest first.
pub(crate) fn landings(workspace: &Workspace) -> Result<Vec<Landing>, Finding> {
    let recorded = workspace.record.map_or(&[][..], |record| &record.work.landings);
    // All are asked for before the first unknown ends this, so that they are looked up together.
    let in_source =
        Vec::from_iter(recorded.iter().map(|it| is_in_source(workspace, &it.proof.commit)));
    let mut found = Vec::new();
    for (place, (landing, is_in_source)) in recorded.iter().zip(in_source).enumerate() {
        if is_in_source? {
            found.push(landing.clone());
        } else if let Some(commit) = copy_of(workspace, place, recorded.len())? {
            let proof = Proof { commit, ..landing.proof.clone() };
            found.push(Landing { proof, onto: None, ..landing.clone() });
        }
    }
    found.extend(unrecorded(workspace)?);
    Ok(found)
}

/// The commit that stands for one of its `count` landings in a source that has been rewritten. The
/// trailers tell, as long as the source has kept a commit for each.
fn copy_of(workspace: &Workspace, place: usize, count: usize) -> Result<Option<CommitId>, Finding> {
    let copies = trailed(workspace)?;
    Ok((copies.len() == count).then(|| copies[count - 1 - place].commit.clone()))
}

/// The newest landing whose commit is in the source.
pub(super) fn last(workspace: &Workspace) -> Result<Option<Landing>, Finding> {
    Ok(landings(workspace)?.pop())
}

/// Its last landing, carried over to its present HEAD if the commits since then change nothing.
pub(super) fn with_nothing_new(workspace: &Workspace) -> Result<Option<Landing>, Finding> {
    let Some(head) = workspace.copies(workspace.branch).local else { return Ok(None) };
    let Some(last) = last(workspace)?.filter(|it| it.head != *head) else { return Ok(None) };
    let is_same = net_change::of(workspace)?.is_nothing();
    Ok(is_same.then(|| Landing { head: head.clone(), merged_as: None, ..last }))
}

/// A landing that the ledger does not have yet: the one that `merged_as` declares.
pub(super) fn unrecorded(workspace: &Workspace) -> Result<Option<Landing>, Finding> {
    let recorded = || workspace.record.iter().flat_map(|record| &record.work.landings);
    let stated = workspace.declared.and_then(|declared| declared.merged_as.as_ref());
    if let Some(stated) =
        stated.filter(|stated| recorded().all(|it| it.merged_as.as_ref() != Some(stated)))
    {
        let own = workspace.copies(workspace.branch);
        let commit = workspace.known(
            "the commit of `merged_as`",
            workspace.world.costly.commits.ask(stated.clone()),
        )?;
        let is_there = commit.as_ref().map_or(Ok(false), |it| is_in_source(workspace, it))?;
        let Some(commit) = commit.as_ref().filter(|_| is_there) else {
            let message = format!(
                "`merged_as` names {stated}, which is no commit of {}",
                workspace.deciding_source()?
            );
            let hint = "correct it; if the commit is new, run `hiveform plan --fetch`";
            return Err(workspace.finding(Kind::Blocked, Code::MergedAs, message, hint));
        };
        let head = own.local.or(own.remote).unwrap_or(commit);
        let proof = Proof { kind: ProofKind::Stated, commit: commit.clone() };
        return Ok(Some(Landing {
            head: head.clone(),
            proof,
            onto: None,
            merged_as: Some(stated.clone()),
        }));
    }
    Ok(None)
}

/// For a workspace that this clone has never had: the commits whose trailers name it, newest first.
pub(crate) fn in_trailers<'a>(workspace: &Workspace<'a>) -> Result<&'a [Trailed], Finding> {
    let is_stranger =
        workspace.record.is_none() && workspace.copies(workspace.branch).local.is_none();
    if is_stranger { trailed(workspace) } else { Ok(&[]) }
}

/// The commits of its source whose trailers name it, newest first.
pub(crate) fn trailed<'a>(workspace: &Workspace<'a>) -> Result<&'a [Trailed], Finding> {
    if !matches!(workspace.world.policy.gates.land, Some(LandWith::Method(_))) {
        return Ok(&[]);
    }
    workspace.is_placed()?;
    let Some(tip) = workspace.source_tip()? else { return Ok(&[]) };
    let trailers = workspace
        .known("what its source has landed", workspace.world.costly.trailers.ask(tip.clone()))?;
    Ok(trailers.get(workspace.branch).map_or(&[], Vec::as_slice))
}

/// What those commits say of its latest attempt, whatever its prompt is now.
pub(super) fn by_trailer(workspace: &Workspace) -> Result<Option<Verdict>, Finding> {
    let all = in_trailers(workspace)?;
    let Some(newest) = all.first() else { return Ok(None) };
    let proof = |it: &Trailed| Proof { kind: ProofKind::Trailer, commit: it.commit.clone() };
    let standing = all.iter().find(|it| it.attempt == newest.attempt && it.reverted_by.is_none());
    Ok(match standing {
        Some(landing) => Some(Verdict::Merged(proof(landing))),
        None => {
            newest.reverted_by.clone().map(|by| Verdict::Reverted { merged: proof(newest), by })
        }
    })
}

pub(crate) fn has_landed(workspace: &Workspace) -> Result<bool, Finding> {
    Ok(matches!(merge::verdict(workspace)?, Verdict::Merged(_))
        && !task::is_new_attempt(workspace)?)
}

/// The proof that its present task has landed.
pub(crate) fn landed_as(workspace: &Workspace) -> Result<Option<Proof>, Finding> {
    Ok(if has_landed(workspace)? { merge::merged(workspace).known()? } else { None })
}

pub(crate) fn is_in_source(workspace: &Workspace, commit: &CommitId) -> Result<bool, Finding> {
    workspace.source_tip()?.map_or(Ok(false), |tip| workspace.is_ancestor(commit, tip))
}
