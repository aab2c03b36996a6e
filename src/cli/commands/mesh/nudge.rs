//! `nudge`: the supervisor's step for a stuck agent, on demand.

use anyhow::{Context, Result};
use clap::Args;
use reconcilers::status::liveness::Step;
use serde_json::json;

use super::Answer;
use crate::adapters::anti_hall::presence::liveness;
use crate::agents::mesh::{Mesh, Reason};
use crate::engine::supervisor::{Agent, Notices};

#[derive(Args)]
pub struct Arguments {
    /// The workspace's branch, or its id, whether or not it is stale
    id: String,
}

pub fn run(mesh: &Mesh, Arguments { id }: &Arguments) -> Result<Answer> {
    let site = &mesh.site;
    let id = &mesh.find(&mesh.named(id)?, Reason::UnregisteredWorkspace)?;
    let worktree = mesh.worktree(id).context("it has no worktree")?;
    let policy = &site.policy()?;
    let primary = &site.project.repository()?.primary;
    let notices = Notices::new(site, primary);
    let agent = Agent { site, policy, notices: &notices, id, worktree };
    let step = agent.step(liveness::verdict(&site.store, id).unwrap_or_default(), true);
    notices.publish()?;
    let result = match step? {
        Step::Nudge { attempt } => json!({"action": "nudged", "attempt": attempt}),
        Step::Escalate => json!({"action": "escalate", "reason": "poke-exhausted"}),
    };
    Answer::new("nudge", &json!({"id": id, "result": result}))
}
