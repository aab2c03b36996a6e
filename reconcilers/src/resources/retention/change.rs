//! Changes that `[retention]` leads to.

use jiff::Timestamp;
use serde::Serialize;

use crate::facts::{ArchivedMonths, Extract, PruneQuestion, PruneRules, TrashId};
use crate::manifest::desired::Bounds;
use crate::names::Month;

/// Each body is in the archive before it leaves the store, so a rerun only archives some twice.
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

    /// Where it puts the bodies.
    pub(crate) fn extract(&self) -> Option<Extract> {
        let months = self.months.clone().filter(|_| self.archive)?;
        Some(Extract { months, archived_at: Some(self.at) })
    }
}

/// It only fills rows that have no body, so it is harmless to repeat.
#[derive(Debug, Clone, Serialize)]
pub struct RestoreBodies {
    pub extract: Extract,
}

/// The sizes are approved too, so that a month that has grown since is not deleted unseen.
#[derive(Debug, Clone, Serialize)]
pub struct Evict {
    pub months: ArchivedMonths,
}

/// Deletes these entries of the trash for good.
#[derive(Debug, Clone, Serialize)]
pub struct EmptyTrash {
    pub entries: Vec<TrashId>,
}
