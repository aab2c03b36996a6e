//! The limits of a prune, which an approval carries from one plan to the next.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Fixes which bodies a prune may take, so that time, new mail and new reads cannot add to what was
/// approved.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bounds {
    /// Bodies that were sent before this time are pruned for their age.
    pub before: Timestamp,
    /// Up to this row, bodies are pruned to meet the size limit, whatever their age.
    pub overflow_row: i64,
    /// The store's newest row.
    pub last_row: i64,
    /// The `seq` up to which every workspace has read the broadcasts.
    pub broadcasts_read: i64,
    pub partitions: BTreeMap<String, PartitionBound>,
}

/// How far a prune may go in one partition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PartitionBound {
    pub last_row: i64,
    pub most_bodies: u64,
}
