//! `propose`: an agent asks for a further task. Nothing runs until a person accepts it.

use anyhow::Result;
use reconcilers::facts::{Task, TaskOrigin, TaskOutcome};
use reconcilers::manifest::desired::LONGEST_PROMPT;
use reconcilers::manifest::policy::Prompt;
use reconcilers::names::Branch;
use reconcilers::text::clipped;
use serde::Serialize;

use super::{Mesh, Reason};
use crate::adapters::manifest;
use crate::sys::redact::redact;

/// How many proposals of one agent may wait for a person.
const MOST_WAITING: usize = 10;
const LONGEST_TITLE: usize = 200;

/// The result of `propose`.
#[derive(Serialize)]
pub struct Proposed {
    branch: Branch,
    by: String,
    next: &'static str,
}

impl Mesh {
    /// Proposing the same name again replaces the text.
    pub fn propose(&self, branch: Branch, prompt: &str, title: Option<&str>) -> Result<Proposed> {
        let state = &self.site.state;
        let prompt = redact(prompt.trim());
        if prompt.is_empty() || prompt.len() > LONGEST_PROMPT {
            let hint = "say in -p what is to be done and why, in less than 128 KiB";
            return Err(Reason::Usage.refuse("the task's text is empty or too long", hint));
        }
        let own = self.own_branch().ok().flatten();
        let by = own.map_or_else(|| self.caller.id.to_string(), |branch| branch.to_string());
        let origin = TaskOrigin::Agent(by.clone());
        let is_own = |task: &Task| task.is_proposal() && task.origin == origin;

        let _alone = state.lock_manifest()?;
        let repository = self.site.project.repository()?;
        let declared =
            manifest::desired_if_any(&self.site, None, &repository.primary).ok().flatten();
        let is_declared = |name: &Branch| {
            declared.as_ref().is_some_and(|it| it.policy.workspaces.contains_key(name))
        };
        let known = state.task(&branch)?;
        if known.as_ref().is_some_and(|it| it.outcome() == Some(TaskOutcome::Dropped)) {
            let cause = format!("a person has dropped `{branch}`");
            return Err(Reason::Refused.refuse(cause, "leave it, and go on with your own task"));
        }
        if is_declared(&branch)
            || repository.branches.contains_key(&branch)
            || known.is_some_and(|it| !is_own(&it))
        {
            let cause = format!("there is a task or a branch `{branch}` already");
            return Err(
                Reason::Refused.refuse(cause, "if yours is another task, give it another name")
            );
        }
        let (_, tasks) = state.ledger_and_tasks()?;
        let waiting =
            tasks.iter().filter(|(name, it)| is_own(it) && !is_declared(name) && **name != branch);
        if waiting.count() >= MOST_WAITING {
            let cause = format!("{MOST_WAITING} of your proposals are waiting for a person");
            return Err(
                Reason::Refused.refuse(cause, "mention the rest in `hiveform done --summary`")
            );
        }
        let title = title.map(|it| clipped(&redact(it), LONGEST_TITLE)).filter(|it| !it.is_empty());
        state.update_task(&branch, |task| {
            task.originate(origin, title, Some(Prompt(prompt.into())))
        })?;
        Ok(Proposed { branch, by, next: "a person decides about it; go on with your own task" })
    }
}
