//! Whether an action on a workspace has had its effect.

use super::{Workspace, gates, land, landed, merge, update};
use crate::facts::Record;
use crate::plan::action::Action;
use crate::plan::change::Change;
use crate::plan::code::Code;
use crate::plan::finding::Finding;
use crate::plan::verify::{Verified, is_settled, require};
use crate::plan::{Existence, Plan};
use crate::resources::pull_request;

const GONE: &str = "its worktree is not there";

/// `ran` holds every action of the apply.
pub(crate) fn verify(
    workspace: &Workspace,
    plan: &Plan,
    action: &Action,
    ran: &[&Action],
) -> Verified {
    let is = |wanted: Existence| {
        require(workspace.status() == wanted, format!("the workspace is {}", workspace.status()))
    };
    let is_on_disk = || require(workspace.worktree().is_some_and(|worktree| !worktree.gone), GONE);
    let is_finished = |it: &Record| it.life.archived.is_some() && it.work.finished.is_some();
    let was_replaced = || {
        ran.iter().any(|other| {
            other.address == action.address
                && (other.change.is_destructive() || matches!(other.change, Change::Create(_)))
        })
    };
    match &action.change {
        // While another workspace's setup ran, the supervisor may have seen this one through.
        Change::Create(_) if workspace.record.is_some_and(is_finished) => Ok(()),
        Change::Create(_) => {
            is(Existence::Open).and_then(|()| is_on_disk())?;
            require(workspace.members().next().is_some(), "it is not registered")?;
            let exposed = plan
                .findings
                .iter()
                .find(|f| f.address == action.address && f.code == Code::IncludeNotIgnored);
            exposed.cloned().or(update::start_failed(workspace)).map_or(Ok(()), Err)?;
            require(!workspace.is_half_created(), "some of its steps are not done")
        }
        Change::Check(check) => {
            is_on_disk()?;
            let holds = |gate| gates::gate(workspace, gate, &check.head).map(drop);
            Ok(check.checks.keys().try_for_each(holds)?)
        }
        // Whatever the reviewer has said is for the next plan to judge.
        Change::Review(_) => require(
            workspace.record.is_some_and(|it| it.reviews.begun().is_none()),
            "its review has not ended",
        ),
        Change::Land(land) if !land.reverts.is_empty() => is_settled(plan, action),
        Change::Land(land) => {
            land::landed_only_what_was_checked(workspace)?;
            // It may only have been handed to a forge, and the branch may have moved on since.
            let is_handed_over =
                |it: &Finding| it.address == action.address && it.code == Code::LandUnproven;
            if plan.findings.iter().any(is_handed_over)
                || pull_request::has_taken_its_step(workspace, land)
                || landed::last(workspace)?.is_some_and(|it| it.head == land.head)
            {
                return Ok(());
            }
            Ok(merge::merged(workspace).required().map(drop)?)
        }
        Change::Archive(_) if was_replaced() => Ok(()),
        Change::Archive(_) if workspace.status() == Existence::Missing => {
            require(plan.action(&action.id()).is_none(), "it is still on the roster")
        }
        Change::Archive(_) => is(Existence::Archived),
        Change::Restore(restore) if restore.reopen => {
            is(Existence::Open).and_then(|()| is_on_disk())
        }
        Change::Restore(_) => is_on_disk(),
        Change::Delete(_) => is(Existence::Missing),
        _ => is_settled(plan, action),
    }
}
