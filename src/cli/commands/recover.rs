//! `recover`.

use std::env;

use anyhow::Result;
use clap::Args;
use reconcilers::manifest::{Duty, Interval};
use reconcilers::plan::world::in_charge;

use super::start::open_workspace;
use crate::adapters::commands::AUTOMATION;
use crate::adapters::manifest;
use crate::adapters::site::Site;
use crate::cli::{Exit, Global};
use crate::engine::observe;
use crate::engine::recover::Recovery;
use crate::sys::error::refuse;

#[derive(Args)]
pub struct Arguments {
    /// The workspace's id or branch
    id: String,
    /// How long the agent has between SIGTERM and SIGKILL
    #[arg(long, value_name = "TIME", default_value = "5s")]
    grace: Interval,
    /// More arguments for the agent, this once
    #[arg(last = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
}

pub fn run(global: &Global, Arguments { id, grace, arguments }: &Arguments) -> Result<Exit> {
    let site = Site::here()?;
    if env::var_os(AUTOMATION).is_some() && !site.project.is_primary() {
        let cause = format!("{AUTOMATION} says that this is a child's agent, which recovers none");
        return Err(refuse(cause, "tell the Primary with `hiveform send --to-primary`"));
    }
    let mut facts = observe::cheap_facts(&site)?;
    // What was approved comes first. The manifest gives only the provider and the prompt.
    let policy = site.state.whole_policy()?.unwrap_or_default();
    let holds_prompts = policy.duties().contains(&Duty::Create);
    let desired = match policy.standing_desire().filter(|_| holds_prompts) {
        Some(approved) => approved,
        None => manifest::desired_if_any(global.manifest.as_deref(), &facts.repository.primary)?
            .unwrap_or_default(),
    };
    let all = observe::workspaces(&site, &desired, &mut facts)?;
    let by_id = all.iter().find(|it| it.ids.iter().any(|own| own.as_str() == id));
    let found =
        by_id.or_else(|| all.iter().find(|it| it.branch.as_str() == id)).ok_or_else(|| {
            refuse(format!("no child workspace is called `{id}`"), "`hiveform roster` lists them")
        })?;
    let workspace = &open_workspace(&found.branch, Some(found.clone()))?;
    let declared = desired.policy.workspaces.get(&workspace.branch);
    let recovery = Recovery {
        site: &site,
        primary: &facts.repository.primary,
        app: in_charge(&desired, &facts).ok().flatten(),
        workspace,
        task: declared.and_then(|declared| Some(&*declared.prompt.as_ref()?.0)),
        grace: grace.to_std(),
        arguments,
    };
    recovery.run().map(|()| Exit::Done)
}
