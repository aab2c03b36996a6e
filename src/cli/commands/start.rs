//! `start`, and the `run-agent` by which an apply starts an agent.

use anyhow::{Context, Result};
use clap::Args;

use super::named::Named;
use crate::adapters::manifest::{self, ManifestFile};
use crate::adapters::site::Site;
use crate::cli::{Exit, Global};
use crate::engine::start::Start;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    workspace: Named,
    /// Send the manifest's prompt, even if it was sent before
    #[arg(long)]
    with_prompt: bool,
}

pub fn run(global: &Global, Arguments { workspace, with_prompt }: &Arguments) -> Result<Exit> {
    let site = Site::here()?;
    let (workspace, primary) =
        (&workspace.open(global, &site)?, &site.project.repository()?.primary);
    // The approved agent takes precedence. The manifest's is used only for a workspace that was
    // adopted.
    let manifest = manifest::locate(global.manifest.as_deref(), primary);
    let needs_manifest = *with_prompt || workspace.agent.is_none() && manifest.exists();
    let desired = needs_manifest.then(|| ManifestFile::read(manifest)?.desired()).transpose()?;
    let declared =
        desired.as_ref().and_then(|desired| desired.policy.workspaces.get(&workspace.branch));
    let prompt =
        declared.filter(|_| *with_prompt).and_then(|declared| Some(&*declared.prompt.as_ref()?.0));
    match (Start {
        site: &site,
        primary,
        workspace,
        agent: declared.map(|it| &it.agent),
        prompt,
        is_planned: false,
    })
    .run()? {}
}

pub fn run_as_planned(global: &Global) -> Result<Exit> {
    let site = Site::here()?;
    let ledger = site.state.ledger()?;
    let mut own = ledger
        .iter()
        .filter(|(_, it)| it.path == site.project.top && it.session.order().launch.is_some());
    let name = own.next().context("no start is on order for this worktree")?.0.to_string();
    let (workspace, primary) =
        (&Named { name }.open(global, &site)?, &site.project.repository()?.primary);
    match (Start { site: &site, primary, workspace, agent: None, prompt: None, is_planned: true })
        .run()? {}
}
