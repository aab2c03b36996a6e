//! Taking back what an apply did to a workspace.

use super::{Presence, Workspace, app, delete, resume, retire, update};
use crate::facts::{ApplyId, TrashId, TrashState, Trashed};
use crate::manifest::State;
use crate::plan::change::{Change, Inverse, Restore, Retitle, Update};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::{Decision, Plan};
use crate::text::{Description, quoted};

/// Undoes a workspace's create, archive, restore and delete together, starting from its present
/// state.
pub(crate) fn undo_life(
    workspace: &Workspace,
    inverses: &[&Inverse],
    apply: ApplyId,
    reason: &str,
    plan: &mut Plan,
) {
    let has = |inverse: Inverse| inverses.contains(&&inverse);
    if has(Inverse::Undelete) {
        match undelete(workspace, apply, has(Inverse::Reopen), reason) {
            Ok(None) => {}
            decision => return plan.take(decision),
        }
    }
    let made_since =
        workspace.record.and_then(|record| record.life.created_by).filter(|by| *by > apply);
    if let Some(by) = made_since.filter(|_| has(Inverse::Archive) || has(Inverse::Delete)) {
        let message = format!("this is a newer workspace, which apply {by} created");
        return plan.find(Finding::newer_work(
            workspace.address(),
            message,
            format!("hiveform undo {by}"),
        ));
    }
    let presence = match workspace.presence {
        // The archive that an earlier undo began is still to be finished.
        Presence::Archived(worktree, _)
            if has(Inverse::Archive) && workspace.is_half_archived() =>
        {
            Presence::Open(worktree)
        }
        presence => presence,
    };
    match presence {
        Presence::Open(worktree) if has(Inverse::Delete) => {
            retire::archive_and_delete(workspace, worktree, reason, plan)
        }
        Presence::Open(worktree) if has(Inverse::Archive) => {
            plan.take(retire::archive(workspace, worktree, reason).map(Some))
        }
        Presence::Archived(worktree, _) if has(Inverse::Delete) => {
            plan.take(delete::delete(workspace, worktree, reason))
        }
        Presence::Archived(worktree, _) if has(Inverse::Reopen) && !worktree.gone => {
            plan.take(retire::restore(workspace, worktree, reason).map(Some));
        }
        Presence::Open(worktree) if has(Inverse::Reopen) && !worktree.gone => {
            plan.actions.extend(resume::take_back_archive(workspace, worktree))
        }
        Presence::Missing if has(Inverse::Delete) => {
            plan.take(delete::finish_deleting(workspace));
            plan.take(retire::archive_leftover(workspace));
        }
        _ if (has(Inverse::Reopen) || has(Inverse::Undelete))
            && workspace.worktree().is_none_or(|w| w.gone) =>
        {
            let message = "its worktree is gone, and this apply has nothing of it in the trash";
            let hint = "undo the apply that deleted it, or set `state = \"active\"` to create it from its branch";
            plan.find(workspace.finding(Kind::Blocked, Code::NotInTrash, message, hint));
        }
        _ => {}
    }
}

fn undelete(workspace: &Workspace, apply: ApplyId, reopen: bool, reason: &str) -> Decision {
    let world = workspace.world;
    let trash = workspace.known("the trash", world.costly.trash.ask(()))?;
    let is_wanted = |(_, entry): &&(TrashId, Trashed)| {
        entry.apply == apply
            && entry.branch == *workspace.branch
            && entry.branches == 0
            && entry.state != TrashState::Emptying
    };
    let Some((id, entry)) = trash.iter().find(is_wanted) else { return Ok(None) };
    // While a move into or out of the trash is unfinished, the files at the path belong to this
    // entry, so they are not newer work.
    if entry.state == TrashState::Kept {
        nothing_newer(workspace, entry)?;
    }
    let ids = world.members_at(&entry.path).iter().map(|member| member.id.clone()).collect();
    let restore = Restore {
        branch: entry.branch.clone(),
        path: entry.path.clone(),
        from_trash: Some(*id),
        reopen,
        sticks: true,
        ids,
    };
    let in_app = "it comes back as a plain git worktree; what the app deleted, such as its \
                  terminals, does not";
    let description = Description::default()
        .with("path", workspace.shown(&entry.path))
        .with("from", "the trash, with its ignored files")
        .with_some("app", world.has_app().then_some(in_app))
        .with("state", if reopen { "open" } else { "archived" });
    Ok(Some(workspace.action(Change::Restore(restore), reason, description.added())))
}

fn nothing_newer(workspace: &Workspace, entry: &Trashed) -> Result<(), Finding> {
    let world = workspace.world;
    let branch = workspace.branch;
    let blocked = |message: String, hint: String| {
        Err(Finding::newer_work(workspace.address(), message, hint))
    };
    let occupied =
        workspace.known("what is in its folder", world.costly.occupied.ask(entry.path.clone()))?;
    if *occupied || world.worktree_at(&entry.path).is_some() {
        return blocked(
            format!("something newer is at {}", workspace.shown(&entry.path)),
            "move it away first".into(),
        );
    }
    if workspace.worktree().is_some()
        || world.facts.repository.primary_branch.as_ref() == Some(branch)
    {
        return blocked(
            "its branch is checked out elsewhere".into(),
            "switch that worktree to another branch".into(),
        );
    }
    match (&entry.tip, workspace.copies(branch).local) {
        (Some(then), Some(now)) if now != then => blocked(
            format!(
                "its branch has moved from {} to {}, so the old files would undo that work",
                then.short(),
                now.short()
            ),
            format!("keep the newer work under another name: git branch -m {} NEW", quoted(branch)),
        ),
        _ => Ok(()),
    }
}

pub(crate) fn undo_title(workspace: &Workspace, made: &Retitle) -> Decision {
    let Some(worktree) = workspace.worktree() else { return Ok(None) };
    match workspace.known("its title", workspace.title())? {
        now if now == made.from => Ok(None),
        now if now == made.to => {
            app::can_retitle(workspace, made.from.as_deref().unwrap_or_default())?;
            let title = Some(Retitle { from: now, to: made.from.clone() });
            Ok(update::update_action(
                workspace,
                Update { title, ..update::no_update(workspace, worktree)? },
            ))
        }
        _ => Err(Finding::newer_work(
            workspace.address(),
            "it has been given a newer title",
            "set `title` and apply that",
        )),
    }
}

/// A note on what the unchanged manifest will plan for the workspace after the undo.
pub(crate) fn after_undo(workspace: &Workspace, undone_by: &Change) -> Option<&'static str> {
    Some(match (undone_by, workspace.state()) {
        (Change::Update(update), _) => {
            let restored = update.title.as_ref()?.to.as_ref();
            (Some(workspace.declared?.title.as_ref()?) != restored)
                .then_some("the manifest will plan its own title again")?
        }
        (Change::Restore(_), Some(State::Absent)) => {
            "the manifest says `absent`, and will plan to delete it again"
        }
        (Change::Restore(Restore { reopen: true, .. }), Some(State::Reverted)) => {
            "the manifest says `reverted`, and will plan to archive it again"
        }
        (Change::Restore(Restore { reopen: true, .. }), Some(State::Archived)) => {
            "the manifest says `archived`, and will plan to archive it again"
        }
        (Change::Restore(Restore { reopen: true, sticks: true, .. }), Some(State::UntilDone)) => {
            "it will not be archived again until it has a new commit"
        }
        (Change::Restore(Restore { reopen: false, .. }), _) => {
            workspace.world.policy.retention.as_ref()?.archived_workspace_days?;
            "`archived_workspace_days` may plan to delete it again"
        }
        (Change::Archive(_) | Change::Delete(_), Some(State::Active)) => {
            "the manifest says `active`, and will plan to bring it back"
        }
        (Change::Delete(_), Some(State::UntilDone)) => {
            "it will not be created again unless its state is `active`"
        }
        _ => return None,
    })
}
