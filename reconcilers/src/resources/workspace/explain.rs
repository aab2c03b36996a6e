//! Why a workspace is as it is.

use super::{Presence, Workspace, finish, merge, stack};
use crate::facts::BuilderState;
use crate::plan::explanation::{Explanation, Labelled};
use crate::resources::task;
use crate::text::{count, list, roughly};

pub(crate) fn explain(workspace: &Workspace) -> Explanation {
    let status = match workspace.presence {
        Presence::Archived(_, at) if workspace.builder.is_none() => {
            format!("archived {} ago", roughly(workspace.world.since(at)))
        }
        _ => workspace.status().to_string(),
    };
    let record = workspace.record.cloned().unwrap_or_default();
    let mut facts = vec![
        ("declared", workspace.declared.map_or("no".into(), |declared| declared.state.to_string())),
        ("status", status),
        ("path", list(workspace.worktree().map(|worktree| worktree.path.display()))),
        ("title", workspace.title().ok().flatten().unwrap_or_default()),
        ("id", list(workspace.ids())),
        ("source", workspace.deciding_source().unwrap_or_default()),
        ("fork", list(record.work.fork.as_ref().map(|fork| fork.short()))),
        ("after", list(workspace.declared.iter().flat_map(|declared| &declared.after))),
        ("on", list(stack::named_parent(workspace))),
        ("ports", list(record.ports.iter().map(|(name, port)| format!("{name}={port}")))),
    ];
    facts.extend(explain_builder(workspace));
    facts.extend(task::explain::explain(workspace));
    let conditions = match workspace.presence {
        Presence::Open(worktree) => finish::conditions(workspace, worktree),
        Presence::Unknown => Vec::new(),
        // Its record has the outcome, and there is no branch to prove anything by.
        Presence::Missing if workspace.declared.is_none() && workspace.task.is_some() => Vec::new(),
        Presence::Missing | Presence::Archived(..) => {
            facts.push((
                "merge",
                merge::merged(workspace)
                    .required()
                    .map_or_else(|unmet| unmet.message, |proof| format!("merged {proof}")),
            ));
            Vec::new()
        }
    };
    Explanation { facts, conditions }
}

fn explain_builder(workspace: &Workspace) -> Labelled {
    let Some(builder) = workspace.builder else { return Vec::new() };
    let state = match (builder.state, builder.archived_at) {
        (BuilderState::Open, _) => "open".into(),
        (BuilderState::Closed, _) => "closed, not archived".into(),
        (BuilderState::Archived, None) => "archived, at a time that it does not record".into(),
        (BuilderState::Archived, Some(at)) => {
            format!("archived {} ago", roughly(workspace.world.since(at)))
        }
    };
    let mut facts = vec![("app", format!("{}: {state}", builder.id))];
    facts.extend(builder.pull_request.as_ref().map(|request| {
        let doubt = if request.linked { "" } else { " (matched by branch name only)" };
        ("pull", format!("#{} {} {}{doubt}", request.number, request.state, request.url))
    }));
    if builder.state != BuilderState::Closed
        && builder.open_terminals > 0
        && builder.resumable_terminals == builder.open_terminals
    {
        let terminals = count(builder.open_terminals, "open terminal");
        facts.push(("paused?", format!("{terminals}, and the app marks each as resumable")));
    }
    facts
}
