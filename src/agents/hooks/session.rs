//! Where an event comes from, and which rules hold there. It reads a few small files, no SQLite.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::manifest::Rule;
use reconcilers::manifest::policy::Policy;
use reconcilers::names::WorkspaceId;

use super::protocol::Event;
use crate::adapters::anti_hall::registry::members;
use crate::adapters::project::{child_id, mesh_id};
use crate::adapters::settings_file;
use crate::adapters::site::{Site, home};
use crate::agents::mesh::{declared_id, holds_bare_head};
use crate::sys::env::variable;

pub struct Session {
    pub home: PathBuf,
    /// None outside a repository.
    pub site: Option<Site>,
    /// Whether it is part of a swarm.
    pub is_active: bool,
    pub policy: Policy,
}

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
        if event.installed_for.as_deref().is_some_and(|project| Some(project) != key) {
            return Ok(None);
        }
        let recorded = site.as_ref().map(|site| site.state.policy()).transpose()?.flatten();
        let mode = variable("ANTIHALL_DEVSWARM_SUPERVISOR").map(|it| it.trim().to_lowercase());
        let is_in_app = match mode.as_deref() {
            Some("on") => true,
            Some("off") => false,
            _ => variable("DEVSWARM_REPO_ID").is_some(),
        };
        let is_active = recorded.is_some() || is_in_app;
        let policy = recorded.or_else(|| site.as_ref().map(Site::fallback_policy));
        Ok(Some(Self { home: home()?, site, is_active, policy: policy.unwrap_or_default() }))
    }

    /// The environment is inherited and can be stale, so it counts only outside a repository.
    pub fn role(&self) -> Role {
        let is_child = match &self.site {
            Some(site) => site.project.linked && !holds_bare_head(&site.project),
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
        Some(registered.unwrap_or_else(|| mesh_id(&project.top)))
    }

    /// Whether the policy and anti-hall's skips leave the rule on.
    pub fn obeys(&self, rule: Rule) -> bool {
        !self.policy.hooks.disable.contains(&rule) && !is_skipped(&self.home, rule)
    }
}

/// `skip.json` maps a name to the time at which its skip ends. A damaged file skips nothing.
fn is_skipped(home: &Path, rule: Rule) -> bool {
    let names: &[&str] = match rule {
        Rule::NativeRead | Rule::RawRead => &["devswarm-read-guard"],
        Rule::NativeSend => &["devswarm-send-guard", "all"],
        Rule::PeerMessage => &["devswarm-comms-guard", "all"],
        Rule::SubagentMailbox => &["devswarm-subagent-mailbox-guard", "all"],
        Rule::GitStash => &["git-stash-guard"],
        Rule::ParentGate => &["devswarm-parent-gate", "all"],
        Rule::ChildGate => &["devswarm-child-gate", "all"],
        _ => return false,
    };
    let skips = settings_file::read(&home.join(".anti-hall/skip.json")).unwrap_or_default();
    let now = Timestamp::now().as_millisecond() as f64;
    names.iter().any(|name| skips[name].as_f64().is_some_and(|end| end > now))
}
