//! `diagnose` and `healthcheck`. They write nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use reconcilers::names::{RepoKey, WorkspaceId};
use serde::Serialize;

use super::Mesh;
use crate::adapters::anti_hall::summary::Partition;
use crate::adapters::project::mesh_id;

/// The result of `diagnose`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    repo_key: RepoKey,
    known: bool,
    count: usize,
    pub registry: Vec<RegistryLine>,
    pub mesh_targets: Vec<Address>,
    #[serde(flatten)]
    pub faults: Faults,
}

/// The problems that were found in the mesh.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Faults {
    /// Worktrees with several ids that agents have claimed.
    pub splits: Vec<WorkspaceId>,
    /// With several ids, none of them claimed.
    pub dead_splits: Vec<WorkspaceId>,
    /// With several ids, one of them claimed.
    mixed_splits: Vec<WorkspaceId>,
    pub orphans: Vec<Partition>,
    /// Mail waits for a worktree that is gone.
    pub stale_registry_partitions: Vec<RegistryLine>,
    /// Mailboxes with a file that cannot be read.
    pub unreadable: Vec<WorkspaceId>,
}

/// One registered id in a diagnosis.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RegistryLine {
    pub id: WorkspaceId,
    pub worktree_path: Option<PathBuf>,
    pub session_id: Option<String>,
    live: bool,
    pub unread: u64,
}

/// A worktree's mesh id, and the ids that it stands for.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    pub mesh_id: WorkspaceId,
    resolves_to: Option<WorkspaceId>,
    pub ids: Vec<WorkspaceId>,
    live_rows: usize,
    split: bool,
}

/// The result of `healthcheck`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    #[serde(skip)]
    pub ok: bool,
    repo_key: RepoKey,
    pub status: &'static str,
    counts: Counts,
    pub detail: Faults,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    orphans: usize,
    orphans_with_unread: usize,
    stale: usize,
    splits: usize,
    dead_splits: usize,
    phantoms: usize,
    unread_total: u64,
}

impl Mesh {
    pub fn diagnose(&self) -> Result<Diagnosis> {
        let mesh_targets = self.addresses();
        let shared = |claimed: fn(usize) -> bool| {
            let several =
                mesh_targets.iter().filter(|it| it.ids.len() > 1 && claimed(it.live_rows));
            several.map(|it| it.mesh_id.clone()).collect()
        };
        let (registry, faults) = self.with_summary(|summary, _| {
            let entries = summary.workspaces.iter();
            let registry = Vec::from_iter(entries.clone().map(|entry| RegistryLine {
                id: entry.id.clone(),
                worktree_path: entry.registration.worktree_path.clone(),
                session_id: entry.registration.session_id.clone(),
                live: entry.registration.is_claimed(),
                unread: entry.mail.direct_unread,
            }));
            let is_stale = |entry: &&RegistryLine| {
                summary.stale_registry_partitions.iter().any(|stale| *stale.id == entry.id)
            };
            let faults = Faults {
                splits: shared(|claimed| claimed > 1),
                dead_splits: shared(|claimed| claimed == 0),
                mixed_splits: shared(|claimed| claimed == 1),
                orphans: summary.orphans().to_vec(),
                stale_registry_partitions: registry.iter().filter(is_stale).cloned().collect(),
                unreadable: entries
                    .filter(|it| it.mail.unread_unknown)
                    .map(|it| it.id.clone())
                    .collect(),
            };
            Ok((registry, faults))
        })?;
        Ok(Diagnosis {
            repo_key: self.site.project.key.clone(),
            known: faults.unreadable.is_empty(),
            count: registry.len(),
            registry,
            mesh_targets,
            faults,
        })
    }

    pub fn healthcheck(&self) -> Result<Health> {
        let Diagnosis { repo_key, known, registry, faults, .. } = self.diagnose()?;
        let counts = Counts {
            orphans: faults.orphans.len(),
            orphans_with_unread: faults.orphans.len(),
            stale: faults.stale_registry_partitions.len(),
            splits: faults.splits.len(),
            dead_splits: faults.dead_splits.len(),
            phantoms: registry.iter().filter(|entry| entry.session_id.is_none()).count(),
            unread_total: registry.iter().map(|entry| entry.unread).sum(),
        };
        let ok = known && counts.orphans + counts.stale + counts.splits + counts.dead_splits == 0;
        let status = if ok { "ok" } else { "degraded" };
        Ok(Health { ok, repo_key, status, counts, detail: faults })
    }

    fn addresses(&self) -> Vec<Address> {
        let mut by_worktree = BTreeMap::<_, Vec<_>>::new();
        for (id, row) in &self.rows {
            if let Some(worktree) = &row.worktree_path {
                by_worktree.entry(mesh_id(worktree)).or_default().push(id.clone());
            }
        }
        let address = |(mesh_id, ids): (WorkspaceId, Vec<WorkspaceId>)| {
            let live_rows = ids.iter().filter(|id| self.rows[*id].is_claimed()).count();
            let resolves_to =
                if let [only] = &ids[..] { Some(only.clone()) } else { self.route(&mesh_id) };
            Address { resolves_to, mesh_id, ids, live_rows, split: live_rows > 1 }
        };
        by_worktree.into_iter().map(address).collect()
    }
}
