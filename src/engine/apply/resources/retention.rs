//! Pruning bodies and bringing them back. Each takes a connection of its own, so that other actions
//! need not wait.

use anyhow::Result;
use reconcilers::plan::change::{Evict, Prune, RestoreBodies};

use crate::adapters::anti_hall::retention::archive;
use crate::engine::apply::{Consent, Job};

pub fn prune(job: &Job, prune: &Prune) -> Result<String> {
    Ok(match job.site.mesh_writer()?.prune(prune)? {
        pruned if pruned.bodies == 0 => String::new(),
        pruned if !prune.archive => format!("{pruned} discarded"),
        pruned => format!("{pruned}; `hiveform undo {}` brings them back", job.executor.apply),
    })
}

/// Prunes without archiving, which is destructive and so takes a [`Consent`].
pub fn prune_for_good(job: &Job, prune: &Prune, _: &Consent) -> Result<String> {
    self::prune(job, prune)
}

pub fn restore_bodies(job: &Job, restore: &RestoreBodies) -> Result<String> {
    Ok(job.site.mesh_writer()?.restore_bodies(&restore.extract)?.to_string())
}

pub fn evict(job: &Job, evict: &Evict, _: &Consent) -> Result<String> {
    archive::evict(&job.site.store, &evict.months).map(|()| String::new())
}
