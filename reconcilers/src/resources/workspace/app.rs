//! What the DevSwarm app allows a workspace, where it is the provider.

use super::Workspace;
use crate::facts::{Abilities, Builder, ObstacleClass, Unknown};
use crate::manifest::State;
use crate::manifest::policy::Declared;
use crate::names::{Branch, BuilderId};
use crate::plan::change::Start;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::app::setup;
use crate::text::{quoted, some_of};

/// The id to hand to `hivecontrol`. A worktree that the app does not have has none.
pub(super) fn target(workspace: &Workspace) -> Result<Option<BuilderId>, Finding> {
    let id = workspace.builder.map(|builder| builder.id.as_str().parse::<BuilderId>());
    workspace.known("its id in the app", id.transpose().map_err(|bad| Unknown(bad.to_string())))
}

/// Before 2.5.3, `hivecontrol` cannot archive or delete, so a person must do it in the app.
fn able_to(workspace: &Workspace, verb: &str, has: fn(&Abilities) -> bool) -> Result<(), Finding> {
    let can =
        workspace.known("what hivecontrol can do", workspace.world.costly.abilities.ask(()))?;
    if has(can) {
        return Ok(());
    }
    let message = format!("it is due to {verb}, which hivecontrol {} cannot do", can.version);
    let hint = format!("{verb} it in the DevSwarm app, or update the app to 2.5.3 or later");
    Err(workspace.finding(Kind::Blocked, Code::InTheApp, message, hint))
}

/// Asks early what `hivecontrol` can do, so that it is looked up in parallel with the rest.
pub(super) fn expect_to_retire(workspace: &Workspace) {
    if workspace.builder.is_some() {
        _ = workspace.world.costly.abilities.ask(());
    }
}

pub(super) fn target_to_archive(workspace: &Workspace) -> Result<Option<BuilderId>, Finding> {
    if workspace.builder.is_some_and(|builder| !builder.is_archived()) {
        able_to(workspace, "archive", |can| can.archive)?;
    }
    target(workspace)
}

pub(super) fn target_to_delete(workspace: &Workspace) -> Result<Option<BuilderId>, Finding> {
    let (Some(builder), Ok(Some(app))) = (workspace.builder, &workspace.world.app) else {
        return Ok(None);
    };
    able_to(workspace, "delete", |can| can.delete)?;
    let is_child = |other: &&Builder| {
        let forked = other.source.is_some() && other.source == builder.branch;
        other.id != builder.id && (forked || other.parent.as_ref() == Some(&builder.id))
    };
    let children = app.builders.iter().filter(|other| !other.is_archived()).filter(is_child);
    let children = some_of(children.filter_map(|child| child.branch.as_ref()), 5);
    if !children.is_empty() {
        let message = format!("in the app it is the parent of {children}");
        let hint = "archive those first, or give them another parent in the app";
        return Err(workspace.finding(Kind::Blocked, Code::HasChildren, message, hint));
    }
    target(workspace)
}

/// `hivecontrol` has no verb that restores, so a person must do it in the app.
pub(super) fn can_restore(workspace: &Workspace) -> Result<(), Finding> {
    let Some(builder) = workspace.builder else { return Ok(()) };
    let name = builder.label.clone().ok().flatten().unwrap_or_else(|| workspace.branch.to_string());
    let hint = format!("unarchive {name:?} in the DevSwarm app, then apply again");
    let message = "it is archived in the app, and hivecontrol cannot restore";
    Err(workspace.finding(Kind::Blocked, Code::InTheApp, message, hint))
}

/// A finding if the app still has a row for an `absent` workspace whose worktree is gone.
pub(super) fn leftover_row(workspace: &Workspace) -> Option<Finding> {
    let is_leftover =
        |row: &&&Builder| row.is_archived() && workspace.state() == Some(State::Absent);
    workspace.world.builders.on(workspace.branch).iter().find(is_leftover).map(|row| {
        let message = format!(
            "the app still has it archived at {}, where git has no worktree of it",
            workspace.shown(&row.path)
        );
        workspace.finding(Kind::Blocked, Code::InTheApp, message, "delete it in the DevSwarm app")
    })
}

pub(super) fn can_create_in_app(
    workspace: &Workspace,
    declared: &Declared,
    start: &Start,
) -> Result<(), Finding> {
    workspace.known("the app's setup", setup::wanted(workspace.world))?;
    declared.title.as_deref().map_or(Ok(()), |title| is_no_option(workspace, title))?;
    let agent = declared.agent.program();
    if !declared.agent.args().is_empty() || agent.contains('/') || agent.starts_with('-') {
        let message = format!("the app takes only an agent's name, not `{}`", declared.agent);
        let hint = "set `agent` to a name such as \"claude\"";
        return Err(workspace.finding(Kind::Blocked, Code::Agent, message, hint));
    }
    match (start, workspace.worktree()) {
        (Start::Fork { commit, from, .. }, _) => {
            let source = workspace.source()?;
            let is_stale = workspace.copies(source).local != Some(commit);
            if is_stale { can_fast_forward(workspace, source, from) } else { Ok(()) }
        }
        (Start::Resume, Some(worktree)) if workspace.builder.is_none() => {
            let message = "a create was cut short: git has its worktree, but the app does not";
            let path = quoted(worktree.path.display());
            let hint = format!("if that lasts, run `git worktree remove {path}` and apply again");
            Err(workspace.finding(Kind::Blocked, Code::HalfCreated, message, hint))
        }
        _ => Ok(()),
    }
}

/// Fails unless the local source can be brought up to date first, since the app forks it however
/// stale it is. A checkout with a person's edits is never moved.
fn can_fast_forward(workspace: &Workspace, source: &Branch, fresher: &str) -> Result<(), Finding> {
    let repository = &workspace.world.facts.repository;
    let in_primary = repository.primary_branch.as_ref() == Some(source);
    let elsewhere = workspace.world.worktrees_on(source).first().map(|worktree| &worktree.path);
    let Some(checkout) = in_primary.then_some(&repository.primary).or(elsewhere) else {
        return Ok(());
    };
    let work = workspace.world.costly.uncommitted.ask(checkout.clone());
    let work = workspace.known("whether its source is clean", work)?.iter();
    let edits = work.filter(|work| work.class != ObstacleClass::Untracked);
    let edits = some_of(edits.map(|edit| &edit.name), 3);
    if edits.is_empty() {
        return Ok(());
    }
    let message = format!("{source} is behind {fresher}, and its checkout has edits: {edits}");
    let hint = format!("commit or stash them, or bring {} up to date", quoted(source));
    Err(workspace.finding(Kind::Blocked, Code::SourceStale, message, hint))
}

/// Fails if another workspace of the app has the same branch, since `update-title` takes a branch
/// and never an id.
pub(crate) fn can_retitle(workspace: &Workspace, title: &str) -> Result<(), Finding> {
    let Some(builder) = workspace.builder else { return Ok(()) };
    is_no_option(workspace, title)?;
    if builder.branch.as_ref().is_some_and(|name| workspace.world.builders.on(name).len() == 1) {
        return Ok(());
    }
    let message = "its title differs, and another workspace of the app has the same branch";
    let hint = format!("rename it to {title:?} in the DevSwarm app");
    Err(workspace.finding(Kind::Blocked, Code::InTheApp, message, hint))
}

fn is_no_option(workspace: &Workspace, title: &str) -> Result<(), Finding> {
    if !title.starts_with('-') {
        return Ok(());
    }
    let message = format!("hivecontrol would take the title {title:?} for an option");
    Err(workspace.finding(
        Kind::Blocked,
        Code::Title,
        message,
        "start the title with another character",
    ))
}
