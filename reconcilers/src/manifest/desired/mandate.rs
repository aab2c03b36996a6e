//! From the manifest to what the timer's duties need of it, and back.

use super::{Declared, Desired, Goal, Prompt};
use crate::manifest::policy::{Covered, Mandate, Policy};
use crate::manifest::{Agent, Duty, Project, Retention};
use crate::names::Branch;

impl Mandate {
    /// None if the timer changes no resource.
    pub(crate) fn of(desired: &Desired) -> Option<Self> {
        let duties = desired.policy.duties();
        let creates = duties.contains(&Duty::Create);
        let cover = |(branch, declared): (&Branch, &Declared)| {
            let for_create = Some(declared).filter(|_| creates);
            Covered {
                branch: branch.clone(),
                state: declared.state,
                source: declared.source.clone(),
                after: for_create.map(|it| it.after.clone()).unwrap_or_default(),
                title: for_create.and_then(|it| it.title.clone()),
                agent: for_create.map(|it| it.agent.clone()),
                prompt: for_create.and_then(|it| Some(it.prompt.clone()?.0)),
            }
        };
        let retention = desired.retention.clone().filter(|_| duties.contains(&Duty::Retention));
        // The other keys only ever propose what is destructive.
        let pruning = |all| Retention {
            archive_max_mb: 0,
            archived_workspace_days: None,
            trash_days: None,
            ..all
        };
        duties.iter().any(|duty| *duty != Duty::Nudge).then(|| Self {
            unmanaged: desired.project.unmanaged,
            retention: retention.map(pruning),
            workspaces: desired.workspaces.iter().map(cover).collect(),
        })
    }
}

impl Policy {
    /// What the timer works towards, if it may change anything.
    pub fn standing_desire(mut self) -> Option<Desired> {
        let Mandate { unmanaged, retention, workspaces } = self.unattended.take()?;
        let declare = |Covered { branch, state, source, after, title, agent, prompt }| {
            let (agent, prompt) = (agent.unwrap_or(Agent::default().0), prompt.map(Prompt));
            (branch, Declared { state, source, title, agent, prompt, after })
        };
        Some(Desired {
            project: Project { unmanaged, ..self.project.clone() },
            setup: self.setup.clone(),
            workspaces: workspaces.into_iter().map(declare).collect(),
            retention,
            policy: self,
            goal: Goal::Unattended,
            ..Desired::default()
        })
    }
}
