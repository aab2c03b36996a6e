//! Starting a task afresh. The old workspace is archived, and the create then sets its work aside.

use super::includes::Includes;
use super::{Presence, Workspace, create, retire};
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::code::Code;
use crate::plan::finding::Kind;

/// Plans the archive, and returns the create that follows it.
pub(super) fn restart(
    workspace: &Workspace,
    includes: &Includes,
    plan: &mut Plan,
) -> Option<Action> {
    let archive = match workspace.presence {
        _ if workspace.builder.is_some() => {
            let message = "it is to start afresh, and the DevSwarm app can only delete the old workspace for good";
            let hint = "delete it first with `state = \"absent\"`, then take that line out";
            Err(workspace.finding(Kind::Blocked, Code::NameInUse, message, hint))
        }
        _ if workspace.declared.is_some_and(|it| it.merged_as.is_some()) => {
            let message = "it is to start afresh, and `merged_as` is about its earlier work";
            Err(workspace.finding(Kind::Blocked, Code::MergedAs, message, "take that line out"))
        }
        Presence::Open(worktree) => {
            retire::archive(workspace, worktree, "its task starts afresh").map(Some)
        }
        Presence::Archived(worktree, _) => retire::finish_archiving(workspace, worktree),
        Presence::Missing | Presence::Unknown => Ok(None),
    };
    let archive = archive.map_err(|finding| plan.find(finding)).ok()?;
    let archived = archive.as_ref().map(Action::id);
    plan.actions.extend(archive);
    let create =
        create::create(workspace, includes).map_err(|finding| plan.find(finding)).ok()??;
    Some(create.after(archived))
}
