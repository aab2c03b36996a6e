//! Following a workspace whose worktree was moved, or whose branch was renamed.
//!
//! Its key is the id that git keeps in the worktree's admin folder. One that has no key yet is
//! known by whichever of its path and its branch has stayed.

use std::collections::HashSet;
use std::path::Path;

use super::Workspace;
use crate::facts::{Record, Worktree};
use crate::names::Branch;
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::change::{Change, Move};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::text::{Description, quoted};

/// A workspace that was moved or renamed, and whose records have not followed yet. Nothing else is
/// planned for it under either name.
pub(crate) struct Pending<'a> {
    pub names: Vec<&'a Branch>,
    pub decision: Result<Action, Finding>,
}

pub(crate) fn pending<'a>(world: &'a World<'a>) -> Vec<Pending<'a>> {
    let asked = world
        .declared
        .iter()
        .filter_map(|(new, it)| asked_for(world, new, it.renamed_from.as_ref()?));
    let mut all: Vec<_> = asked.collect();
    // The app's rows say where its workspaces are.
    for worktree in world.facts.repository.children.iter().filter(|it| !it.gone && !world.has_app())
    {
        let Some(branch) = worktree.branch.as_ref().filter(|it| Some(*it) != world.base()) else {
            continue;
        };
        if all.iter().all(|pending| !pending.names.contains(&branch)) {
            match observed(&Workspace::new(world, branch), worktree) {
                Ok(found) => all.extend(found),
                Err(unknown) => all.push(Pending { names: vec![branch], decision: Err(unknown) }),
            }
        }
    }
    all
}

/// The old and new names of the workspaces whose records have still to follow them.
pub(crate) fn moving<'a>(world: &'a World<'a>) -> HashSet<&'a Branch> {
    pending(world).into_iter().flat_map(|it| it.names).collect()
}

/// The rename that `renamed_from` asks for. None once the ledger has the new name.
fn asked_for<'a>(world: &'a World<'a>, new: &'a Branch, old: &'a Branch) -> Option<Pending<'a>> {
    let workspace = Workspace::new(world, new);
    let earlier = Workspace::new(world, old);
    let path =
        earlier.record.map(|record| &record.path).or(earlier.worktree().map(|it| &it.path))?;
    if workspace.record.is_some_and(|record| record.identity.former_names.contains(old)) {
        return None;
    }
    let blocked = |message: String, hint| {
        Err(workspace.finding(Kind::Blocked, Code::NameInUse, message, hint))
    };
    let has_branch = |branch| workspace.copies(branch).local.is_some();
    let decision = if earlier.builder.is_some() {
        let message = format!("`{old}` is a workspace of the DevSwarm app, which cannot rename it");
        blocked(message, "take out `renamed_from`, and change its `title` instead")
    } else if workspace.record.is_some() || has_branch(new) && has_branch(old) {
        blocked(
            format!("`{old}` and `{new}` both exist"),
            "choose another name, or take out `renamed_from`",
        )
    } else {
        Ok(action(&workspace, Some(old), path, path, "`renamed_from` names it"))
    };
    Some(Pending { names: vec![new, old], decision })
}

fn observed<'a>(
    workspace: &Workspace<'a>,
    worktree: &'a Worktree,
) -> Result<Option<Pending<'a>>, Finding> {
    let world = workspace.world;
    let path = &worktree.path;
    if workspace.worktree() != Some(worktree) || workspace.has_one_worktree().is_err() {
        return Ok(None);
    }
    let is_left = |old: &&Path| old.is_absolute() && world.worktree_at(old).is_none();
    let mut old_path = None;
    if world.members_at(path).is_empty() && world.has_homeless_members() {
        let key = workspace.known("its key", world.costly.keys.ask(path.clone()))?;
        old_path = key.as_ref().and_then(|id| Some(&*world.member(id)?.worktree)).filter(is_left);
    }
    // An interrupted move may have updated the mailbox's path but not yet the record, so the record
    // is also looked up by its key.
    let by_key =
        world.members_at(path).iter().filter_map(|member| world.record_with_key(&member.id));
    let is_kept = |record: &&Record| !record.life.deleted && record.life.creating.is_none();
    let old_path = old_path.or(by_key
        .chain(workspace.record)
        .filter(is_kept)
        .map(|it| &*it.path)
        .find(is_left));
    let old_name = renamed_from(workspace, old_path.unwrap_or(path))?;
    let reason = match (old_name, old_path) {
        (None, None) => return Ok(None),
        (None, Some(_)) => "its worktree was moved",
        (Some(_), _) => "its branch was renamed",
    };
    // Under another task's name, the work would get that task's guards, and count as its outcome.
    let other_task =
        old_name.filter(|old| world.declared.contains_key(old) && workspace.declared.is_some());
    let decision = match other_task {
        Some(old) => {
            let new = workspace.branch;
            let message = format!("`{old}` was renamed to `{new}`, which is another task's name");
            let hint = format!("run `git branch -m {} {}`", quoted(new), quoted(old));
            Err(workspace.finding(Kind::Blocked, Code::NameInUse, message, hint))
        }
        None => Ok(action(workspace, old_name, old_path.unwrap_or(path), path, reason)),
    };
    Ok(Some(Pending { names: old_name.into_iter().chain([workspace.branch]).collect(), decision }))
}

/// The workspace that the ledger has at `path`, if `git branch -m` turned its branch into this one.
fn renamed_from<'a>(workspace: &Workspace<'a>, path: &Path) -> Result<Option<&'a Branch>, Finding> {
    let world = workspace.world;
    let mut gone = world
        .recorded_at(path)
        .iter()
        .filter(|old| workspace.copies(old).local.is_none())
        .peekable();
    if workspace.record.is_some() || gone.peek().is_none() {
        return Ok(None);
    }
    let names = workspace
        .known("its earlier names", world.costly.former_names.ask(workspace.branch.clone()))?;
    Ok(gone.find(|old| names.contains(old)))
}

fn action(
    workspace: &Workspace,
    old_name: Option<&Branch>,
    from: &Path,
    to: &Path,
    reason: &str,
) -> Action {
    let side = |branch: &Branch, path| {
        Description::default().with("branch", branch).with("path", workspace.shown(path))
    };
    let diff =
        side(old_name.unwrap_or(workspace.branch), from).diff_to(&side(workspace.branch, to));
    let change = Move {
        branch: workspace.branch.clone(),
        path: to.to_owned(),
        old_branch: old_name.cloned(),
        old_path: from.to_owned(),
        is_declared: workspace.declared.is_some_and(|it| it.renamed_from.is_some()),
        ids: workspace.world.members_at(from).iter().map(|member| member.id.clone()).collect(),
    };
    workspace.action(
        Change::Move(change),
        format!("{reason}; its record, mail and ports follow"),
        diff,
    )
}

/// A finding if the manifest still has the old name of a branch that `git branch -m` renamed. That
/// table still applies to the workspace.
pub(super) fn old_name_in_manifest(workspace: &Workspace) -> Option<Finding> {
    let tables = &workspace.world.policy.workspaces;
    let old =
        workspace.record?.identity.former_names.iter().find(|old| tables.contains_key(*old))?;
    (!tables.contains_key(workspace.branch)).then(|| {
        let hint = format!("rename its table to [workspaces.\"{}\"]", workspace.branch);
        workspace.finding(
            Kind::Waiting,
            Code::Renamed,
            format!("the manifest still calls it `{old}`"),
            hint,
        )
    })
}

/// Reports each recorded folder that is still there although git no longer lists it, and returns
/// those workspaces.
pub(super) fn forgotten<'a>(world: &'a World<'a>, plan: &mut Plan) -> Vec<&'a Branch> {
    let is_unlisted = |(branch, record): &(&Branch, &Record)| {
        !record.life.deleted
            && record.life.creating.is_none()
            && world.worktree_at(&record.path).is_none()
            && record.path != world.facts.repository.primary
            && world.worktree_of(branch).is_none()
    };
    let mut found = Vec::new();
    for (branch, Record { path, .. }) in world.facts.ledger.iter().flatten().filter(is_unlisted) {
        let workspace = Workspace::new(world, branch);
        if world.plans(&workspace.address()) && world.costly.occupied.ask(path.clone()) == Ok(&true)
        {
            let message = format!(
                "git no longer lists {} as a worktree, but its files are there",
                workspace.shown(path)
            );
            let hint = format!(
                "move the folder away; to go on with it, run `git worktree add {} {}` and copy the files back",
                quoted(path.display()),
                quoted(branch)
            );
            plan.find(workspace.finding(Kind::Unhealthy, Code::Forgotten, message, hint));
            found.push(branch);
        }
    }
    found
}
