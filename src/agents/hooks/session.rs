//! Where an event comes from, and which rules hold there. It reads a few small files, no SQLite.

use std::path::PathBuf;

use anyhow::Result;
use reconcilers::manifest::Rule;
use reconcilers::manifest::policy::Policy;
use reconcilers::names::WorkspaceId;

use super::protocol::Event;
use crate::adapters::anti_hall::registry::members;
use crate::adapters::anti_hall::switches;
use crate::adapters::git;
use crate::adapters::hosts::settings;
use crate::adapters::project::{child_id, mesh_id};
use crate::adapters::site::{Site, home};
use crate::agents::mesh::declared_id;
use crate::sys::env::variable;

/// The project and the policy that an event falls under.
pub struct Session {
    pub home: PathBuf,
    /// None outside a repository.
    pub site: Option<Site>,
    /// Whether it is part of a swarm.
    pub is_active: bool,
    pub policy: Policy,
}

/// Whether an agent works in the Primary or in another workspace.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Primary,
    Child,
}

impl Session {
    /// None if the calling entry belongs to another project.
    pub fn of(event: &Event) -> Result<Option<Self>> {
        let site = Site::containing(&event.cwd).ok();
        let key = site.as_ref().map(|site| site.project.key.as_str());
        let other = event.installed_for.as_deref().filter(|project| Some(*project) != key);
        if other.is_some() && !event.dialect().shares_entries {
            return Ok(None);
        }
        let recorded = site.as_ref().map(|site| site.state.policy()).transpose()?.flatten();
        if let Some(other) = other {
            let wants_hooks = recorded
                .as_ref()
                .is_some_and(|policy| policy.hooks.agents.contains(&event.dialect().host));
            if !site
                .as_ref()
                .filter(|_| wants_hooks)
                .map_or(Ok(false), |site| settings::is_lent_by(site, other))?
            {
                return Ok(None);
            }
        }
        let home = home()?;
        let is_active = recorded.is_some() || switches::is_in_app(&home);
        let policy = recorded.or_else(|| site.as_ref().map(Site::fallback_policy));
        Ok(Some(Self { home, site, is_active, policy: policy.unwrap_or_default() }))
    }

    /// The environment is inherited and can be stale, so it counts only outside a repository.
    pub fn role(&self) -> Role {
        let is_child = match &self.site {
            Some(site) => !site.project.is_primary(),
            None => variable("DEVSWARM_SOURCE_BRANCH").is_some(),
        };
        if is_child { Role::Child } else { Role::Primary }
    }

    /// Its id in the mesh. The environment's counts only if it is registered on this worktree.
    pub fn id(&self) -> Option<WorkspaceId> {
        let declared = declared_id();
        let Some(Site { project, store, .. }) = &self.site else { return declared };
        if self.role() == Role::Primary {
            return Some(project.primary_id());
        }
        let mut candidates = declared.into_iter().chain([child_id(&project.top)]);
        let registered = candidates.find(|id| members::is_described_at(store, id, &project.top));
        Some(
            registered
                .or_else(|| git::admin::workspace_key(&project.top))
                .unwrap_or_else(|| mesh_id(&project.top)),
        )
    }

    /// Whether the policy and anti-hall's skips leave the rule on.
    pub fn obeys(&self, rule: Rule) -> bool {
        !self.policy.hooks.disable.contains(&rule) && !switches::is_skipped(&self.home, rule)
    }
}
