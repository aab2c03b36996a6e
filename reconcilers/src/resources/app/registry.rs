//! Keeping the mesh store's registry in step with the app, which decides what is archived.

use crate::facts::{App, Builder, BuilderState, Member, Membership};
use crate::manifest::Unmanaged;
use crate::names::Branch;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Align, Change, Enrol};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::resources::workspace::{Presence, Workspace};
use crate::text::{Description, count, list};

pub(super) fn reconcile(world: &World, app: &App, workspaces: &[Workspace], plan: &mut Plan) {
    let strays = app.builders.iter().filter_map(|builder| stray(world, builder));
    let findings = strays.chain(workspaces.iter().filter_map(disowned));
    plan.findings.extend(findings.filter(|finding| world.plans(&finding.address)));
    if !world.plans(&Address::App) {
        return;
    }
    let (mut align, mut before, mut after) = <(Align, Description, Description)>::default();
    for member in world.facts.members.iter().flatten() {
        if let Some(state) = world.outlived(member) {
            let builder = world.builders.at(&member.worktree);
            let branch = builder.and_then(|builder| builder.branch.as_ref());
            let name = branch.map_or(member.id.as_str(), Branch::as_str);
            (before, after) = (before.with(name, "open"), after.with(name, state));
            align.retire.push(member.id.clone());
        }
    }
    for workspace in workspaces {
        match enrol(workspace) {
            Ok(Some(enrol)) => {
                let name = enrol.branch.as_str();
                before = before.with_some(name, workspace.members().next().map(|_| "archived"));
                after = after.with(name, "open");
                align.enrol.push(enrol);
            }
            Ok(None) => {}
            Err(finding) => plan.find(finding),
        }
    }
    let changes = align.enrol.len() + align.retire.len();
    if changes == 0 {
        return;
    }
    let reason = format!("the mesh differs from the app on {}", count(changes, "workspace"));
    let action = Action::new(Address::App, Change::Align(align), reason, before.diff_to(&after));
    for other in plan.actions.iter_mut().filter(|other| other.address.branch().is_some()) {
        other.after.push(action.id());
    }
    plan.actions.insert(0, action);
}

fn enrol(workspace: &Workspace) -> Result<Option<Enrol>, Finding> {
    let (Presence::Open(worktree), Some(builder)) = (workspace.presence, workspace.builder) else {
        return Ok(None);
    };
    let namesake = workspace.world.member(&builder.id);
    if let Some(elsewhere) = namesake.filter(|member| member.worktree != builder.path) {
        let message = format!(
            "the app has it at {}, but its id in the mesh is registered at {}",
            workspace.shown(&builder.path),
            workspace.shown(&elsewhere.worktree)
        );
        let hint = format!("register {} again with its `--worktree`", builder.id);
        return Err(workspace.finding(Kind::Unhealthy, Code::PathDiffers, message, hint));
    }
    if workspace.state().is_none()
        || workspace.is_half_created()
        || workspace.is_half_archived()
        || workspace.members().any(|member| member.membership == Membership::Open)
    {
        return Ok(None);
    }
    let ids = workspace.ids();
    Ok(Some(Enrol {
        branch: workspace.branch.clone(),
        path: worktree.path.clone(),
        ids: if ids.is_empty() { vec![builder.id.clone()] } else { ids },
        restored_at: worktree.head.clone().filter(|_| workspace.was_restored_in_app()),
    }))
}

/// A finding for a workspace of the app at whose path git has no worktree.
fn stray(world: &World, builder: &Builder) -> Option<Finding> {
    let branch = builder.branch.as_ref()?;
    // Releases before 2.3.0 left a closed row for every workspace that they removed.
    let matters = world.declared.contains_key(branch)
        || builder.state == BuilderState::Open
            && world.policy.project.unmanaged != Unmanaged::Ignore;
    if builder.is_archived() || world.worktree_at(&builder.path).is_some() || !matters {
        return None;
    }
    let workspace = Workspace::new(world, branch);
    let at = format!("the app has it at {}", workspace.shown(&builder.path));
    let (code, message) = match workspace.worktree() {
        Some(other) => {
            (Code::PathDiffers, format!("{at}, and git at {}", workspace.shown(&other.path)))
        }
        None => (Code::AppOnly, format!("{at}, where git has no worktree")),
    };
    let hint =
        "archive it in the app, or bring the worktree there with `git worktree move` or `add`";
    Some(workspace.finding(Kind::Unhealthy, code, message, hint))
}

/// A finding for a worktree whose workspace the app has deleted. One that hiveform restored counts
/// as a plain git worktree.
fn disowned(workspace: &Workspace) -> Option<Finding> {
    let Presence::Open(worktree) = workspace.presence else { return None };
    let is_unknown = |member: &&Member| workspace.world.builders.with_id(&member.id).is_none();
    let ids = workspace.members().filter(is_unknown).filter(|member| member.is_from_app());
    let ids = list(ids.map(|member| &member.id));
    let was_restored = workspace.record.is_some_and(|record| record.life.archived.is_some());
    let is_kept = workspace.declared.is_some() && !worktree.gone && !was_restored;
    (workspace.builder.is_none() && is_kept && !ids.is_empty()).then(|| {
        let message = format!("it is registered as {ids}, which the app no longer has");
        let hint = "set `state = \"archived\"`; after that, `active` keeps it as a plain worktree";
        workspace.finding(Kind::Unhealthy, Code::NotInApp, message, hint)
    })
}
