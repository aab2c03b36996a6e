//! Pruning bodies and bringing them back. Each takes a connection of its own, so that other actions
//! need not wait.

use anyhow::Result;
use reconcilers::plan::change::{Evict, Prune, RestoreBodies};

use crate::engine::apply::{Consent, Job};

impl Job<'_> {
    pub fn prune(&self, prune: &Prune) -> Result<String> {
        Ok(match self.site.mesh_writer()?.prune(prune)? {
            pruned if pruned.bodies == 0 => String::new(),
            pruned if !prune.archive => format!("{pruned} discarded"),
            pruned => format!("{pruned}; `hiveform undo {}` brings them back", self.executor.apply),
        })
    }

    pub fn prune_for_good(&self, prune: &Prune, _: &Consent) -> Result<String> {
        self.prune(prune)
    }

    pub fn restore_bodies(&self, restore: &RestoreBodies) -> Result<String> {
        Ok(self.site.mesh_writer()?.restore_bodies(&restore.extract)?.to_string())
    }

    pub fn evict(&self, evict: &Evict, _: &Consent) -> Result<String> {
        self.site.store.evict(&evict.months).map(|()| String::new())
    }
}
