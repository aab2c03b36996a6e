//! Changes to finished tasks as a whole.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::facts::TrashId;
use crate::names::{Branch, CommitId};

/// Clears away what finished tasks have left, but for their records. It is safe to repeat.
#[derive(Debug, Clone, Serialize)]
pub struct Forget {
    /// The tasks.
    pub tasks: Vec<Branch>,
    /// Their branches and those of their earlier attempts, which go to the trash.
    pub branches: BTreeMap<Branch, CommitId>,
}

/// Brings forgotten branches back from the trash. A name that is in use again is left alone.
#[derive(Debug, Clone, Serialize)]
pub struct RestoreBranches {
    /// The entry that has them.
    pub from_trash: TrashId,
}
