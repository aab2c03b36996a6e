//! `spawn`, `merge` and the verbs about archiving.

use anyhow::Result;
use clap::Args;
use reconcilers::manifest::Agent;
use reconcilers::manifest::policy::Prompt;
use reconcilers::names::Branch;

use super::Answer;
use crate::agents::mesh::{Mesh, lifecycle};
use crate::sys::redact::redact;

#[derive(Args)]
pub struct Spawn {
    /// The new workspace's branch
    branch: Branch,
    /// The branch to fork from [default: the recorded base]
    #[arg(short, long, value_name = "BRANCH")]
    source: Option<Branch>,
    /// The agent's program [default: the recorded one]
    #[arg(short, long, value_name = "NAME")]
    agent: Option<Agent>,
    /// The agent's task
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Its name in the roster [default: the start of the prompt]
    #[arg(short, long, value_name = "TEXT")]
    title: Option<String>,
}

#[derive(Args)]
pub struct Workspace {
    /// Its id, mesh id or branch, or the start of its id
    pub workspace: String,
}

#[derive(Args)]
pub struct Merge {
    /// Passed on to DevSwarm's `merge-into-source`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub arguments: Vec<String>,
}

pub fn spawn(mesh: &Mesh, Spawn { branch, source, agent, prompt, title }: Spawn) -> Result<Answer> {
    let agent = agent.map(|agent| agent.0);
    let masked = |text: Option<String>| Some(redact(&text.filter(|it| !it.trim().is_empty())?));
    let prompt = masked(prompt).map(|text| Prompt(text.into()));
    let title = masked(title);
    let spawned = mesh.spawn(lifecycle::Spawn { branch, source, agent, prompt, title })?;
    Answer::judged("spawn", spawned.ran.ok, &spawned)
}

pub fn merge(mesh: &Mesh, Merge { arguments }: Merge) -> Result<Answer> {
    let merged = mesh.merge(&arguments)?;
    Answer::judged("merge", merged.merged || merged.queued, &merged)
}

pub fn archive(mesh: &Mesh, Workspace { workspace }: Workspace) -> Result<Answer> {
    let archived = mesh.archive(&workspace)?;
    Answer::judged("archive", archived.ran.ok, &archived)
}

pub fn unarchive(mesh: &Mesh, Workspace { workspace }: Workspace) -> Result<Answer> {
    let restored = mesh.unarchive(&workspace)?;
    Answer::judged("unarchive", restored.ran.ok, &restored)
}

#[derive(Args)]
pub struct ArchiveRequest {
    /// The workspace's branch, or its id
    id: String,
    /// Why, for its agent
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn archive_request(
    mesh: &Mesh,
    ArchiveRequest { id, reason }: ArchiveRequest,
) -> Result<Answer> {
    Answer::new("archive-request", &mesh.request_archive(&mesh.named(&id)?, reason)?)
}

#[derive(Args)]
pub struct Named {
    /// The workspace's branch, or its id
    id: String,
}

pub fn archive_ignore(mesh: &Mesh, Named { id }: Named, ignore: bool) -> Result<Answer> {
    let action = if ignore { "archive-ignore" } else { "archive-unignore" };
    Answer::new(action, &mesh.ignore_archive(mesh.named(&id)?, ignore)?)
}
