//! What the ledger must note of each workspace, since later plans could not tell without it.

use std::path::PathBuf;

use super::{Presence, Workspace, identity, landed, review};
use crate::facts::{Approval, Facts, Landing, Record, Retirement};
use crate::manifest::Duty;
use crate::manifest::desired::{Desired, Goal};
use crate::names::{Branch, CommitId, WorkspaceId};
use crate::plan::world::World;

fn note(workspace: &Workspace, is_approved: bool) -> Option<Note> {
    let desired = workspace.world.desired;
    let record = workspace.record;
    // The timer may archive undeclared workspaces too, so their archives are noted as well.
    let archives = desired.is_unattended() && desired.policy.duties().contains(&Duty::Archive);
    let archived = match workspace.presence {
        Presence::Archived(worktree, at) if archives || workspace.declared.is_some() => {
            Some((worktree, at))
        }
        _ if workspace.declared.is_some() || record.is_some_and(|it| it.pull_request.is_some()) => {
            None
        }
        _ => return None,
    };
    let noted = record.and_then(|record| record.life.archived.as_ref());
    let archived = archived.filter(|(it, at)| {
        noted.is_none_or(|noted| noted.complete && noted.head != it.head && noted.at < *at)
    });

    let declared = workspace.declared.filter(|_| desired.goal == Goal::Manifest);
    let source = declared.and_then(|it| it.source.clone());
    // What cannot be observed now is noted by a later run.
    let landing = landed::unrecorded(workspace).unwrap_or_default();
    let landing = landing.or_else(|| landed::with_nothing_new(workspace).unwrap_or_default());
    let note = Note {
        landing: landing.filter(|it| is_approved || it.merged_as.is_none()),
        approval: review::outdated_approval(workspace),
        branch: workspace.branch.clone(),
        path: workspace.worktree().map(|it| &it.path).or(record.map(|it| &it.path))?.clone(),
        archived: archived.map(|(it, at)| Retirement::new(it.head.clone(), true, at)),
        key: workspace
            .members()
            .next()
            .filter(|_| record.is_none_or(|it| it.identity.key.is_none()))
            .map(|it| it.id.clone()),
        source: source
            .filter(|source| record.is_none_or(|it| it.work.source.as_ref() != Some(source))),
    };
    let is_news = note.archived.is_some()
        || note.source.is_some()
        || note.key.is_some()
        || note.approval.is_some()
        || note.landing.is_some();
    (is_news || record.is_none()).then_some(note)
}

/// Something that was observed, and that later plans could not tell without the ledger.
#[derive(Debug, Clone)]
pub struct Note {
    pub branch: Branch,
    pub path: PathBuf,
    pub key: Option<WorkspaceId>,
    landing: Option<Landing>,
    /// An approval, and the commit at which it now holds, if any.
    approval: Option<(Approval, Option<CommitId>)>,
    archived: Option<Retirement>,
    source: Option<Branch>,
}

impl Note {
    /// Writes the note into the workspace's record.
    pub fn enter_in(self, record: &mut Record) {
        if let Some(retirement) = self.archived {
            record.life.archive(retirement);
        }
        if let Some(landing) = self.landing {
            record.work.note_landing(landing);
        }
        match self.approval.filter(|(seen, _)| record.review.approval.as_ref() == Some(seen)) {
            Some((_, Some(head))) => record.results.move_approvals(&head),
            Some((_, None)) => record.results.void_approvals(),
            None => {}
        }
        if let Some(key) = self.key {
            record.identity.adopt_key(key);
        }
        if let Some(source) = self.source {
            record.work.set_source(source);
        }
    }
}

/// The observations that the ledger should record. One is that a declared workspace exists, with
/// its source, so that it is not created again if it vanishes. Another is an archive by
/// another tool, so that a later restore is not reversed.
///
/// `merged_as` is a statement by a person, so it is recorded only if `is_approved`.
pub fn notes(desired: &Desired, facts: &Facts, is_approved: bool) -> Vec<Note> {
    let world = World::new(desired, facts);
    // Workspaces that have moved are skipped. A note would update their record, and the move itself
    // would then never be planned.
    let moving = identity::moving(&world);
    let is_steady = facts.ledger.is_ok() && facts.repository.relocation.is_none();
    let known = Workspace::all(&world).into_iter().filter(|it| {
        is_steady && !moving.contains(it.branch) && !facts.under_way.contains(it.branch)
    });
    known.filter_map(|workspace| note(&workspace, is_approved)).collect()
}
