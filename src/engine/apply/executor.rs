//! What the actions of one apply share.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{ApplyId, Facts};
use reconcilers::manifest::policy::Policy;
use reconcilers::names::Branch;
use reconcilers::plan::Plan;
use reconcilers::plan::address::Address;

use super::fact_cache::FactCache;
use super::mesh::Mesh;
use super::{Approved, Progress};
use crate::adapters::git::hook::Hooks;
use crate::adapters::site::Site;
use crate::adapters::state::Held;
use crate::engine::planner::Planner;
use crate::engine::pull_requests::PullRequests;
use crate::sys::error::with_hint;
use crate::sys::parallel::locked;

/// The state of one running apply.
pub struct Executor<'a> {
    pub planner: &'a Planner<'a>,
    pub approved: &'a Approved,
    pub progress: &'a dyn Progress,
    pub site: &'a Site,
    pub apply: ApplyId,
    pub primary: &'a Path,
    /// When the facts behind its plan were observed.
    planned_at: Timestamp,
    fetched: OnceLock<Result<(), String>>,
    pub facts: FactCache<'a>,
    pub mesh: Mesh<'a>,
    pub hooks: OnceLock<Hooks>,
    /// The tasks that another apply has changed while this one held no lock.
    pub outdated: Mutex<HashSet<Branch>>,
}

impl<'a> Executor<'a> {
    pub fn new(
        planner: &'a Planner,
        approved: &'a Approved,
        apply: ApplyId,
        facts: &'a Facts,
        progress: &'a dyn Progress,
    ) -> Self {
        Self {
            planner,
            approved,
            progress,
            site: planner.site,
            apply,
            primary: &facts.repository.primary,
            planned_at: facts.now,
            fetched: if facts.is_fetched { Ok(()).into() } else { OnceLock::new() },
            facts: FactCache::new(planner.site),
            mesh: Mesh::new(planner.site, approved.plan.actions.len()),
            hooks: OnceLock::new(),
            outdated: Mutex::default(),
        }
    }

    /// One fetch serves every action that was planned before it began.
    pub fn fetch_once(&self) -> Result<()> {
        let fetch = || self.fetch_unless_since(self.planned_at).map_err(|error| with_hint(&error));
        let fetched = self.fetched.get_or_init(fetch);
        fetched.clone().map_err(anyhow::Error::msg)
    }

    /// Plans again after a long wait, during which a person may have changed the timer's policy.
    pub fn plan_afresh(&self, focus: &Address) -> Result<Plan> {
        let mut facts = self.facts.afresh()?;
        if !self.planner.desired.is_unattended() {
            return Ok(self.planner.plan(&mut facts, Some(focus)));
        }
        let desired = facts.policy.clone().ok().flatten().and_then(Policy::standing_desire);
        Ok(desired
            .map(|it| Planner::new(self.site, it).plan(&mut facts, Some(focus)))
            .unwrap_or_default())
    }

    pub fn pull_requests(&self) -> PullRequests<'a> {
        self.planner.pull_requests(self.primary)
    }

    pub fn fetch(&self) -> Result<()> {
        self.fetch_unless_since(Timestamp::MAX)
    }

    fn fetch_unless_since(&self, time: Timestamp) -> Result<()> {
        let mut last_began = locked(&self.site.last_fetch);
        if last_began.is_none_or(|began| began < time) {
            let began = Timestamp::now();
            let facts = self.facts.afresh()?;
            let _steady = self.site.state.lock_worktrees(false)?;
            self.planner.fetch(&facts)?;
            *last_began = Some(began);
        }
        self.facts.forget();
        Ok(())
    }

    /// Locks git's list of worktrees for a change.
    pub fn changing_worktrees(&self) -> Result<Held> {
        self.site.state.lock_worktrees(true)
    }
}
