//! `start`: becomes a workspace's agent.

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use reconcilers::facts::{AgentProcess, Step};
use reconcilers::manifest::Agent;
use reconcilers::manifest::desired::Desired;
use reconcilers::names::Branch;
use reconcilers::resources::workspace::Located;

use crate::adapters::commands::{Identity, name_of};
use crate::adapters::manifest::{self, ManifestFile};
use crate::adapters::project::child_id;
use crate::adapters::site::Site;
use crate::cli::{Exit, Global};
use crate::engine::observe;
use crate::sys::error::refuse;
use crate::sys::lineage::running;

#[derive(Args)]
pub struct Arguments {
    /// The workspace's branch
    branch: Branch,
    /// Give it the manifest's prompt, even if that was delivered before
    #[arg(long)]
    with_prompt: bool,
}

pub fn run(global: &Global, Arguments { branch, with_prompt }: &Arguments) -> Result<Exit> {
    let site = Site::here()?;
    let mut facts = observe::cheap_facts(&site)?;
    let manifest = manifest::locate(global.manifest.as_deref(), &facts.repository.primary);
    let read_manifest = || ManifestFile::read(manifest.clone())?.desired();
    // Only the manifest can rule the app out, but a half-edited one must not stop an agent.
    let mut choice = Desired::default();
    if !matches!(facts.app, Ok(None))
        && let Ok(desired) = read_manifest()
    {
        choice.policy.project.provider = desired.policy.project.provider;
    }
    let found = observe::workspaces(&site, &choice, &mut facts)?
        .into_iter()
        .find(|found| found.branch == *branch);
    let Located { worktree, source, ids, .. } = open_workspace(branch, found)?;
    let (path, primary) = (&worktree.path, &facts.repository.primary);
    let record = site.state.record(branch)?.unwrap_or_default();
    // A commit in a worktree with no files yet would delete them all.
    if record.creating.is_some() && !record.is_past(Step::Checkout) {
        let hint = "finish its create with `hiveform apply --confirm`";
        return Err(refuse(format!("`{branch}` is not checked out yet"), hint));
    }

    // What was approved comes first; the manifest speaks only for a workspace that was adopted.
    let needs_manifest = *with_prompt || (record.session.command.is_none() && manifest.exists());
    let desired = needs_manifest.then(read_manifest).transpose()?;
    let declared = desired.as_ref().and_then(|desired| desired.policy.workspaces.get(branch));
    let agent = record
        .session
        .command
        .or(declared.map(|declared| declared.agent.clone()))
        .unwrap_or_else(|| Agent::default().0);

    let id = ids.first().cloned().unwrap_or_else(|| child_id(path));
    if ids.is_empty() {
        let mesh = site.mesh_writer()?;
        mesh.register(&id, path).and_then(|()| mesh.refresh_summary())?;
    }
    let name = name_of(&agent);
    let pid = std::process::id();
    let started = running(pid).and_then(|own| Timestamp::from_millisecond(own.started_ms).ok());
    let process =
        AgentProcess { pid, started: started.unwrap_or_else(Timestamp::now), name: name.clone() };
    let (mut is_first, mut arguments) = (false, Vec::new());
    site.state.update(branch, path, |record| {
        arguments = record.session.start(process);
        is_first =
            record.creating.as_mut().is_some_and(|creating| creating.done.insert(Step::Agent));
    })?;
    let waiting = site.state.take_prompt(branch)?;
    let again =
        declared.filter(|_| *with_prompt).and_then(|declared| Some(&*declared.prompt.as_ref()?.0));
    let prompt = again.or(waiting.as_deref());

    let identity = Identity {
        branch,
        path,
        source: source.as_ref(),
        primary,
        id: Some(&id),
        ports: record.ports,
    };
    let error = (identity.process(agent.program()))
        .env("DEVSWARM_AI_AGENT", name)
        .args(agent.args())
        .args(arguments)
        .args(prompt.filter(|prompt| prompt.starts_with('-')).map(|_| "--"))
        .args(prompt)
        .replace_self();
    site.state.set_prompt(branch, waiting.as_deref())?;
    site.state.update(branch, path, |record| {
        record.session.fail(record.creating.is_none().then(|| format!("{error:#}")));
        if let Some(creating) = record.creating.as_mut().filter(|_| is_first) {
            creating.done.remove(&Step::Agent);
        }
    })?;
    Err(refuse(
        format!("{error:#}"),
        "install it, or set `agent` in the manifest and apply that; the prompt is kept",
    ))
}

pub fn open_workspace(branch: &Branch, found: Option<Located>) -> Result<Located> {
    let (cause, hint) = match found {
        None => (
            "has no workspace",
            "declare it and run `hiveform apply --confirm`; `hiveform plan` shows what it waits for",
        ),
        Some(Located { archived: true, .. }) => {
            ("is archived", "set its state to `active` and run `hiveform apply --confirm`")
        }
        Some(found) if found.worktree.gone => {
            ("has lost its worktree", "`hiveform plan` says what to do")
        }
        Some(found) => return Ok(found),
    };
    Err(refuse(format!("`{branch}` {cause}"), hint))
}
