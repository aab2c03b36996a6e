//! One action that is being run, and what the steps of every resource share.

use std::path::Path;

use anyhow::Result;
use reconcilers::names::{Branch, WorkspaceId};
use reconcilers::plan::action::Action;
use reconcilers::resources::verify_all;

use super::executor::Executor;
use super::hold::Hold;
use crate::adapters::anti_hall::{Letter, Purpose, Urgency, Writer};
use crate::adapters::project::child_id;
use crate::adapters::site::Site;
use crate::adapters::state::Held;
use crate::sys::process::Keepers;

/// One running action.
pub struct Job<'a> {
    pub executor: &'a Executor<'a>,
    pub site: &'a Site,
    pub action: &'a Action,
    /// Where its commands are noted, so that a run after a kill can wait for them.
    pub keepers: Keepers,
    pub hold: Hold<'a>,
}

impl Job<'_> {
    pub fn step(&self, step: &str) {
        self.executor.progress.step(self.action, step);
    }

    pub fn notice(&self, notice: &str) {
        self.executor.progress.notice(self.action, notice);
    }

    /// Whether a fresh observation shows the action's effect, whatever its command said.
    pub fn has_had_its_effect(&self) -> bool {
        let planner = self.executor.planner;
        self.executor.facts.afresh().is_ok_and(|mut facts| {
            let plan = planner.plan(&mut facts, Some(&self.action.address));
            let verify = |facts: &_| verify_all(&planner.desired, facts, &plan, &[self.action]);
            planner.settle(&mut facts, verify) == [None]
        })
    }

    /// Changes the mesh store, and then its summary.
    pub fn mesh<T>(&self, change: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        self.executor.mesh.write(|mesh| {
            let result = change(mesh)?;
            mesh.refresh_summary().map(|()| result)
        })
    }

    /// Mails a workspace a notice of hiveform's own, once for each `key`.
    pub fn notify(&self, to: &WorkspaceId, key: &str, body: &str) -> Result<()> {
        let from = &self.site.project.primary_id();
        let purpose = Purpose::notice(&format!("{to} {key}"));
        let body = &body[..body.floor_char_boundary(64 << 10)];
        self.mesh(|mesh| {
            mesh.post(&Letter {
                from,
                to: Some(to),
                purpose,
                urgency: Urgency::High,
                body,
                reader: None,
            })
            .map(drop)
        })
    }

    /// The ids of the workspace at `path`, after registering it if it has none.
    pub fn registered(&self, ids: &[WorkspaceId], path: &Path) -> Result<Vec<WorkspaceId>> {
        if !ids.is_empty() {
            return Ok(ids.to_vec());
        }
        let id = child_id(path);
        self.mesh(|mesh| mesh.register(&id, path))?;
        Ok(vec![id])
    }

    pub fn lock_workspace(&self, branch: &Branch) -> Result<Held> {
        self.site
            .state
            .lock_workspace(branch, || self.notice("waiting for a recovery of its agent"))
    }
}
