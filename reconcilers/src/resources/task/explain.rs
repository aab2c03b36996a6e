//! What `explain` says of a task.

use jiff::SignedDuration;

use super::outcome::{Look, current, usage};
use crate::facts::{Attempt, Task, TaskOrigin};
use crate::plan::explanation::Labelled;
use crate::resources::workspace::Workspace;
use crate::text::{count, list, roughly};

/// Its record as it is now. What git cannot tell stands as it was last noted.
pub(crate) fn up_to_date(workspace: &Workspace, look: Look) -> Task {
    let noted = || workspace.task.cloned().unwrap_or_default();
    let mut task = current(workspace, look).unwrap_or_else(|_| noted());
    usage(workspace).into_iter().for_each(|usage| task.set_usage(usage));
    task
}

pub(crate) fn origin(task: &Task) -> Option<String> {
    match &task.origin {
        TaskOrigin::Person => None,
        TaskOrigin::Import(file) => Some(format!("added from {file}")),
        TaskOrigin::Agent(by) => Some(format!("proposed by {by}")),
    }
}

/// What its record says, for `explain`. A task that has only begun has nothing to add.
pub(crate) fn explain(workspace: &Workspace) -> Labelled {
    let task = up_to_date(workspace, Look::Quick);
    let outcome = task.ended().map(|ended| {
        let commit = ended.commit.as_ref().map(|it| format!(" as {}", it.short()));
        let age = roughly(workspace.world.since(ended.at));
        format!("{}{}, {age} ago", ended.outcome, commit.unwrap_or_default())
    });
    let prompt = task.prompt.as_ref().filter(|_| workspace.declared.is_none());
    let attempts = task.attempts().iter().enumerate().map(|(at, it)| attempt(&task, at, it));
    let is_eventful = outcome.is_some() || task.attempts().len() > 1;
    let known = [
        ("origin", origin(&task)),
        ("prompt", prompt.map(|it| it.0.to_string())),
        ("outcome", outcome),
        ("summary", task.attempt().and_then(|it| it.summary.clone())),
        ("attempts", is_eventful.then(|| Vec::from_iter(attempts).join("\n"))),
    ];
    known.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

fn attempt(task: &Task, place: usize, attempt: &Attempt) -> String {
    let Attempt { outcome, sent_back, amendments, usage, kept_as, .. } = attempt;
    let landings = task.landings().iter().filter(|it| it.attempt == place);
    let commits = list(landings.map(|it| it.commit.short()));
    let worked = SignedDuration::from_secs(usage.seconds.try_into().unwrap_or(i64::MAX));
    let parts = [
        Some(outcome.or(task.outcome()).map_or("under way".into(), |it| it.to_string())),
        (!commits.is_empty()).then(|| format!("its work is in {commits}")),
        (*amendments > 0).then(|| format!("amended {}", count(*amendments, "time"))),
        (*sent_back > 0).then(|| format!("sent back {}", count(*sent_back, "time"))),
        (usage.seconds > 0).then(|| format!("worked {}", roughly(worked))),
        (usage.tokens > 0).then(|| count(usage.tokens, "token")),
        kept_as.as_ref().map(|it| format!("kept as {it}")),
    ];
    format!("{}: {}", place + 1, Vec::from_iter(parts.into_iter().flatten()).join("; "))
}

/// What its record says of an agent whose worktree is gone.
pub(crate) fn explain_agent(workspace: &Workspace) -> Labelled {
    let Some(Attempt { usage, .. }) = workspace.task.and_then(Task::attempt) else {
        return Vec::new();
    };
    let mut facts = explain(workspace);
    facts.push(("said", usage.last_words.clone().unwrap_or_default()));
    facts.push(("refused", usage.refused_commands.join("\n")));
    facts
}
