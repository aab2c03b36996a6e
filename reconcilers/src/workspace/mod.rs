//! A workspace's life: from its declared state and where it stands to what happens next.

mod app;
mod create;
mod delete;
mod finish;
mod gates;
mod health;
mod merge;
mod resume;
mod retire;
mod slots;
mod survey;
mod update;
mod view;

pub use create::{Create, Start};
pub use delete::Delete;
pub use finish::Condition;
pub use gates::{Check, Land};
pub use retire::{Archive, Restore};
pub use survey::{Surveyed, merge_proof, survey, upstream};
pub use update::{NewSource, Retitle, Update};
pub(crate) use view::{Presence, Workspace};

use crate::action::{Action, Op};
use crate::address::Address;
use crate::facts::Worktree;
use crate::finding::{Finding, Kind};
use crate::manifest::{State, Unmanaged};
use crate::plan::{Overview, Plan};
use crate::text::{list, quoted};
use crate::world::World;

/// What one step of planning comes to: an action, nothing to do, or the reason why not.
pub(crate) type Decision = Result<Option<Action>, Finding>;

impl Plan {
    pub(crate) fn take(&mut self, decision: Decision) {
        match decision {
            Ok(action) => self.actions.extend(action),
            Err(finding) => self.find(finding),
        }
    }
}

pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    let workspaces = in_view(world);
    plan.workspaces = workspaces.iter().map(overview).collect();
    if !can_tell_where_they_stand(world, plan) {
        return;
    }
    let includes = update::includes(world, plan);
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
            Presence::Archived(worktree, at) => plan.take(workspace.stay_archived(worktree, at)),
            Presence::Unknown => {}
        }
    }
    slots::admit(world, &workspaces, creates, plan);
    // Each action writes to the mesh, whose summary judges by the recorded gates.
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

fn open(workspace: &Workspace, worktree: &Worktree, includes: &update::Includes, plan: &mut Plan) {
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
            // An archive that waits for a fact may still be the one to finish.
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

fn reopen(
    workspace: &Workspace,
    worktree: &Worktree,
    includes: &update::Includes,
    plan: &mut Plan,
) {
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

    /// It has exactly one worktree, and that is on disk.
    fn in_good_order(&self, worktree: &Worktree) -> Result<(), Finding> {
        self.has_one_worktree()?;
        if worktree.gone {
            let message =
                format!("git lists its worktree, but {} is gone", self.shown(&worktree.path));
            let hint = format!(
                "if it moved, run `git worktree repair` in it; if it is gone for good, `git worktree remove {}`",
                quoted(worktree.path.display())
            );
            return Err(self.finding(Kind::Unhealthy, "worktree_gone", message, hint));
        }
        Ok(())
    }

    fn has_one_worktree(&self) -> Result<(), Finding> {
        match self.world.worktrees_on(self.branch) {
            [] | [_] => Ok(()),
            several => {
                let paths = list(several.iter().map(|worktree| self.shown(&worktree.path)));
                let message = format!("several worktrees are on this branch: {paths}");
                Err(self.finding(
                    Kind::Unhealthy,
                    "duplicate",
                    message,
                    "switch all but one to another branch",
                ))
            }
        }
    }
}
