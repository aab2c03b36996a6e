//! Changes that `[retention]` leads to.

use jiff::Timestamp;
use serde::Serialize;

use crate::facts::{ArchivedMonths, Extract, PruneQuestion, PruneRules, TrashId};
use crate::manifest::desired::Bounds;
use crate::names::Month;

/// Moves message bodies out of the store. Each is archived before it is removed, so a rerun after a
/// crash at worst archives some twice.
#[derive(Debug, Clone, Serialize)]
pub struct Prune {
    pub rules: PruneRules,
    pub archive: bool,
    pub bounds: Bounds,
    /// Whether the file is rewritten afterwards, to give the space back.
    #[serde(skip)]
    pub compact: bool,
    /// Marks this prune's lines in the archive, for undo.
    #[serde(skip)]
    pub at: Timestamp,
    #[serde(skip)]
    pub months: Option<(Month, Month)>,
}

impl Prune {
    /// The question that asks which of this prune's bodies are still in the store.
    pub fn question(&self) -> PruneQuestion {
        PruneQuestion { rules: self.rules, within: Some(self.bounds.clone()) }
    }

    /// The lines of the archive that this prune writes, if it archives.
    pub(crate) fn extract(&self) -> Option<Extract> {
        let months = self.months.clone().filter(|_| self.archive)?;
        Some(Extract { months, archived_at: Some(self.at) })
    }
}

/// Puts archived bodies back. It only fills rows that have no body, so it is safe to repeat.
#[derive(Debug, Clone, Serialize)]
pub struct RestoreBodies {
    pub extract: Extract,
}

/// Deletes whole months from the archive. Their sizes are part of the approval, so that a month
/// that has grown since is not deleted unseen.
#[derive(Debug, Clone, Serialize)]
pub struct Evict {
    pub months: ArchivedMonths,
}

/// Deletes these entries of the trash for good.
#[derive(Debug, Clone, Serialize)]
pub struct EmptyTrash {
    pub entries: Vec<TrashId>,
}
