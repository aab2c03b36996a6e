//! The workspace that a command line names.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use indexmap::IndexSet;
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::nearest;
use reconcilers::names::{Branch, BranchPattern};
use reconcilers::resources::workspace::Located;
use reconcilers::text::quoted;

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
        let mut facts = observe::cheap_facts(site)?;
        let mut choice = Desired::default();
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
        let all = Self::all(global, site)?;
        let name = &*self.name;
        let by_branch = all.iter().find(|it| it.branch.as_str() == name);
        if let Some(found) =
            by_branch.or_else(|| all.iter().find(|it| it.ids.iter().any(|id| id.as_str() == name)))
        {
            return Ok(found.clone());
        }
        let is_declared = declared(global, site)
            .is_some_and(|it| it.policy.workspaces.keys().any(|branch| branch.as_str() == name));
        let on_record = name.parse().ok().and_then(|it| site.state.task(&it).ok()?);
        if let Some(outcome) = on_record.and_then(|it| it.outcome()) {
            let name = quoted(name);
            let hint = format!(
                "`hiveform explain {name}` shows its record, and `hiveform restart {name}` runs it afresh"
            );
            return Err(refuse(
                format!("`{}` has no workspace, and its outcome is `{outcome}`", self.name),
                hint,
            ));
        }
        let hint = match nearest(name, all.iter().map(|it| it.branch.as_str())).filter(|_| !is_declared) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "declare it and run `hiveform apply --confirm`; `hiveform plan` shows what it waits for".into(),
        };
        Err(refuse(format!("`{name}` has no workspace"), hint))
    }

    /// The branch of a workspace with its worktree, or of a task that is only on record.
    pub fn task(&self, global: &Global, site: &Site) -> Result<(Branch, Option<PathBuf>)> {
        match self.find(global, site) {
            Ok(found) => Ok((found.branch, Some(found.worktree.path))),
            Err(error) => {
                let is_on_record = |it: &Branch| {
                    site.state
                        .task(it)
                        .is_ok_and(|task| task.is_some_and(|it| it.attempt().is_some()))
                };
                Ok((self.name.parse().ok().filter(is_on_record).ok_or(error)?, None))
            }
        }
    }

    /// Each of `names`, where a pattern stands for the open workspaces that it matches.
    pub fn several(names: &[String], global: &Global, site: &Site) -> Result<Vec<Self>> {
        let mut chosen = IndexSet::new();
        for name in names {
            let pattern = name.parse::<BranchPattern>().ok().filter(|it| it.as_branch().is_none());
            let Some(pattern) = pattern else {
                chosen.insert(name.clone());
                continue;
            };
            let all = Self::all(global, site)?;
            let open = all.iter().filter(|it| !it.archived && !it.worktree.gone);
            let matches = pattern.select(open.map(|it| &it.branch));
            if matches.is_empty() {
                let hint = "`hiveform status` lists them";
                return Err(refuse(format!("`{name}` matches no open workspace"), hint));
            }
            chosen.extend(matches.iter().map(ToString::to_string));
        }
        Ok(chosen.into_iter().map(|name| Self { name }).collect())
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
