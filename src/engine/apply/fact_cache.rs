//! The facts on which an action is judged again, just before it runs.
//!
//! Observing every workspace for each action would make a large apply quadratic. So actions that
//! come in bulk share one observation for a short time. Costly facts are never shared.

use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::plan::action::Action;
use reconcilers::plan::change::{Archive, Change, Delete, Restore};

use crate::adapters::site::Site;
use crate::engine::observe;
use crate::sys::parallel::locked;

const SHARED_FOR: Duration = Duration::from_millis(500);

/// An observation that several rechecks may share.
pub struct FactCache<'a> {
    site: &'a Site,
    shared: Mutex<Option<(Instant, Facts)>>,
}

impl<'a> FactCache<'a> {
    pub fn new(site: &'a Site) -> Self {
        Self { site, shared: Mutex::default() }
    }

    /// Facts that are fresh enough to recheck `action`.
    pub fn facts_for(&self, action: &Action) -> Result<Facts> {
        let (Some(branch), waited_for) = (action.address.branch(), &action.after) else {
            return self.afresh();
        };
        match &action.change {
            // Slightly old facts are safe here: git itself refuses a create whose branch or path
            // was taken meanwhile, and an update overwrites nothing.
            Change::Create(_) | Change::Update(_) if waited_for.is_empty() => self.shared(),
            // This workspace is observed again. Only the facts about the others may be slightly
            // old.
            change
                if let Some(path) = place_of(change)
                    && waited_for.iter().all(|earlier| earlier.address == action.address) =>
            {
                let renewed = observe::renewed(self.site, self.shared()?, branch, path);
                renewed.map_or_else(|| self.afresh(), Ok)
            }
            _ => self.afresh(),
        }
    }

    /// A new observation, which is not shared.
    pub fn afresh(&self) -> Result<Facts> {
        observe::steady_facts(self.site)
    }

    /// An observation that may be a moment old.
    pub fn shared(&self) -> Result<Facts> {
        match &mut *locked(&self.shared) {
            Some((at, facts)) if at.elapsed() < SHARED_FOR => Ok(facts.clone()),
            stale => {
                let facts = self.afresh()?;
                Ok(stale.insert((Instant::now(), facts)).1.clone())
            }
        }
    }

    /// Drops the shared facts after a change that may affect every workspace, such as a policy or a
    /// land.
    pub fn ran(&self, change: &Change) {
        if !matches!(change, Change::Create(_) | Change::Update(_)) && place_of(change).is_none() {
            self.forget();
        }
    }

    pub fn forget(&self) {
        *locked(&self.shared) = None;
    }
}

/// The worktree of a change that retires a workspace or brings it back.
fn place_of(change: &Change) -> Option<&Path> {
    match change {
        Change::Archive(Archive { path, .. })
        | Change::Restore(Restore { path, .. })
        | Change::Delete(Delete { path, .. }) => Some(path),
        _ => None,
    }
}
