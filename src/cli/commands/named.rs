//! The workspace that a command line names.

use anyhow::Result;
use clap::Args;
use reconcilers::facts::Facts;
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::nearest;
use reconcilers::resources::workspace::Located;

use crate::adapters::manifest;
use crate::adapters::site::Site;
use crate::cli::Global;
use crate::engine::observe;
use crate::sys::error::refuse;

#[derive(Args, Clone)]
pub struct Named {
    /// The workspace's branch, or its id
    #[arg(value_name = "BRANCH")]
    pub name: String,
}

impl Named {
    /// It must have a worktree, and may be archived.
    pub fn find(&self, global: &Global, site: &Site) -> Result<Located> {
        let mut facts = observe::cheap_facts(site)?;
        // Only the manifest can rule the app out, but a half-edited one must stop nothing.
        let declared = |facts: &Facts| {
            manifest::desired_if_any(global.manifest.as_deref(), &facts.repository.primary)
                .ok()
                .flatten()
        };
        let mut choice = Desired::default();
        if let Some(desired) =
            Some(&facts).filter(|it| !matches!(it.app, Ok(None))).and_then(declared)
        {
            choice.policy.project.provider = desired.policy.project.provider;
        }
        let (all, name) = (observe::workspaces(site, &choice, &mut facts)?, &*self.name);
        let by_branch = all.iter().find(|it| it.branch.as_str() == name);
        if let Some(found) =
            by_branch.or_else(|| all.iter().find(|it| it.ids.iter().any(|id| id.as_str() == name)))
        {
            return Ok(found.clone());
        }
        let is_declared = declared(&facts)
            .is_some_and(|it| it.policy.workspaces.keys().any(|branch| branch.as_str() == name));
        let hint = match nearest(name, all.iter().map(|it| it.branch.as_str())).filter(|_| !is_declared) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "declare it and run `hiveform apply --confirm`; `hiveform plan` shows what it waits for".into(),
        };
        Err(refuse(format!("`{name}` has no workspace"), hint))
    }

    pub fn open(&self, global: &Global, site: &Site) -> Result<Located> {
        let found = self.find(global, site)?;
        let (cause, hint) = match &found {
            Located { archived: true, .. } => {
                ("is archived", "set its state to `active` and run `hiveform apply --confirm`")
            }
            Located { worktree, .. } if worktree.gone => {
                ("has lost its worktree", "`hiveform plan` says what to do")
            }
            _ => return Ok(found),
        };
        Err(refuse(format!("`{}` {cause}", found.branch), hint))
    }
}
