//! The limits of a prune, which an approval carries from one plan to the next.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Pins a choice of bodies, so that the passing of time, new mail and new reads do not add to it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bounds {
    /// What was sent before this goes for its age.
    pub before: Timestamp,
    /// Up to this row, bodies go for the size limit whatever their age.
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
