//! Telling a new task under an old name from the workspace that had the name, and what the ledger
//! must note for that.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Presence, Workspace, identity, landed, merge, review};
use crate::facts::{Approval, Facts, Landing, Record, Retirement, Task, Verdict, Worktree};
use crate::manifest::desired::{Desired, Goal};
use crate::manifest::policy::Declared;
use crate::manifest::{Duty, State};
use crate::names::{Branch, CommitId, TaskDigest, WorkspaceId};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;

/// Whether the manifest gives the name a new prompt, now that its earlier work is over.
pub(super) fn is_new_task(workspace: &Workspace) -> Result<bool, Finding> {
    let (Some(declared), Some(earlier)) =
        (wanted(workspace), workspace.task.and_then(|it| it.attempt()?.digest.as_ref()))
    else {
        return Ok(false);
    };
    if declared.prompt.is_none()
        || declared.task() == *earlier
        || workspace.unfinished_create().is_some()
    {
        return Ok(false);
    }
    Ok(match (workspace.presence, declared.state) {
        (Presence::Missing, _) | (Presence::Archived(..), State::UntilDone) => true,
        (Presence::Open(_), State::UntilDone) => {
            matches!(merge::verdict(workspace,)?, Verdict::Merged(_))
        }
        _ => false,
    })
}

/// A new task cannot start while the earlier workspace has its folder.
pub(super) fn name_is_free(workspace: &Workspace, worktree: &Worktree) -> Result<(), Finding> {
    if !is_new_task(workspace)? || workspace.is_half_archived() {
        return Ok(());
    }
    let message = format!(
        "its prompt is new, but the workspace of the earlier task is archived at {}",
        workspace.shown(&worktree.path)
    );
    let hint = "give the task another name, or delete that one first with `state = \"absent\"`";
    Err(workspace.finding(Kind::Blocked, Code::NameInUse, message, hint))
}

fn wanted<'a>(workspace: &Workspace<'a>) -> Option<&'a Declared> {
    workspace.declared.filter(|it| matches!(it.state, State::UntilDone | State::Active))
}

fn note(workspace: &Workspace, is_approved: bool) -> Option<Note> {
    let (desired, record) = (workspace.world.desired, workspace.record);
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

    // Until its work is merged, an edited prompt is still the same task.
    let declared = workspace.declared.filter(|_| desired.goal == Goal::Manifest);
    let task = declared.and(wanted(workspace)).filter(|it| it.prompt.is_some() || record.is_none());
    let digest = workspace.task.and_then(|it| it.attempt()?.digest.as_ref());
    let task = task.map(Declared::task).filter(|task| digest != Some(task));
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
        task: task.filter(|_| is_new_task(workspace) == Ok(false)),
        source: source
            .filter(|source| record.is_none_or(|it| it.work.source.as_ref() != Some(source))),
    };
    let is_news = note.archived.is_some()
        || note.task.is_some()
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
    task: Option<TaskDigest>,
    source: Option<Branch>,
}

impl Note {
    /// Writes the note into the workspace's record.
    pub fn enter_in(self, record: &mut Record, task: &mut Task) {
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
        if let Some(digest) = self.task {
            task.amend(digest);
        }
        if let Some(source) = self.source {
            record.work.set_source(source);
        }
    }
}

/// The observations that the ledger should record. One is that a declared workspace exists, with
/// its task and source, so that it is not created again if it vanishes. Another is an archive by
/// another tool, so that a later restore is not reversed.
///
/// `merged_as` is a statement by a person, so it is recorded only if `is_approved`.
pub fn notes(desired: &Desired, facts: &Facts, is_approved: bool) -> Vec<Note> {
    let world = World::new(desired, facts);
    // Workspaces that have moved are skipped. A note would update their record, and the move itself
    // would then never be planned.
    let moving: HashSet<_> =
        identity::pending(&world).into_iter().flat_map(|it| it.names).collect();
    let is_steady = facts.ledger.is_ok() && facts.repository.relocation.is_none();
    let known =
        Workspace::all(&world).into_iter().filter(|it| is_steady && !moving.contains(it.branch));
    known.filter_map(|workspace| note(&workspace, is_approved)).collect()
}
