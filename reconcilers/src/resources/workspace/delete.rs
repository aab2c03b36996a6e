//! Moving a worktree to the trash. Its branch stays.

use std::path::Path;

use bytesize::ByteSize;

use super::{Presence, Workspace, app, merge, protect};
use crate::facts::{
    Contents, Obstacle, ObstacleClass, Proof, TaskOutcome, TrashId, TrashState, Trashed, Unknown,
    Worktree,
};
use crate::manifest::State;
use crate::manifest::desired::Goal;
use crate::plan::Decision;
use crate::plan::change::{Change, ClearCaches, Delete};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::task::{self, Look};
use crate::text::{Description, list, some_of};

pub(crate) fn delete(workspace: &Workspace, worktree: &Worktree, reason: &str) -> Decision {
    protect::unprotected(workspace).required()?;
    workspace.has_one_worktree()?;
    app::expect_to_retire(workspace);
    if worktree.gone
        && let Some(resumed) = finish_deleting(workspace)?
    {
        return Ok(Some(resumed));
    }
    let is_dropped = is_dropped(workspace)?;
    if let Err(off_branch) = merge::final_head(workspace, worktree)
        && !is_dropped
        && off_branch.kind != Kind::Waiting
    {
        return Err(Finding { kind: off_branch.kind.min(Kind::Blocked), ..off_branch });
    }
    let question = (worktree.path.clone(), workspace.world.policy.project.disposable.clone());
    let contents = workspace
        .known("what its worktree holds", workspace.world.costly.contents.ask(question))?;
    let (uncommitted, others): (Vec<_>, Vec<_>) =
        contents.obstacles.iter().partition(|it| is_dropped && is_unfinished_work(it));
    if !others.is_empty() {
        return Err(blocked_by(workspace, contents, others));
    }
    let Contents { bytes, disposable_bytes, ignored, .. } = contents;
    let kept = bytes.saturating_sub(*disposable_bytes);
    let frees = format!(
        "{} now, and {} when the trash is emptied",
        ByteSize(*disposable_bytes),
        ByteSize(kept)
    );
    let description = Description::default()
        .with("path", workspace.shown(&worktree.path))
        .with("uncommitted", some_of(uncommitted.iter().map(|it| &it.name), 10))
        .with("ignored", some_of(ignored.iter().map(|path| path.display()), 10))
        .with("frees", frees);
    let in_app =
        if workspace.builder.is_some() { ", the app deletes its workspace for good," } else { "" };
    let reason = format!("{reason}; the worktree goes to the trash{in_app} and the branch stays");
    let delete =
        deleting(workspace, &worktree.path, entering_trash(workspace)?.map(|(id, _)| *id), kept)?;
    Ok(Some(workspace.action(Change::Delete(delete), reason, description.removed())))
}

/// Whether this is `clean`, and the manifest gives the task up without its work having landed.
fn is_dropped(workspace: &Workspace) -> Result<bool, Finding> {
    Ok(matches!(workspace.world.desired.goal, Goal::Clean(_))
        && matches!(workspace.state(), Some(State::Archived | State::Reverted))
        && task::ending(workspace, Look::Quick)?
            .is_some_and(|it| it.outcome == TaskOutcome::Dropped))
}

/// Whether it is what an agent leaves when it is stopped half-way. The trash keeps all of that.
fn is_unfinished_work(obstacle: &Obstacle) -> bool {
    use ObstacleClass::*;
    matches!(obstacle.class, Modified | Untracked | HiddenEdit | Operation | DetachedCommit)
}

/// How the worktree of an earlier attempt makes room for a new one. Nothing of it is deleted.
pub(super) fn setting_aside(workspace: &Workspace) -> Result<Option<Delete>, Finding> {
    let entering = entering_trash(workspace)?;
    let worktree = workspace.worktree();
    let Some(path) = worktree.map(|it| &it.path).or(entering.map(|(_, entry)| &entry.path)) else {
        return Ok(None);
    };
    protect::unprotected(workspace).required()?;
    workspace.has_one_worktree()?;
    if worktree.is_some_and(|it| !it.gone) {
        let contents = workspace
            .world
            .costly
            .contents
            .ask((path.clone(), workspace.world.policy.project.disposable.clone()));
        let contents = workspace.known("what its worktree holds", contents)?;
        // Its agent and what its setup started end with the archive, which comes first.
        let ends_first = |it: &Obstacle| {
            it.class == ObstacleClass::Process && matches!(workspace.presence, Presence::Open(_))
        };
        let obstacles = Vec::from_iter(
            contents.obstacles.iter().filter(|it| !is_unfinished_work(it) && !ends_first(it)),
        );
        if !obstacles.is_empty() {
            let finding = blocked_by(workspace, contents, obstacles);
            return Err(Finding {
                message: format!("it is to start afresh, but {}", finding.message),
                ..finding
            });
        }
    }
    let delete = deleting(workspace, path, entering.map(|(id, _)| *id), 0)?;
    Ok(Some(Delete { disposable: Vec::new(), ..delete }))
}

/// The proof that it is merged, if it is and has no protection.
pub(super) fn is_spare(workspace: &Workspace) -> Result<Option<Proof>, Finding> {
    match protect::unprotected(workspace).known()? {
        Some(()) => merge::merged(workspace).known(),
        None => Ok(None),
    }
}

/// Why `clean` may take it, if it may.
fn reason_to_clean(workspace: &Workspace) -> Result<Option<String>, Finding> {
    if protect::unprotected(workspace).known()?.is_none() {
        return Ok(None);
    }
    let is_given_up = matches!(workspace.state(), Some(State::Archived | State::Reverted));
    Ok(match task::outcome(workspace, Look::Quick)?.map(|it| it.outcome) {
        Some(TaskOutcome::NoChange) => Some("archived, and needed no change".into()),
        Some(outcome @ (TaskOutcome::Dropped | TaskOutcome::Reverted)) if is_given_up => {
            Some(format!("archived, and {outcome}"))
        }
        _ => is_spare(workspace)?.map(|proof| format!("archived, and merged {proof}")),
    })
}

/// What `clean` does with an archived workspace. It leaves one alone that is protected, or whose
/// work is neither merged nor given up.
pub(crate) fn clean(workspace: &Workspace, worktree: &Worktree, only_caches: bool) -> Decision {
    let Some(reason) = reason_to_clean(workspace)? else { return Ok(None) };
    let disposable = &workspace.world.policy.project.disposable;
    // Its teardown may yet need the files.
    if super::retire::finish_archiving(workspace, worktree)?.is_some() {
        return Ok(None);
    }
    if !only_caches {
        return delete(workspace, worktree, &reason);
    }
    let contents = workspace.known(
        "what its worktree holds",
        workspace.world.costly.contents.ask((worktree.path.clone(), disposable.clone())),
    )?;
    let is_in_use = contents.obstacles.iter().any(|it| it.class == ObstacleClass::Process);
    let diff = Description::default()
        .with("paths", list(disposable))
        .with("frees", ByteSize(contents.disposable_bytes));
    let clear = Change::ClearCaches(ClearCaches {
        path: worktree.path.clone(),
        disposable: disposable.clone(),
    });
    match contents.disposable_bytes {
        0 => Ok(None),
        _ if is_in_use => Err(blocked_by(workspace, contents, contents.obstacles.iter().collect())),
        _ => Ok(Some(workspace.action(
            clear,
            format!("{reason}; its disposable paths go for good"),
            diff.removed(),
        ))),
    }
}

/// A delete that moved the worktree, but stopped before its last step.
pub(crate) fn finish_deleting(workspace: &Workspace) -> Decision {
    let Some((id, entry)) = entering_trash(workspace)? else { return Ok(None) };
    protect::unprotected(workspace).required()?;
    let description = Description::default().with("path", workspace.shown(&entry.path));
    let mut delete = deleting(workspace, &entry.path, Some(*id), 0)?;
    // The app may have removed its row by now. Using the id from the trash entry keeps the payload
    // the same as the approved one.
    if workspace.world.has_app() {
        delete.builder = delete.builder.or(entry.builder.clone());
    }
    let reason = "an earlier delete did not finish";
    Ok(Some(workspace.action(Change::Delete(delete), reason, description.removed())))
}

fn entering_trash<'a>(
    workspace: &Workspace<'a>,
) -> Result<Option<&'a (TrashId, Trashed)>, Finding> {
    let trash = workspace
        .known("the trash", workspace.world.facts.trash.as_ref().map_err(Unknown::clone))?;
    Ok(trash.iter().find(|(_, entry)| {
        entry.branch == *workspace.branch && entry.state == TrashState::Entering
    }))
}

fn deleting(
    workspace: &Workspace,
    path: &Path,
    resumes: Option<TrashId>,
    bytes: u64,
) -> Result<Delete, Finding> {
    Ok(Delete {
        builder: app::target_to_delete(workspace)?,
        branch: workspace.branch.clone(),
        path: path.to_owned(),
        tip: workspace.copies(workspace.branch).local.cloned(),
        disposable: workspace.world.policy.project.disposable.clone(),
        resumes,
        bytes,
    })
}

fn blocked_by(
    workspace: &Workspace,
    contents: &Contents,
    mut obstacles: Vec<&Obstacle>,
) -> Finding {
    obstacles.sort();
    let mut message = format!("it cannot be deleted ({}), because of:", ByteSize(contents.bytes));
    let mut remedies = Vec::new();
    for class in obstacles.chunk_by(|a, b| a.class == b.class) {
        let (label, remedy) = wording(class[0].class);
        message +=
            &format!("\n{label}: {}", some_of(class.iter().map(|obstacle| &obstacle.name), 10));
        remedies.push(remedy);
    }
    remedies.dedup();
    workspace.finding(Kind::Blocked, Code::DeleteBlocked, message, remedies.join("; "))
}

fn wording(class: ObstacleClass) -> (&'static str, &'static str) {
    const COMMIT: &str = "commit or discard the files";
    match class {
        ObstacleClass::Modified => ("modified", COMMIT),
        ObstacleClass::Untracked => ("untracked", COMMIT),
        ObstacleClass::HiddenEdit => ("edited, but hidden from git status", COMMIT),
        ObstacleClass::Operation => ("paused", "finish or abort the operation"),
        ObstacleClass::DetachedCommit => {
            ("commits on no branch", "keep each commit with `git branch NAME COMMIT`")
        }
        ObstacleClass::NestedRepository => ("nested repository", "move the repository out"),
        ObstacleClass::Submodule => ("work in a submodule", "commit and push in the submodule"),
        ObstacleClass::Locked => ("locked", "run `git worktree unlock` on it"),
        ObstacleClass::Process => ("in use by", "stop the process, or leave the folder"),
    }
}
