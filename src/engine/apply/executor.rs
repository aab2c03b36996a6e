//! What the actions of one apply share.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, OnceLock, RwLockWriteGuard};

use anyhow::Result;
use reconcilers::facts::{ApplyId, Facts};

use super::fact_cache::FactCache;
use super::mesh::Mesh;
use super::{Approved, Progress};
use crate::adapters::site::Site;
use crate::engine::planner::Planner;

pub struct Executor<'a> {
    pub planner: &'a Planner<'a>,
    pub approved: &'a Approved,
    pub progress: &'a dyn Progress,
    pub site: &'a Site,
    pub apply: ApplyId,
    pub primary: &'a Path,
    pub fetched: OnceLock<Result<(), String>>,
    pub facts: FactCache<'a>,
    pub mesh: Mesh<'a>,
    /// Each land starts from what the one before it left.
    pub landing: Mutex<()>,
    pub taken_ports: Mutex<Option<BTreeSet<u16>>>,
    pub may_have_checkout_hook: OnceLock<bool>,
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
            fetched: if facts.is_fetched { Ok(()).into() } else { OnceLock::new() },
            facts: FactCache::new(planner.site),
            mesh: Mesh::new(planner.site, approved.plan.actions.len()),
            landing: Mutex::default(),
            taken_ports: Mutex::default(),
            may_have_checkout_hook: OnceLock::new(),
        }
    }

    /// One fetch serves every action of the apply.
    pub fn fetch(&self) -> Result<()> {
        let facts = self.facts.afresh()?;
        let steady = self.changing_worktrees();
        let fetched = self.planner.fetch(&facts);
        drop(steady);
        self.facts.forget();
        fetched.map(drop)
    }

    pub fn changing_worktrees(&self) -> RwLockWriteGuard<'_, ()> {
        self.facts.changing_worktrees()
    }
}
