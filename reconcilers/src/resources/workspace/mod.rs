//! A workspace's life: from its declared state and where it stands to what happens next.

mod app;
mod attendance;
mod create;
mod delete;
mod explain;
mod finish;
mod gates;
pub(crate) mod identity;
mod includes;
mod land;
mod landed;
mod merge;
mod notes;
pub(crate) mod protect;
mod rest;
mod restart;
mod resume;
mod retire;
mod review;
pub(crate) mod reviewer;
mod slots;
mod source;
pub(crate) mod stack;
mod start;
mod survey;
mod undo;
mod update;
mod verify;
mod view;

use std::collections::HashSet;

pub(crate) use attendance::{chore, committed, is_attended, is_chore, is_clean};
pub(crate) use create::failure as failed_create;
pub(crate) use delete::{clean, finish_deleting};
pub(crate) use explain::explain;
pub(crate) use gates::awaits_review;
pub(crate) use identity::moving;
use includes::Includes;
pub(crate) use land::{describe_revert, on_request as land_on_request};
pub(crate) use landed::{has_landed, in_trailers, is_in_source, landed_as, landings, trailed};
pub(crate) use merge::{has_no_work, proven, verdict};
pub use notes::{Note, notes};
pub use review::{ToApprove, is_unchanged, to_approve, to_reject};
pub use reviewer::{ReviewState, ReviewerRow};
pub(crate) use start::EARLIER;
pub use start::name_clash;
pub use survey::{Located, Upstream, merge_proof, survey, upstreams};
pub(crate) use undo::{after_undo, undo_life, undo_title};
pub(crate) use verify::verify;
pub(crate) use view::{Presence, Workspace};

use crate::facts::Worktree;
use crate::manifest::{State, Unmanaged};
use crate::names::Branch;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::plan::{Overview, Plan};
use crate::resources::task;
use crate::text::quoted;

pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let workspaces = in_view(world);
    plan.workspaces = workspaces.iter().map(overview).collect();
    if !can_tell_where_they_stand(world, plan) {
        return;
    }
    let includes = includes::includes(world, plan);
    let mut creates = Vec::new();
    let mut left_alone = HashSet::<&Branch>::new();
    for identity::Pending { names, decision } in identity::pending(world) {
        if world.plans(
            decision.as_ref().map_or_else(|finding| &finding.address, |action| &action.address),
        ) {
            plan.take(decision.map(Some));
        }
        left_alone.extend(names);
    }
    let forgotten = identity::forgotten(world, plan);
    left_alone.extend(forgotten);
    let is_planned =
        |it: &&Workspace| world.plans(&it.address()) && !left_alone.contains(it.branch);
    for workspace in workspaces.iter().filter(is_planned) {
        plan.findings.extend(identity::old_name_in_manifest(workspace));
        let state = workspace.state();
        match workspace.is_placed().and_then(|()| task::is_new_attempt(workspace)) {
            Ok(false) => {}
            Ok(true) => {
                creates.extend(restart::restart(workspace, &includes, plan));
                continue;
            }
            Err(finding) => {
                plan.find(finding);
                continue;
            }
        }
        if let Some(decision) = resume::half_moved(workspace).transpose() {
            plan.take(decision.map(Some));
            continue;
        }
        match workspace.presence {
            Presence::Missing if !state.is_some_and(State::is_wanted) => {
                plan.findings.extend(app::leftover_row(workspace));
                plan.take(retire::archive_leftover(workspace))
            }
            Presence::Missing => match create::create(workspace, &includes) {
                Ok(Some(create)) => creates.push(create),
                Ok(None) => plan.take(retire::archive_leftover(workspace)),
                Err(finding) => plan.find(finding),
            },
            Presence::Open(worktree) => open(workspace, worktree, &includes, plan),
            Presence::Archived(worktree, _) if state == Some(State::Active) => {
                reopen(workspace, worktree, &includes, plan)
            }
            Presence::Archived(worktree, _) if state == Some(State::Absent) => {
                match retire::finish_archiving(workspace, worktree) {
                    Err(failed) => plan.find(failed),
                    Ok(archive) => {
                        let delete = delete::delete(workspace, worktree, "declared absent");
                        let after = archive.as_ref().map(Action::id);
                        plan.actions.extend(archive);
                        plan.take(delete.map(|delete| Some(delete?.after(after))));
                    }
                }
            }
            Presence::Archived(worktree, at) => {
                plan.take(retire::stay_archived(workspace, worktree, at))
            }
            Presence::Unknown => {}
        }
    }
    slots::admit(world, &workspaces, creates, plan);
    // Each action rewrites the mesh's summary, which needs the recorded policy's gates.
    if world.facts.policy.is_err() {
        plan.actions.retain(|action| action.address.branch().is_none());
    }
}

/// The workspaces to plan. An apply plans once for each action, so a focus on one declared
/// workspace skips the others, unless they compete with it under `max_active`.
fn in_view<'a>(world: &'a World<'a>) -> Vec<Workspace<'a>> {
    let declared = &world.declared;
    let limit = world.policy.project.max_active;
    let focus = world.focus.and_then(Address::branch).filter(|it| declared.contains_key(*it));
    match (focus, limit) {
        (Some(branch), None) => vec![Workspace::new(world, branch)],
        _ => Workspace::all(world),
    }
}

pub(crate) fn can_tell_where_they_stand(world: &World, plan: &mut Plan) -> bool {
    let sources = [
        (Address::App, "which workspaces the app has", world.app.as_ref().err()),
        (Address::Store, "which workspaces are archived", world.facts.members.as_ref().err()),
        (Address::Ledger, "which workspaces existed before", world.facts.ledger.as_ref().err()),
    ];
    let before = plan.findings.len();
    plan.findings.extend(
        sources
            .into_iter()
            .filter_map(|(at, what, cause)| Some(Finding::unknown(at, what, cause?))),
    );
    plan.findings.len() == before
}

fn open(workspace: &Workspace, worktree: &Worktree, includes: &Includes, plan: &mut Plan) {
    match workspace.state() {
        None => {
            plan.actions.extend(resume::take_back_archive(workspace, worktree));
            plan.findings.extend(unmanaged(workspace, worktree));
        }
        Some(state @ (State::Archived | State::Reverted)) => {
            plan.take(retire::archive(workspace, worktree, &format!("declared {state}")).map(Some))
        }
        Some(State::Absent) => {
            retire::archive_and_delete(workspace, worktree, "declared absent", plan)
        }
        Some(State::Active | State::UntilDone) if workspace.is_half_created() && !worktree.gone => {
            plan.take(create::finish(workspace, includes));
        }
        Some(State::Active | State::UntilDone) => {
            if let Err(finding) = workspace.in_good_order(worktree) {
                return plan.find(finding);
            }
            let progress = finish::progress(workspace, worktree);
            if matches!(&progress, Ok(Some(action)) if action.change.op() == Op::Archive) {
                return plan.take(progress);
            }
            // A half-finished archive is rolled back only when it is certain that the archive will
            // not be planned again.
            if !matches!(&progress, Err(finding) if finding.kind == Kind::Unknown)
                && let Some(restore) = resume::take_back_archive(workspace, worktree)
            {
                return plan.actions.push(restore);
            }
            let update = update::update(workspace, worktree, includes, None, plan);
            plan.take(progress.map(|action| Some(action?.after(update))));
        }
    }
}

fn reopen(workspace: &Workspace, worktree: &Worktree, includes: &Includes, plan: &mut Plan) {
    let restore = workspace
        .in_good_order(worktree)
        .and_then(|()| retire::restore(workspace, worktree, "declared active"));
    let Ok(restore) = restore.map_err(|finding| plan.find(finding)) else { return };
    let restored = Some(restore.id());
    plan.actions.push(restore);
    if workspace.is_half_created() {
        plan.take(create::create(workspace, includes).map(|create| Some(create?.after(restored))));
    } else {
        update::update(workspace, worktree, includes, restored, plan);
    }
}

fn overview(workspace: &Workspace) -> Overview {
    Overview {
        branch: workspace.branch.clone(),
        title: workspace.declared.and_then(|declared| declared.title.clone()),
        status: workspace.status(),
        after: (workspace.declared.iter().flat_map(|declared| &declared.after))
            .map(|name| workspace.world.present_name(name).clone())
            .collect(),
        on: stack::named_parent(workspace).cloned(),
    }
}

fn unmanaged(workspace: &Workspace, worktree: &Worktree) -> Option<Finding> {
    (workspace.world.policy.project.unmanaged == Unmanaged::Report).then(|| {
        workspace.in_good_order(worktree).err().unwrap_or_else(|| {
            let message =
                format!("open at {}, but not in the manifest", workspace.shown(&worktree.path));
            workspace.finding(
                Kind::Unmanaged,
                Code::Undeclared,
                message,
                format!("hiveform adopt {}", quoted(workspace.branch)),
            )
        })
    })
}
