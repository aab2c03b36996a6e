//! `inbox pull` and `reconcile`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use reconcilers::facts::App;
use reconcilers::names::{RepoKey, WorkspaceId};
use serde::Serialize;

use super::queue::{Blocked, Counts, Queue};
use super::send::Daemon;
use super::{Mesh, Reason, declared_id};
use crate::adapters::anti_hall::Busy;
use crate::adapters::anti_hall::queue::consumer;
use crate::adapters::anti_hall::registry::members;
use crate::adapters::devswarm::database;
use crate::sys::env::variable;
use crate::sys::error::hint;
use crate::sys::progress;

/// The result of `inbox pull`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pulled {
    id: WorkspaceId,
    worktree_path: PathBuf,
    #[serde(flatten)]
    counts: Counts,
    /// For `pull`, that it got the queue's lock. For `reconcile`, that another process had it.
    locked: bool,
    pub wal_blocked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(flatten)]
    daemon: Option<Daemon>,
}

/// The result of `reconcile`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reconciled {
    #[serde(skip)]
    pub ok: bool,
    repo_key: RepoKey,
    count: usize,
    imported: u64,
    lost: u64,
    rejected: u64,
    results: Vec<OnePull>,
}

#[derive(Serialize)]
struct OnePull {
    ok: bool,
    #[serde(flatten)]
    pulled: Pulled,
}

impl Mesh {
    /// The queue is that of the id's own worktree, wherever the caller stands.
    pub fn pull(&self, address: Option<&WorkspaceId>, session: Option<String>) -> Result<Pulled> {
        let caller = &self.caller;
        let top = &self.site.project.top;
        let address = address.unwrap_or(&caller.id);
        // An unregistered child may take the id that its environment gives it, and no other.
        let is_unregistered = !caller.is_primary && !self.rows.contains_key(&caller.id);
        let declared = declared_id().filter(|id| id == address || *address == caller.mesh_id);
        let id = match self.route(address) {
            None if is_unregistered && (declared.is_some() || self.owns(address)) => {
                let id = declared.map_or_else(|| self.id_to_admit(), Ok)?;
                self.refuse_if_foreign(&id)?;
                self.refuse_if_archived(top)?;
                let is_taken =
                    members::members(&self.site.store)?.iter().any(|other| other.id == id);
                if is_taken { self.id_to_admit()? } else { id }
            }
            _ => self.find(address, Reason::UnregisteredWorkspace)?,
        };
        let row = self.rows.get(&id);
        let worktree = match self.worktree(&id) {
            None if id == self.site.project.primary_id() => self.site.project.repository()?.primary,
            None if row.is_some() => {
                let cause = format!("{id} has no worktree");
                return Err(Reason::Refused.refuse(cause, "register it with --worktree"));
            }
            known => known.unwrap_or(top).to_owned(),
        };
        let has_inbox = row.is_some_and(|row| row.inbox_path.is_some());
        if !has_inbox || session.is_some() {
            let declared = declared_id().filter(|declared| *declared == id);
            let session = session.or(declared.map(|id| id.to_string()));
            self.writer()?.ensure_inbox(&id, &worktree, session)?;
        }
        Ok(Pulled { daemon: self.daemon(), ..self.pull_from(&self.app(), &id, &worktree) })
    }

    /// Pulls the mail of every registered worktree.
    pub fn reconcile(&self) -> Reconciled {
        let app = self.app();
        let rows = self.rows.keys().filter_map(|id| Some((id, self.worktree(id)?)));
        let task = progress::counting("pulling mail", rows.clone().count());
        let pull = |(id, worktree)| {
            let pulled = self.pull_from(&app, id, worktree);
            task.advance(1);
            let is_skipped = !pulled.locked;
            OnePull {
                ok: pulled.error.is_none() || is_skipped,
                pulled: Pulled { locked: is_skipped, ..pulled },
            }
        };
        let results: Vec<_> = rows.map(pull).collect();
        let sum = |part: fn(&Counts) -> u64| results.iter().map(|it| part(&it.pulled.counts)).sum();
        Reconciled {
            ok: results.iter().all(|pulled| pulled.ok),
            repo_key: self.site.project.key.clone(),
            count: results.len(),
            imported: sum(|counts| counts.imported),
            lost: sum(|counts| counts.lost),
            rejected: sum(|counts| counts.rejected),
            results,
        }
    }

    /// None for a project that only git provides for.
    pub(super) fn app(&self) -> Result<Option<App>> {
        database::read(&self.site.home, &self.site.project)
    }

    fn pull_from(&self, app: &Result<Option<App>>, id: &WorkspaceId, worktree: &Path) -> Pulled {
        let mut queue = Queue::new(self, id, worktree);
        let mut pull = || {
            if !matches!(app, Ok(None)) || queue.wal.may_hold_mail().context(Blocked)? {
                let _lock = consumer::lock_queue(&self.site.store, id)?;
                queue.recover()?;
                if let Some(app) = app.as_ref().map_err(|error| anyhow!("{error:#}"))? {
                    let control = self.control(app, id, worktree)?;
                    return control.map_or(Ok(()), |control| queue.drain(&control));
                }
            }
            let is_in_app = variable("DEVSWARM_REPO_ID").is_some();
            ensure!(!is_in_app, "this runs in DevSwarm, whose database does not have the project");
            Ok(())
        };
        let failure = pull().err();
        let error = failure.as_ref().map(|error| format!("{error:#}")).or(queue.shortfall());
        let wal_blocked = failure.as_ref().is_some_and(|error| error.is::<Blocked>());
        Pulled {
            id: id.clone(),
            worktree_path: worktree.to_owned(),
            counts: queue.counts,
            locked: wal_blocked || !failure.as_ref().is_some_and(|error| error.is::<Busy>()),
            wal_blocked,
            error,
            hint: failure.as_ref().and_then(hint).map(str::to_owned),
            daemon: None,
        }
    }
}
