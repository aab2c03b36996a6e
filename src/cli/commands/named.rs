//! The workspace that a command line names.

use anyhow::Result;
use clap::Args;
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

/// The manifest, if it can be read. Errors are ignored, so that these commands work while it is
/// being edited.
fn declared(global: &Global, site: &Site) -> Option<Desired> {
    manifest::desired_if_any(
        site,
        global.manifest.as_deref(),
        &site.project.repository().ok()?.primary,
    )
    .ok()?
}

impl Named {
    /// Every workspace that has a worktree.
    pub fn all(global: &Global, site: &Site) -> Result<Vec<Located>> {
        let (mut facts, mut choice) = (observe::cheap_facts(site)?, Desired::default());
        // The manifest is read only if there is an app, since it may then choose git as the
        // provider.
        if !matches!(facts.app, Ok(None))
            && let Some(desired) = declared(global, site)
        {
            choice.policy.project.provider = desired.policy.project.provider;
        }
        observe::workspaces(site, &choice, &mut facts)
    }

    /// It must have a worktree, and may be archived.
    pub fn find(&self, global: &Global, site: &Site) -> Result<Located> {
        let (all, name) = (Self::all(global, site)?, &*self.name);
        let by_branch = all.iter().find(|it| it.branch.as_str() == name);
        if let Some(found) =
            by_branch.or_else(|| all.iter().find(|it| it.ids.iter().any(|id| id.as_str() == name)))
        {
            return Ok(found.clone());
        }
        let is_declared = declared(global, site)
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
