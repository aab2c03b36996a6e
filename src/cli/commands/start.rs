//! `start`, and the `run-agent` by which an apply starts an agent.

use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use clap::Args;
use reconcilers::names::AgentId;

use super::named::Named;
use crate::adapters::manifest::{self, ManifestFile};
use crate::adapters::site::Site;
use crate::cli::{Exit, Global};
use crate::engine::agent::start::Start;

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
    let workspace = &workspace.open(global, &site)?;
    let primary = &site.project.repository()?.primary;
    // The approved agent takes precedence. The manifest's is used only for a workspace that was
    // adopted, so a manifest that is being edited need not be readable.
    let manifest = manifest::locate(global.manifest.as_deref(), primary);
    let needs_manifest = *with_prompt || workspace.agent.is_none() && manifest.exists();
    let desired = match ManifestFile::read(manifest).and_then(|file| file.desired(Some(&site))) {
        Err(error) if needs_manifest => return Err(error),
        desired => desired.ok(),
    };
    let declared = desired.as_ref().and_then(|it| it.policy.workspaces.get(&workspace.branch));
    let start = Start { site: &site, primary, workspace, declared, with_prompt: *with_prompt };
    // Whoever started this sees the end of the agent itself.
    let Some(status) = start.run()? else { return Ok(Exit::Failed) };
    if let Some(signal) = status.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(status.code().unwrap_or(1))
}

pub fn run_as_ordered(agent: &AgentId) -> Result<Exit> {
    crate::engine::agent::run_as_ordered(&Site::here()?, agent).map(|()| Exit::Done)
}
