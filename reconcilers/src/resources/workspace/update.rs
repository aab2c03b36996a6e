//! Keeping an open workspace's prompt, title, agent, included files and ports as declared.

use super::includes::{self, Includes};
use super::{Workspace, app};
use crate::facts::SessionState;
use crate::facts::Worktree;
use crate::names::{Branch, VariableName};
use crate::plan::Plan;
use crate::plan::action::{Action, ActionId};
use crate::plan::change::{Change, NewSource, Retitle, Update};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::resources::task;
use crate::text::{Description, list, quoted, some_of};

pub(super) fn update(
    workspace: &Workspace,
    worktree: &Worktree,
    includes: &Includes,
    after: Option<ActionId>,
    plan: &mut Plan,
) -> Option<ActionId> {
    let declared = workspace.declared?;
    plan.findings.extend(start_failed(workspace));
    let has_port = |name: &&VariableName| {
        workspace.record.is_some_and(|record| record.ports.contains_key(*name))
    };
    let recorded_agent = workspace.record.and_then(|record| record.session.command.as_ref());
    let title = retitle(workspace, declared.title.as_ref()).map_err(|finding| plan.find(finding));
    let unchanged = no_update(workspace, worktree).map_err(|finding| plan.find(finding)).ok()?;
    // What cannot be observed is reported with its progress.
    let prompt = task::amendment(workspace).unwrap_or_default().cloned();
    let update = Update { title: title.unwrap_or_default(), prompt, ..unchanged };
    let update = match workspace.builder {
        Some(builder) => {
            let to = workspace.source().ok().filter(|to| builder.source.as_ref() != Some(to));
            let change = |to: &Branch| NewSource { from: builder.source.clone(), to: to.clone() };
            Update { source: to.map(change), ..update }
        }
        None => {
            let lacking = includes::lacking(workspace, worktree, includes, plan);
            let lacking = lacking.map_err(|finding| plan.find(finding)).unwrap_or_default();
            let ports = workspace.world.policy.setup.ports.iter();
            Update {
                agent: recorded_agent
                    .filter(|agent| **agent != declared.agent)
                    .map(|_| declared.agent.clone()),
                include: lacking.ignored,
                copy_cut_short: lacking.cut_short,
                ports: ports.filter(|name| !has_port(name)).cloned().collect(),
                ..update
            }
        }
    };
    let action = update_action(workspace, update)?.after(after);
    let id = action.id();
    plan.actions.push(action);
    Some(id)
}

pub(crate) fn no_update(workspace: &Workspace, worktree: &Worktree) -> Result<Update, Finding> {
    let branch = workspace.branch.clone();
    let path = worktree.path.clone();
    Ok(Update {
        branch,
        path,
        builder: app::target(workspace)?,
        title: None,
        source: None,
        agent: None,
        prompt: None,
        include: Vec::new(),
        copy_cut_short: false,
        ports: Vec::new(),
        ids: workspace.ids(),
    })
}

pub(crate) fn update_action(workspace: &Workspace, update: Update) -> Option<Action> {
    let reasons = [
        (
            update.prompt.is_some(),
            "its prompt is new: its agent is told, and any `done` or approval is void",
        ),
        (update.title.is_some(), "its title differs"),
        (update.source.is_some(), "its source differs"),
        (update.agent.is_some(), "its agent differs"),
        (!update.include.is_empty(), "it lacks included files"),
        (update.copy_cut_short, "a copy was cut short"),
        (!update.ports.is_empty(), "it lacks ports"),
    ];
    let reason =
        list(reasons.into_iter().filter_map(|(applies, reason)| applies.then_some(reason)));
    if reason.is_empty() {
        return None;
    }
    let told = workspace.task.and_then(|it| it.prompt.as_ref()).filter(|_| update.prompt.is_some());
    let before = Description::default()
        .with_some("prompt", told.map(|it| &it.0))
        .with_some("title", update.title.as_ref().and_then(|title| title.from.as_ref()))
        .with_some("source", update.source.as_ref().and_then(|source| source.from.as_ref()))
        .with_some(
            "agent",
            update
                .agent
                .as_ref()
                .and(workspace.record.and_then(|record| record.session.command.as_ref())),
        );
    let after = Description::default()
        .with_some("prompt", update.prompt.as_ref().map(|it| &it.0))
        .with_some("title", update.title.as_ref().and_then(|title| title.to.as_ref()))
        .with_some("source", update.source.as_ref().map(|source| &source.to))
        .with_some("agent", update.agent.as_ref())
        .with("include", some_of(update.include.iter().map(|path| path.display()), 10))
        .with("ports", list(&update.ports));
    Some(workspace.action(Change::Update(update), reason, before.diff_to(&after)))
}

fn retitle(workspace: &Workspace, declared: Option<&String>) -> Result<Option<Retitle>, Finding> {
    let Some(declared) = declared else { return Ok(None) };
    let from = workspace.known("its title", workspace.title())?;
    if from.as_ref() == Some(declared) {
        return Ok(None);
    }
    app::can_retitle(workspace, declared)?;
    Ok(Some(Retitle { from, to: Some(declared.clone()) }))
}

pub(crate) fn start_failed(workspace: &Workspace) -> Option<Finding> {
    let start = format!("hiveform start {}", quoted(workspace.branch));
    let (code, message, hint) =
        match workspace.record.filter(|_| !workspace.has_managed_agent())?.session.state.clone() {
            SessionState::Failed(cause) => (
                Code::StartFailed,
                format!("its agent did not start: {cause}"),
                format!("install it or change `agent`, then run `{start}`"),
            ),
            SessionState::Launching => (
                Code::LaunchInDoubt,
                "its launch failed or was cut short, and an agent is launched at most once".into(),
                format!("if no agent runs there: {start}"),
            ),
            SessionState::Unstarted | SessionState::Started { .. } => return None,
        };
    Some(workspace.finding(Kind::Unhealthy, code, message, hint))
}
