//! Retention and the store's repairs.

use anyhow::Result;
use reconcilers::change::{Evict, Prune, Reap, Remedy, Repair, RestoreBodies};
use reconcilers::text::count;

use crate::apply::{Consent, Job};
use crate::store::UnreadMail;

/// Pruning and restoring take a connection of their own, so that other actions need not wait.
impl Job<'_> {
    pub fn prune(&self, prune: &Prune) -> Result<String> {
        Ok(match self.site.mesh_writer()?.prune(prune)? {
            pruned if pruned.bodies == 0 => String::new(),
            pruned if !prune.archive => format!("{pruned} discarded"),
            pruned => format!("{pruned}; `hiveform undo {}` brings them back", self.executor.apply),
        })
    }

    pub fn discard(&self, prune: &Prune, _: &Consent) -> Result<String> {
        self.prune(prune)
    }

    pub fn restore_bodies(&self, restore: &RestoreBodies) -> Result<String> {
        Ok(self.site.mesh_writer()?.restore_bodies(&restore.extract)?.to_string())
    }

    pub fn evict(&self, evict: &Evict, _: &Consent) -> Result<String> {
        self.site.store.evict(&evict.months).map(|()| String::new())
    }

    pub fn reap(&self, reap: &Reap, _: &Consent) -> Result<String> {
        Ok(format!("saved in {}", self.mesh(|mesh| mesh.reap(reap))?.display()))
    }

    pub fn repair(&self, Repair { id, remedy }: &Repair) -> Result<String> {
        self.mesh(|mesh| match remedy {
            Remedy::Retire => mesh.archive(id, UnreadMail::Refuse),
            Remedy::Register => mesh.mend(id),
        })?;
        Ok(String::new())
    }

    pub fn migrate(&self) -> Result<String> {
        let messages = self.site.store.migrate()?;
        self.refresh_summary()?;
        Ok(format!("{} and every position verified", count(messages, "message")))
    }

    pub fn refresh_summary(&self) -> Result<String> {
        self.mesh(|_| Ok(String::new()))
    }
}
