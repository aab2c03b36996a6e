//! A workspace's life: from its declared state and where it stands to what happens next.

mod app;
pub mod change;
mod create;
mod delete;
mod explain;
pub mod facts;
mod finish;
mod gates;
mod health;
mod includes;
mod merge;
mod protect;
mod rest;
mod resume;
mod retire;
mod slots;
mod source;
mod start;
mod survey;
mod task;
mod undo;
mod update;
mod verify;
mod view;

pub(crate) use explain::explain;
use includes::Includes;
pub use survey::{Surveyed, Upstream, gates_allow_merge, merge_proof, survey, upstreams};
pub use task::{Note, notes};
pub(crate) use undo::{outlook, undo_life, undo_title};
pub(crate) use verify::verify;
pub(crate) use view::{Presence, Workspace};

use crate::facts::Worktree;
use crate::manifest::{State, Unmanaged};
use crate::plan::address::Address;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::plan::{Overview, Plan};
use crate::text::quoted;

pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let workspaces = in_view(world);
    plan.workspaces = workspaces.iter().map(overview).collect();
    if !can_tell_where_they_stand(world, plan) {
        return;
    }
    let includes = includes::includes(world, plan);
    let mut creates = Vec::new();
    for workspace in workspaces.iter().filter(|workspace| world.plans(&workspace.address())) {
        let state = workspace.state();
        if let Some(decision) = workspace.half_moved().transpose() {
            plan.take(decision.map(Some));
            continue;
        }
        match workspace.presence {
            Presence::Missing if !matches!(state, Some(State::Active | State::UntilDone)) => {
                plan.findings.extend(workspace.leftover_row());
                plan.take(workspace.archive_leftover())
            }
            Presence::Missing => match workspace.create(&includes) {
                Ok(Some(create)) => creates.push(create),
                Ok(None) => plan.take(workspace.archive_leftover()),
                Err(finding) => plan.find(finding),
            },
            Presence::Open(worktree) => open(workspace, worktree, &includes, plan),
            Presence::Archived(worktree, _) if state == Some(State::Active) => {
                reopen(workspace, worktree, &includes, plan)
            }
            Presence::Archived(worktree, _) if state == Some(State::Absent) => {
                plan.take(workspace.delete(worktree, "declared absent"));
            }
            Presence::Archived(worktree, at) => plan.take(
                workspace
                    .name_is_free(worktree)
                    .and_then(|()| workspace.stay_archived(worktree, at)),
            ),
            Presence::Unknown => {}
        }
    }
    slots::admit(world, &workspaces, creates, plan);
    // Each action rewrites the mesh's summary, which needs the recorded policy's gates.
    if world.facts.policy.is_err() {
        plan.actions.retain(|action| action.address.branch().is_none());
    }
}

/// An apply plans once for each action, so a focus on one declared workspace spares the others,
/// unless they compete with it for room.
fn in_view<'a>(world: &'a World<'a>) -> Vec<Workspace<'a>> {
    let (declared, limit) = (&world.desired.workspaces, world.desired.project.max_active);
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
            plan.actions.extend(workspace.take_back_archive(worktree));
            plan.findings.extend(workspace.unmanaged(worktree));
        }
        Some(State::Archived) => {
            plan.take(workspace.archive(worktree, "declared archived").map(Some))
        }
        Some(State::Absent) => workspace.archive_and_delete(worktree, "declared absent", plan),
        Some(State::Active | State::UntilDone) if workspace.is_half_created() && !worktree.gone => {
            plan.take(workspace.create(includes));
        }
        Some(State::Active | State::UntilDone) => {
            if let Err(finding) = workspace.in_good_order(worktree) {
                return plan.find(finding);
            }
            let progress = workspace.progress(worktree);
            if matches!(&progress, Ok(Some(action)) if action.change.op() == Op::Archive) {
                return plan.take(progress);
            }
            // A half-done archive is taken back only once it is known not to be due again.
            if !matches!(&progress, Err(finding) if finding.kind == Kind::Unknown)
                && let Some(restore) = workspace.take_back_archive(worktree)
            {
                return plan.actions.push(restore);
            }
            let update = workspace.update(worktree, includes, None, plan);
            plan.take(progress.map(|action| Some(action?.after(update))));
        }
    }
}

fn reopen(workspace: &Workspace, worktree: &Worktree, includes: &Includes, plan: &mut Plan) {
    let restore = workspace
        .in_good_order(worktree)
        .and_then(|()| workspace.restore(worktree, "declared active"));
    let Ok(restore) = restore.map_err(|finding| plan.find(finding)) else { return };
    let restored = Some(restore.id());
    plan.actions.push(restore);
    if workspace.is_half_created() {
        plan.take(workspace.create(includes).map(|create| Some(create?.after(restored))));
    } else {
        workspace.update(worktree, includes, restored, plan);
    }
}

fn overview(workspace: &Workspace) -> Overview {
    Overview {
        branch: workspace.branch.clone(),
        title: workspace.declared.and_then(|declared| declared.title.clone()),
        status: workspace.status(),
        after: workspace.declared.map(|declared| declared.after.clone()).unwrap_or_default(),
    }
}

impl Workspace<'_> {
    fn unmanaged(&self, worktree: &Worktree) -> Option<Finding> {
        (self.world.desired.project.unmanaged == Unmanaged::Report).then(|| {
            self.in_good_order(worktree).err().unwrap_or_else(|| {
                let message =
                    format!("open at {}, but not in the manifest", self.shown(&worktree.path));
                self.finding(
                    Kind::Unmanaged,
                    "undeclared",
                    message,
                    format!("hiveform adopt {}", quoted(self.branch)),
                )
            })
        })
    }
}
